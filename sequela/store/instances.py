"""Received objects: keeping them durably, and reading their headers back."""

import secrets
import shutil
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update
from sqlalchemy.orm import Session

from sequela.engine.dicom.headers import Header
from sequela.engine.dicom.reading import read_header, same_content
from sequela.engine.errors import InputError
from sequela.store.database import Store
from sequela.store.files import make_folder, move_durably
from sequela.store.layout import INCOMING, OBJECTS
from sequela.store.patients import request_grouping
from sequela.store.retention import DROPPED, any_dropped
from sequela.store.tables import InstanceRow, MentionRow, PatientRow

# Grouping waits for this pause in a patient's objects, so that a burst is grouped once.
QUIET_S = 0.5


class Intake:
    """The one way in for DICOM objects, whether pushed or uploaded. Threads may share it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.incoming = store.root / INCOMING  # write a file here, then `keep` it
        make_folder(self.incoming)
        # Built once: making a statement takes longer than running it.
        patients = store.upsert(PatientRow)
        news = {name: patients.excluded[name] for name in ("group_at", "retained_since")}
        self._announce = patients.on_conflict_do_update(
            index_elements=["id"], set_={"changes": PatientRow.changes + 1, **news}
        )
        self._mention = store.upsert(MentionRow).on_conflict_do_nothing()
        self._insert = insert(InstanceRow)
        self._versions = (
            select(InstanceRow.id, InstanceRow.location, InstanceRow.patient_id)
            .where(InstanceRow.uid == bindparam("uid"))
            .order_by(InstanceRow.received_at.desc())
        )

    def free_mb(self) -> float:
        return shutil.disk_usage(self.incoming).free / 2**20

    def keep(self, file: Path, sender: str) -> Header | None:
        """Move a file from `incoming` into the store. On return the file and its index row are both on disk.

        None means a class that Sequela does not use; a damaged object raises InputError. Either file is left in place.
        """
        now = time.time()
        location = f"{OBJECTS}/{time.strftime('%Y-%m-%d', time.gmtime(now))}/{secrets.token_hex(12)}.dcm"
        header = read_header(file, location, now)
        if header is None:
            return None
        path = self._store.root / location
        make_folder(path.parent)
        file.chmod(0o600)
        move_durably(file, path)
        is_new = False
        try:
            with self._store.writing() as session:
                is_new = self._index(session, header, sender)
        finally:
            if not is_new:  # a commit that seems to fail may have gone through, so a new object's file stays
                path.unlink(missing_ok=True)
        return header

    def _index(self, session: Session, header: Header, sender: str) -> bool:
        root, patient_id, connection = self._store.root, header.patient.id, session.connection()
        group_at = header.received_at + QUIET_S
        # This also locks the patient, so two copies that arrive together are compared with each other.
        connection.execute(self._announce, {"id": patient_id, "group_at": group_at, "retained_since": group_at})
        (root / header.location).stat()  # an erasure that held the lock may have taken the file
        versions = [row for row in connection.execute(self._versions, {"uid": header.uid}) if row[2] == patient_id]
        for age, (row_id, location, _) in enumerate(versions):
            if not (root / location).exists():  # dropped by retention, or lost: this copy takes its place
                connection.execute(delete(InstanceRow).filter_by(id=row_id))
            elif same_content(root / location, root / header.location):
                if age:  # the sender went back to an earlier content
                    session.execute(update(InstanceRow).filter_by(id=row_id).values(received_at=header.received_at))
                return False
        row = header.model_dump(include={"uid", "modality", "location", "received_at"})
        connection.execute(
            self._insert, {**row, "patient_id": patient_id, "sender": sender, "header": header.model_dump_json()}
        )
        for uid in header.references:
            connection.execute(self._mention, {"uid": uid, "patient_id": patient_id})
        if header.plan or header.structure_set:
            request_grouping(session, select(MentionRow.patient_id).filter_by(uid=header.uid), group_at)
        return True


def require_files(store: Store, headers: Sequence[Header]) -> None:
    """Raises InputError if retention dropped one, and OSError if one is away, as when a share is not mounted."""
    for header in headers:
        try:
            (store.root / header.location).stat()
        except FileNotFoundError:
            with store.reading() as session:
                if any_dropped(session, header.patient.id, [header]):
                    raise InputError(DROPPED) from None
            raise


def headers_for_grouping(session: Session, patient_id: str) -> list[Header]:
    """The patient's own headers, and any that they name but that came under another patient id."""
    own = _headers(session, InstanceRow.patient_id == patient_id)
    absent = {uid for header in own for uid in header.references} - {header.uid for header in own}
    return own + (_headers(session, InstanceRow.uid.in_(absent)) if absent else [])


def _headers(session: Session, condition: ColumnElement[bool]) -> list[Header]:
    rows: Iterable[tuple[str, float]] = session.execute(
        select(InstanceRow.header, InstanceRow.received_at).where(condition).order_by(InstanceRow.id)
    )
    return [Header.model_validate_json(text).model_copy(update={"received_at": at}) for text, at in rows]
