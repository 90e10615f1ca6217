"""Adding a patient's plans up, and setting them side by side."""

import io
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse

from sequela.reports.comparison.files import comparison_pdf, file_stem
from sequela.reports.comparison.sr import comparison_sr
from sequela.web.guard import Physicist, Viewer
from sequela.workflow import courses
from sequela.workflow.comparing import compare_plans
from sequela.workflow.queue import PlanStatus, plan_status

router = APIRouter(prefix="/plans/{plan_id}", tags=["courses and comparisons"])

Others = Annotated[list[int], Query(alias="with", description="Another plan of the same patient; repeatable.")]
_PDF, _DICOM = "application/pdf", "application/dicom"


@router.post("/sum")
def add_up(visit: Physicist, plan_id: int, others: Others) -> PlanStatus:
    """Add this plan and others up into a course, which is assessed and sent as a plan of its own. Gives its state."""
    return plan_status(visit.node, courses.add_up(visit.node, [plan_id, *others], visit.who))


@router.post("/undo-sum")
def undo_sum(visit: Physicist, plan_id: int) -> PlanStatus:
    """Set a course aside. Its parts are untouched, and a report that was sent stays where it went."""
    courses.undo(visit.node, plan_id, visit.who)
    return plan_status(visit.node, plan_id)


@router.get("/comparison")
def comparison(visit: Viewer, plan_id: int, others: Others) -> JSONResponse:
    """The object of `sequela compare --json`, with this plan as the reference."""
    compared, _ = compare_plans(visit.node, [plan_id, *others], visit.who, "download")
    return JSONResponse(compared.public())


@router.get("/comparison.pdf", response_class=Response, responses={200: {"content": {_PDF: {}}}})
def comparison_as_pdf(visit: Viewer, plan_id: int, others: Others) -> Response:
    """The comparison as a PDF."""
    compared, identity = compare_plans(visit.node, [plan_id, *others], visit.who, "download")
    return _attachment(comparison_pdf(compared, identity), _PDF, f"{file_stem(compared, identity)}.pdf")


@router.get("/comparison.dcm", response_class=Response, responses={200: {"content": {_DICOM: {}}}})
def comparison_as_sr(visit: Viewer, plan_id: int, others: Others) -> Response:
    """The comparison as a DICOM SR. The same reports always give the same UIDs."""
    compared, identity = compare_plans(visit.node, [plan_id, *others], visit.who, "download")
    buffer = io.BytesIO()
    comparison_sr(compared, identity).save_as(buffer, enforce_file_format=True)
    return _attachment(buffer.getvalue(), _DICOM, f"{file_stem(compared, identity)}.sr.dcm")


def _attachment(content: bytes, media_type: str, name: str) -> Response:
    return Response(content, 200, {"content-disposition": f"attachment; filename*=utf-8''{quote(name)}"}, media_type)
