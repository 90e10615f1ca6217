"""The form that adds plans up, and the page that sets them side by side."""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Response

from sequela.engine.comparison import MOST_PLANS, Comparison
from sequela.engine.errors import InputError
from sequela.reports.comparison.content import in_words
from sequela.reports.comparison.plots import COLOURS, DASHES, overlay
from sequela.reports.first_page import patient_words
from sequela.web.api.courses import Others
from sequela.web.charts import DoseAxis
from sequela.web.guard import Physicist, Viewer
from sequela.web.rendering import done, page
from sequela.workflow import courses
from sequela.workflow.comparing import compare_plans

router = APIRouter(prefix="/plans/{plan_id}")

_LINE_PX = 2


@router.post("/sum")
def submit_sum(
    visit: Physicist, plan_id: int, others: Annotated[list[int] | None, Form(alias="with")] = None
) -> Response:
    if not others:
        raise InputError("Tick the plans that the patient gets as well as this one")
    return done(f"/plans/{courses.add_up(visit.node, [plan_id, *others], visit.who)}")


@router.get("/comparison")
def comparison_page(visit: Viewer, plan_id: int, others: Others) -> Response:
    ids = [plan_id, *others]
    comparison, _ = compare_plans(visit.node, ids, visit.who, "view")
    further = [each for each in courses.relatives(visit.node, plan_id) if each.can_compare and each.id not in ids]
    return page(
        visit,
        "courses/comparison.html",
        ids=ids,
        address=_address,
        patient=patient_words(comparison.patient),
        words=in_words(comparison),
        lines=[
            {"colour": colour, "dashes": " ".join(f"{_LINE_PX * length:g}" for length in dashes) or "none"}
            for colour, dashes in zip(COLOURS, DASHES, strict=True)
        ],
        further=further if len(ids) < MOST_PLANS else [],
        **_dvhs(comparison),
    )


def _address(ids: list[int], suffix: str = "") -> str:
    return f"/plans/{ids[0]}/comparison{suffix}?{urlencode({'with': ids[1:]}, doseq=True)}"


def _dvhs(comparison: Comparison) -> dict[str, Any]:
    drawn = overlay(comparison)
    axis = DoseAxis(drawn.most_gy, drawn.dose_label)
    lines = {name: [axis.line(curve, top=100) for curve in own] for name, own in drawn.curves.items()}
    return {"axis": axis, "dvhs": lines}
