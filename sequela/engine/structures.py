"""A structure as a stack of slabs, each a set of polygons. Nothing here depends on a voxel grid."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sequela.engine import scanlines
from sequela.engine.geometry import Floats, Grid

_GOLDEN_STEP = 0.6180339887498949
_AREA_BANDS = 128
_SKETCH_POINTS = 20_000
_ADDS_ONLY = np.zeros(1, np.bool_)


@dataclass(frozen=True, eq=False)
class Slab:
    z_low_mm: float
    z_high_mm: float
    polygons_mm: tuple[Floats, ...]  # each an open ring of (x, y)
    parts: tuple[int, ...]  # each polygon's part of the structure

    @cached_property
    def edges(self) -> tuple[Floats, NDArray[np.int64]]:
        starts = np.concatenate(self.polygons_mm)
        sizes = np.array([len(polygon) for polygon in self.polygons_mm])
        following = np.arange(1, len(starts) + 1)
        following[np.cumsum(sizes) - 1] -= sizes
        return np.hstack([starts, starts[following]]), np.repeat(np.array(self.parts, np.int64), sizes)

    @cached_property
    def y_range_mm(self) -> tuple[float, float]:
        y_mm = self.edges[0][:, 1]
        return float(y_mm.min()), float(y_mm.max())

    def runs(self, subtracts: NDArray[np.bool_], rows_mm: Floats) -> tuple[NDArray[np.int64], Floats]:
        return scanlines.runs(*self.edges, subtracts, rows_mm)

    def area_mm2(self, subtracts: NDArray[np.bool_]) -> float:
        """Exact: between two vertices' rows the width is linear. The even bands cover edges that cross."""
        breaks = np.unique(np.concatenate([self.edges[0][:, 1], np.linspace(*self.y_range_mm, _AREA_BANDS)]))
        rows, spans = self.runs(subtracts, (breaks[:-1] + breaks[1:]) / 2)
        return float(((spans[:, 1] - spans[:, 0]) * np.diff(breaks)[rows]).sum())


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    slabs: tuple[Slab, ...]  # ascending, and never overlapping
    subtracts: NDArray[np.bool_] = field(default_factory=_ADDS_ONLY.copy)  # for each part

    @cached_property
    def areas_mm2(self) -> Floats:
        return np.array([slab.area_mm2(self.subtracts) for slab in self.slabs])

    @cached_property
    def volume_cc(self) -> float:
        return float(np.dot(self.areas_mm2, [slab.z_high_mm - slab.z_low_mm for slab in self.slabs])) / 1000

    @property
    def z_range_mm(self) -> tuple[float, float]:
        return self.slabs[0].z_low_mm, self.slabs[-1].z_high_mm

    @cached_property
    def sketch(self) -> tuple[Floats, Floats]:
        """A light sample of points and their shares of the volume, for questions of anatomy."""
        points, volumes = zip(*self.samples((self.volume_cc * 1000 / _SKETCH_POINTS) ** (1 / 3)), strict=True)
        weights = np.concatenate(volumes)
        return np.concatenate(points), weights / weights.sum()

    @cached_property
    def centroid_mm(self) -> Floats:
        points, shares = self.sketch
        return shares @ points

    def slab_at(self, z_mm: float) -> Slab | None:
        index = int(np.searchsorted(self._tops_mm, z_mm, side="right"))
        return self.slabs[index] if index < len(self.slabs) and self.slabs[index].z_low_mm <= z_mm else None

    @cached_property
    def _tops_mm(self) -> Floats:
        return np.array([slab.z_high_mm for slab in self.slabs])

    def mask(self, grid: Grid) -> NDArray[np.bool_]:
        """The voxels whose centres lie inside."""
        assert not grid.is_oblique
        mask = np.zeros(grid.shape, np.bool_)
        for plane, z_mm in zip(mask, grid.z_mm, strict=True):
            if slab := self.slab_at(z_mm):
                rows, spans = slab.runs(self.subtracts, grid.y_mm)
                scanlines.paint(plane, rows, np.searchsorted(grid.x_mm, spans))
        return mask

    def samples(self, step_mm: float) -> Iterator[tuple[Floats, Floats]]:
        """Layer by layer, points inside at about this spacing, and the volume in mm³ that each stands for."""
        seed = 0
        for slab in self.slabs:
            layers = math.ceil((slab.z_high_mm - slab.z_low_mm) / step_mm)
            thickness_mm = (slab.z_high_mm - slab.z_low_mm) / layers
            first_mm, last_mm = slab.y_range_mm
            in_plane_mm = min(step_mm * math.sqrt(step_mm / thickness_mm), 2 * step_mm)
            for layer in range(layers):
                seed += 1
                rows_mm = np.arange(first_mm + in_plane_mm * (seed * _GOLDEN_STEP % 1), last_mm, in_plane_mm)
                rows, spans = slab.runs(self.subtracts, rows_mm)
                z_mm = slab.z_low_mm + layer * thickness_mm
                yield scanlines.scatter(rows_mm[rows], spans, in_plane_mm, z_mm, z_mm + thickness_mm, seed)


def combine(name: str, union: Sequence[Structure], minus: Sequence[Structure] = ()) -> Structure:
    """The union of some drawn structures, less others. Their slabs need not line up."""
    sources = [*union, *minus]
    assert all(len(source.subtracts) == 1 for source in sources)
    faces = {round(z, 6) for source in sources for slab in source.slabs for z in (slab.z_low_mm, slab.z_high_mm)}
    slabs = []
    for low, high in pairwise(sorted(faces)):
        present = [(part, slab) for part, source in enumerate(sources) if (slab := source.slab_at((low + high) / 2))]
        if present and present[0][0] < len(union):
            polygons = tuple(polygon for _, slab in present for polygon in slab.polygons_mm)
            slabs.append(Slab(low, high, polygons, tuple(part for part, slab in present for _ in slab.polygons_mm)))
    return Structure(name, tuple(slabs), np.arange(len(sources)) >= len(union))
