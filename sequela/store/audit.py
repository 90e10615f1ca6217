"""The audit trail: who viewed, downloaded or changed what. `what` never holds a patient's name or id."""

import time
from dataclasses import dataclass, fields

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from sequela.store.database import Store
from sequela.store.tables import PatientRow, PlanRow
from sequela.store.tables.access import AuditKind, AuditRow


@dataclass(frozen=True)
class Entry:
    at: float
    who: str
    kind: AuditKind
    what: str
    plan_id: int | None
    patient_id: str | None


def add(
    session: Session, who: str, kind: AuditKind, what: str, *, plan_id: int | None = None, patient_id: str | None = None
) -> None:
    """Inside the transaction that makes the change. A plan brings its patient."""
    patient = (
        select(PatientRow.id).filter_by(id=patient_id)
        if plan_id is None
        else select(PlanRow.patient_id).filter_by(id=plan_id)
    )
    entry = {"at": time.time(), "who": who, "kind": kind, "what": what, "plan_id": plan_id}
    session.execute(insert(AuditRow).values(**entry, patient_id=patient.scalar_subquery()))


def record(
    store: Store,
    who: str,
    kind: AuditKind,
    what: str,
    *,
    plan_id: int | None = None,
    patient_id: str | None = None,
    once_in_s: float = 0,
) -> None:
    """In a transaction of its own. Call it before the data goes out, so that nothing goes unrecorded.

    With `once_in_s`, a repeat within that time adds nothing, as for a page that refreshes itself.
    """
    if once_in_s:
        same = select(AuditRow.id).filter_by(who=who, kind=kind, what=what, plan_id=plan_id)
        same = same.filter_by(patient_id=patient_id) if plan_id is None else same
        with store.reading() as session:
            if session.scalar(same.where(AuditRow.at > time.time() - once_in_s).limit(1)):
                return
    with store.writing() as session:
        add(session, who, kind, what, plan_id=plan_id, patient_id=patient_id)


def entries(
    store: Store, *, who: str = "", patient_id: str = "", kind: str = "", limit: int = 100, offset: int = 0
) -> list[Entry]:
    """Newest first. An empty filter matches all, and a user's name also matches their tokens."""
    query = select(*(getattr(AuditRow, field.name) for field in fields(Entry)))
    if who:
        query = query.where((AuditRow.who == who) | AuditRow.who.startswith(f"{who} ", autoescape=True))
    if patient_id:
        query = query.where(AuditRow.patient_id == patient_id)
    if kind:
        query = query.where(AuditRow.kind == kind)
    with store.reading() as session:
        return [Entry(*row) for row in session.execute(query.order_by(AuditRow.at.desc()).limit(limit).offset(offset))]
