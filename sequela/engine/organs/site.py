"""Which part of the body a plan treats, from where its targets lie beside the lungs and the parotids."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

from sequela.engine.assessment import Site
from sequela.engine.geometry import Floats
from sequela.engine.organs.names import LUNG_PAIR, LUNG_VOLUMES, PAROTIDS
from sequela.engine.organs.organ import Organ
from sequela.engine.structures import Structure

_ENOUGH = 0.3  # of the treated volume
_NECK_MM = 150  # below the glands
_BEHIND_GLANDS_MM = 25  # further back, level with the glands, is the posterior fossa
_BELOW_MM = 15  # lung this far below a point counts too, so that a tumour which fills an apex is in the lung
_LEVEL_MM = 5


def treated_site(points_mm: Floats, shares: Floats, organs: Mapping[str, Organ]) -> Site | None:
    """The points sample the treated volume."""
    lungs = [organs[name] for name in (*LUNG_PAIR, *LUNG_VOLUMES) if name in organs]
    glands = [organs[name].structure for name in PAROTIDS if name in organs]
    in_neck = shares[_in_neck(points_mm, glands)].sum() if glands else 0
    if lungs and (in_neck < _ENOUGH or all(lung.is_whole for lung in lungs)):
        level, between = _beside_lungs(points_mm, lungs)
        if shares[between].sum() >= _ENOUGH:
            return "thorax"
        in_front = points_mm[:, 1] < lungs[0].structure.centroid_mm[1]
        if in_neck < _ENOUGH and shares[level & in_front].sum() > 0.5 and not _under_lungs(points_mm, shares, lungs):
            return "breast"
    return "head and neck" if in_neck >= _ENOUGH else None


def _in_neck(points_mm: Floats, glands: list[Structure]) -> NDArray[np.bool_]:
    bottom_mm, top_mm = min(gland.z_range_mm[0] for gland in glands), max(gland.z_range_mm[1] for gland in glands)
    back_mm = np.mean([gland.centroid_mm[1] for gland in glands]) + _BEHIND_GLANDS_MM
    _, y_mm, z_mm = points_mm.T
    return (z_mm > bottom_mm - _NECK_MM) & (z_mm < top_mm) & ((z_mm < bottom_mm) | (y_mm < back_mm))


def _under_lungs(points_mm: Floats, shares: Floats, lungs: list[Organ]) -> bool:
    """The liver and the stomach lie in front of the lungs' lowest third."""
    bottom_mm, top_mm = lungs[0].structure.z_range_mm
    return bool(shares @ points_mm[:, 2] < bottom_mm + (top_mm - bottom_mm) / 3)


def _beside_lungs(points_mm: Floats, lungs: list[Organ]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which points are level with some lung, and which lie within the outline around both lungs at their level."""
    level, between = np.zeros((2, len(points_mm)), np.bool_)
    levels_mm = np.round(points_mm[:, 2] / _LEVEL_MM) * _LEVEL_MM
    mirror_mm = _inner_edge_mm(lungs)
    for z_mm in np.unique(levels_mm):
        slabs = [slab for lung in lungs for z in (z_mm, z_mm - _BELOW_MM) if (slab := lung.structure.slab_at(z))]
        if not slabs:
            continue
        corners = np.concatenate([slab.edges[0][:, :2] for slab in slabs])
        if mirror_mm is not None:
            corners = np.vstack([corners, corners * (-1, 1) + (2 * mirror_mm, 0)])
        sides = ConvexHull(np.vstack([corners, corners[0] + np.eye(2)])).equations  # the extras keep it from being flat
        here = levels_mm == z_mm
        level[here] = True
        between[here] = (np.einsum("pi,si->ps", points_mm[here, :2], sides[:, :2]) + sides[:, 2] <= 0).all(axis=1)
    return level, between


def _inner_edge_mm(lungs: list[Organ]) -> float | None:
    """Of a lone lung, whose mirror image then stands in for the other, so that the mediastinum is still between."""
    sides = [lung for lung in lungs if lung.name in LUNG_PAIR]
    if len(sides) != 1:
        return None
    x_mm = sides[0].structure.sketch[0][:, 0]
    return float(x_mm.min() if sides[0].name == "Lung_L" else x_mm.max())
