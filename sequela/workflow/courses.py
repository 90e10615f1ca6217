"""Adding a patient's plans up into a course, undoing that, and what a plan could be added to or compared with."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from sequela.engine.choices import Choices
from sequela.engine.dicom.findings import NotReady
from sequela.engine.dicom.manifest import Manifest
from sequela.engine.dicom.sums import MOST_PARTS, course_manifest, on_one_ct
from sequela.engine.dicom.sums_due import look_like_one_course
from sequela.engine.errors import InputError
from sequela.store import audit
from sequela.store.courses import courses_of
from sequela.store.tables import SENDABLE, DecisionRow, JobRow, PlanRow, PlanState
from sequela.store.tables.cohort import TreatedRow
from sequela.store.tables.courses import CourseRow
from sequela.workflow import jobs, revisions
from sequela.workflow.course_parts import follow_parts, is_course, reported_part
from sequela.workflow.node import Node
from sequela.workflow.plans import get_plan, locked_plan


@dataclass(frozen=True)
class Relative:
    """Another plan of the same patient."""

    id: int
    label: str
    state: PlanState
    is_part: bool  # of this plan
    includes_this: bool
    can_compare: bool  # both have a report
    on_another_ct: bool
    sum_looks_due: bool

    @property
    def can_add(self) -> bool:
        return self.can_compare and not (self.on_another_ct or self.is_part or self.includes_this)


def add_up(node: Node, plan_ids: Sequence[int], who: str) -> int:
    """The course's plan number. A course that is named stands for its parts, and asking again changes nothing."""
    if not 2 <= len(set(plan_ids)) <= MOST_PARTS:
        raise InputError(f"A course is 2 to {MOST_PARTS} different plans. Choose those that the patient gets")
    with node.store.writing() as session:
        patient_id = locked_plan(session, plan_ids[0]).patient_id
        part_ids = sorted({part for plan_id in plan_ids for part in _part_ids(session, plan_id, patient_id)})
        try:
            manifest = course_manifest([reported_part(node, session, part)[0] for part in part_ids], Choices())
        except NotReady as stop:
            raise InputError(stop.reason.message) from None
        row = _plan_row(session, patient_id, manifest)
        if session.get(CourseRow, row.id) is None:
            session.add(CourseRow(plan_id=row.id, part_ids=part_ids, added_by=who, added_at=time.time()))
            revisions.show(row, "waiting", [], [])
            _record(session, row, f"Added up plans {' and '.join(map(str, part_ids))}", who)
            _take_over_treated_marks(session, row, part_ids, who)
            session.flush()
            follow_parts(node, session, patient_id)
        return row.id


def undo(node: Node, plan_id: int, who: str) -> None:
    """Its reports stay, as out of date. What has reached a destination cannot be called back."""
    with node.store.writing() as session:
        row = locked_plan(session, plan_id)
        if (course := session.get(CourseRow, plan_id)) is None:
            raise InputError(f"Plan {plan_id} is no course that was added up here, so there is no sum to undo")
        session.delete(course)
        session.execute(delete(TreatedRow).filter_by(plan_id=plan_id))
        revisions.drop_unfinished(session, row)
        why = f"The sum was undone by {who}"
        jobs.cancel_queued(session, why, JobRow.plan_id == plan_id, JobRow.kind == "deliver")
        message = f"{why}. Its plans stand alone, and can be added up again."
        revisions.show(row, "ignored", [{"code": "course_undone", "message": message}], [])
        _record(session, row, "Undid the sum", who)


def relatives(node: Node, plan_id: int) -> list[Relative]:
    """In the order in which they came. Those that are set aside are left out, unless this course includes them."""
    with node.store.reading() as session:
        plan = get_plan(session, plan_id)
        parts = {course.plan_id: course.part_ids for course in courses_of(session, plan.patient_id)}
        own = select(PlanRow).where(PlanRow.patient_id == plan.patient_id, PlanRow.id != plan_id).order_by(PlanRow.id)
        others = [row for row in session.scalars(own) if row.state != "ignored" or row.id in parts.get(plan_id, ())]
        ours = _reported_manifest(session, plan) if others else None
        return [_relative(plan, ours, row, ours and _reported_manifest(session, row), parts) for row in others]


def _relative(
    plan: PlanRow, ours: Manifest | None, other: PlanRow, theirs: Manifest | None, parts: dict[int, list[int]]
) -> Relative:
    together = {plan.id, other.id, *parts.get(plan.id, ()), *parts.get(other.id, ())}
    # A course stands for its parts, so it is the one to point at.
    is_settled = any(together - set(parts) <= set(ids) or other.id in ids for ids in parts.values())
    on_ours = bool(ours and theirs and on_one_ct(ours, theirs))
    pairs = [(one, another) for one in ours.plans for another in theirs.plans] if ours and theirs and on_ours else []
    return Relative(
        id=other.id,
        label=other.label,
        state=other.state,
        is_part=other.id in parts.get(plan.id, ()),
        includes_this=plan.id in parts.get(other.id, ()),
        can_compare=theirs is not None,
        on_another_ct=theirs is not None and not on_ours,
        sum_looks_due=not is_settled and bool(pairs) and all(look_like_one_course(*pair) for pair in pairs),
    )


def _reported_manifest(session: Session, plan: PlanRow) -> Manifest | None:
    revision = revisions.latest(session, plan) if plan.state in SENDABLE else None
    return Manifest.model_validate_json(revision.manifest) if revision else None


def _part_ids(session: Session, plan_id: int, patient_id: str) -> list[int]:
    plan = get_plan(session, plan_id)
    if plan.patient_id != patient_id:
        raise InputError(f"Plan {plan_id} is another patient's. Only one patient's plans can be added")
    if course := session.get(CourseRow, plan_id):
        return course.part_ids
    if is_course(plan):
        raise InputError(f"Plan {plan_id} is a sum that was undone. Name its plans instead")
    return [plan_id]


def _plan_row(session: Session, patient_id: str, manifest: Manifest) -> PlanRow:
    """One that was undone is taken up again, so that its next report names the one that it replaces."""
    if row := session.scalar(select(PlanRow).filter_by(patient_id=patient_id, key=manifest.key)):
        return row
    now = time.time()
    row = PlanRow(patient_id=patient_id, key=manifest.key, state="waiting", created_at=now, updated_at=now)
    row.patient_name = row.label = row.search_text = ""  # they follow the parts
    session.add(row)
    session.flush()
    return row


def _take_over_treated_marks(session: Session, course: PlanRow, part_ids: list[int], who: str) -> None:
    """Else a model would learn the patient's outcome from a part of their dose."""
    replaced = [
        other.plan_id for other in courses_of(session, course.patient_id) if set(other.part_ids) < set(part_ids)
    ]
    marked = delete(TreatedRow).where(TreatedRow.plan_id.in_([*part_ids, *replaced]))
    if session.scalars(marked.returning(TreatedRow.plan_id)).all():
        session.add(TreatedRow(plan_id=course.id, set_by=who, set_at=time.time()))
        _record(session, course, "Took over the treated mark from its plans", who)


def _record(session: Session, course: PlanRow, text: str, who: str) -> None:
    session.add(DecisionRow(plan_id=course.id, text=text, made_by=who, made_at=time.time()))
    audit.add(session, who, "change", text, plan_id=course.id)
