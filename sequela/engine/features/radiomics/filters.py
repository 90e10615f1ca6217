"""What an image filter is, and the ones that look at one voxel at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sequela.engine.features.radiomics.kernel import Array, Box, Floats, Spacing


class Filter(Protocol):
    @property
    def name(self) -> str:
        """The start of its features' names."""

    def apply(self, image: Array, spacing_mm: Spacing, box: Box) -> Array:
        """The part of the filtered image that lies in the box."""


@dataclass(frozen=True)
class Original:
    name: str = "original"

    def apply(self, image: Array, spacing_mm: Spacing, box: Box) -> Array:
        return image[box]


# Each curve is scaled to keep the whole image's largest magnitude, `top`.
CURVES: dict[str, Callable[[Floats, np.float64], Floats]] = {
    "square": lambda x, top: (1 / np.sqrt(top) * x) ** 2,
    "squareroot": lambda x, top: np.sign(x) * np.sqrt(np.abs(x) * top),
    "logarithm": lambda x, top: np.sign(x) * np.log(np.abs(x) + 1) * (top / np.log(top + 1)),
    "exponential": lambda x, top: np.exp(np.log(top) / top * x),
}


@dataclass(frozen=True)
class Curve:
    """Intensities mapped through one of `CURVES`."""

    name: str

    def apply(self, image: Array, spacing_mm: Spacing, box: Box) -> Array:
        top = np.abs(np.array([image.min(), image.max()], float)).max()
        with np.errstate(divide="ignore", invalid="ignore"):  # An image of zeros gives NaN, which is reported later.
            return CURVES[self.name](image[box].astype(float), top)
