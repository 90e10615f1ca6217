"""Acting on a plan. Each route answers with the plan's new state."""

from typing import Annotated

from fastapi import APIRouter, Body, Query
from pydantic import ConfigDict

from sequela.engine.choices import Choices
from sequela.web.guard import Physicist
from sequela.workflow import clinical, interventions, reports, resolving
from sequela.workflow.queue import PlanStatus, plan_status

router = APIRouter(prefix="/plans/{plan_id}", tags=["decisions"])


class Answers(Choices):
    """Any of the choices. Those that are left out stay as they are."""

    model_config = ConfigDict(defer_build=False)  # FastAPI warns about a body that is built late


@router.post("/choices")
def choose(
    visit: Physicist,
    plan_id: int,
    choices: Answers,
    afresh: Annotated[bool, Query(description="Withdraw the earlier choices.")] = False,
    keep_aliases: Annotated[bool, Query(description="Use these ROI names for later plans too.")] = False,
) -> PlanStatus:
    """Answer the plan's questions. It then reruns as a new revision."""
    changes = choices.model_dump(exclude_unset=True)
    resolving.resolve(visit.node, plan_id, changes, visit.who, afresh=afresh, keep_aliases=keep_aliases)
    return plan_status(visit.node, plan_id)


@router.post("/factors")
def set_factors(
    visit: Physicist,
    plan_id: int,
    factors: Annotated[dict[str, str | float | None], Body(examples=[{"smoking": "never"}])],
) -> PlanStatus:
    """Set clinical factors of the plan's patient; null makes one unknown. All the patient's plans rerun."""
    texts = {name: None if value is None else str(value) for name, value in factors.items()}
    clinical.set_factors(visit.node, plan_status(visit.node, plan_id).patient_id, texts, visit.who)
    return plan_status(visit.node, plan_id)


@router.post("/confirm")
def confirm(visit: Physicist, plan_id: int) -> PlanStatus:
    """Accept the structure set that an unconfirmed report fell back on, and send the next revision."""
    resolving.confirm(visit.node, plan_id, visit.who)
    return plan_status(visit.node, plan_id)


@router.post("/retry")
def retry(visit: Physicist, plan_id: int) -> PlanStatus:
    """Take up a cancelled plan, send an undelivered report now, or else assess the same inputs again."""
    interventions.retry(visit.node, plan_id, visit.who)
    return plan_status(visit.node, plan_id)


@router.post("/cancel")
def cancel(visit: Physicist, plan_id: int) -> PlanStatus:
    """Drop the deliveries that wait. A plan with no report to send is set aside until it is retried."""
    interventions.cancel(visit.node, plan_id, visit.who)
    return plan_status(visit.node, plan_id)


@router.post("/resend")
def resend(
    visit: Physicist,
    plan_id: int,
    to: Annotated[list[str] | None, Query(description="Destinations by name. By default, all.")] = None,
) -> PlanStatus:
    """Send the current report again, under the same UIDs."""
    reports.resend(visit.node, plan_id, to or (), visit.who)
    return plan_status(visit.node, plan_id)
