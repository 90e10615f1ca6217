"""A course follows its parts: it waits while one has no report, and is revised when one is."""

import hashlib
import time
from dataclasses import asdict

from pydantic import BaseModel
from sqlalchemy.orm import Session

from sequela.engine.assessment import PlanSummary
from sequela.engine.choices import Choices
from sequela.engine.dicom.findings import NotReady
from sequela.engine.dicom.manifest import Manifest
from sequela.engine.dicom.sums import COURSE_KEY_START, Part, course_manifest
from sequela.engine.errors import Hold, Reason
from sequela.store.courses import courses_of
from sequela.store.patients import factor_values
from sequela.store.tables import SENDABLE, PlanRow, RevisionRow
from sequela.store.tables.courses import CourseRow
from sequela.workflow import revisions
from sequela.workflow.node import Node
from sequela.workflow.plans import is_cancelled, set_names

_STATES = {"waiting": "is waiting", "assessing": "is being assessed", "held": "is held", "failed": "has failed"}


class _Stored(BaseModel):
    """All that a course needs of a part's assessment."""

    plan: PlanSummary
    reasons: tuple[Reason, ...]


def is_course(plan: PlanRow) -> bool:
    """Also one that was undone."""
    return plan.key.startswith(COURSE_KEY_START)


def follow_parts(node: Node, session: Session, patient_id: str) -> None:
    """The caller holds the patient's lock."""
    for course in courses_of(session, patient_id):
        row = session.get_one(PlanRow, course.plan_id)
        if is_cancelled(row.reasons):
            continue
        try:
            _revise(node, session, course, row)
        except (NotReady, Hold) as stop:
            revisions.drop_unfinished(session, row)
            questions = [question.model_dump(mode="json") for question in stop.questions]
            revisions.show(row, stop.state if isinstance(stop, NotReady) else "held", [asdict(stop.reason)], questions)


def reported_part(node: Node, session: Session, plan_id: int) -> tuple[Part, RevisionRow]:
    """Raises NotReady unless the plan has a current report that needs no confirming."""
    plan = session.get_one(PlanRow, plan_id)
    name = f"Plan {plan.id} ('{plan.label}')"
    if plan.state == "ignored":
        raise NotReady("held", "part_ignored", f"{name} is set aside, so no course can include it.")
    revision = revisions.latest(session, plan)
    if not (plan.state in SENDABLE or plan.report_stands) or not revision or not revision.location:
        state = _STATES.get(plan.state, "waits for a person to confirm it")
        raise NotReady("waiting", "part_not_ready", f"{name} {state}. A course needs a report of each of its plans.")
    try:
        stored = _Stored.model_validate_json((node.store.root / revision.location / "assessment.json").read_bytes())
    except FileNotFoundError:  # it must not stop the grouping of the patient's other plans
        raise NotReady("held", "part_lost", f"{name} has lost its stored assessment. Assess it again.") from None
    return Part(Manifest.model_validate_json(revision.manifest), stored.plan, stored.reasons, revision.number), revision


def _revise(node: Node, session: Session, course: CourseRow, row: PlanRow) -> None:
    parts, sources = zip(*(reported_part(node, session, plan_id) for plan_id in course.part_ids), strict=True)
    manifest = course_manifest(parts, Choices.model_validate_json(row.choices))
    when = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(course.added_at))
    manifest = manifest.model_copy(update={"notes": (f"Added up by {course.added_by}, {when}.", *manifest.notes)})
    set_names(row, manifest.patient.name, manifest.label)
    # With the time in it, a course that is undone and added up again gets a new report.
    inputs = repr(([source.id for source in sources], row.choices, course.added_at))
    digest = hashlib.sha256(inputs.encode()).hexdigest()
    revisions.revise_if_changed(session, row, digest, manifest, factor_values(session, row.patient_id))
