"""Where voxels are, apart from what they hold.

Arrays are indexed [z, y, x] and every axis ascends, whatever the patient's position or the file's frame order.
Points are rows of (x, y, z) in DICOM patient millimetres.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]

POSITION_TOLERANCE_MM = 0.01


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel centres along three axes, each with at least two. They may be unevenly spaced.

    The rows of `axes` are the grid's own x, y and z directions, along which the coordinates are measured.
    Only a dose grid may be oblique; for any other they are the patient's axes.
    """

    x_mm: Floats
    y_mm: Floats
    z_mm: Floats
    frame_of_reference: str
    axes: Floats = field(default_factory=lambda: np.eye(3))

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.z_mm), len(self.y_mm), len(self.x_mm)

    @property
    def spacing_mm(self) -> tuple[float, float, float]:
        """The usual step along z, y and x, in the order of `shape`."""
        z, y, x = (float(np.median(np.diff(axis))) for axis in (self.z_mm, self.y_mm, self.x_mm))
        return z, y, x

    @property
    def is_even(self) -> bool:
        return all(np.ptp(np.diff(axis)) < 5 * POSITION_TOLERANCE_MM for axis in (self.x_mm, self.y_mm, self.z_mm))

    @cached_property
    def is_oblique(self) -> bool:
        return not np.array_equal(self.axes, np.eye(3))

    def matches(self, other: Grid) -> bool:
        pairs = (self.x_mm, other.x_mm), (self.y_mm, other.y_mm), (self.z_mm, other.z_mm)
        return (
            self.frame_of_reference == other.frame_of_reference
            and self.shape == other.shape
            and np.allclose(self.axes, other.axes, atol=1e-6)
            and all(np.allclose(ours, theirs, rtol=0, atol=POSITION_TOLERANCE_MM) for ours, theirs in pairs)
        )

    def cropped(self, box: tuple[slice, ...]) -> Grid:
        return replace(self, z_mm=self.z_mm[box[0]], y_mm=self.y_mm[box[1]], x_mm=self.x_mm[box[2]])

    def plane_points_mm(self, z_mm: float) -> Floats:
        """The voxel centres of one plane, in array order."""
        x, y = np.meshgrid(self.x_mm, self.y_mm)
        return np.column_stack([x.ravel(), y.ravel(), np.full(x.size, z_mm)]) @ self.axes


@dataclass(frozen=True, eq=False)
class Volume:
    """A value at each voxel centre. The field that holds a volume names its unit."""

    grid: Grid
    values: NDArray[np.float32]

    @cached_property
    def peak(self) -> float:
        return float(self.values.max())

    def at(self, points_mm: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Trilinear values, and whether the grid covers each point: it does up to half a voxel past its outer centres.

        A point past the outer centres gets the value at the nearest edge.
        """
        grid = self.grid
        along_axes = points_mm @ grid.axes.T if grid.is_oblique else points_mm
        return _interpolate(self.values, grid.x_mm, grid.y_mm, grid.z_mm, np.ascontiguousarray(along_axes))

    def resampled(self, grid: Grid, outside: float) -> Volume:
        values = np.empty(grid.shape, np.float32)
        for plane, z_mm in zip(values, grid.z_mm, strict=True):
            found, covered = self.at(grid.plane_points_mm(z_mm))
            plane.ravel()[:] = np.where(covered, found, outside)
        return Volume(grid, values)


@njit(inline="always")
def _locate(axis: Floats, position: float, cell: int) -> tuple[int, float, bool]:
    """Walk from the last point's cell, which is near, to this one's. Gives it, the share across it, and coverage."""
    while cell > 0 and position < axis[cell]:
        cell -= 1
    while cell < len(axis) - 2 and position >= axis[cell + 1]:
        cell += 1
    share = (position - axis[cell]) / (axis[cell + 1] - axis[cell])
    return cell, min(max(share, 0.0), 1.0), -0.5001 <= share <= 1.5001


@njit(nogil=True, cache=True)
def _interpolate(
    values: NDArray[np.float32], x_mm: Floats, y_mm: Floats, z_mm: Floats, points: Floats
) -> tuple[Floats, NDArray[np.bool_]]:
    found = np.empty(len(points))
    covered = np.empty(len(points), np.bool_)
    i = j = k = 0
    for n in range(len(points)):
        i, u, in_x = _locate(x_mm, points[n, 0], i)
        j, v, in_y = _locate(y_mm, points[n, 1], j)
        k, w, in_z = _locate(z_mm, points[n, 2], k)
        near_low = values[k, j, i] * (1 - u) + values[k, j, i + 1] * u
        far_low = values[k, j + 1, i] * (1 - u) + values[k, j + 1, i + 1] * u
        near_high = values[k + 1, j, i] * (1 - u) + values[k + 1, j, i + 1] * u
        far_high = values[k + 1, j + 1, i] * (1 - u) + values[k + 1, j + 1, i + 1] * u
        found[n] = (near_low * (1 - v) + far_low * v) * (1 - w) + (near_high * (1 - v) + far_high * v) * w
        covered[n] = in_x and in_y and in_z
    return found, covered
