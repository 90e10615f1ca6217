"""Start a node's processes, restart any that ends, and stop them all."""

import logging
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from sequela.cli.node.parts import ROLES
from sequela.engine.errors import InputError
from sequela.store import processes
from sequela.store.database import Store, Unavailable
from sequela.store.files import locked
from sequela.workflow import jobs
from sequela.workflow.kinds import QUEUES, Queue
from sequela.workflow.node import Node

log = logging.getLogger(__name__)

READY = "ready"
_POLL_S = 0.1
_LONGEST_RESTART_WAIT_S = 30
_STEADY_AFTER_S = 10
_FAILED_STARTS = 3


class _Child:
    def __init__(self, node: Node, part: str) -> None:
        self.node, self.part = node, part
        self.process: subprocess.Popen[str] | None = None
        self.has_served = False
        self._start_at = 0.0
        self._ready_at: float | None = None
        self._quick_ends = 0

    def watch(self) -> None:
        if self.process is None:
            if time.monotonic() >= self._start_at:
                self._start()
            return
        status = self.process.poll()
        self._listen()
        if status is not None:
            self._schedule_restart(status)

    def _start(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sequela.cli.node", self.part, str(log.getEffectiveLevel())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            # Jobs run side by side in processes, so a library's own threads would only compete.
            env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **os.environ},
            process_group=0,  # Ctrl-C reaches the supervisor alone, which stops the rest in order
        )
        assert self.process.stdin
        with suppress(BrokenPipeError):
            print(self.node.settings.model_dump_json(exclude_defaults=True), file=self.process.stdin, flush=True)

    def _listen(self) -> None:
        assert self.process and self.process.stdout
        pipe = self.process.stdout
        if pipe.closed or not select.select([pipe], [], [], 0)[0]:
            return
        with pipe:
            answer = pipe.read()
        if answer == READY:
            self.has_served, self._ready_at = True, time.monotonic()
        elif answer and not self.has_served:
            raise InputError(answer)
        elif answer:
            log.error("The %s process cannot start: %s", self.part, answer)

    def _schedule_restart(self, status: int) -> None:
        was_steady = self._ready_at is not None and time.monotonic() - self._ready_at > _STEADY_AFTER_S
        self._quick_ends = 0 if was_steady else self._quick_ends + 1
        self.clean_up(jobs.end_leases_of)
        if not self.has_served and self._quick_ends >= _FAILED_STARTS:
            raise InputError(f"The {self.part} process cannot start; the log above shows where it fails")
        wait_s = min(2**self._quick_ends - 1, _LONGEST_RESTART_WAIT_S)
        how = f"signal {-status}" if status < 0 else f"status {status}"
        log.warning("The %s process ended with %s; restarting it in %d s", self.part, how, wait_s)
        self._start_at = time.monotonic() + wait_s

    def clean_up(self, free_jobs: Callable[[Store, str], None]) -> None:
        """Free what the ended process held, so that nobody waits for its leases."""
        assert self.process
        holder = processes.name_of(self.process.pid)
        with suppress(BrokenPipeError), self.process:  # closes its pipes
            self.process, self._ready_at = None, None
        with suppress(Unavailable):
            free_jobs(self.node.store, holder)
            processes.release(self.node.store, holder)


class Supervisor:
    def __init__(self, node: Node, roles: Sequence[str]) -> None:
        self._children = [_Child(node, part) for role in roles for part in ROLES[role](node.settings)]
        self._stopping = False

    def watch(self, until: Callable[[], bool] = lambda: False) -> bool:
        """Keep the processes running until the condition holds (True) or a signal asks to stop (False)."""
        while not self._stopping:
            for child in self._children:
                child.watch()
            if until():
                return True
            time.sleep(_POLL_S)
        return False

    def is_ready(self) -> bool:
        return all(child.has_served for child in self._children)

    def ask_to_stop(self, *_: object) -> None:
        self._stopping = True

    def stop(self) -> None:
        running = [(child, child.process) for child in self._children if child.process]
        for _, process in running:
            process.terminate()
        asked_at = time.monotonic()
        for child, process in running:
            try:
                process.wait(max(asked_at + QUEUES.get(child.part, Queue()).grace_s - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                log.info("The %s process was still busy; its work starts again later", child.part)
                process.kill()
            child.clean_up(jobs.hand_back)


@contextmanager
def supervising(node: Node, roles: Sequence[str]) -> Iterator[Supervisor]:
    """Processes start on the first `watch`, and have all ended when the block does."""
    supervisor = Supervisor(node, roles)
    with ExitStack() as stack:
        if "receiver" in roles and not node.settings.database_url:
            try:
                stack.enter_context(locked(node.store.root / "receiver.lock", wait=False))
            except BlockingIOError:
                raise InputError(
                    f"The data folder {node.store.root} is in use by another `sequela serve`. "
                    "Stop that one, set another data_dir, or add workers with --role worker"
                ) from None
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, supervisor.ask_to_stop))
        stack.callback(supervisor.stop)
        yield supervisor
