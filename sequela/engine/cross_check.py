"""Our DVHs beside those that the planning system left in the RTDOSE."""

from collections.abc import Mapping

from sequela.engine.assessment import PlanningSystemDvh, StructureDose
from sequela.engine.case import Case
from sequela.engine.dicom.files import read_dataset
from sequela.engine.dicom.stored_dvhs import stored_dvhs
from sequela.engine.errors import Reason

_AGREE_GY, _AGREE_SHARE = 1, 0.1
_LEAST_CC = 5  # in a smaller structure, end caps and sampling alone can part two systems this far


def cross_checks(
    case: Case, doses: Mapping[str, StructureDose]
) -> tuple[tuple[PlanningSystemDvh, ...], tuple[Reason, ...]]:
    """A row for each structure that is one ROI under one dose file, and a caution if any two means are far apart."""
    term, *others = case.manifest.doses
    if others or term.multiplier != 1:
        return (), ()
    dataset = read_dataset(case.root / term.header.location, with_pixels=False)
    stored = stored_dvhs(dataset, case.manifest.structure_set.uid)
    rows, apart = [], []
    for ours in doses.values():
        roi, *more = *ours.rois, *ours.subtracted_rois
        if more or not (theirs := stored.get(case.drawing.rois[roi].number)):
            continue
        rows.append(
            PlanningSystemDvh(
                roi=roi,
                their_volume_cc=theirs.volume_cc,
                their_mean_gy=theirs.mean_gy,
                volume_cc=ours.volume_cc,
                mean_gy=ours.mean_gy,
            )
        )
        if ours.mean_gy is None or ours.coverage < 1 or ours.volume_cc < _LEAST_CC:
            continue
        if abs(ours.mean_gy - theirs.mean_gy) > max(_AGREE_GY, _AGREE_SHARE * ours.mean_gy):
            apart.append(f"'{roi}' ({ours.mean_gy:.1f} Gy here, {theirs.mean_gy:.1f} Gy there)")
    message = (
        f"The planning system's own DVH gives another mean dose for {', '.join(apart)}. Check the picture, and that "
        "the contours did not change after the dose was calculated."
    )
    return tuple(rows), (Reason("dvh_differs", message),) if apart else ()
