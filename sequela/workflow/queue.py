"""What the node is doing, for `status` and the console. It only reads, and imports nothing heavy."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, exists, func, select, true
from sqlalchemy.orm import Session, aliased

from sequela.store import processes
from sequela.store.tables import JobRow, JobState, PatientRow, PlanRow, PlanState, RevisionRow
from sequela.workflow.node import Node
from sequela.workflow.plans import get_plan, searchable

_NEEDS_A_PERSON = PlanRow.state.in_(("held", "unconfirmed", "failed")) | (PlanRow.needs_rois == true())


@dataclass(frozen=True)
class Delivery:
    destination: str
    state: JobState
    tries: int
    error: str | None
    at: float  # when it ended, or else when it is next tried


@dataclass(frozen=True)
class PlanStatus:
    id: int
    patient_id: str
    patient_name: str
    label: str
    state: PlanState
    reasons: list[dict[str, Any]]
    questions: list[dict[str, Any]]
    revision: int | None
    report_stands: bool  # it waits for a dropped CT, and its last report is still given out
    needs_rois: bool  # its report has no risk, and asks for an organ's ROI
    updated_at: float
    deliveries: tuple[Delivery, ...]  # of the latest revision: the last for each destination

    @property
    def undelivered(self) -> list[Delivery]:
        """Those that failed, were cancelled, or wait for another try."""
        return [each for each in self.deliveries if each.state != "done" and each.error]


@dataclass(frozen=True)
class Unplaced:
    """Received objects that no plan uses yet."""

    patient_id: str
    objects: dict[str, int]  # by modality
    last_received_at: float


@dataclass(frozen=True)
class Backlog:
    queue: str
    state: JobState
    jobs: int
    oldest_age_s: float


@dataclass(frozen=True)
class Overview:
    running: dict[str, int]  # live processes, by part
    plans_by_state: dict[str, int]
    needs_a_person: int
    undelivered: int  # plans whose report failed to reach a destination, or waits for another try
    backlog: tuple[Backlog, ...]
    unplaced: tuple[Unplaced, ...]  # the most recent


def plan_status(node: Node, plan_id: int) -> PlanStatus:
    with node.store.reading() as session:
        return _statuses(session, [get_plan(session, plan_id)])[0]


def find_plans(
    node: Node,
    *,
    search: str = "",
    states: Sequence[str] = (),
    undelivered: bool = False,
    needs_a_person: bool = False,
    patient_id: str | None = None,
    since: float | None = None,
    before: float | None = None,
    limit: int = 50,
    offset: int = 0,
) -> list[PlanStatus]:
    """Plans, last changed first. Every word of `search` must occur in the patient's id or name, or the plan's label."""
    conditions = [PlanRow.search_text.contains(word, autoescape=True) for word in searchable(search).split()]
    if states:
        conditions.append(PlanRow.state.in_(states))
    if undelivered:
        conditions.append(PlanRow.id.in_(_undelivered_plans()))
    if needs_a_person:
        conditions.append(_NEEDS_A_PERSON)
    if patient_id is not None:
        conditions.append(PlanRow.patient_id == patient_id)
    if since is not None:
        conditions.append(PlanRow.updated_at >= since)
    if before is not None:
        conditions.append(PlanRow.updated_at < before)
    # The ids come first, from an index alone; sorting whole rows takes several times as long.
    newest_first = PlanRow.updated_at.desc()
    ids = select(PlanRow.id).where(*conditions).order_by(newest_first).limit(limit).offset(offset)
    with node.store.reading() as session:
        return _statuses(
            session, session.scalars(select(PlanRow).where(PlanRow.id.in_(ids)).order_by(newest_first)).all()
        )


def overview(node: Node, unplaced_limit: int = 10) -> Overview:
    open_jobs = (
        select(JobRow.queue, JobRow.state, func.count(), func.min(JobRow.created_at))
        .where(JobRow.state.in_(("queued", "running")))
        .group_by(JobRow.state, JobRow.queue)
    )
    unplaced = (
        select(PatientRow.id, PatientRow.unplaced, PatientRow.unplaced_at)
        .where(PatientRow.unplaced_at.is_not(None))
        .order_by(PatientRow.unplaced_at.desc())
        .limit(unplaced_limit)
    )
    now = time.time()
    with node.store.reading() as session:
        return Overview(
            running=dict(Counter(process.part for process in processes.alive(session))),
            plans_by_state=dict(session.execute(select(PlanRow.state, func.count()).group_by(PlanRow.state)).all()),
            needs_a_person=session.scalars(select(func.count()).where(_NEEDS_A_PERSON)).one(),
            undelivered=len(set(session.scalars(_undelivered_plans()))),
            backlog=tuple(Backlog(queue, state, n, now - at) for queue, state, n, at in session.execute(open_jobs)),
            unplaced=tuple(Unplaced(patient, counts, at or now) for patient, counts, at in session.execute(unplaced)),
        )


def setbacks_of(session: Session, plans: Sequence[PlanRow]) -> dict[int, list[dict[str, Any]]]:
    """By plan, why its assessment has to be tried again. That can go on for a day."""
    ids = [plan.id for plan in plans if plan.state == "assessing"]
    tried = select(JobRow.plan_id, JobRow.error).where(JobRow.plan_id.in_(ids), JobRow.kind == "assess")
    open_jobs = tried.where(JobRow.error.is_not(None), JobRow.finished_at.is_(None))
    return {
        plan_id: [{"code": "assessment_delayed", "message": f"{error}. It is being tried again."}]
        for plan_id, error in (session.execute(open_jobs) if ids else ())
    }


def _undelivered_plans() -> Select[int]:
    later = aliased(JobRow)
    sent_again = exists().where(
        later.revision_id == JobRow.revision_id, later.target == JobRow.target, later.id > JobRow.id
    )
    is_latest = (
        exists()
        .where(
            RevisionRow.id == JobRow.revision_id, PlanRow.id == JobRow.plan_id, PlanRow.revision == RevisionRow.number
        )
        .correlate(JobRow)
    )
    troubled = JobRow.state.in_(("queued", "running", "failed")) & JobRow.error.is_not(None)
    return select(JobRow.plan_id).where(JobRow.kind == "deliver", troubled, is_latest, ~sent_again)


def _statuses(session: Session, plans: Sequence[PlanRow]) -> list[PlanStatus]:
    deliveries: dict[tuple[int, int | None], dict[str, Delivery]] = {}
    for job, number in session.execute(
        select(JobRow, RevisionRow.number)
        .join(RevisionRow, RevisionRow.id == JobRow.revision_id)
        .where(JobRow.plan_id.in_([plan.id for plan in plans]), JobRow.kind == "deliver")
        .order_by(JobRow.id)
    ):
        delivery = Delivery(job.target, job.state, job.attempt, job.error, job.finished_at or job.not_before)
        deliveries.setdefault((job.plan_id, number), {})[job.target] = delivery
    setbacks = setbacks_of(session, plans)
    return [
        PlanStatus(
            id=plan.id,
            patient_id=plan.patient_id,
            patient_name=plan.patient_name,
            label=plan.label,
            state=plan.state,
            reasons=plan.reasons + setbacks.get(plan.id, []),
            questions=plan.questions,
            revision=plan.revision,
            report_stands=plan.report_stands,
            needs_rois=plan.needs_rois,
            updated_at=plan.updated_at,
            deliveries=tuple(deliveries.get((plan.id, plan.revision), {}).values()),
        )
        for plan in plans
    ]
