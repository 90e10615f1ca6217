"""The processes of each role. A new role is one entry in ROLES, and one in PARTS for each of its processes."""

import logging
import signal
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from sequela.workflow.kinds import QUEUES

if TYPE_CHECKING:
    from sequela.config import Settings
    from sequela.workflow.node import Node

log = logging.getLogger(__name__)

Ready = Callable[[], None]


def _receiver(node: Node, ready: Ready) -> None:
    from sequela.scp.receiver import listening
    from sequela.tasks.heartbeat import present

    # SIGTERM simply ends it. An object that is cut off was not acknowledged, so its sender still has it.
    dicom = node.settings.dicom
    with listening(node.settings, node.store) as server, present(node.store, "receiver"):
        log.info("Listening for DICOM as %s on %s:%d", dicom.ae_title, dicom.host, dicom.port)
        ready()
        server.serve_forever()


def _scheduler(node: Node, ready: Ready) -> None:
    from sequela.tasks.scheduler import Scheduler

    scheduler, stop = Scheduler(node), threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop.set).start())  # `set` is not re-entrant
    ready()
    scheduler.run(stop)


def _worker(queue: str, node: Node, ready: Ready) -> None:
    from sequela.tasks.worker import work

    work(node, queue, ready)


def _web(node: Node, ready: Ready) -> None:
    from sequela.web.server import serve

    serve(node, ready)


def _workers(settings: Settings) -> list[str]:
    needed = [name for name, queue in QUEUES.items() if queue.is_needed(settings)]
    return [*needed, *["reports"] * (settings.jobs.report_workers - 1)]


# Each runs until SIGTERM, and calls `ready` once it serves.
PARTS: dict[str, Callable[[Node, Ready], None]] = {
    "receiver": _receiver,
    "scheduler": _scheduler,
    "web": _web,
    **{queue: partial(_worker, queue) for queue in QUEUES},
}

ROLES: dict[str, Callable[[Settings], list[str]]] = {
    "receiver": lambda _: ["receiver", "scheduler"],
    "worker": _workers,
    "web": lambda _: ["web"],
}
