"""What is known about a plan, in any state, as the Assessment that `sequela assess` would give."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy import select

from sequela.engine.assessment import Assessment, Patient, PlanSummary, Prediction, Question, Status, Study
from sequela.engine.dicom.manifest import Manifest
from sequela.engine.errors import Reason
from sequela.store.tables import SENDABLE, PlanRow, PlanState, RevisionRow
from sequela.workflow.errors import NotFound
from sequela.workflow.node import Node
from sequela.workflow.plans import get_plan
from sequela.workflow.queue import PlanStatus, setbacks_of
from sequela.workflow.revisions import is_current

_STATUS: dict[PlanState, Status] = {"waiting": "waiting", "assessing": "waiting", "ignored": "ignored"}
_ASSESSING = Reason("assessing", "The plan is being assessed.")


@dataclass(frozen=True)
class Revision:
    number: int
    state: PlanState
    is_current: bool
    has_report: bool
    finished_at: float | None


@dataclass(frozen=True)
class Result:
    assessment: Assessment
    revision: Revision | None  # None where the plan has not been assessed as it stands


def revisions_of(node: Node, plan_id: int) -> list[Revision]:
    """Newest first."""
    with node.store.reading() as session:
        plan = get_plan(session, plan_id)
        rows = session.scalars(select(RevisionRow).filter_by(plan_id=plan_id).order_by(RevisionRow.number.desc()))
        return [_revision(row, plan) for row in rows]


def result_of(node: Node, plan_id: int, number: int | None = None, *, if_unconfirmed: bool = True) -> Result:
    """As the plan stands. Figures that are out of date go only to a caller who names their revision.

    Without `if_unconfirmed`, so do those that a person has yet to confirm, and the plan counts as held.
    """
    with node.store.reading() as session:
        plan = get_plan(session, plan_id)
        row = session.scalar(select(RevisionRow).filter_by(plan_id=plan_id, number=number or plan.revision))
        reasons = tuple(Reason(**reason) for reason in plan.reasons + setbacks_of(session, [plan]).get(plan.id, []))
    is_withheld = plan.state == "unconfirmed" and not if_unconfirmed
    if row and row.location and (number or (is_current(plan, row) and not is_withheld)):
        stored = (node.store.root / row.location / "assessment.json").read_bytes()
        return Result(Assessment.model_validate_json(stored), _revision(row, plan))
    if number:
        raise NotFound(f"Plan {plan_id} has no assessment in revision {number}")
    unassessed = Assessment(
        status=_STATUS.get(plan.state, "held"),
        patient=Patient(id=plan.patient_id, name=plan.patient_name),
        study=Study(),
        plan=PlanSummary(key=plan.key, label=plan.label),
        reasons=(_ASSESSING, *reasons) if plan.state == "assessing" else reasons,
        questions=tuple(map(Question.model_validate, plan.questions)),
    )
    return Result(unassessed, None)


def manifest_of(node: Node, plan_id: int, number: int) -> Manifest:
    with node.store.reading() as session:
        text = session.scalar(
            select(RevisionRow.manifest).filter_by(plan_id=get_plan(session, plan_id).id, number=number)
        )
    if text is None:
        raise NotFound(f"Plan {plan_id} has no revision {number}")
    return Manifest.model_validate_json(text)


def leading_risks(node: Node, plans: Sequence[PlanStatus]) -> dict[int, tuple[Prediction, ...]]:
    """By plan, the results on page one of its report, if that is current and confirmed."""
    reported = {(plan.id, plan.revision) for plan in plans if plan.state in SENDABLE}
    revisions = select(RevisionRow.plan_id, RevisionRow.number, RevisionRow.location)
    with node.store.reading() as session:
        rows = session.execute(revisions.where(RevisionRow.plan_id.in_([plan_id for plan_id, _ in reported]))).all()
    risks = {}
    for plan_id, number, location in rows:
        if location and (plan_id, number) in reported:
            try:
                risks[plan_id] = _leading(node.store.root / location)
            except OSError:  # one lost file must not hide the queue; its own page says what is wrong
                continue
    return risks


class _Predictions(BaseModel):
    """Skips the pictures, which take most of the time."""

    predictions: tuple[Prediction, ...]


@lru_cache(maxsize=512)
def _leading(folder: Path) -> tuple[Prediction, ...]:
    predictions = _Predictions.model_validate_json((folder / "assessment.json").read_bytes()).predictions
    return tuple(prediction for prediction in predictions if prediction.leading and prediction.has_result)


def _revision(row: RevisionRow, plan: PlanRow) -> Revision:
    return Revision(row.number, row.state, is_current(plan, row), row.identity is not None, row.finished_at)
