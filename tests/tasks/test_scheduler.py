import os
import time

from sqlalchemy import update

from sequela.store import processes
from sequela.store.tables import InstanceRow, JobRow, PatientRow
from sequela.tasks.scheduler import Scheduler
from sequela.workflow import jobs
from tests.end_to_end.serving import numbered_plan
from tests.workflow.bench import open_bench


def test_only_the_leader_wakes_workers_and_only_those_that_exist(bench, monkeypatch):
    def messages_after_a_tick_by(name):
        monkeypatch.setattr(processes, "this_process", lambda: name)
        Scheduler(bench.node).tick()
        return len(list(bench.store.root.glob("queue/ready/*")))

    bench.receive(*numbered_plan(1).datasets)
    bench.group()
    monkeypatch.setattr("sequela.tasks.scheduler.PROCESS_LEASE_S", 600)
    assert messages_after_a_tick_by("leader") == 0
    processes.hold(bench.store, "reports", 600)
    assert messages_after_a_tick_by("second") == 0
    assert messages_after_a_tick_by("leader") == 1


def test_a_planned_stop_never_counts_against_a_job(bench):
    bench.receive(*numbered_plan(1).datasets)
    bench.group()
    for _ in range(jobs.MAX_CRASHES + 1):
        assert jobs.claim(bench.store, bench.rows(JobRow)[0].id, "stopped", 30)
        jobs.hand_back(bench.store, "stopped")
    assert bench.process().state == "complete"


def test_it_sweeps_abandoned_files_and_drops_images_only_when_told_to(tmp_path):
    with open_bench(tmp_path) as bench:
        bench.process(*numbered_plan(1).datasets)
        with bench.store.writing() as session:
            session.execute(update(PatientRow).values(retained_since=0))
        old, folder, arriving = (bench.intake.incoming / name for name in ("old.dcm", "table-1", "arriving.dcm"))
        folder.mkdir()
        for file in old, folder / "table.csv", arriving:
            file.touch()
        for entry in old, folder:
            os.utime(entry, (0, time.time() - 7200))
        Scheduler(bench.node).tick()
        assert list(bench.intake.incoming.iterdir()) == [arriving]
        assert not any(row.dropped_at for row in bench.rows(InstanceRow))

    with open_bench(tmp_path, retention={"images_days": 365}) as bench:
        Scheduler(bench.node).tick()
        assert {row.modality for row in bench.rows(InstanceRow) if row.dropped_at} == {"CT"}
