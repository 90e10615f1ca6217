"""Stream plans into a real node while things break, then check that nothing was lost or sent twice.

The seed fixes the order of the faults and of each plan's objects. Where a fault lands depends on timing.
"""

import os
import queue
import random
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, suppress

import pytest
from pydicom import dcmread
from pydicom.uid import ExplicitVRLittleEndian
from pynetdicom import AE, build_context

from sequela.scp.stand_in import LOOPBACK, free_port, stand_in_pacs
from sequela.store.tables import InstanceRow, JobRow
from sequela.workflow.reports import list_reports
from tests.end_to_end.services import eventually, postgresql_server, redis_server
from tests.end_to_end.serving import numbered_plan, serving, write_settings

LEASE_S = 6


class PlanningSystem(threading.Thread):
    """Sends each object until it is acknowledged, and never again: one that the node then loses stays lost."""

    def __init__(self, port, seed):
        super().__init__(daemon=True)
        self._port, self._random, self.outbox = port, random.Random(seed), queue.Queue()
        self.acknowledged, self.failures, self.stopping = [], 0, False

    def run(self):
        while (number := self.outbox.get()) is not None:
            unsent = list(numbered_plan(number).datasets)
            self._random.shuffle(unsent)
            while not self.stopping and not self._send(unsent):
                self.failures += 1
                time.sleep(0.5)
            self.outbox.task_done()

    def _send(self, unsent):
        contexts = [build_context(uid, ExplicitVRLittleEndian) for uid in {each.SOPClassUID for each in unsent}]
        association = AE("PLANNING").associate(LOOPBACK, self._port, contexts, ae_title="SEQUELA")
        with suppress(RuntimeError):  # the association has ended
            while unsent and association.send_c_store(unsent[-1]).get("Status") == 0:
                self.acknowledged.append(unsent.pop())
        association.release()
        return not unsent

    def stop(self):
        self.stopping = True
        self.outbox.put(None)


class Archive:
    def __init__(self):
        self._port, self._running = free_port(), ExitStack()
        self.refusing, self.refused, self.offered, self.stored = False, 0, defaultdict(set), set()

    def start(self):
        self.destination = self._running.enter_context(stand_in_pacs(self._store, self._port))

    def stop(self):
        self._running.close()

    def _store(self, dataset):
        self.offered[dataset.PatientID].add(dataset.SOPInstanceUID)
        if self.refusing and dataset.Modality != "SR":  # half a report gets through
            self.refused += 1
            return 0xA700
        self.stored.add(dataset.SOPInstanceUID)
        return 0


