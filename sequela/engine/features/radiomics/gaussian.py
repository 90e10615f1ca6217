"""The Laplacian of Gaussian, by Deriche's recursive filters, computed on a box as if on the whole image.

It follows ITK's filter, which PyRadiomics calls: the same published fit, the same order of axes, edge values repeated
outwards, and float32 between the passes. ITK's own would filter the whole image nine times over.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from sequela.engine.features.radiomics.kernel import Array, Box, Floats, Spacing, kernel, summing_kernel

# Each fit is Σ Re(weight · exp(exponent · |x| / σ)).
_EXPONENTS = np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j])
_GAUSSIAN = np.array([1.3530 - 1.8151j, -0.3531 - 0.0902j])
_SECOND_DERIVATIVE = np.array([-1.3563 - 5.2318j, 0.3446 + 2.2355j])

_REACH_SIGMAS = 16  # The fit's tails fall off slowly. This far out they are below float32's precision.
_LINES = 64  # Lines are filtered side by side, which vectorises.
_ORDER = 4


@dataclass(frozen=True)
class LaplacianOfGaussian:
    """Scaled by σ², so that responses at different scales compare."""

    sigma_mm: float
    axes: tuple[int, ...] = (2, 1, 0)

    @property
    def name(self) -> str:
        return f"log-sigma-{str(self.sigma_mm).replace('.', '-')}-mm-3D"

    def apply(self, image: Array, spacing_mm: Spacing, box: Box) -> Array:
        reach = [math.ceil(_REACH_SIGMAS * self.sigma_mm / step) for step in spacing_mm]
        around = tuple(slice(max(at.start - far, 0), at.stop + far) for at, far in zip(box, reach, strict=True))
        source = np.array(image[around], order="C")
        total = np.zeros([at.stop - at.start for at in box], np.float32)
        scratch = np.empty(source.size, np.float32)
        for derived in self.axes:
            block = source
            for axis in (derived, *(other for other in self.axes if other != derived)):
                gain = self.sigma_mm**2 if axis == derived else 1
                recursion = _recursion(self.sigma_mm / spacing_mm[axis], axis == derived, gain)
                first = box[axis].start - around[axis].start
                block = _filtered(block, axis, recursion, first, total.shape[axis], scratch)
            _accumulate(total.reshape(-1), block.reshape(-1), 1 / spacing_mm[derived] ** 2)
        return total


@cache
def _recursion(sigma_voxels: float, second_derivative: bool, gain: float) -> Floats:
    """Rows of coefficients by lag, 0 to 4: the forward pass's inputs, the backward pass's, and the feedback."""
    poles = np.exp(_EXPONENTS / sigma_voxels)
    areas = (1 + poles) / (1 - poles)
    weights = _GAUSSIAN / (_GAUSSIAN @ areas).real
    if second_derivative:
        # It must give 0 for a constant and 2 for x².
        weights = _SECOND_DERIVATIVE - (_SECOND_DERIVATIVE @ areas).real * weights
        weights = weights / (weights @ (poles * (1 + poles) / (1 - poles) ** 3)).real
    response = gain * (weights @ poles[:, None] ** np.arange(_ORDER + 1)).real
    feedback = np.poly([*poles, *poles.conj()]).real
    forward = np.convolve(response, feedback)[: _ORDER + 1]
    return np.array([forward, forward - response[0] * feedback, feedback])


def _filtered(block: Array, axis: int, recursion: Floats, first: int, count: int, scratch: Array) -> Array:
    """Filter along an axis, and keep `count` samples of it from `first`.

    The result starts at the start of `scratch`. The block may too: a line is read before anything is written over it.
    """
    shape = [count if other == axis else size for other, size in enumerate(block.shape)]
    kept = scratch[: math.prod(shape)].reshape(shape)
    # Lines lie side by side along the axes after this one. The last axis has none, so there they lie along the rest.
    across = math.prod(block.shape[axis + 1 :] or block.shape[:axis])
    source_steps, target_steps = ((1, array.shape[axis]) if axis == 2 else (across, 1) for array in (block, kept))
    buffers = np.zeros((3, (block.shape[axis] + 2 * _ORDER) * _LINES))
    _filter_lines(block.reshape(-1), source_steps, kept.reshape(-1), target_steps, across, first, recursion, buffers)
    return kept


@kernel
def _filter_lines(
    source: Array,
    source_steps: tuple[int, int],
    target: Array,
    target_steps: tuple[int, int],
    across: int,
    first: int,
    recursion: Floats,
    buffers: Floats,
) -> None:
    """Steps go to the next sample and the next line. Lines pass through `x` 64 at a time, their ends repeated."""
    x, forward, backward = buffers[0], buffers[1], buffers[2]
    length = len(x) // _LINES - 2 * _ORDER
    count = len(target) * length // len(source)
    for plane in range(len(source) // (length * across)):
        for left in range(0, across, _LINES):
            lines = min(_LINES, across - left)
            for sample in range(length + 2 * _ORDER):
                nearest = min(max(sample - _ORDER, 0), length - 1)
                start = plane * length * across + nearest * source_steps[0] + left * source_steps[1]
                for line in range(lines):
                    x[np.uint64(sample * _LINES + line)] = source[np.uint64(start + line * source_steps[1])]
            _recurse(x, forward, backward, recursion, first, first + count)
            for sample in range(count):
                start = plane * count * across + sample * target_steps[0] + left * target_steps[1]
                for line in range(lines):
                    at = np.uint64((first + sample + _ORDER) * _LINES + line)
                    target[np.uint64(start + line * target_steps[1])] = forward[at] + backward[at]


@summing_kernel
def _recurse(x: Floats, forward: Floats, backward: Floats, recursion: Floats, first: int, stop: int) -> None:
    """Run both passes as far as the wanted samples, each from the state that an endless edge value would leave."""
    f0, f1, f2, f3 = recursion[0, 0], recursion[0, 1], recursion[0, 2], recursion[0, 3]
    b1, b2, b3, b4 = recursion[1, 1], recursion[1, 2], recursion[1, 3], recursion[1, 4]
    d1, d2, d3, d4 = recursion[2, 1], recursion[2, 2], recursion[2, 3], recursion[2, 4]
    w, end, feedback = _LINES, len(x) - _ORDER * _LINES, 1 + d1 + d2 + d3 + d4
    for n in range(_ORDER * w):
        forward[n] = x[n] * (f0 + f1 + f2 + f3) / feedback
        backward[end + n] = x[end + n] * (b1 + b2 + b3 + b4) / feedback
    for sample in range(stop):
        xs, ys = x[sample * w :], forward[sample * w :]
        for n in range(w):
            inputs = f0 * xs[n + 4 * w] + f1 * xs[n + 3 * w] + f2 * xs[n + 2 * w] + f3 * xs[n + w]
            ys[n + 4 * w] = inputs - (d1 * ys[n + 3 * w] + d2 * ys[n + 2 * w] + d3 * ys[n + w] + d4 * ys[n])
    for sample in range(end // w - 1, first + _ORDER - 1, -1):
        xs, ys = x[sample * w :], backward[sample * w :]
        for n in range(w):
            inputs = b1 * xs[n + w] + b2 * xs[n + 2 * w] + b3 * xs[n + 3 * w] + b4 * xs[n + 4 * w]
            ys[n] = inputs - (d1 * ys[n + w] + d2 * ys[n + 2 * w] + d3 * ys[n + 3 * w] + d4 * ys[n + 4 * w])


@kernel
def _accumulate(total: Array, term: Array, scale: float) -> None:
    for n in range(len(total)):
        total[n] += term[n] * scale
