"""A worker process: one queue, one job at a time."""

import faulthandler
import logging
import pkgutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack

from celery import signals

from sequela.engine.errors import InputError
from sequela.scp.sender import PassingFailure, PermanentFailure
from sequela.store.database import Unavailable
from sequela.store.processes import this_process
from sequela.store.tables import JobRow
from sequela.tasks.broker import TASK, Broker, queue_name
from sequela.tasks.heartbeat import beating, present
from sequela.workflow import jobs
from sequela.workflow.kinds import KINDS, QUEUES
from sequela.workflow.node import Node

log = logging.getLogger(__name__)


def work(node: Node, queue: str, ready: Callable[[], None]) -> None:
    """Warm up, then take jobs until SIGTERM. The job in hand is finished first."""
    for kind in KINDS.values():
        if kind.queue == queue:
            pkgutil.resolve_name(kind.run)
    if warm_up := QUEUES[queue].warm_up:
        pkgutil.resolve_name(warm_up)(node)

    broker = Broker(node.settings)
    if broker.folder:
        # kombu takes a message by moving it to the temporary folder, which is atomic only on one file system.
        tempfile.tempdir = str(broker.folder / "taken")

    @broker.app.task(name=TASK)
    def task(job_id: int) -> None:
        run_job(node, job_id, watchdog=True)

    signals.setup_logging.connect(lambda **_: None, weak=False)  # a listener keeps Celery off our log handlers
    with present(node.store, queue):
        ready()
        # No pool: the supervisor already restarts processes, and a fork would lose the warm-up's threads.
        options = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "quiet": True}
        broker.app.Worker(pool_cls="solo", concurrency=1, queues=[queue_name(queue)], **options).start()


def run_job(node: Node, job_id: int, *, watchdog: bool = False) -> None:
    """With `watchdog`, a job that passes its deadline ends this process, even from inside native code."""
    lease_s = node.settings.jobs.lease_s
    job = jobs.claim(node.store, job_id, this_process(), lease_s, node.settings.jobs.time_limit_s)
    if job is None:
        return
    name = f"Job {job.id} ({' to '.join(filter(None, [job.kind, job.target]))}, plan {job.plan_id}, try {job.attempt})"
    started = time.monotonic()
    with ExitStack() as stack:
        stack.enter_context(beating(lambda: jobs.renew(node.store, job, lease_s), lease_s))
        if watchdog:
            assert job.limit_s
            faulthandler.dump_traceback_later(job.limit_s, exit=True, file=sys.stderr)
            stack.callback(faulthandler.cancel_dump_traceback_later)
        try:
            if failure := _attempt(node, job, name):
                _record(node, job, *failure)
            else:
                log.info("%s is done after %.1f s", name, time.monotonic() - started)
        except jobs.LostClaim:
            log.info("%s was withdrawn or taken over; its result is discarded", name)


def _attempt(node: Node, job: JobRow, name: str) -> tuple[jobs.Failure, str] | None:
    failure: tuple[jobs.Failure, str]
    try:
        pkgutil.resolve_name(KINDS[job.kind].run)(node, job)
        return None
    except jobs.LostClaim:
        raise
    except PassingFailure as error:
        failure = "passing", str(error)
    except PermanentFailure as error:
        failure = "permanent", str(error)
    except Unavailable:
        failure = "passing", "The database was unavailable"
    except OSError as error:
        failure = "passing", f"A file could not be read or written: {error.strerror}"
    except InputError as error:
        log.warning("%s failed; `sequela status` has the reason", name)  # which may name the patient
        return "permanent", str(error).rstrip(".")
    except Exception as error:  # one plan's fault must fail that plan alone
        log.exception("%s hit a fault in Sequela", name)
        return "crash", f"Sequela itself failed with {type(error).__name__}; the log shows where"
    log.warning("%s failed: %s", name, failure[1])
    return failure


def _record(node: Node, job: JobRow, failure: jobs.Failure, message: str) -> None:
    """Wait out a database outage, which would otherwise count as this job's crash. The deadline bounds the wait."""
    while True:
        try:
            return jobs.fail(node.store, job, failure, message)
        except Unavailable:
            time.sleep(1)
