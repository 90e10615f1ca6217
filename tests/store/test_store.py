import os
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydicom.uid import ImplicitVRLittleEndian
from sqlalchemy import delete, text

from sequela.config import Settings
from sequela.engine.errors import InputError
from sequela.engine.phantoms import BlockChest
from sequela.store import processes
from sequela.store.database import Store, Unavailable
from sequela.store.instances import headers_for_grouping
from sequela.store.tables import InstanceRow, PatientRow, ProcessRow, Row
from tests.workflow.bench import open_bench


def test_migrations_build_the_schema_that_the_code_declares(bench):
    with bench.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Row.metadata) == []


def test_processes_that_start_together_migrate_once(tmp_path, database_url):
    script = (
        "import sys, alembic.command; from sequela.config import Settings; from sequela.store.database import Store;"
        "print(flush=True); Store(Settings.model_validate_json(sys.stdin.read()))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    starting = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    for process in starting:
        process.stdout.readline()
        process.stdin.write(Settings(data_dir=tmp_path / "data", database_url=database_url).model_dump_json())
    for process in starting:
        process.stdin.close()
    assert [process.wait() for process in starting] == [0, 0, 0]


def test_a_database_from_a_newer_version_is_refused(bench):
    with bench.store.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer Sequela"):
        Store(bench.node.settings)


def test_a_database_works_only_with_its_own_data_folder(tmp_path, postgresql):
    url = postgresql()
    with open_bench(tmp_path, database_url=url) as bench:
        bench.receive(BlockChest().dose)
    with pytest.raises(InputError, match="Mount the shared folder"):
        Store(Settings(data_dir=tmp_path / "not mounted", database_url=url))
    with pytest.raises(InputError, match="belongs to another database"):
        Store(Settings(data_dir=bench.store.root))


def test_root_keeps_out_of_another_users_folder(tmp_path, monkeypatch):
    if os.geteuid() == 0:
        os.chown(tmp_path, 12345, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(InputError, match="sudo -u"):
        Store(Settings(data_dir=tmp_path))


def test_a_connection_that_postgresql_ends_is_a_passing_failure(tmp_path, postgresql):
    with open_bench(tmp_path, database_url=postgresql()) as bench:
        with pytest.raises(Unavailable), bench.store.writing() as session:
            session.execute(text("SET idle_in_transaction_session_timeout = 1"))
            while True:
                time.sleep(0.05)
                session.execute(text("SELECT 1"))
        assert bench.rows(PatientRow) == []


def test_the_same_content_is_kept_once_in_any_syntax(bench):
    dose = BlockChest().dose
    implicit = deepcopy(dose)
    implicit.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    bench.receive(dose, dose, implicit)
    assert len(bench.rows(InstanceRow)) == len(list(bench.store.root.glob("objects/*/*"))) == 1


def test_copies_that_arrive_together_are_kept_once(bench):
    files = [bench.intake.incoming / f"{n}.dcm" for n in range(6)]
    for file in files:
        BlockChest().dose.save_as(file, enforce_file_format=True)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda file: bench.intake.keep(file, "TEST"), files))
    assert len(bench.rows(InstanceRow)) == 1


def test_an_earlier_content_sent_again_becomes_the_latest(bench):
    first = BlockChest().plan
    second = deepcopy(first)
    second.RTPlanLabel = "Second"

    def labels_by_age():
        with bench.store.reading() as session:
            headers = headers_for_grouping(session, first.PatientID)
        return [header.label for header in sorted(headers, key=lambda header: header.received_at)]

    bench.receive(first, second)
    assert labels_by_age() == ["Blocks", "Second"]
    bench.receive(first)
    assert labels_by_age() == ["Second", "Blocks"]


def test_everything_stored_is_private_and_goes_with_its_patient(bench):
    assert bench.process(*BlockChest().datasets).state == "complete"
    shared = [path for path in bench.store.root.rglob("*") if stat.S_IMODE(path.stat().st_mode) & 0o077]
    assert shared == []
    with bench.store.writing() as session:
        session.execute(delete(PatientRow))
    with bench.store.reading() as session:
        assert [table.name for table in Row.metadata.sorted_tables if session.execute(table.select()).first()] == [
            "store"
        ]


def test_one_process_at_a_time_holds_a_lone_part(bench, monkeypatch):
    def hold_as(name, lease_s):
        monkeypatch.setattr(processes, "this_process", lambda: name)
        return processes.hold(bench.store, "scheduler", lease_s, alone=True)

    assert hold_as("a", 60)
    assert not hold_as("b", 60)
    assert hold_as("a", -1)
    assert hold_as("b", 60)
    assert [row.holder for row in bench.rows(ProcessRow)] == ["b"]
