"""Run the engine's grouping on one patient's stored headers, and bring the plan rows in line."""

import sys
import time
from collections import Counter
from dataclasses import asdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from sequela.engine.choices import Choices
from sequela.engine.dicom.grouping import Clock, group
from sequela.engine.dicom.headers import Header
from sequela.engine.dicom.manifest import Plan
from sequela.store.instances import headers_for_grouping
from sequela.store.patients import factor_values
from sequela.store.tables import PatientRow, PlanRow
from sequela.workflow import revisions
from sequela.workflow.course_parts import follow_parts, is_course
from sequela.workflow.node import Node
from sequela.workflow.plans import is_cancelled, set_names

_REGROUPED = {"code": "regrouped", "message": "Its dose now belongs to another plan of this patient."}


def due_patients(node: Node, now: float, limit: int = 20) -> list[str]:
    """Those with news, or with a plan that the clock alone will change.

    They come from both ends of the line, so that a pushed plan does not wait behind the patients of an imported table.
    """
    due = select(PatientRow.id).where(PatientRow.group_at <= now).limit(limit)
    with node.store.reading() as session:
        oldest = session.scalars(due.order_by(PatientRow.group_at)).all()
        newest = session.scalars(due.order_by(PatientRow.group_at.desc())).all() if len(oldest) == limit else []
    return list(dict.fromkeys([*oldest, *reversed(newest)]))


def has_patients_to_group(node: Node) -> bool:
    """Now, or once the clock has run."""
    return bool(due_patients(node, sys.float_info.max, 1))


def regroup(node: Node, patient_id: str, now: float | None = None) -> None:
    """Group outside any lock, so that receipt never waits. If news came meanwhile, the patient simply stays due."""
    with node.store.reading() as session:
        changes = session.scalar(select(PatientRow.changes).filter_by(id=patient_id))
        headers = headers_for_grouping(session, patient_id)
        stored = session.execute(select(PlanRow.key, PlanRow.choices).filter_by(patient_id=patient_id))
        choices = {key: Choices.model_validate_json(text) for key, text in stored}
    timing = node.settings.grouping
    clock = Clock(time.time() if now is None else now, timing.settle_s, timing.link_wait_s)
    plans = [plan for plan in group(headers, choices, clock) if plan.patient.id == patient_id]
    unplaced = _unplaced([header for header in headers if header.patient.id == patient_id], plans)

    with node.store.writing() as session:
        patient = session.get(PatientRow, patient_id, with_for_update=True)
        if patient is None or patient.changes != changes:
            return
        patient.changes += 1
        patient.group_at = min((plan.recheck_at for plan in plans if plan.recheck_at is not None), default=None)
        patient.unplaced = dict(Counter(header.modality for header in unplaced))
        patient.unplaced_at = max((header.received_at for header in unplaced), default=None)
        _store_plans(session, patient_id, plans)
        follow_parts(node, session, patient_id)


def _unplaced(headers: list[Header], plans: list[Plan]) -> list[Header]:
    """A plan that is not ready has no list of objects, and speaks for all of its patient's.

    What a plan leaves unused in its own frame of reference waits for nothing.
    """
    if any(plan.manifest is None for plan in plans):
        return []
    used = {header.uid for plan in plans if plan.manifest for header in plan.manifest.all_headers}
    frames = {plan.manifest.structure_set.frame_of_reference for plan in plans if plan.manifest}
    others = [header for header in headers if header.uid not in used and header.frame_of_reference not in frames]
    return list({header.uid: header for header in others}.values())


def _store_plans(session: Session, patient_id: str, plans: list[Plan]) -> None:
    stored = session.scalars(select(PlanRow).filter_by(patient_id=patient_id))
    rows = {row.key: row for row in stored if not is_course(row)}
    clinical = factor_values(session, patient_id)
    for plan in plans:
        now = time.time()
        new = PlanRow(patient_id=patient_id, key=plan.key, state="waiting", created_at=now, updated_at=now)
        row = rows.pop(plan.key, new)
        set_names(row, plan.patient.name, plan.label)
        session.add(row)
        session.flush()
        if is_cancelled(row.reasons):
            continue
        if plan.state == "ready":
            assert plan.manifest
            digest = plan.manifest.digest_with(clinical)
            revisions.revise_if_changed(session, row, digest, plan.manifest, clinical)
        else:
            revisions.drop_unfinished(session, row)
            questions = [question.model_dump(mode="json") for question in plan.questions]
            revisions.show(row, plan.state, [asdict(reason) for reason in plan.reasons], questions)
    for row in rows.values():
        if revisions.drop_unfinished(session, row):
            revisions.show(row, "ignored", [_REGROUPED], [])
        else:
            session.delete(row)
