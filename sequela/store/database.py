"""Connections and transactions, the same on SQLite and PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.orm import Session

from sequela.config import Settings
from sequela.engine.errors import InputError
from sequela.store import migrations
from sequela.store.files import make_folder
from sequela.store.tables import Row

SQLITE_FILE = "sequela.db"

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
            if settings.database_url:
                self.engine, self._one_writer = _postgresql(settings.database_url), nullcontext()
            else:
                # SQLite makes a second writer sleep and poll; a lock hands over at once.
                self.engine, self._one_writer = _sqlite(self.root / SQLITE_FILE), threading.Lock()
            migrations.upgrade(self.engine, self.root)
        except OSError as error:
            raise InputError(f"The data folder {self.root} cannot be used: {error.strerror}") from error
        except DBAPIError as error:
            raise InputError(f"The database cannot be opened: {str(error.orig).splitlines()[0]}") from error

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


def _postgresql(url: str) -> Engine:
    return create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        max_overflow=32,
        connect_args={"connect_timeout": 10, "tcp_user_timeout": 30_000, "client_encoding": "utf8"},
    )


def _sqlite(path: Path) -> Engine:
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

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads first and takes the write lock later fails at once if another wrote in between.
        mode = "IMMEDIATE" if connection.get_execution_options().get("writes") else "DEFERRED"
        connection.exec_driver_sql(f"BEGIN {mode}")

    return engine
