"""Erasing a patient.

Files go before their rows are committed, so that a run that is cut off can simply be repeated.
"""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from sequela.engine.errors import InputError
from sequela.store import audit
from sequela.store.database import Store
from sequela.store.layout import INCOMING, OBJECTS, REPORTS, plan_folder
from sequela.store.tables import InstanceRow, PatientRow, PlanRow

_HEADER_BYTES = 2**20


@dataclass(frozen=True)
class Holdings:
    names: tuple[str, ...]
    plan_ids: tuple[int, ...]
    objects: int


def holdings(session: Session, patient_id: str) -> Holdings:
    if session.get(PatientRow, patient_id) is None:
        raise InputError(
            f"The node holds nothing for patient {patient_id!r}. Give the DICOM Patient ID as `sequela status` shows it"
        )
    plans = session.scalars(select(PlanRow).filter_by(patient_id=patient_id)).all()
    objects = session.scalars(select(func.count(InstanceRow.id)).where(InstanceRow.patient_id == patient_id)).one()
    return Holdings(tuple(sorted({plan.patient_name for plan in plans})), tuple(plan.id for plan in plans), objects)


def erase_patient(store: Store, patient_id: str, who: str) -> Holdings:
    """Remove the patient's files and rows. A worker that is on one of their plans can no longer commit."""
    with store.keeping_files():
        strays = [file for file in _unindexed_files(store) if _is_of(file, patient_id)]
        abandoned = [folder for folder in _folders_without_a_plan(store) if _is_about(folder, patient_id)]
        with store.writing() as session:
            session.get(PatientRow, patient_id, with_for_update=True)
            held = holdings(session, patient_id)
            locations = session.scalars(select(InstanceRow.location).filter_by(patient_id=patient_id))
            for file in [*strays, *(store.root / location for location in locations)]:
                file.unlink(missing_ok=True)
            for folder in [*abandoned, *(store.root / plan_folder(plan_id) for plan_id in held.plan_ids)]:
                if folder.exists():
                    shutil.rmtree(folder)
            session.execute(delete(PatientRow).filter_by(id=patient_id))
            audit.add(session, who, "change", f"Erased a patient, whose plans were {list(held.plan_ids)}")
        _purge_deleted_rows(store)
    return held


def _unindexed_files(store: Store) -> Iterator[Path]:
    """What a killed receiver left behind. It was never acknowledged, but it is patient data all the same."""
    yield from (store.root / INCOMING).glob("*.dcm")
    with store.reading() as session:
        indexed = set(session.scalars(select(InstanceRow.location).execution_options(yield_per=10_000)))
    for day in (store.root / OBJECTS).glob("*"):
        yield from (file for file in day.iterdir() if f"{OBJECTS}/{day.name}/{file.name}" not in indexed)


def _is_of(file: Path, patient_id: str) -> bool:
    from pydicom import dcmread

    from sequela.engine.dicom.files import parsing, text

    try:
        with file.open("rb") as opened, parsing("the file"):
            start = dcmread(BytesIO(opened.read(_HEADER_BYTES)), force=True, specific_tags=["PatientID"])
            return text(start, "PatientID") == patient_id
    except FileNotFoundError, InputError:
        return False


def _folders_without_a_plan(store: Store) -> list[Path]:
    """What a killed worker left of a plan that was then grouped anew."""
    folders = list((store.root / REPORTS).glob("*/*"))
    with store.reading() as session:
        owned = {store.root / plan_folder(plan_id) for plan_id in session.scalars(select(PlanRow.id))}
    return [folder for folder in folders if folder not in owned]


def _is_about(folder: Path, patient_id: str) -> bool:
    return any(json.loads(file.read_bytes())["patient"]["id"] == patient_id for file in folder.rglob("assessment.json"))


def _purge_deleted_rows(store: Store) -> None:
    """SQLite's write-ahead log still holds the old pages. PostgreSQL reuses dead rows' space by itself."""
    if store.engine.dialect.name == "sqlite":
        with store.engine.connect() as connection:
            connection.connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
