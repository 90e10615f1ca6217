"""Backup and restore, the same for either database.

A backup folder holds the store's id, a list of its contents, and below files/ the data folder's files with a SQLite
snapshot of the rows. The list is replaced last, so a run that is cut off leaves the previous backup whole.
"""

import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, Engine, Table, func, select
from sqlalchemy.exc import DBAPIError

from sequela.engine.errors import InputError
from sequela.store import layout, migrations, processes
from sequela.store.database import Store, sqlite_engine
from sequela.store.files import make_folder, write_durably
from sequela.store.mirror import mirror, size_of
from sequela.store.tables import InstanceRow, PatientRow, ProcessRow, RevisionRow, Row, StoreRow

Progress = Callable[[Sequence[str]], Iterable[str]]

_CONTENTS = "backup.json"
_FILES = "files"
_ROWS_AT_ONCE = 1000
_WORKING_FILES = (f"{layout.SQLITE_FILE}*", "*.lock", ".*", layout.ID_FILE, layout.INCOMING, layout.QUEUE, "lost+found")


class Contents(BaseModel):
    made_at: float
    snapshot: str
    sizes: dict[str, int]  # of every file, the snapshot included
    missing: list[str]  # named in the database, but lost before they were backed up


def back_up(store: Store, folder: Path, progress: Progress = iter) -> Contents:
    """Bring `folder` up to date with the store, copying only what is new. The node may be running."""
    with _explained(f"The backup in {folder} cannot be made"), store.keeping_files():
        _claim(store, folder)
        files, made_at, snapshot = folder / _FILES, time.time(), f"rows-{secrets.token_hex(4)}.db"
        make_folder(files)
        with _database(files / snapshot) as copy:
            with _at_one_moment(store.engine) as source, copy.begin() as target:
                _copy_rows(source, target)
            # Files are written before the rows that name them, so all that the snapshot names exist by now.
            with copy.connect() as rows:
                named = set(_named_files(rows))
                locations = sorted({*named, *_revision_files(rows, store.root, files), *_other_files(store.root)})
        # A failed attempt's files may go at any time.
        mirror(store.root, files, progress(locations), may_be_absent=True)
        sizes = {each: size for each in (snapshot, *locations) if (size := size_of(files, each)) is not None}
        missing = sorted(named - sizes.keys())
        contents = Contents(made_at=made_at, snapshot=snapshot, sizes=sizes, missing=missing)
        write_durably(folder / _CONTENTS, contents.model_dump_json().encode())
        for location in set(_files_below(files, "")) - set(sizes):  # erased, dropped, or an earlier snapshot
            (files / location).unlink()
    return contents


def read_backup(folder: Path) -> Contents:
    """Raises InputError unless every file is there, at its full size."""
    try:
        contents = Contents.model_validate_json((folder / _CONTENTS).read_bytes())
    except OSError, ValidationError:
        raise InputError(f"{folder} holds no finished backup: {_CONTENTS} is absent or cannot be read") from None
    for location, size in contents.sizes.items():
        file = folder / _FILES / location
        if Path(location).is_absolute() or ".." in Path(location).parts:
            raise InputError(f"The backup in {folder} is damaged: it lists a file outside itself, {location!r}")
        if not file.is_file() or file.stat().st_size != size:
            raise InputError(f"The backup in {folder} is damaged: {file} is absent or cut off. Use another copy")
    return contents


def restore(store: Store, folder: Path, contents: Contents, progress: Progress = iter) -> None:
    """Fill a store that has no patients. The rows come last and at once, so a run that is cut off can be repeated."""
    with _explained(f"The backup in {folder} cannot be restored"), store.keeping_files():
        _require_unused(store)
        with tempfile.TemporaryDirectory(dir=store.root, prefix=".restoring-") as scratch:
            # An older backup is upgraded in this copy.
            snapshot = Path(shutil.copyfile(folder / _FILES / contents.snapshot, Path(scratch) / contents.snapshot))
            with _database(snapshot) as copy:
                mirror(folder / _FILES, store.root, progress(sorted(contents.sizes.keys() - {contents.snapshot})))
                _require_unused(store)
                with copy.connect() as source, store.writing() as session:
                    _copy_rows(source, session.connection())


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{what}: {error.strerror} ({error.filename})") from error
    except DBAPIError as error:
        raise InputError(f"{what}: {str(error.orig).splitlines()[0]}") from error


