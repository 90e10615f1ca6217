"""The file that holds a run's list of files and its finished patients, so that neither has to stay in memory."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from sequela.cli.feature_run.patient import Cells, Job, Outcome
from sequela.engine.errors import InputError
from sequela.engine.geometry import Floats

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA secure_delete = ON;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS patients (id TEXT PRIMARY KEY, fingerprint TEXT, left_out TEXT, remarks TEXT);
CREATE TABLE IF NOT EXISTS plans (patient TEXT, cells TEXT, features BLOB);
CREATE INDEX IF NOT EXISTS plans_of_patient ON plans (patient);
CREATE TEMP TABLE files (patient TEXT, path BLOB, size INT, changed INT, PRIMARY KEY (patient, path)) WITHOUT ROWID;
COMMIT;
"""
_IN_THIS_RUN = "IN (SELECT patient FROM files)"


class Progress:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def list_files(self, files: Iterable[tuple[str, Path, int, int]]) -> list[str]:
        """Takes (patient id, path, size, time of change), and gives the patients."""
        rows = ((patient, os.fsencode(path), *facts) for patient, path, *facts in files)
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?)", rows)
        return [patient for (patient,) in self._database.execute("SELECT DISTINCT patient FROM files ORDER BY 1")]

    def files_of(self, patient_id: str) -> list[tuple[str, int, int]]:
        rows = self._database.execute(
            "SELECT path, size, changed FROM files WHERE patient = ? ORDER BY 1", [patient_id]
        )
        return [(os.fsdecode(path), size, changed) for path, size, changed in rows]

    def is_done(self, job: Job) -> bool:
        query = "SELECT 1 FROM patients WHERE id = ? AND fingerprint = ?"
        return self._database.execute(query, [job.patient_id, job.fingerprint]).fetchone() is not None

    def keep(self, job: Job, outcome: Outcome) -> None:
        """A patient with anything amiss is tried again by the next run, since the cause may have passed."""
        fingerprint = None if outcome.left_out else job.fingerprint
        patient = job.patient_id, fingerprint, json.dumps(outcome.left_out), json.dumps(outcome.remarks)
        plans = [(job.patient_id, json.dumps(cells), values.tobytes()) for cells, values in outcome.rows]
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO patients VALUES (?, ?, ?, ?)", patient)
            self._database.execute("DELETE FROM plans WHERE patient = ?", [job.patient_id])
            self._database.executemany("INSERT INTO plans VALUES (?, ?, ?)", plans)

    def messages(self) -> Iterator[tuple[str, list[str], list[str]]]:
        """Each patient, what was left out, and the other remarks."""
        query = f"SELECT id, left_out, remarks FROM patients WHERE id {_IN_THIS_RUN} ORDER BY id"
        return ((patient, *map(json.loads, texts)) for patient, *texts in self._database.execute(query))

    def cells(self) -> list[Cells]:
        return [json.loads(text) for (text,) in self._plans("cells")]

    def values(self) -> Iterator[Floats]:
        """In the order of `cells`."""
        return (np.frombuffer(blob) for (blob,) in self._plans("features"))

    def _plans(self, column: str) -> sqlite3.Cursor:
        return self._database.execute(
            f"SELECT {column} FROM plans WHERE patient {_IN_THIS_RUN} ORDER BY patient, rowid"
        )


@contextmanager
def opened(path: Path) -> Iterator[Progress]:
    try:
        path.touch(0o600)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript(_SCHEMA)
            yield Progress(database)
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{path} cannot be used: {error}. Wait for any other run that writes this table, free some disk space, "
            "or delete the file to start afresh."
        ) from None
