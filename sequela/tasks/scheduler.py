"""The one process that groups patients, wakes workers and takes back the jobs of dead ones."""

import logging
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sequela.store import processes, retention
from sequela.store.database import Unavailable
from sequela.store.layout import INCOMING
from sequela.store.patients import request_grouping
from sequela.tasks.broker import BROKER_FAULTS, Broker
from sequela.tasks.heartbeat import PROCESS_LEASE_S
from sequela.workflow import grouping, jobs, webhooks
from sequela.workflow.kinds import QUEUES
from sequela.workflow.node import Node

log = logging.getLogger(__name__)

_TICK_S = 0.1
_OUTAGE_PAUSE_S = 3
_REGROUP_AFTER_FAULT_S = 60
_ABANDONED_AFTER_S = 3600


class Scheduler:
    """The lease keeps a second scheduler idle. Nothing breaks if two overlap, since each step locks what it changes."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._broker = Broker(node.settings)
        self._leads = False
        self._next_run: dict[Callable[[], None], float] = {}

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(_TICK_S):
            try:
                self.tick()
            except Unavailable:
                log.warning("The database is unavailable; trying again in %d s", _OUTAGE_PAUSE_S)
                stop.wait(_OUTAGE_PAUSE_S)
            except OSError as error:
                log.warning("The data folder cannot be tidied: %s", error.strerror)

    def tick(self) -> None:
        self._every(PROCESS_LEASE_S / 4, self._hold_lease)
        if self._leads:
            self._group()
            self._every(1, self._reclaim)
            self._every(2, self._announce)
            self._every(0, self._wake)
            self._every(600, self._sweep)
            self._every(60, self._retain)

    def _every(self, period_s: float, step: Callable[[], None]) -> None:
        if time.monotonic() >= self._next_run.get(step, 0):
            self._next_run[step] = time.monotonic() + period_s
            step()

    def _hold_lease(self) -> None:
        self._leads = processes.hold(self._node.store, "scheduler", PROCESS_LEASE_S, alone=True)

    def _group(self) -> None:
        for patient_id in grouping.due_patients(self._node, time.time()):
            try:
                grouping.regroup(self._node, patient_id)
            except Unavailable:
                raise
            except Exception:  # one patient's objects must not stop everyone else's plans
                log.exception("Grouping one patient hit a fault in Sequela")
                with self._node.store.writing() as session:
                    request_grouping(session, [patient_id], time.time() + _REGROUP_AFTER_FAULT_S)

    def _reclaim(self) -> None:
        for job in jobs.reclaim_lapsed(self._node.store, time.time()):
            log.warning("Job %d (%s, plan %d) is now %s: %s", job.id, job.kind, job.plan_id, job.state, job.error)

    def _announce(self) -> None:
        webhooks.announce(self._node, time.time())

    def _wake(self) -> None:
        now, woken = time.time(), []
        with self._node.store.reading() as session:
            due = [job for queue in QUEUES for job in jobs.to_wake(session, queue, now)]
            served = {process.part for process in processes.alive(session)} if due else set()
        try:
            for job in due:
                if job.queue in served:  # otherwise messages would pile up unread
                    self._broker.wake(job.queue, job.id)
                    woken.append(job)
        except BROKER_FAULTS as error:
            log.warning("The broker is unavailable (%s); jobs wait in the database", type(error).__name__)
            self._next_run[self._wake] = time.monotonic() + _OUTAGE_PAUSE_S
        for job in woken:
            with self._node.store.writing() as session:
                jobs.mark_woken(session, job, now)

    def _retain(self) -> None:
        if (days := self._node.settings.retention.images_days) and (
            patients := retention.drop_old_images(self._node.store, days)
        ):
            log.info("Dropped the CT images of %d patient(s) after %g days", patients, days)

    def _sweep(self) -> None:
        """Remove what a killed receiver or console had half received. None of it was acknowledged."""
        for entry in (self._node.store.root / INCOMING).glob("*"):
            with suppress(FileNotFoundError):
                if entry.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                    (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