def _claim(store: Store, folder: Path) -> None:
    """Updating a backup deletes from it, so it must be this store's own."""
    if folder.resolve().is_relative_to(store.root.resolve()):
        raise InputError(f"{folder} lies in the data folder. Back up to another disk")
    make_folder(folder)
    mark = folder / "backup.id"
    if not any(entry.name != "lost+found" for entry in folder.iterdir()):
        write_durably(mark, store.id.encode())
    if not mark.exists() or mark.read_text() != store.id:
        raise InputError(f"{folder} holds other files, or another store's backup. Name a new or empty folder")


def _require_unused(store: Store) -> None:
    with store.reading() as session:
        if session.scalar(select(PatientRow.id).limit(1)) is not None:
            raise InputError(
                f"The node in {store.root} has patients, and a restore never overwrites them. "
                "Set a new data_dir (and an empty database, with PostgreSQL)"
            )
        if processes.alive(session):
            raise InputError(f"A node is running on {store.root}. Stop it, restore, and start it again")


@contextmanager
def _database(file: Path) -> Iterator[Engine]:
    """A SQLite database at this version's schema, which is one file when the block ends."""
    engine = sqlite_engine(file)
    try:
        migrations.upgrade(engine, file.parent)
        yield engine
    finally:
        engine.dispose()


def _at_one_moment(engine: Engine) -> Connection:
    """A SQLite transaction always reads one state."""
    if engine.dialect.name == "sqlite":
        return engine.connect()
    connection = engine.connect().execution_options(isolation_level="REPEATABLE READ")
    connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    return connection


def _copy_rows(source: Connection, target: Connection) -> None:
    tables = [table for table in Row.metadata.sorted_tables if table not in (StoreRow.__table__, ProcessRow.__table__)]
    for table in reversed(tables):
        target.execute(table.delete())
    for table in tables:
        rows = source.execute(table.select().order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE))
        for batch in rows.mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in batch])
        if target.dialect.name == "postgresql":
            _continue_ids(target, table)


def _continue_ids(connection: Connection, table: Table) -> None:
    if (column := table.autoincrement_column) is not None:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table.name, column.name), func.max(column))))


def _named_files(rows: Connection) -> Iterator[str]:
    yield from rows.scalars(select(InstanceRow.location).filter_by(dropped_at=None))
    yield from (f"{folder}/assessment.json" for folder in rows.scalars(select(RevisionRow.location)) if folder)


def _revision_files(rows: Connection, root: Path, earlier: Path) -> Iterator[str]:
    """Later revisions' files are left out: a restored node hands out their numbers again."""
    finished = select(RevisionRow.plan_id, RevisionRow.id).where(RevisionRow.location.is_not(None))
    for plan_id, revision_id in rows.execute(finished):
        for base in (root, earlier):  # a file that the data folder has lost must not leave the backup too
            yield from _files_below(base, layout.revision_folder(plan_id, revision_id), hidden=False)


def _other_files(root: Path) -> Iterator[str]:
    for entry in root.iterdir():
        if not any(entry.match(pattern) for pattern in (*_WORKING_FILES, layout.OBJECTS, layout.REPORTS)):
            yield from _files_below(root, entry.name, hidden=False) if entry.is_dir() else [entry.name]


def _files_below(root: Path, folder: str, *, hidden: bool = True) -> Iterator[str]:
    for parent, _, names in os.walk(root / folder):
        start = os.path.relpath(parent, root)
        yield from (os.path.normpath(f"{start}/{name}") for name in names if hidden or not name.startswith("."))
