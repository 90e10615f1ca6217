"""The public lung case exported again at any size, with spheres for its further structures, and a boost."""

from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from sequela.engine.features.ventilation.registration import as_image
from sequela.engine.geometry import Grid, Volume
from sequela.engine.phantoms import Patient, rt_objects, write
from sequela.engine.phantoms.rt_objects import Contour, Group, Roi
from sequela.engine.phantoms.scan import Axes, Scan, ct_series, steps
from tests.conftest import unpacked
from tests.engine.features.sets.cases import case_in

DRAWN = ("Lung-Left", "Lung-Right", "GTV-1", "Spinal-Cord")
ANGLES = np.linspace(0, 2 * np.pi, 80, endpoint=False)


class Size(NamedTuple):
    slices: int
    pixels: int
    structures: int
    dose_mm: float


def write_plan(folder, size):
    """Makes `primary/`, with the CT and contours, `boost/`, and the CT and lungs as NIfTI files."""
    case, scan = case_in(unpacked("lung")), Scan(Patient("SIZED", "Phantom^Sized"), repr(size), "CHEST")
    source, every = case.ct_hu.grid, 512 // size.pixels
    z_mm = source.z_mm[0] + np.arange(size.slices) * round(np.ptp(source.z_mm) / size.slices, 2)
    axes = Axes(source.x_mm[::every], source.y_mm[::every], z_mm.round(2))
    hu = case.ct_hu.values[abs(source.z_mm - z_mm[:, None]).argmin(axis=1), ::every, ::every]
    ct = ct_series(scan, axes, hu)
    contours = rt_objects.structure_set(scan, ct, _rois(case, axes.z, size.structures))
    write([*ct, contours], folder / "primary")

    total = case.dose.total_gy
    fine = Axes(*(steps(mm[0], mm[-1] - size.dose_mm, size.dose_mm) for mm in _axes(total.grid)))
    dose_gy = total.resampled(Grid(*fine, source.frame_of_reference), outside=0).values
    for label, fractions in ("primary", 30), ("boost", 5):
        plan = rt_objects.plan(scan, contours, label, 2 * fractions, [Group(fractions, {1: 0})])
        write([plan, rt_objects.dose(scan, plan, fine, dose_gy * fractions / 30)], folder / label)

    grid = Grid(*axes, source.frame_of_reference)
    for name, values, kind in ("ct", hu, sitk.sitkInt16), ("lungs", case.lungs.structure.mask(grid), sitk.sitkUInt8):
        sitk.WriteImage(sitk.Cast(as_image(Volume(grid, values.astype(np.float32))), kind), folder / f"{name}.nii")


def _axes(grid):
    return grid.x_mm, grid.y_mm, grid.z_mm


def _rois(case, z_mm, count):
    random, rois = np.random.default_rng(0), []
    for name in DRAWN:
        slabs = map(case.drawing.drawn(name).structure.slab_at, z_mm)
        rings = [Contour(z, ring) for z, slab in zip(z_mm, slabs, strict=True) if slab for ring in slab.polygons_mm]
        rois.append(Roi(name, rings, "GTV" if name.startswith("GTV") else "ORGAN"))
    for number in range(len(rois), count):
        (*centre, z), radius = case.lungs.structure.centroid_mm + random.normal(0, 40, 3), random.uniform(10, 50)
        circles = {plane: np.sqrt(radius**2 - (plane - z) ** 2) for plane in z_mm if abs(plane - z) < radius - 0.1}
        unit = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
        rois.append(Roi(f"Sphere {number}", [Contour(plane, centre + r * unit) for plane, r in circles.items()]))
    return rois
