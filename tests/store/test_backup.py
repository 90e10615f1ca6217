import json
import stat

import pytest

from sequela.engine.errors import InputError
from sequela.store import backup, erasure, processes
from sequela.store.tables import InstanceRow, Row
from sequela.workflow import queue, reports
from tests.end_to_end.serving import numbered_plan
from tests.workflow.bench import open_bench


def everything(store):
    tables = [table for table in Row.metadata.sorted_tables if table.name != "store"]
    with store.reading() as session:
        rows = {table.name: sorted(map(repr, session.execute(table.select()))) for table in tables}
    files = [path for path in store.root.glob("*/**/*") if path.is_file()]
    return rows, {path.relative_to(store.root): path.read_bytes() for path in files}


def restore(bench, folder):
    backup.restore(bench.store, folder, backup.read_backup(folder))


@pytest.fixture
def saved(tmp_path):
    """A node on SQLite with one reported plan, and its backup."""
    with open_bench(tmp_path / "old") as old:
        old.process(*numbered_plan(1).datasets)
        old.backup = tmp_path / "backup"
        backup.back_up(old.store, old.backup)
        yield old


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_restored_node_is_the_same_and_goes_on(bench, pacs, tmp_path, target, request):
    bench.process(*numbered_plan(1).datasets)
    bench.receive(*numbered_plan(2).datasets)
    bench.group()
    (bench.store.root / "models").mkdir()
    (bench.store.root / "models" / "a.json").write_text("{}")
    backup.back_up(bench.store, tmp_path / "backup")
    assert not [path for path in (tmp_path / "backup").rglob("*") if stat.S_IMODE(path.stat().st_mode) & 0o077]

    url = request.getfixturevalue("postgresql")() if target == "postgresql" else None
    with open_bench(tmp_path / "new", database_url=url, destinations=[pacs.destination]) as new:
        restore(new, tmp_path / "backup")
        assert everything(new.store) == everything(bench.store)
        new.receive(*numbered_plan(3).datasets)
        new.group()
        new.work()
        assert sorted((plan.id, plan.state) for plan in queue.find_plans(new.node)) == [
            (n, "complete") for n in (1, 2, 3)
        ]
    assert pacs.modalities == ["SR", "DOC"] * 3


def test_what_arrives_during_a_backup_is_left_for_the_next(bench, tmp_path):
    bench.process(*numbered_plan(1).datasets)
    before = everything(bench.store)

    def meanwhile(locations):
        bench.receive(*numbered_plan(2).datasets)
        bench.group()
        bench.work()
        return locations

    backup.back_up(bench.store, tmp_path / "backup", meanwhile)
    with open_bench(tmp_path / "new") as new:
        restore(new, tmp_path / "backup")
        assert everything(new.store) == before


def test_an_update_copies_only_what_is_new_and_forgets_the_erased(saved):
    def inodes():
        return {path: path.stat().st_ino for path in saved.backup.glob("files/objects/*/*")}

    first = inodes()
    saved.receive(numbered_plan(2).dose)
    backup.back_up(saved.store, saved.backup)
    assert first.items() < inodes().items()

    erasure.erase_patient(saved.store, "MRN-00001", "Kim")
    backup.back_up(saved.store, saved.backup)
    assert len(inodes()) == 1
    assert not [path for path in saved.backup.rglob("*") if path.is_file() and b"MRN-00001" in path.read_bytes()]


def test_a_run_that_is_cut_off_leaves_the_last_backup_whole(saved, tmp_path):
    before = everything(saved.store)
    saved.receive(*numbered_plan(2).datasets)

    def cut_off(locations):
        yield from locations[:40]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backup.back_up(saved.store, saved.backup, cut_off)
    with open_bench(tmp_path / "new") as new:
        restore(new, saved.backup)
        assert everything(new.store) == before


def test_a_file_that_the_node_lost_stays_in_its_backup_or_is_named(saved, tmp_path):
    lost = [
        saved.rows(InstanceRow)[0].location,
        reports.get_report(saved.node, 1).path("sr.dcm").relative_to(saved.store.root),
    ]
    for location in lost:
        (saved.store.root / location).unlink()
    assert backup.back_up(saved.store, saved.backup).missing == []
    assert all((saved.backup / "files" / location).exists() for location in lost)
    assert lost[0] in backup.back_up(saved.store, tmp_path / "second").missing


def test_nothing_is_ever_overwritten(saved, tmp_path):
    with pytest.raises(InputError, match="has patients"):
        restore(saved, saved.backup)
    with pytest.raises(InputError, match="holds other files"):
        backup.back_up(saved.store, tmp_path)
    with pytest.raises(InputError, match="lies in the data folder"):
        backup.back_up(saved.store, saved.store.root / "backup")
    with open_bench(tmp_path / "new") as new:
        with pytest.raises(InputError, match="another store's backup"):
            backup.back_up(new.store, saved.backup)
        processes.hold(new.store, "receiver", 600)
        with pytest.raises(InputError, match="is running"):
            restore(new, saved.backup)


def test_a_damaged_backup_is_refused(saved, tmp_path):
    with pytest.raises(InputError, match="no finished backup"):
        backup.read_backup(tmp_path)
    next(saved.backup.rglob("sr.dcm")).write_bytes(b"cut")
    with pytest.raises(InputError, match=r"sr\.dcm is absent or cut off"):
        backup.read_backup(saved.backup)
    listing = json.loads((saved.backup / "backup.json").read_text())
    (saved.backup / "backup.json").write_text(json.dumps({**listing, "sizes": {"../backup.id": 32}}))
    with pytest.raises(InputError, match="outside itself"):
        backup.read_backup(saved.backup)