@contextmanager
def small_disk(folder, size_mb):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "tmpfs", folder], check=False).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class FaultRun:
    """Each fault is a method that lets plans in, strikes once they are under way, and mends what it broke."""

    def __init__(self, stack, folder, plans, *, scaled, seed):
        self._plans, self._released, self._random = plans, 0, random.Random(seed)
        self.disk = stack.enter_context(small_disk(folder / "disk", 64 + 4 * plans))
        self.redis = scaled and stack.enter_context(redis_server())
        self.database = scaled and stack.enter_context(postgresql_server())
        self.archive = Archive()
        self.archive.start()
        stack.callback(self.archive.stop)
        settings = {
            "data_dir": str(self.disk / "data"),
            "broker_url": self.redis.url if scaled else None,
            "database_url": self.database.new_database() if scaled else None,
            "min_free_mb": 0,  # so that writes really fail
            "grouping.settle_s": 0,
            "grouping.link_wait_s": 86_400,  # a slow RTPLAN would rightly make a second revision
            "jobs.lease_s": LEASE_S,
            "jobs.report_workers": 2,
        }
        config = write_settings(folder, self.archive.destination.model_copy(update={"timeout_s": 5}), **settings)
        self.node = stack.enter_context(serving(config, "receiver", "worker"))
        self.sender = PlanningSystem(self.node.settings.dicom.port, seed)
        self.sender.start()
        stack.callback(self.sender.stop)
        self.faults = [
            self.kill_the_receiver,
            self.kill_a_worker,
            self.kill_the_node,
            self.freeze_a_worker,
            self.wipe_the_broker,
            self.take_the_pacs_away,
            self.have_the_pacs_refuse,
            self.fill_the_disk,
            *([self.restart_postgresql] if scaled else []),
        ]

    def strike(self, rounds, tell):
        """Every fault once in each round. Returns how often each struck."""
        order = [fault for _ in range(rounds) for fault in self._random.sample(self.faults, len(self.faults))]
        assert self._plans >= len(order), "Each fault needs a plan to hit"
        for done, fault in enumerate(order, 1):
            self._due = self._plans * done // len(order)
            tell(f"{done}/{len(order)} {fault.__name__}, after {self._released} plans")
            fault()
            eventually(lambda: sum(plan.state == "complete" for plan in self._watched()) >= self._due, every_s=0.5)
        return Counter(fault.__name__ for fault in order)

    def _watched(self):
        plans = self.node.plans()
        assert not [plan for plan in plans if plan.state not in ("waiting", "assessing", "complete")]
        return plans

    def _let_plans_in(self):
        """Returns in the middle of the last one."""
        objects = len(numbered_plan(0).datasets)
        while self._released < self._due:
            self._released += 1
            self.sender.outbox.put(self._released)
        mark = self._due * objects - self._random.randrange(objects // 2, objects)
        eventually(lambda: len(self.sender.acknowledged) >= mark, every_s=0.005)

    def _busy_worker(self, *kinds):
        """Its process id and its job. If the work slips by unseen, an idle worker and None."""

        def running():
            return [job for job in self.node.rows(JobRow, state="running") if job.kind in kinds]

        self._let_plans_in()
        eventually(lambda: running() or len(self.archive.offered) >= self._due, every_s=0.03)
        children = self.node.children()
        for job in running():
            if (pid := int(job.worker.rpartition(":")[2])) in children:
                return pid, job
        return self._pid_of("reports"), None

    def _pid_of(self, part):
        return eventually(lambda: next((pid for pid, its in self.node.children().items() if its == part), None))

    def kill_the_receiver(self):
        self._let_plans_in()
        for pid in [self._pid_of("receiver"), self._pid_of("scheduler")]:
            os.kill(pid, signal.SIGKILL)

    def kill_a_worker(self):
        os.kill(self._busy_worker(self._random.choice(["assess", "deliver"]))[0], signal.SIGKILL)

    def kill_the_node(self):
        self._busy_worker("assess")
        for pid in [self.node.process.pid, *self.node.children()]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.node.process.wait()
        self.node.start()

    def freeze_a_worker(self):
        """It wakes once another worker has the job, and must then leave that one's result alone."""
        pid, job = self._busy_worker("assess")
        os.kill(pid, signal.SIGSTOP)
        try:
            # Frozen inside a transaction, it holds up the takeover until it thaws.
            thaw_at = time.monotonic() + 4 * LEASE_S
            eventually(lambda: not job or time.monotonic() > thaw_at or self._is_taken_over(job))
        finally:
            os.kill(pid, signal.SIGCONT)

    def _is_taken_over(self, job):
        return self.node.rows(JobRow, id=job.id)[0].attempt > job.attempt

    def wipe_the_broker(self):
        """Messages vanish for as long as it takes a job to be announced."""
        if self.redis:
            self._busy_worker("assess")
            self.redis.stop()
            time.sleep(2)
            self.redis.start()
            return
        self._let_plans_in()
        until = time.monotonic() + 3
        while time.monotonic() < until:
            for message in (self.node.settings.data_dir / "queue" / "ready").iterdir():
                message.unlink(missing_ok=True)
            time.sleep(0.01)

    def restart_postgresql(self):
        self._let_plans_in()
        self.database.stop()
        time.sleep(2)
        self.database.start()

    def take_the_pacs_away(self):
        before = self.node.log.count("cannot be reached")
        self.archive.stop()
        self._let_plans_in()
        eventually(lambda: self.node.log.count("cannot be reached") > before)
        self.archive.start()

    def have_the_pacs_refuse(self):
        self.archive.refusing, before = True, self.archive.refused
        self._let_plans_in()
        eventually(lambda: self.archive.refused > before)
        self.archive.refusing = False

    def fill_the_disk(self):
        ballast = self.disk / "ballast"
        with ballast.open("wb", buffering=0) as file:
            # Most of it first, so that the rest is gone before the last plan is in.
            room = shutil.disk_usage(self.disk).free - 2**22 * (self._due - self._released + 1)
            os.posix_fallocate(file.fileno(), 0, room)
            file.seek(room)
            self._let_plans_in()
            until = time.monotonic() + 4
            while time.monotonic() < until:  # space that the node frees is taken too
                try:
                    file.write(bytes(2**20))
                except OSError:
                    time.sleep(0.05)
        ballast.unlink()

    def check(self):
        """Raises AssertionError if anything was lost or doubled. Returns counts."""
        self.node.delivered(self._plans)
        stored = defaultdict(list)
        for row in self.node.rows(InstanceRow):
            stored[row.uid].append(self.node.settings.data_dir / row.location)
        for sent in self.sender.acknowledged:
            assert [dcmread(file).to_json_dict() for file in stored[sent.SOPInstanceUID]] == [sent.to_json_dict()]

        reports = list_reports(self.node.node, limit=10 * self._plans)
        assert len(reports) == len({report.patient_id for report in reports}) == self._plans
        for report in reports:
            uids = {dcmread(report.path(name)).SOPInstanceUID for name in ("sr.dcm", "pdf.dcm")}
            assert report.is_current
            assert uids == self.archive.offered[report.patient_id]
            assert uids <= self.archive.stored
        assert "MRN-" not in self.node.log
        assert "Surname" not in self.node.log
        return {
            "plans": self._plans,
            "objects acknowledged and kept": len(self.sender.acknowledged),
            "pushes cut off or refused": self.sender.failures,
            "jobs tried again": sum(job.attempt > 1 for job in self.node.rows(JobRow)),
        }


def fault_run(folder, *, scaled, plans, rounds, seed=0, tell=print):
    """`scaled` is Redis and PostgreSQL; otherwise the embedded transport and SQLite."""
    with ExitStack() as stack:
        run = FaultRun(stack, folder, plans, scaled=scaled, seed=seed)
        faults = run.strike(rounds, tell)
        return {"faults": faults.total(), **run.check()}
