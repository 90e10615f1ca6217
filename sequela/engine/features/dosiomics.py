"""The shape of a region's dose: scale-invariant moments and points of its DVH, from its voxels."""

from itertools import product

import numpy as np

from sequela.engine.features.radiomics.kernel import Array, Spacing
from sequela.engine.geometry import Floats

_HIGHEST_ORDER = 3
_ORDERS = tuple(product(range(_HIGHEST_ORDER + 1), repeat=3))[1:]
_VOLUMES_PCT = np.arange(5, 100, 5)
_DOSES_GY = np.arange(1, 21) * 2.5

MOMENTS = tuple(f"eta{p}{q}{r}" for p, q, r in _ORDERS)
DVH_POINTS = (
    *(f"D{percent}" for percent in _VOLUMES_PCT),
    *(f"V{dose:g}Gy{unit}" for unit in ("", "_cc") for dose in _DOSES_GY),
)


def dose_moments(dose_gy: Array, spacing_mm: Spacing) -> dict[str, float]:
    """η(p, q, r) = μ(p, q, r) / μ(0, 0, 0)^((p + q + r)/3 + 1), with orders p, q and r along x, y and z.

    The dose is [z, y, x], and zero outside the region. The moments μ are integrals in millimetres about the dose's
    centre, so they do not depend on the voxel size. A region with no dose has none.
    """
    voxel_mm3 = float(np.prod(spacing_mm))
    if not (total := dose_gy.sum(dtype=float)):
        return {}
    moments = dose_gy.astype(float, copy=False)
    for axis in 2, 1, 0:
        profile = dose_gy.sum(axis=tuple({0, 1, 2} - {axis}), dtype=float)
        positions_mm = np.arange(len(profile)) * spacing_mm[axis]
        powers = np.vander(positions_mm - positions_mm @ profile / total, _HIGHEST_ORDER + 1, increasing=True)
        moments = np.tensordot(moments, powers, (axis, 0))
    moments[1, 0, 0] = moments[0, 1, 0] = moments[0, 0, 1] = 0  # by definition; a model must not fit their rounding
    return {
        name: float(moments[orders] * voxel_mm3 / (total * voxel_mm3) ** (sum(orders) / 3 + 1))
        for name, orders in zip(MOMENTS, _ORDERS, strict=True)
    }


def dvh_points(doses_gy: Floats, voxel_cc: float) -> dict[str, float]:
    """Dx in Gy; Vx in percent of the region, and in cc."""
    ordered = np.sort(doses_gy)
    hottest = ordered[(len(ordered) * (100 - _VOLUMES_PCT)) // 100]
    voxels = len(ordered) - ordered.searchsorted(_DOSES_GY)
    return dict(
        zip(DVH_POINTS, np.concatenate([hottest, 100 * voxels / len(ordered), voxels * voxel_cc]).tolist(), strict=True)
    )
