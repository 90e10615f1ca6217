"""One axial slice with its dose and contours."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sequela.engine.assessment import Raster, SlicePicture
from sequela.engine.case import Case
from sequela.engine.geometry import Floats, Grid, Volume
from sequela.engine.organs.names import LUNG_PAIR, PAROTIDS, SUBMANDIBULARS
from sequela.engine.structures import Structure

_TISSUE_HU = -300
_MARGIN_MM = 16
_DOSE_PIXEL_MM = 2.0
_MOST_DOSE_PIXELS = 400
_COUCH_MM = 8  # a couch, a mask or a blanket is thinner than this, and stays out of the picture's frame
_LEAST_SHARE = 0.05  # of the largest piece of tissue


def telling_level_mm(case: Case) -> float:
    """Through the glands in a neck plan, and else through the hottest target."""
    glands = [case.organs[name].structure for name in PAROTIDS if name in case.organs]
    if glands and case.plan.site == "head and neck":
        return float(np.mean([gland.centroid_mm[2] for gland in glands]))
    levels_mm = case.course.treated_mm[:, 2]  # the centre of two separate targets may lie in neither
    return float(levels_mm[np.abs(levels_mm - case.course.centre_mm[2]).argmin()])


def slice_picture(case: Case, z_mm: float) -> SlicePicture:
    """At the CT slice nearest to `z_mm`."""
    ct = None
    if case.ct_hu:
        index = int(np.abs(case.ct_hu.grid.z_mm - z_mm).argmin())
        z_mm, ct = float(case.ct_hu.grid.z_mm[index]), _patient_on(case.ct_hu, index)
    outlines = {name: found for name, one in _outlined(case).items() if (found := _outlines_mm(one, z_mm))}
    body = _outlines_mm(case.body, z_mm) if case.body and not ct else ()
    extent_mm = ct.extent_mm if ct else _extent_mm(case.dose.total_gy.grid, [body, *outlines.values()])
    dose_gy = _dose_on(case, extent_mm, z_mm)
    return SlicePicture(z_mm=z_mm, ct_hu=ct, dose_gy=dose_gy, outlines_mm=outlines, body_mm=body)


def _outlined(case: Case) -> dict[str, Structure]:
    """A joined organ is left out where its sides are drawn."""
    has_sides = any(name in case.organs for name in LUNG_PAIR)
    organs = {
        name: organ.structure
        for name, organ in case.organs.items()
        if not (organ is case.lungs and has_sides) and not (name == SUBMANDIBULARS and len(organ.rois) > 1)
    }
    return organs | case.targets


def _outlines_mm(structure: Structure, z_mm: float) -> tuple[Floats, ...]:
    slab = structure.slab_at(z_mm)
    parts = zip(slab.polygons_mm, slab.parts, strict=True) if slab else ()
    return tuple(polygon.round(2) for polygon, part in parts if not structure.subtracts[part])


def _patient_on(ct_hu: Volume, index: int) -> Raster:
    _, row_mm, column_mm = ct_hu.grid.spacing_mm
    thick = [max(round(_COUCH_MM / step_mm), 1) for step_mm in (row_mm, column_mm)]
    core = ndimage.minimum_filter(ct_hu.values[index] > _TISSUE_HU, thick)
    pieces, _ = ndimage.label(core)
    sizes = np.bincount(pieces[core], minlength=1)
    tissue = core & (sizes >= _LEAST_SHARE * sizes.max())[pieces]
    rows, columns = _span(tissue.any(axis=1), row_mm), _span(tissue.any(axis=0), column_mm)
    x_mm, y_mm = ct_hu.grid.x_mm[columns], ct_hu.grid.y_mm[rows]
    return Raster(
        values=ct_hu.values[index, rows, columns].clip(-1024, 3071).astype(np.int16),
        extent_mm=(x_mm[0] - column_mm / 2, x_mm[-1] + column_mm / 2, y_mm[0] - row_mm / 2, y_mm[-1] + row_mm / 2),
    )


def _span(has_tissue: NDArray[np.bool_], step_mm: float) -> slice:
    filled = np.flatnonzero(has_tissue)
    margin = int(np.ceil(_MARGIN_MM / step_mm))
    return slice(max(filled[0] - margin, 0), filled[-1] + margin + 1) if len(filled) else slice(None)


def _extent_mm(grid: Grid, outlines: list[tuple[Floats, ...]]) -> tuple[float, float, float, float]:
    corners = np.array([(x, y, z) for x in grid.x_mm[[0, -1]] for y in grid.y_mm[[0, -1]] for z in grid.z_mm[[0, -1]]])
    points = np.vstack([(corners @ grid.axes)[:, :2], *(polygon for one in outlines for polygon in one)])
    (left, front), (right, back) = points.min(axis=0) - _MARGIN_MM, points.max(axis=0) + _MARGIN_MM
    return left, right, front, back


def _dose_on(case: Case, extent_mm: tuple[float, float, float, float], z_mm: float) -> Raster:
    x_mm, y_mm = (_pixel_centres_mm(*extent_mm[side : side + 2]) for side in (0, 2))
    x, y = np.meshgrid(x_mm, y_mm)
    dose_gy, _, covered = case.dose.bounds_gy(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, z_mm)]))
    return Raster(values=np.where(covered, dose_gy, np.nan).reshape(x.shape).astype(np.float32), extent_mm=extent_mm)


def _pixel_centres_mm(low_mm: float, high_mm: float) -> Floats:
    count = int(np.clip((high_mm - low_mm) / _DOSE_PIXEL_MM, 2, _MOST_DOSE_PIXELS))
    return low_mm + (np.arange(count) + 0.5) * (high_mm - low_mm) / count
