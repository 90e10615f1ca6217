"""How a run starts and ends."""

import sqlite3
import subprocess
import sys

import pytest

from sequela.cli.app import main
from sequela.store.layout import SQLITE_FILE
from tests.workflow.bench import open_bench


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sequela", "--help"], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pydantic", "pydicom", "sqlalchemy"}


def test_a_database_that_fails_within_a_command_is_named(tmp_path, monkeypatch, capsys):
    with open_bench(tmp_path) as bench:
        folder = bench.store.root
    with sqlite3.connect(folder / SQLITE_FILE) as database:
        database.execute("ALTER TABLE users RENAME TO gone")
    monkeypatch.setenv("SEQUELA_DATA_DIR", str(folder))
    monkeypatch.setattr(sys, "argv", ["sequela", "users", "list"])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert "Error: The database failed: no such table: users" in capsys.readouterr().err
