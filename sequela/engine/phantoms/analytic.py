"""Closed-form dose statistics of boxes in a dose that is linear in x, y and z.

Trilinear interpolation reproduces such a dose exactly on any grid, and a box is exactly its contours' slabs. So the
answers hold at any resolution, and what is left over is the error of the code under test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np
from scipy.optimize import brentq

from sequela.engine.phantoms.scan import Array

Span = tuple[float, float]

ALPHA_BETA_GY = 3.0


@dataclass(frozen=True)
class Ramp:
    """A dose, by its value at the origin and its slope along x, y and z."""

    origin_gy: float
    gy_per_mm: tuple[float, ...]

    def __add__(self, other: Ramp) -> Ramp:
        slopes = tuple(a + b for a, b in zip(self.gy_per_mm, other.gy_per_mm, strict=True))
        return Ramp(self.origin_gy + other.origin_gy, slopes)

    def __mul__(self, factor: float) -> Ramp:
        return Ramp(self.origin_gy * factor, tuple(slope * factor for slope in self.gy_per_mm))

    def at(self, x: Array, y: Array, z: Array) -> Array:
        """It stops at zero, which it must reach only outside the organs."""
        return np.maximum(self.origin_gy + self.gy_per_mm[0] * x + self.gy_per_mm[1] * y + self.gy_per_mm[2] * z, 0)


@dataclass(frozen=True)
class Box:
    x_mm: Span
    y_mm: Span
    z_mm: Span

    @property
    def spans(self) -> Array:
        return np.array([self.x_mm, self.y_mm, self.z_mm], float)

    @property
    def volume_cc(self) -> float:
        return float(np.diff(self.spans).prod()) / 1000

    @property
    def corners(self) -> Array:
        (left, right), (front, back) = self.x_mm, self.y_mm
        return np.array([(left, front), (right, front), (right, back), (left, back)], float)

    def holds(self, x: Array, y: Array, z: Array) -> Array:
        in_x, in_y, in_z = ((low < at) & (at < high) for at, (low, high) in zip((x, y, z), self.spans, strict=True))
        return in_x & in_y & in_z

    def mean_gy(self, dose: Ramp) -> float:
        return float(dose.at(*self.spans.mean(axis=1)))

    def mean_eqd2_gy(self, dose: Ramp, fractions: int) -> float:
        """The mean of D·(D/N + α/β) / (2 + α/β). A uniform spread of width w has a variance of w²/12."""
        mean_square = self.mean_gy(dose) ** 2 + sum(width**2 for width in self._spreads_gy(dose)) / 12
        return (mean_square / fractions + ALPHA_BETA_GY * self.mean_gy(dose)) / (2 + ALPHA_BETA_GY)

    def share_above(self, dose: Ramp, level_gy: float) -> float:
        """From the distribution of a sum of three uniform variables: a signed sum of cubes, one for each corner."""
        widths = self._spreads_gy(dose)
        above_least = level_gy - self.mean_gy(dose) + sum(widths) / 2
        cubes = sum(
            (-1) ** sum(corner) * max(above_least - float(np.dot(corner, widths)), 0) ** 3
            for corner in product((0, 1), repeat=3)
        )
        return 1 - cubes / (6 * prod(widths))

    def _spreads_gy(self, dose: Ramp) -> list[float]:
        return np.abs(np.diff(self.spans).ravel() * dose.gy_per_mm).tolist()


@dataclass(frozen=True)
class Solid:
    """Separate boxes, less holes that lie wholly inside them."""

    boxes: tuple[Box, ...]
    holes: tuple[Box, ...] = ()

    def __add__(self, other: Solid) -> Solid:
        return Solid(self.boxes + other.boxes, self.holes + other.holes)

    def __sub__(self, other: Solid) -> Solid:
        return Solid(self.boxes + other.holes, self.holes + other.boxes)

    @property
    def parts(self) -> list[tuple[Box, float]]:
        """Each box with its volume, which is negative for a hole."""
        return [(box, box.volume_cc) for box in self.boxes] + [(hole, -hole.volume_cc) for hole in self.holes]


@dataclass(frozen=True)
class Answer:
    volume_cc: float
    mean_gy: float
    v20_pct: float
    d95_gy: float
    mean_eqd2_gy: float


def answer(solid: Solid, deliveries: Sequence[tuple[Ramp, int]]) -> Answer:
    """For doses given one after another, each with its own number of fractions."""
    total = sum((dose for dose, _ in deliveries), Ramp(0, (0, 0, 0)))
    volume_cc = sum(cc for _, cc in solid.parts)

    def share_above(level_gy: float) -> float:
        return sum(cc * box.share_above(total, level_gy) for box, cc in solid.parts) / volume_cc

    return Answer(
        volume_cc=volume_cc,
        mean_gy=sum(cc * box.mean_gy(total) for box, cc in solid.parts) / volume_cc,
        v20_pct=100 * share_above(20),
        d95_gy=brentq(lambda level_gy: share_above(level_gy) - 0.95, 0, 200),
        mean_eqd2_gy=sum(cc * box.mean_eqd2_gy(*given) for box, cc in solid.parts for given in deliveries) / volume_cc,
    )
