"""The report's ventilation figures, from the planning CT alone."""

from dataclasses import replace
from typing import Literal

import numpy as np

from sequela.engine.case import Case
from sequela.engine.features.metrics import measure
from sequela.engine.features.ventilation.maps import NoMap, air_tissue_product, ct_kind, ventilation_map
from sequela.engine.features.ventilation.record import Section, Ventilation
from sequela.engine.features.voxels import box_around, even_steps
from sequela.engine.geometry import Volume
from sequela.engine.structures import Structure

_MARGIN_MM = 25
_PIXEL_MM = 1.5


def summarise_ventilation(case: Case) -> Ventilation | None:
    """None unless this is a plan of the chest with its CT and usable lungs: the report says elsewhere what is amiss."""
    if case.plan.site not in ("thorax", "breast") or not case.ct_hu or not case.lungs or case.lungs.fault:
        return None
    try:
        histogram = ventilation_map(case).dose_function_histogram(case)
    except NoMap as error:
        return Ventilation(organ=case.lungs.name, ct_kind=ct_kind(case.manifest), reason=str(error))
    mean, v20 = measure("Dmean", histogram), measure("V20Gy", histogram)
    lungs = case.lungs.structure
    return Ventilation(
        organ=case.lungs.name,
        ct_kind=ct_kind(case.manifest),
        functional_mean_gy=mean.value,
        fv20_pct=v20.value,
        reason=mean.reason or v20.reason,
        picture=(_section("coronal", case.ct_hu, lungs, case), _section("axial", case.ct_hu, lungs, case)),
    )


def _section(plane: Literal["axial", "coronal"], ct_hu: Volume, lungs: Structure, case: Case) -> Section:
    """Through the centre of the dose that the lungs receive."""
    points_mm, shares = lungs.sketch
    _, y_mm, z_mm = np.average(points_mm, axis=0, weights=shares * (case.dose.bounds_gy(points_mm)[0] + 1e-6))
    whole = ct_hu.grid.cropped(box_around(lungs, ct_hu.grid, _MARGIN_MM))
    grid = replace(
        whole,
        x_mm=even_steps(whole.x_mm, _PIXEL_MM),
        y_mm=even_steps(whole.y_mm, _PIXEL_MM) if plane == "axial" else np.array([y_mm]),
        z_mm=np.array([z_mm]) if plane == "axial" else even_steps(whole.z_mm, _PIXEL_MM)[::-1],
    )
    points_mm = np.concatenate([grid.plane_points_mm(z) for z in grid.z_mm])
    inside = lungs.mask(grid).squeeze()
    hu = ct_hu.at(points_mm)[0].reshape(inside.shape)
    ventilation = air_tissue_product(hu)
    dose_gy, _, covered = case.dose.bounds_gy(points_mm)
    return Section(
        plane=plane,
        size_mm=(len(hu.T) * _PIXEL_MM, len(hu) * _PIXEL_MM),
        ct_hu=np.rint(hu).astype(np.int16),
        ventilation=np.where(inside & (ventilation > 0), ventilation, np.nan).astype(np.float16),
        dose_gy=np.where(covered, dose_gy, np.nan).reshape(inside.shape).astype(np.float16),
    )
