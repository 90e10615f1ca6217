"""Structures and doses on the CT's voxels."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sequela.engine.dose import Dose
from sequela.engine.geometry import Floats, Grid, Volume
from sequela.engine.structures import Structure

if TYPE_CHECKING:  # a DVH need not load the radiomics package
    from sequela.engine.features.radiomics.kernel import Array, Box, Mask


def box_around(structure: Structure, grid: Grid, margin_mm: float) -> Box:
    """The voxels within a margin of the structure's extent, and one more on each side."""
    corners = np.concatenate([polygon for slab in structure.slabs for polygon in slab.polygons_mm])
    extents = structure.z_range_mm, *((column.min(), column.max()) for column in (corners[:, 1], corners[:, 0]))
    return tuple(
        slice(max(int(axis.searchsorted(low - margin_mm)) - 1, 0), int(axis.searchsorted(high + margin_mm)) + 1)
        for axis, (low, high) in zip(axes_of(grid), extents, strict=True)
    )


def axes_of(grid: Grid) -> tuple[Floats, Floats, Floats]:
    return grid.z_mm, grid.y_mm, grid.x_mm


def cropped(volume: Volume, box: Box) -> Volume:
    return Volume(volume.grid.cropped(box), np.ascontiguousarray(volume.values[box]))


def even_steps(axis: Floats, step_mm: float) -> Floats:
    return axis[0] + step_mm * np.arange(max(int((axis[-1] - axis[0]) / step_mm + 1e-6), 1) + 1)


def interpolated(volume: Volume, grid: Grid) -> Volume:
    """Linear, one axis at a time, which is quicker than point by point. Both grids lie along the patient's axes."""
    values = volume.values
    for number in 2, 1, 0:
        old, new = axes_of(volume.grid)[number], axes_of(grid)[number]
        if not np.array_equal(old, new):
            below, shares = cells(old, new)
            lower, values = values.take(below, number), values.take(below + 1, number)
            values -= lower
            values *= shares.astype(np.float32).reshape(-1, *[1] * (2 - number))
            values += lower
    return Volume(grid, values)


def cells(axis: Floats, positions: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The centre below each position, and its share of the way to the next. Past the ends it stays at the end."""
    places = np.interp(positions, axis, np.arange(len(axis)))
    below = np.minimum(places.astype(np.intp), len(axis) - 2)
    return below, places - below


def evenly_sliced(volume: Volume) -> Volume:
    """Textures and image files need one slice spacing, so an uneven CT is interpolated at its usual one."""
    grid = volume.grid
    return (
        volume if grid.is_even else interpolated(volume, replace(grid, z_mm=even_steps(grid.z_mm, grid.spacing_mm[0])))
    )


def as_exported(ct_hu: Volume) -> Array:
    """Whole numbers as integers. Filters then work in double precision, as PyRadiomics does on such a CT."""
    whole = ct_hu.values.astype(np.int16)
    return whole if np.array_equal(whole, ct_hu.values) else ct_hu.values


@dataclass(frozen=True, eq=False)
class VoxelDose:
    """The bounds on the dose of a mask's voxels, in array order. They differ only outside the dose grid."""

    least_gy: Floats
    most_gy: Floats
    covered: Mask

    @classmethod
    def of(cls, dose: Dose, grid: Grid, mask: Mask) -> VoxelDose:
        planes = []
        for z_mm, plane in zip(grid.z_mm, mask, strict=True):
            rows, columns = np.divmod(np.flatnonzero(plane), plane.shape[1])
            planes.append(
                dose.bounds_gy(np.column_stack([grid.x_mm[columns], grid.y_mm[rows], np.full(len(rows), z_mm)]))
            )
        return cls(*(np.concatenate(parts) for parts in zip(*planes, strict=True)))
