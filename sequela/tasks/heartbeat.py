"""Keeping leases alive from a background thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sequela.store import processes
from sequela.store.database import Store, Unavailable

PROCESS_LEASE_S = 15


@contextmanager
def beating(renew: Callable[[], object], lease_s: float) -> Iterator[None]:
    """Renew often enough that a beat or two can be missed, as when the database restarts."""
    stop = threading.Event()

    def beat() -> None:
        while not stop.wait(lease_s / 4):
            with suppress(Unavailable):
                renew()

    thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def present(store: Store, part: str) -> Iterator[None]:
    """Show this process as alive, to `status` and to the scheduler."""
    processes.hold(store, part, PROCESS_LEASE_S)
    with beating(lambda: processes.hold(store, part, PROCESS_LEASE_S), PROCESS_LEASE_S):
        yield
