"""Patients in parallel. Each worker has a pool to itself, so that one that dies takes only its own patient along."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from itertools import islice
from multiprocessing import forkserver

from threadpoolctl import threadpool_limits

TIME_LIMIT_S = 3600
_BYTES_PER_WORKER = 2 * 2**30


@dataclass(frozen=True)
class Failure:
    message: str


def load_ahead(module: str) -> None:
    """Import the workers' code once for them all, in the background, while this process does its own importing."""
    forkserver.set_forkserver_preload([module])
    forkserver.ensure_running()


def usual_workers() -> int:
    return max(1, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // _BYTES_PER_WORKER)


def each_apart[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], workers: int
) -> Iterator[tuple[Task, Result | Failure]]:
    """Results as they come. A task is drawn only when a worker is free."""
    remaining = iter(tasks)
    running: dict[Future[Result], tuple[Task, ProcessPoolExecutor]] = {}

    def start(task: Task, pool: ProcessPoolExecutor) -> None:
        running[pool.submit(_within_time, work, task)] = task, pool

    try:
        for task in islice(remaining, workers):
            start(task, _new_pool())
        while running:
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            task, pool = running.pop(future)
            error, following = future.exception(), list(islice(remaining, 1))
            if error or not following:
                pool.shutdown(wait=False)
            if following:
                start(following[0], _new_pool() if error else pool)
            yield task, Failure(_describe(error)) if error else future.result()
    finally:
        for _, pool in running.values():
            pool.shutdown(wait=False, cancel_futures=True)


def _describe(error: BaseException) -> str:
    if isinstance(error, BrokenProcessPool):
        return "Its process crashed, ran out of memory or ran for an hour. Try again, with fewer --jobs if need be."
    return f"It failed with {type(error).__name__}: {error}"


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), _start_worker)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _within_time[Task, Result](work: Callable[[Task], Result], task: Task) -> Result:
    signal.alarm(TIME_LIMIT_S)  # nothing handles it, so it ends the process even inside a kernel
    try:
        with threadpool_limits(1):
            return work(task)
    finally:
        signal.alarm(0)
