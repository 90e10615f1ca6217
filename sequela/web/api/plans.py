"""Finding plans, and reading their results."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse, JSONResponse
from pydantic import Field

from sequela.engine.assessment import Assessment
from sequela.store.tables import PlanState
from sequela.web.guard import Viewer, Visit
from sequela.web.parameters import RevisionNumber, Search
from sequela.workflow import queue, results
from sequela.workflow.errors import NotFound
from sequela.workflow.plans import LARGEST_ID
from sequela.workflow.reports import ReportFile, get_report

router = APIRouter(prefix="/plans", tags=["plans"])

_PDF, _DICOM = "application/pdf", "application/dicom"


class PlanSearch(Search):
    patient_id: str | None = Field(None, max_length=200, description="Exactly this patient.")
    state: list[PlanState] = Field([], description="Any of these states.")
    undelivered: bool = Field(False, description="Only plans whose report has failed to reach a destination.")
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0, le=LARGEST_ID)


@router.get("")
def find_plans(visit: Viewer, query: Annotated[PlanSearch, Query()]) -> list[queue.PlanStatus]:
    """Plans, last changed first, as `sequela status --json` lists them. Times are seconds since 1970."""
    visit.record("view", "Listed plans")
    exact = query.model_dump(include={"patient_id", "undelivered", "limit", "offset"})
    return queue.find_plans(visit.node, states=query.state, **exact, **query.conditions())


@router.get("/{plan_id}", responses={200: {"model": Assessment}})
def assessment(visit: Viewer, plan_id: int, revision: RevisionNumber = None) -> JSONResponse:
    """The plan's object of `sequela assess --json`, in any state. Curves and pictures are left out."""
    result = results.result_of(visit.node, plan_id, revision, if_unconfirmed=False)
    of_revision = f" of revision {result.revision.number}" if result.revision else ""
    visit.record("download" if result.assessment.has_report else "view", f"Read the JSON{of_revision}", plan_id)
    return JSONResponse(result.assessment.public())


@router.get("/{plan_id}/status")
def status(visit: Viewer, plan_id: int) -> queue.PlanStatus:
    """Its state, what it waits for, and its deliveries."""
    found = queue.plan_status(visit.node, plan_id)
    visit.record("view", "Read the plan's state", plan_id)
    return found


@router.get("/{plan_id}/revisions")
def revisions(visit: Viewer, plan_id: int) -> list[results.Revision]:
    """Newest first."""
    found = results.revisions_of(visit.node, plan_id)
    visit.record("view", "Listed the plan's revisions", plan_id)
    return found


@router.get("/{plan_id}/report.pdf", response_class=FileResponse, responses={200: {"content": {_PDF: {}}}})
def pdf(visit: Viewer, plan_id: int, revision: RevisionNumber = None) -> FileResponse:
    """The report as a PDF."""
    return _download(visit, plan_id, revision, "report.pdf", ".pdf")


@router.get("/{plan_id}/sr.dcm", response_class=FileResponse, responses={200: {"content": {_DICOM: {}}}})
def structured_report(visit: Viewer, plan_id: int, revision: RevisionNumber = None) -> FileResponse:
    """The report as a DICOM SR, with the UIDs under which it is sent."""
    return _download(visit, plan_id, revision, "sr.dcm", ".sr.dcm")


@router.get("/{plan_id}/pdf.dcm", response_class=FileResponse, responses={200: {"content": {_DICOM: {}}}})
def encapsulated_pdf(visit: Viewer, plan_id: int, revision: RevisionNumber = None) -> FileResponse:
    """The PDF as a DICOM object."""
    return _download(visit, plan_id, revision, "pdf.dcm", ".pdf.dcm")


def _download(visit: Visit, plan_id: int, revision: int | None, file: ReportFile, suffix: str) -> FileResponse:
    report = get_report(visit.node, plan_id, revision)
    if report.state == "unconfirmed" and revision is None:
        raise NotFound(
            f"The report of plan {plan_id} waits for a person to confirm it. It is revision {report.revision}"
        )
    path, name = report.path(file), report.file_stem + suffix
    found = path.stat()
    visit.record("download", f"Downloaded {file} of revision {report.revision}", plan_id)
    return FileResponse(path, media_type=_PDF if suffix == ".pdf" else _DICOM, filename=name, stat_result=found)
