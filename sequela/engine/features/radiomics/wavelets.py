"""Bands of the stationary wavelet transform, computed on a box as if on the whole image."""

import itertools
from dataclasses import dataclass
from functools import cache

import numpy as np
import pywt

from sequela.engine.features.radiomics.kernel import Array, Box, Spacing, kernel

_BLOCK = 1024


@dataclass(frozen=True)
class WaveletBand:
    """One band. `passes` has an L (low-pass) or H (high-pass) for each of `axes`.

    As in PyRadiomics, the image wraps around after being padded to an even size, a deeper level applies the same
    undilated filters to the level before's low-pass band, and a float32 image is filtered in float32.
    """

    name: str
    passes: str
    axes: tuple[int, ...]
    wavelet: str
    earlier_levels: int

    def apply(self, image: Array, spacing_mm: Spacing, box: Box) -> Array:
        dtype = np.dtype(np.float32 if image.dtype == np.float32 else np.float64)
        filters = _filters(self.wavelet, dtype)
        levels = self.earlier_levels + 1
        after = len(filters["L"]) // 2
        reach = [(levels * (after - 1), levels * after) if axis in self.axes else (0, 0) for axis in range(3)]
        block = _wrapped(image, [(at.start - back, at.stop + on) for at, (back, on) in zip(box, reach, strict=True)])
        block = np.array(block, dtype, order="C")
        for passes in ["L" * len(self.axes)] * self.earlier_levels + [self.passes]:
            for axis, band in zip(self.axes, passes, strict=True):
                stride = block.strides[axis] // block.itemsize
                _convolve(block.reshape(-1), filters[band], stride, np.empty(_BLOCK, dtype))
        return block[tuple(slice(at.stop - at.start) for at in box)]


def wavelet_bands(
    wavelet: str = "coif1", *, axes: tuple[int, ...] = (2, 1, 0), level: int = 1, start_level: int = 0
) -> list[WaveletBand]:
    """Every band under PyRadiomics' names and in its order: 8 in 3D, whose letters stand for x, y and z."""
    low, *details = ("".join(passes) for passes in itertools.product("LH", repeat=len(axes)))
    bands = [(depth, passes) for depth in range(1, level + 1) for passes in details] + [(level, low)]
    return [
        WaveletBand(f"wavelet{depth if depth > 1 else ''}-{passes}", passes, axes, wavelet, start_level + depth - 1)
        for depth, passes in bands
    ]


@cache
def _filters(wavelet: str, dtype: np.dtype) -> dict[str, Array]:
    """The taps as impulse responses, since PyWavelets' float32 taps are not its float64 ones rounded."""
    low, high = pywt.dwt(np.array([[0, 1], [1, 0]], dtype), wavelet, mode="zero")
    return {"L": low.T.ravel(), "H": high.T.ravel()}


def _wrapped(image: Array, spans: list[tuple[int, int]]) -> Array:
    """The part of the endlessly repeated image between each axis's start and stop."""
    inside = [start >= 0 and stop <= size for (start, stop), size in zip(spans, image.shape, strict=True)]
    block = image[tuple(slice(*span) if fits else slice(None) for span, fits in zip(spans, inside, strict=True))]
    for axis, size in enumerate(image.shape):
        if not inside[axis]:
            block = block.take(np.arange(*spans[axis]) % (size + size % 2) % size, axis)
    return block


@kernel
def _convolve(flat: Array, taps: Array, stride: int, sums: Array) -> None:
    """Convolve in place along the axis with this stride. The valid results move to the start of that axis.

    The terms are added in PyWavelets' order, since the last bit decides the bin of a value that should be zero.
    """
    reach = (len(taps) - 1) * stride
    for start in range(0, len(flat) - reach, _BLOCK):
        count = min(_BLOCK, len(flat) - reach - start)
        sums[:] = 0
        for tap in range(len(taps)):
            weight, source = taps[tap], flat[start + reach - tap * stride :]
            for n in range(count):
                sums[n] += weight * source[n]
        target = flat[start:]
        for n in range(count):
            target[n] = sums[n]
