"""Dropping old CT files. They go before their rows are committed, so a run that is cut off can simply be repeated."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sqlalchemy import ColumnElement, exists, select, update
from sqlalchemy.orm import Session

from sequela.store.database import Store
from sequela.store.tables import InstanceRow, JobRow, PatientRow, PlanRow

if TYPE_CHECKING:
    from sequela.engine.dicom.headers import Header

DROPPED = "Its CT was dropped under the retention setting. Send it again"
_DAY_S = 86_400


def any_dropped(session: Session, patient_id: str, headers: Iterable[Header]) -> bool:
    dropped = select(InstanceRow.location).filter_by(patient_id=patient_id).where(InstanceRow.dropped_at.is_not(None))
    return not set(session.scalars(dropped)).isdisjoint(header.location for header in headers)


def drop_old_images(store: Store, days: float, limit: int = 50) -> int:
    """Remove the CT files of patients for whom nothing has come in `days`. Returns how many patients that was.

    The headers stay, so their plans group as before and their reports stay current.
    """
    is_due = (PatientRow.retained_since < time.time() - days * _DAY_S) & ~_needs_images()
    with store.reading() as session:
        patient_ids = session.scalars(select(PatientRow.id).where(is_due).limit(limit)).all()
    try:
        with store.keeping_files(wait=False):
            return sum(_drop_images(store, patient_id, is_due) for patient_id in patient_ids)
    except BlockingIOError:
        return 0


def _needs_images() -> ColumnElement[bool]:
    has_work = exists().where(JobRow.plan_id == PlanRow.id, JobRow.state.in_(("queued", "running")))
    undecided = PlanRow.state.in_(("held", "unconfirmed", "failed")) | PlanRow.needs_rois
    return PatientRow.group_at.is_not(None) | exists().where(PlanRow.patient_id == PatientRow.id, undecided | has_work)


def _drop_images(store: Store, patient_id: str, is_due: ColumnElement[bool]) -> bool:
    with store.writing() as session:
        session.get(PatientRow, patient_id, with_for_update=True)
        release = update(PatientRow).where(PatientRow.id == patient_id, is_due).values(retained_since=None)
        if session.scalar(release.returning(PatientRow.id)) is None:
            return False
        images = update(InstanceRow).filter_by(patient_id=patient_id, modality="CT", dropped_at=None)
        for location in session.scalars(images.values(dropped_at=time.time()).returning(InstanceRow.location)):
            (store.root / location).unlink(missing_ok=True)
    return True
