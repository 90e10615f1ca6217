"""Connections and transactions, the same on SQLite and PostgreSQL."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, select
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.orm import Session

from sequela.config import Settings
from sequela.engine.errors import InputError
from sequela.store import migrations
from sequela.store.files import locked, make_folder, write_durably
from sequela.store.layout import ID_FILE, SQLITE_FILE
from sequela.store.tables import PatientRow, Row, StoreRow

# The database is down, locked or full. Unlike a wrong statement, that passes.
Unavailable = OperationalError


class Store:
    """The database and the data folder of one node. Threads may share it."""

    def __init__(self, settings: Settings) -> None:
        """Create the store if there is none, and bring its schema up to date."""
        self.root = settings.data_dir
        self._one_writer: AbstractContextManager[Any]
        try:
            make_folder(self.root)
            _refuse_root(self.root)
            if settings.database_url:
                self.engine, self._one_writer = _postgresql(settings.database_url), nullcontext()
            else:
                # SQLite makes a second writer sleep and poll; a lock hands over at once.
                self.engine, self._one_writer = sqlite_engine(self.root / SQLITE_FILE), threading.Lock()
            migrations.upgrade(self.engine, self.root)
            self.id = self._shared_id()
        except OSError as error:
            raise InputError(f"The data folder {self.root} cannot be used: {error.strerror}") from error
        except DBAPIError as error:
            raise InputError(f"The database cannot be opened: {str(error.orig).splitlines()[0]}") from error

    def _shared_id(self) -> str:
        """Against the wrong folder, objects would be lost; against the wrong database, reports overwritten."""
        file = self.root / ID_FILE
        with self.reading() as session:
            own, is_used = session.scalars(select(StoreRow.id)).one(), session.scalar(select(PatientRow.id).limit(1))
        if not file.exists():
            if is_used is not None:
                raise InputError(
                    f"The database has patients, but {self.root} is not their data folder: it has no {ID_FILE}. "
                    "Mount the shared folder, or correct data_dir"
                )
            write_durably(file, own.encode())
        if file.read_text().strip() != own:
            raise InputError(
                f"The data folder {self.root} belongs to another database. Correct database_url or data_dir. "
                "To move to another database, use `sequela backup`, then `sequela restore` into a new data_dir"
            )
        return own

    def keeping_files(self, *, wait: bool = True) -> AbstractContextManager[None]:
        """Held by whoever deletes stored files, and by a backup, which must not miss one."""
        return locked(self.root / ID_FILE, wait=wait)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """Rows stay readable after the block."""
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """One transaction, on disk when the block ends. Keep it short, and never nest it: SQLite has one writer."""
        with self._one_writer, self.engine.connect() as connection:
            connection.execution_options(writes=True)
            with Session(connection, expire_on_commit=False) as session, session.begin():
                yield session

    def upsert(self, table: type[Row]) -> Any:
        """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
        if self.engine.dialect.name == "sqlite":
            from sqlalchemy.dialects import sqlite

            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    def close(self) -> None:
        self.engine.dispose()


def store_exists(settings: Settings) -> bool:
    return (settings.data_dir if settings.database_url else settings.data_dir / SQLITE_FILE).exists()


def _refuse_root(folder: Path) -> None:
    if os.geteuid() == 0 and (owner := folder.stat().st_uid):
        raise InputError(
            f"The data folder {folder} belongs to user {owner}, who could not read files that root makes there. "
            f"Run this as that user: sudo -u '#{owner}' sequela ..."
        )


def _postgresql(url: str) -> Engine:
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        max_overflow=32,
        connect_args={
            "connect_timeout": 10,
            "tcp_user_timeout": 30_000,
            "client_encoding": "utf8",
            # A process that freezes while it has a patient locked must not stall the rest for long.
            "options": "-c idle_in_transaction_session_timeout=60s",
        },
    )

    @event.listens_for(engine, "handle_error")
    def lost_connection_passes(context: ExceptionContext) -> Exception | None:
        is_lost = context.is_disconnect and not context.is_pre_ping
        return Unavailable(None, None, context.original_exception) if is_lost else None

    return engine


def sqlite_engine(path: Path) -> Engine:
    if not path.exists():  # closing a file that SQLite has open would drop this process's locks on it
        path.touch(mode=0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        hide_parameters=True,
        max_overflow=-1,
        connect_args={"timeout": 30, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # an erased patient leaves no trace in free pages

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads first and takes the write lock later fails at once if another wrote in between.
        mode = "IMMEDIATE" if connection.get_execution_options().get("writes") else "DEFERRED"
        connection.exec_driver_sql(f"BEGIN {mode}")

    return engine
