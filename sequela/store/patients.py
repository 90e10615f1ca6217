"""A patient's row is the lock on all their plans and factors, and the mark that they must be grouped again."""

from collections.abc import Collection

from sqlalchemy import Select, select, update
from sqlalchemy.orm import Session

from sequela.store.tables import FactorRow, PatientRow, PlanRow

# Patients in one transaction of an import: few enough that receipt never waits long for the database.
BATCH = 200


def lock_patients(session: Session, patient_ids: Collection[str]) -> list[str]:
    """Returns those that exist. The order is fixed, so that two callers cannot deadlock."""
    named = select(PatientRow.id).where(PatientRow.id.in_(patient_ids))
    return list(session.scalars(named.order_by(PatientRow.id).with_for_update()))


def lock_patient_of(session: Session, plan_id: int) -> None:
    patient_id = select(PlanRow.patient_id).filter_by(id=plan_id).scalar_subquery()
    session.execute(select(PatientRow.id).where(PatientRow.id == patient_id).with_for_update())


def request_grouping(session: Session, patient_ids: Collection[str] | Select[str], at: float) -> None:
    """Call this in any transaction that changes what grouping reads. It also locks the patients."""
    named = update(PatientRow).where(PatientRow.id.in_(patient_ids))
    session.execute(named.values(changes=PatientRow.changes + 1, group_at=at))


def factor_values(session: Session, patient_id: str) -> dict[str, str]:
    return dict(session.execute(select(FactorRow.name, FactorRow.value).filter_by(patient_id=patient_id)).all())
