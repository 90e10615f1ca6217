"""Entering a patient's clinical factors."""

from typing import Any

from fastapi import APIRouter, Response

from sequela.engine.assessment import Assessment
from sequela.engine.errors import InputError
from sequela.web.guard import Physicist, Visit
from sequela.web.parameters import AnyForm
from sequela.web.rendering import done
from sequela.workflow import clinical
from sequela.workflow.queue import PlanStatus, plan_status

router = APIRouter()


def factors_panel(visit: Visit, plan: PlanStatus, assessment: Assessment) -> dict[str, Any]:
    """First come those that are entered, or that would narrow one of this plan's risks."""
    entered = {row.name: row for row in clinical.factors_of(visit.node, plan.patient_id)}
    unknown = {label for prediction in assessment.predictions for label in prediction.unknown_factors}
    known = clinical.known_factors(visit.node).values()
    first = [factor for factor in known if factor.name in entered or {factor.name, factor.label} & unknown]
    return {"entered": entered, "first": first, "rest": [factor for factor in known if factor not in first]}


@router.post("/plans/{plan_id}/factors")
def submit_factors(visit: Physicist, plan_id: int, form: AnyForm) -> Response:
    """Only fields that differ from what the page showed (`was:NAME`) count, so a colleague's entry is not undone."""
    changed = {
        name: str(text).strip() or None
        for name, text in form.items()
        if not name.startswith("was:") and text != form.get(f"was:{name}", "")
    }
    if not changed:
        raise InputError("No factor was changed")
    clinical.set_factors(visit.node, plan_status(visit.node, plan_id).patient_id, changed, visit.who)
    return done()
