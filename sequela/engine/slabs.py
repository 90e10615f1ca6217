"""How thick each contour plane is: half-way to its neighbours, with half-slice caps at the ends and at true gaps.

A structure set does not say whether a wide step is a gap or a thick slice. The CT's slices tell, and without
them the other structures do.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sequela.engine.geometry import Floats

SAME_PLANE_MM = 0.09
THICKEST_SLICE_MM = 10.0
_ON_SLICE_SHARE = 0.15  # of the step between slices
_GAP_RATIO = 1.5


class Slices:
    """The slices that a structure set was drawn on, as far as they can be known."""

    def __init__(self, contour_z_mm: Sequence[Floats], ct_z_mm: Floats | None) -> None:
        drawn = [_distinct(z_mm) for z_mm in contour_z_mm if len(z_mm)]
        self._ct_z_mm = ct_z_mm
        self._longest_first = sorted((z_mm for z_mm in drawn if len(z_mm) > 1), key=lambda z_mm: -np.ptp(z_mm))
        self._structures_with_step = Counter(step for z_mm in drawn for step in pairwise(np.round(z_mm, 1)))

    def bounds_mm(self, z_mm: Floats) -> Floats | None:
        """The (low, high) of each contour's slab, equal for those on one plane. None if nothing gives a thickness."""
        if self._ct_z_mm is not None and (found := _on_slices(z_mm, self._ct_z_mm)) is not None:
            return _slab_bounds(self._ct_z_mm, _too_thick(self._ct_z_mm) & _stand_out(self._ct_z_mm))[found]
        own = _distinct(z_mm)
        for planes in self._longest_first:
            if (found := _on_slices(z_mm, planes)) is not None:
                return _slab_bounds(planes, self._gaps(planes))[found]
        if len(own) > 1:
            return _slab_bounds(own, self._gaps(own))[_nearest(z_mm, own)]
        usual = self._ct_z_mm if self._ct_z_mm is not None else next(iter(self._longest_first), None)
        return None if usual is None else own[0] + np.median(np.diff(usual)) * np.tile([-0.5, 0.5], (len(z_mm), 1))

    def _gaps(self, planes: Floats) -> NDArray[np.bool_]:
        shared = np.array([self._structures_with_step[step] > 1 for step in pairwise(np.round(planes, 1))])
        return _too_thick(planes) | (_stand_out(planes) & ~shared & (len(planes) > 2))


def _too_thick(planes: Floats) -> NDArray[np.bool_]:
    steps = np.diff(planes)
    return steps > max(THICKEST_SLICE_MM, _GAP_RATIO * np.quantile(steps, 0.5, method="lower"))


def _stand_out(planes: Floats) -> NDArray[np.bool_]:
    """The steps that are much wider than both their neighbours."""
    steps = np.diff(planes)
    return steps > _GAP_RATIO * np.maximum(np.append(steps[1:], 0), np.insert(steps[:-1], 0, 0))


def _distinct(z_mm: Floats) -> Floats:
    ordered = np.sort(z_mm)
    return ordered[np.diff(ordered, prepend=-np.inf) > SAME_PLANE_MM]


def _nearest(z_mm: Floats, planes: Floats) -> NDArray[np.intp]:
    return np.searchsorted((planes[:-1] + planes[1:]) / 2, z_mm)


def _on_slices(z_mm: Floats, slices_mm: Floats) -> NDArray[np.intp] | None:
    """Each contour's slice, or None if the structure has planes of its own: between these, or on every few only."""
    found = _nearest(z_mm, slices_mm)
    tolerance_mm = max(_ON_SLICE_SHARE * min(np.median(np.diff(slices_mm)), THICKEST_SLICE_MM), SAME_PLANE_MM)
    if np.abs(z_mm - slices_mm[found]).max() > tolerance_mm:
        return None
    used = np.unique(found)
    skips = np.diff(used) > 1
    is_sparse = len(used) > 2 and skips.mean() > 0.5 and np.median(np.diff(slices_mm[used])) <= THICKEST_SLICE_MM
    return None if is_sparse else found


def _slab_bounds(planes: Floats, gaps: NDArray[np.bool_]) -> Floats:
    halves = np.where(gaps, np.nan, np.diff(planes) / 2)
    below, above = np.insert(halves, 0, np.nan), np.append(halves, np.nan)
    below, above = np.where(np.isnan(below), above, below), np.where(np.isnan(above), below, above)
    usual = np.nanmedian(halves)  # for a lone plane between two gaps
    return np.column_stack([planes - np.nan_to_num(below, nan=usual), planes + np.nan_to_num(above, nan=usual)])
