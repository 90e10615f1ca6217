"""Entering what happened to a patient."""

from typing import Any

from fastapi import APIRouter, Response

from sequela.web.guard import Physicist, Visit
from sequela.web.parameters import Text
from sequela.web.rendering import done
from sequela.workflow import cohort, features, outcomes
from sequela.workflow.queue import PlanStatus, plan_status

router = APIRouter(prefix="/plans/{plan_id}/outcomes")


def outcomes_panel(visit: Visit, plan: PlanStatus) -> dict[str, Any]:
    return {
        "entered": outcomes.outcomes_of(visit.node, plan.patient_id),
        "names": outcomes.suggested_names(visit.node),
        "is_treated": cohort.is_treated(visit.node, plan.id),
        "features": features.features_of(visit.node, plan.id),
    }


@router.post("")
def submit_outcome(visit: Physicist, plan_id: int, name: Text, value: Text) -> Response:
    outcomes.set_outcome(visit.node, plan_status(visit.node, plan_id).patient_id, name, value, visit.who)
    return done()


@router.post("/clear")
def clear_outcome(visit: Physicist, plan_id: int, name: Text) -> Response:
    outcomes.clear_outcome(visit.node, plan_status(visit.node, plan_id).patient_id, name, visit.who)
    return done()
