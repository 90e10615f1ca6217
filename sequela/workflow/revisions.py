"""When a plan gets a new revision, and how the plan follows its latest one. Callers hold the patient's lock."""

import time
from typing import TYPE_CHECKING, Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from sequela.store.courses import wake_courses
from sequela.store.retention import DROPPED, any_dropped
from sequela.store.tables import SENDABLE, JobRow, PlanRow, PlanState, RevisionRow
from sequela.workflow import jobs

if TYPE_CHECKING:
    from sequela.engine.dicom.manifest import Manifest

Records = list[dict[str, Any]]


def latest(session: Session, plan: PlanRow) -> RevisionRow | None:
    return session.scalar(select(RevisionRow).filter_by(plan_id=plan.id).order_by(RevisionRow.number.desc()).limit(1))


def is_current(plan: PlanRow, revision: RevisionRow) -> bool:
    """Whether the plan's state comes from this revision, and not from a later one or from grouping."""
    return (plan.revision, plan.state, plan.reasons) == (revision.number, revision.state, revision.reasons)


def show(plan: PlanRow, state: PlanState, reasons: Records, questions: Records, *, report_stands: bool = False) -> None:
    plan.report_stands, plan.needs_rois = report_stands, False
    if (plan.state, plan.reasons, plan.questions) != (state, reasons, questions):
        plan.state, plan.reasons, plan.questions, plan.updated_at = state, reasons, questions, time.time()


def follow(plan: PlanRow, revision: RevisionRow) -> None:
    plan.revision = revision.number
    show(plan, revision.state, revision.reasons, revision.questions)
    plan.needs_rois = revision.needs_rois


def drop_unfinished(session: Session, plan: PlanRow) -> RevisionRow | None:
    """Withdraw a revision whose inputs changed before it was assessed, and return the latest that remains.

    Its job goes with it, so a worker that is still on it cannot commit.
    """
    revision = latest(session, plan)
    if revision and revision.state == "assessing":
        session.delete(revision)
        session.flush()
        revision = latest(session, plan)
        plan.revision = revision.number if revision else None
    return revision


def revise_if_changed(
    session: Session, plan: PlanRow, digest: str, manifest: Manifest, clinical: dict[str, str]
) -> None:
    """A revision is due when the inputs, the choices or the clinical factors differ from the latest one's."""
    revision = latest(session, plan)
    if revision and (revision.digest, revision.clinical) != (digest, clinical):
        revision = drop_unfinished(session, plan)
    but_for_factors = revision if revision and revision.digest == digest else None
    if but_for_factors and but_for_factors.clinical == clinical:
        follow(plan, but_for_factors)
    elif any_dropped(session, plan.patient_id, manifest.ct):
        _wait_for_ct(plan, stands=bool(but_for_factors and but_for_factors.state in SENDABLE))
    else:
        revise(session, plan, digest, manifest.model_dump_json(), clinical, yields=but_for_factors is not None)


def _wait_for_ct(plan: PlanRow, *, stands: bool) -> None:
    message = f"{DROPPED}."
    if stands:
        message = (
            f"A clinical factor has changed. {DROPPED} for a new report. Until then the report of revision "
            f"{plan.revision}, made before that change, stays available."
        )
    show(plan, "waiting", [{"code": "ct_dropped", "message": message}], [], report_stands=stands)


def revise(
    session: Session, plan: PlanRow, digest: str, manifest: str, clinical: dict[str, str], *, yields: bool = False
) -> None:
    revision = RevisionRow(
        plan_id=plan.id,
        number=(plan.revision or 0) + 1,
        digest=digest,
        manifest=manifest,
        clinical=clinical,
        state="assessing",
        created_at=time.time(),
    )
    session.add(revision)
    session.flush()
    jobs.enqueue(session, "assess", plan.id, revision.id, yields=yields)
    follow(plan, revision)


def finish(session: Session, revision: RevisionRow, state: PlanState, reasons: Records, questions: Records) -> None:
    """Earlier reports that have not gone out yet are now out of date, and stay here."""
    revision.state, revision.reasons, revision.questions, revision.finished_at = state, reasons, questions, time.time()
    plan = session.get_one(PlanRow, revision.plan_id)
    follow(plan, revision)
    wake_courses(session, plan)
    # A failed revision gets no features of its own, so the earlier one's are still wanted.
    outdated = JobRow.kind.in_(("deliver",) if state == "failed" else ("deliver", "extract"))
    jobs.cancel_queued(session, replaced_by(revision.number), JobRow.plan_id == revision.plan_id, outdated)


def replaced_by(number: int) -> str:
    return f"Replaced by revision {number}"


def mark_failed(session: Session, job: JobRow) -> None:
    message = f"{job.error}. Once the cause is mended, run `sequela resolve {job.plan_id} --again`."
    reasons = [{"code": "assessment_failed", "message": message}]
    finish(session, session.get_one(RevisionRow, job.revision_id), "failed", reasons, [])
