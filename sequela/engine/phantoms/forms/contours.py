"""Ways to draw a lung."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from sequela.engine.phantoms.analytic import Box, Solid
from sequela.engine.phantoms.block_chest import LEFT_LUNG, ORGANS, BlockChest, answers
from sequela.engine.phantoms.forms.form import Build, Expected, Form, Objects, varied
from sequela.engine.phantoms.rt_objects import Contour

HOLE = Box((44, 96), (-39, 40), (-60, 60))
ISLAND = Box((50, 83), (-30, 22), (-40, 50))
WITH_HOLE = ORGANS | {"Lung_L": Solid((LEFT_LUNG,), (HOLE,))}
WITH_ISLAND = ORGANS | {"Lung_L": Solid((LEFT_LUNG, ISLAND), (HOLE,))}
SIDE_BY_SIDE = ORGANS | {"Lung_L": Solid((replace(LEFT_LUNG, y_mm=(-48, -5)), replace(LEFT_LUNG, y_mm=(9, 68))))}
WITH_GAP = ORGANS | {"Lung_L": Solid((replace(LEFT_LUNG, z_mm=(-80, -40)), replace(LEFT_LUNG, z_mm=(-10, 100))))}
INNER_HALF, OUTER_HALF = replace(LEFT_LUNG, x_mm=(35, 90)), replace(LEFT_LUNG, x_mm=(80, 123), y_mm=(-40, 60))
LESS_THE_OVERLAP = ORGANS | {
    "Lung_L": Solid((INNER_HALF, replace(OUTER_HALF, x_mm=(90, 123))), (replace(OUTER_HALF, x_mm=(80, 90)),))
}


def _left_lung(draw: Callable[[BlockChest], Sequence[Contour]]) -> Build:
    return lambda chest: replace(chest, drawn={"Lung_L": draw(chest)}).datasets


def _keyholes(chest: BlockChest) -> list[Contour]:
    outer, inner = LEFT_LUNG.corners, HOLE.corners
    keyhole = np.array([*outer, outer[0], inner[0], *inner[::-1]])
    holed = {contour.z_mm for contour in chest.outlines(HOLE)}
    return [replace(one, xy_mm=keyhole) if one.z_mm in holed else one for one in chest.outlines(LEFT_LUNG)]


def _with_points_and_lines(chest: BlockChest) -> Objects:
    point, lines = Contour(5, HOLE.corners[:1], "POINT"), chest.outlines(HOLE, kind="OPEN_PLANAR")
    drawn = {"Lung_L": [*chest.outlines(LEFT_LUNG), point, *lines], "Isocentre": [point], "Wire": lines}
    return replace(chest, drawn=drawn).datasets


def _one_very_long(chest: BlockChest) -> list[Contour]:
    corners = LEFT_LUNG.corners
    ring = np.linspace(corners, np.roll(corners, -1, axis=0), 1000, endpoint=False, axis=1).reshape(-1, 2)
    return [replace(one, xy_mm=ring) if abs(one.z_mm) < 20 else one for one in chest.outlines(LEFT_LUNG)]


def _renumbered(chest: BlockChest) -> Objects:
    contours = chest.structure_set
    for roi in contours.StructureSetROISequence:
        roi.ROINumber = 7 * roi.ROINumber % 11
    for entry in *contours.ROIContourSequence, *contours.RTROIObservationsSequence:
        entry.ReferencedROINumber = 7 * entry.ReferencedROINumber % 11
    contours.ROIContourSequence.reverse()
    return chest.datasets


def _naming_one_slice(chest: BlockChest) -> Objects:
    for roi in chest.structure_set.ROIContourSequence:
        for contour in roi.ContourSequence:
            contour.ContourImageSequence[0].ReferencedSOPInstanceUID = chest.ct[3].SOPInstanceUID
    return chest.datasets


def _off_their_slices(chest: BlockChest) -> list[Contour]:
    return [replace(one, z_mm=one.z_mm + 0.04 * (-1) ** n) for n, one in enumerate(chest.outlines(LEFT_LUNG, HOLE))]


FORMS = (
    Form("A hole", varied(organs=WITH_HOLE), Expected(organs=answers(WITH_HOLE))),
    Form("An island in a hole", varied(organs=WITH_ISLAND), Expected(organs=answers(WITH_ISLAND))),
    Form("Two islands", varied(organs=SIDE_BY_SIDE), Expected(organs=answers(SIDE_BY_SIDE))),
    Form("A keyhole", _left_lung(_keyholes), Expected(organs=answers(WITH_HOLE))),
    Form(
        "XOR contours",
        _left_lung(lambda chest: chest.outlines(LEFT_LUNG, HOLE, ISLAND, kind="CLOSEDPLANAR_XOR")),
        Expected(organs=answers(WITH_ISLAND)),
    ),
    Form(
        "Contours that partly overlap",
        _left_lung(lambda chest: chest.outlines(INNER_HALF, OUTER_HALF)),
        Expected("cautions", ("contours_overlap",), answers(LESS_THE_OVERLAP)),
    ),
    Form("Repeated contours", _left_lung(lambda chest: chest.outlines(LEFT_LUNG, replace(LEFT_LUNG, z_mm=(0, 50))))),
    Form("Points and open lines", _with_points_and_lines),
    Form("Long contours stored as UN", _left_lung(_one_very_long)),
    Form("A true gap", varied(organs=WITH_GAP), Expected(organs=answers(WITH_GAP))),
    Form(
        "A true gap, no CT",
        varied(organs=WITH_GAP, ct_sent=False),
        Expected("cautions", ("ct_missing",), answers(WITH_GAP)),
    ),
    Form("Contours from the head down", _left_lung(lambda chest: chest.outlines(LEFT_LUNG)[::-1])),
    Form("Contours 0.04 mm off their slices", _left_lung(_off_their_slices), Expected(organs=answers(WITH_HOLE))),
    Form("Contours that name the wrong slice", _naming_one_slice),
    Form("ROI numbers out of order", _renumbered),
)
