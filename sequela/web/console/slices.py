"""The data of the slice viewer."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path

from sequela.engine.assessment import Assessment, SlicePicture
from sequela.web.guard import Viewer, Visit
from sequela.web.slice_layers import Window, dose_wash, layers, ventilation_wash
from sequela.workflow import results
from sequela.workflow.errors import NotFound
from sequela.workflow.plans import LARGEST_ID
from sequela.workflow.scans import Scan

router = APIRouter(prefix="/plans/{plan_id}/revisions/{number}")

Number = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Overlay = Literal["dose", "ventilation", "none"]


@router.get("/picture")
def report_slice(
    visit: Viewer, plan_id: int, number: Number, window: Window = "wide", overlay: Overlay = "dose"
) -> Any:
    """The report's own slice, which is at hand at once, and also after the CT was dropped."""
    assessment = results.result_of(visit.node, plan_id, number).assessment
    if assessment.picture is None:
        raise NotFound(f"Revision {number} has no picture")
    visit.record("view", "Viewed the plan's images", plan_id)
    return _layers(assessment, assessment.picture, window, overlay)


@router.get("/slices")
def slice_levels(visit: Viewer, plan_id: int, number: Number) -> list[float]:
    return _scan(visit, plan_id, number).levels_mm


@router.get("/slices/{index}")
def one_slice(
    visit: Viewer, plan_id: int, number: Number, index: int, window: Window = "wide", overlay: Overlay = "dose"
) -> Any:
    scan = _scan(visit, plan_id, number)
    picture = scan.picture(index)
    if overlay == "ventilation":
        return layers(picture, window, (scan.ventilation(picture), ventilation_wash()))
    return _layers(scan.assessment, picture, window, overlay)


def _scan(visit: Visit, plan_id: int, number: int) -> Scan:
    scan: Scan = visit.request.app.state.scans.of(plan_id, number)
    visit.record("view", "Viewed the plan's images", plan_id)
    return scan


def _layers(assessment: Assessment, picture: SlicePicture, window: Window, overlay: Overlay) -> dict[str, Any]:
    dose = picture.dose_gy, dose_wash(assessment.plan.max_dose_gy or 0)
    return layers(picture, window, dose if overlay == "dose" else None)
