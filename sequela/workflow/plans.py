"""A plan's row: finding it, locking it and naming it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy.orm import Session

from sequela.store.patients import lock_patient_of
from sequela.store.tables import PlanRow
from sequela.workflow.errors import NotFound

CANCELLED = "cancelled"  # the reason code of a plan that a person set aside
LARGEST_ID = 2**31 - 1


def get_plan(session: Session, plan_id: int) -> PlanRow:
    plan = session.get(PlanRow, plan_id) if 0 < plan_id <= LARGEST_ID else None
    if plan is None:
        raise NotFound(f"There is no plan {plan_id}. The queue and `sequela status` list the plans with their numbers")
    return plan


def locked_plan(session: Session, plan_id: int) -> PlanRow:
    lock_patient_of(session, get_plan(session, plan_id).id)
    session.expunge_all()  # what was read before the lock may be stale
    return get_plan(session, plan_id)


def set_names(plan: PlanRow, patient_name: str, label: str) -> None:
    plan.patient_name, plan.label = patient_name, label
    plan.search_text = searchable(f"{plan.patient_id} {patient_name} {label}")


def searchable(text: str) -> str:
    return text.replace("^", " ").replace(",", " ").casefold()


def is_cancelled(reasons: Sequence[dict[str, Any]]) -> bool:
    return any(reason["code"] == CANCELLED for reason in reasons)
