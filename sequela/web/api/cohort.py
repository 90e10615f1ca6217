"""Stored features, outcomes and the cohort table."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Query
from fastapi.responses import FileResponse

from sequela.web.guard import Physicist, Viewer
from sequela.web.transfer import table_download
from sequela.workflow import cohort, features, outcomes
from sequela.workflow.queue import plan_status

router = APIRouter(tags=["cohort"])

Format = Literal["csv", "parquet"]


@router.get("/plans/{plan_id}/features.{format}", response_class=FileResponse)
def plan_features(visit: Viewer, plan_id: int, format: Format) -> FileResponse:
    """The plan's stored features, as a table of one row."""
    name = f"plan-{plan_status(visit.node, plan_id).id}-features.{format}"
    return table_download(visit, name, lambda path: features.export_features(visit.node, plan_id, path, visit.who))


@router.get("/cohort.{format}", response_class=FileResponse)
def cohort_table(
    visit: Physicist,
    format: Format,
    sets: Annotated[list[str] | None, Query(alias="set", description="Feature sets. By default, all.")] = None,
) -> FileResponse:
    """A row for each patient: the treated plan's features, and the outcomes."""
    return table_download(
        visit, f"cohort.{format}", lambda path: cohort.export_cohort(visit.node, path, visit.who, sets or ())
    )


@router.post("/plans/{plan_id}/outcome", status_code=204)
def set_outcome(
    visit: Physicist, plan_id: int, name: Annotated[str, Body()], value: Annotated[str | float | None, Body()] = None
) -> None:
    """Set an outcome of the plan's patient; null clears it."""
    patient_id = plan_status(visit.node, plan_id).patient_id
    if value is None:
        outcomes.clear_outcome(visit.node, patient_id, name, visit.who)
    else:
        text = value if isinstance(value, str) else f"{value:.12g}"
        outcomes.set_outcome(visit.node, patient_id, name, text, visit.who)


@router.post("/plans/{plan_id}/treated", status_code=204)
def mark_treated(visit: Physicist, plan_id: int, treated: bool = True) -> None:
    """Mark the plan as the one that was delivered, so that the patient's outcomes belong to it."""
    cohort.mark_treated(visit.node, plan_id, treated, visit.who)
