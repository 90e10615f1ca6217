"""Alembic migrations. Add one as versions/NNNN_what.py, whose `revision` is NNNN: the next number."""

from pathlib import Path

from sqlalchemy import Connection, Engine, inspect

from sequela.engine.errors import InputError
from sequela.store.files import locked

FOLDER = Path(__file__).parent
_ADVISORY_LOCK = 0x5E9E1A


def upgrade(engine: Engine, root: Path) -> None:
    """Bring the schema up to date in one transaction. Any number of processes may call this at once."""
    # Read from the file names, because importing Alembic would slow every command.
    latest = max(script.name[:4] for script in FOLDER.glob("versions/[0-9]*.py"))
    if engine.dialect.name == "sqlite":
        # Not even reading is safe while another process turns on the write-ahead log.
        with locked(root / "migration.lock"):
            if _is_behind(engine, latest):
                _upgrade_sqlite(engine)
    elif _is_behind(engine, latest):
        with engine.begin() as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
            _run_alembic(connection)


def _is_behind(engine: Engine, latest: str) -> bool:
    with engine.connect() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return True
        found: str = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
    if found > latest:
        raise InputError(
            f"The database has schema {found}, from a newer Sequela; this one knows up to {latest}. Upgrade Sequela"
        )
    return found < latest


def _upgrade_sqlite(engine: Engine) -> None:
    with engine.connect().execution_options(writes=True) as connection:
        # Alembic alters a SQLite table by copying and dropping it, which would delete the rows that point to it.
        connection.connection.cursor().executescript("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = OFF")
        with connection.begin():
            _run_alembic(connection)
    engine.dispose()


def _run_alembic(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
