"""Where the voxels lie: patient positions, frame offsets, spacing, and grids that miss part of an organ."""

from dataclasses import replace

import numpy as np
from pydicom import Dataset

from sequela.engine.phantoms import rt_objects
from sequela.engine.phantoms.block_chest import DOSE_GRID, TOTAL, BlockChest, answers
from sequela.engine.phantoms.forms.form import Build, Expected, Form, Objects, stopped, varied
from sequela.engine.phantoms.scan import ORIENTATIONS, Axes, steps

UNEVEN_FRAMES = DOSE_GRID._replace(z=np.r_[steps(-116, -20, 12), steps(-17, 40, 3), steps(49, 115, 9)])
UNEVEN_SLICES_MM = np.r_[steps(-125, -75, 10), steps(-65, 0, 5), steps(5, 125, 10)]


def reverse_frames(dose: Dataset) -> None:
    """The same dose from its other end, so that the offsets descend from 0."""
    offsets_mm = np.array(dose.GridFrameOffsetVector, float)
    normal = np.cross(dose.ImageOrientationPatient[:3], dose.ImageOrientationPatient[3:])
    dose.ImagePositionPatient = np.round(dose.ImagePositionPatient + offsets_mm[-1] * normal, 3).tolist()
    dose.GridFrameOffsetVector = np.round(offsets_mm[::-1] - offsets_mm[-1], 3).tolist()
    dose.PixelData = dose.pixel_array[::-1].tobytes()


def _offsets(position: str = "HFS", descending: bool = False, from_z_mm: float | None = None) -> Build:
    """With `from_z_mm`, the offsets start that far from the first frame's z, and not at 0."""

    def build(chest: BlockChest) -> Objects:
        chest = replace(chest, position=position)
        if descending:
            reverse_frames(chest.dose)
        if from_z_mm is not None:
            first_mm = chest.dose.ImagePositionPatient[2] + from_z_mm
            chest.dose.GridFrameOffsetVector = [first_mm + offset for offset in chest.dose.GridFrameOffsetVector]
        return chest.datasets

    return build


def _turned_grid(chest: BlockChest) -> Objects:
    cos, sin = 0.96, 0.28
    grid = Axes(steps(-175, 175, 7), steps(-140, 140, 7), DOSE_GRID.z)
    u, v, z = grid.mesh()
    dose = rt_objects.dose(chest.scan, chest.plan, grid, TOTAL.at(u * cos - v * sin, u * sin + v * cos, z))
    u_mm, v_mm, z_mm = dose.ImagePositionPatient
    dose.ImagePositionPatient = np.round([u_mm * cos - v_mm * sin, u_mm * sin + v_mm * cos, z_mm], 3).tolist()
    dose.ImageOrientationPatient = [cos, sin, 0, -sin, cos, 0]
    return chest.with_doses(dose)


def _one_plane(chest: BlockChest) -> Objects:
    chest.dose.PixelData = chest.dose.pixel_array[0].tobytes()
    del chest.dose.NumberOfFrames, chest.dose.FrameIncrementPointer, chest.dose.GridFrameOffsetVector
    return chest.datasets


FORMS = (
    *(Form(f"Patient position {position}", varied(position=position)) for position in ORIENTATIONS),
    Form("Absolute frame offsets", _offsets(from_z_mm=0)),
    Form("Descending frame offsets", _offsets(descending=True)),
    Form("Descending absolute frame offsets", _offsets(descending=True, from_z_mm=0)),
    Form("Descending frame offsets, feet first", _offsets("FFS", descending=True)),
    Form("Uneven frame offsets", varied(dose_grid=UNEVEN_FRAMES)),
    Form("Frame offsets from neither 0 nor z", _offsets(from_z_mm=40), stopped("held", "dose_offsets")),
    Form("Absolute frame offsets, prone", _offsets("HFP", from_z_mm=0), stopped("held", "dose_offsets")),
    Form("Oblong dose pixels", varied(dose_grid=DOSE_GRID._replace(y=steps(-101, 110, 3)))),
    Form("Oblong dose pixels, decubitus", varied(dose_grid=DOSE_GRID._replace(y=steps(-101, 110, 3)), position="HFDL")),
    Form("Dose grid turned by 16°", _turned_grid),
    Form("A single dose plane", _one_plane, stopped("held", "dose_single_plane")),
    Form("Uneven CT slices", varied(slices_mm=UNEVEN_SLICES_MM)),
    Form(
        "Uneven slices, no CT", varied(slices_mm=UNEVEN_SLICES_MM, ct_sent=False), Expected("cautions", ("ct_missing",))
    ),
    Form("Lung within the grid's outer half voxel", varied(dose_grid=DOSE_GRID._replace(x=steps(-138, 122, 4)))),
    Form(
        "Dose grid misses a sliver of lung",
        varied(dose_grid=DOSE_GRID._replace(x=steps(-139.5, 120.5, 4))),
        Expected("cautions", ("partly_covered",)),
    ),
    Form(
        "Dose grid misses half a lung",
        varied(dose_grid=DOSE_GRID._replace(x=steps(-158, 70, 7))),
        Expected(
            "cautions",
            ("not_covered",),
            {name: answers()[name] for name in ("Lung_R", "Heart")},
            ("Lung_L", "Lungs-GTV"),
            "none",
        ),
    ),
)
