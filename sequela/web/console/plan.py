"""One plan's page."""

import hashlib
from typing import Any

from fastapi import APIRouter, Response

from sequela.reports.first_page import in_words
from sequela.reports.later_pages import later_pages
from sequela.store.tables import SENDABLE
from sequela.web import charts
from sequela.web.console.choices import choices_panel
from sequela.web.console.factors import factors_panel
from sequela.web.console.outcomes import outcomes_panel
from sequela.web.guard import Viewer, Visit
from sequela.web.parameters import RevisionNumber
from sequela.web.rendering import live, page
from sequela.workflow import courses, queue, resolving, results
from sequela.workflow.plans import is_cancelled
from sequela.workflow.reports import get_report

router = APIRouter(prefix="/plans/{plan_id}")


@router.get("")
def plan_page(visit: Viewer, plan_id: int, revision: RevisionNumber = None) -> Response:
    node = visit.node
    # The state is read first: if the plan moves on meanwhile, the page's first refresh sees that.
    plan = queue.plan_status(node, plan_id)
    result = results.result_of(node, plan_id, revision)
    visit.record("view", "Viewed the plan", plan_id)
    assessment, words = result.assessment, in_words(result.assessment)
    return page(
        visit,
        "plan/page.html",
        **_progress(visit, plan),
        assessment=assessment,
        words=words,
        shown=result.revision,
        is_out_of_date=bool(result.revision and not result.revision.is_current),
        is_cancelled=is_cancelled(plan.reasons),
        report=_report(visit, plan_id, result, words),
        revisions=results.revisions_of(node, plan_id),
        decisions=resolving.decisions(node, plan_id),
        relatives=courses.relatives(node, plan_id),
        choices=choices_panel(visit, plan, assessment),
        factors=factors_panel(visit, plan, assessment),
        outcomes=outcomes_panel(visit, plan),
    )


@router.get("/progress")
def plan_progress(visit: Viewer, plan_id: int) -> Response:
    """The deliveries, and a stamp by which the page sees that the plan itself has moved on."""
    plan = queue.plan_status(visit.node, plan_id)
    return live(visit, "plan/progress.html", **_progress(visit, plan))


def _progress(visit: Visit, plan: queue.PlanStatus) -> dict[str, Any]:
    return {
        "plan": plan,
        "stamp": hashlib.sha256(repr((plan.state, plan.revision, plan.reasons)).encode()).hexdigest(),
        "has_destinations": bool(visit.node.settings.destinations),
        "is_sendable": plan.state in SENDABLE,
    }


def _report(visit: Visit, plan_id: int, result: results.Result, words: dict[str, Any]) -> dict[str, Any] | None:
    if not (result.revision and result.revision.has_report):
        return None
    undrawn = result.assessment
    if undrawn.ventilation:  # the slice viewer draws it, and the PDF's figure is slow
        undrawn = undrawn.model_copy(update={"ventilation": undrawn.ventilation.model_copy(update={"picture": ()})})
    return {
        "details": later_pages(undrawn, get_report(visit.node, plan_id, result.revision.number).identity()),
        "curves": [card["on_curve"] and charts.risk_chart(card["on_curve"]) for card in words["cards"]],
        "dvh": charts.dvh_chart(result.assessment, f"{words['dose_name']} (Gy)"),
    }
