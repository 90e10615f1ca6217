"""Celery's set-up. A message holds a job's id and nothing else, so losing or repeating one does no harm."""

import socket
import ssl
from pathlib import Path
from typing import Any

from celery import Celery
from kombu import Queue
from kombu.exceptions import KombuError
from redis import RedisError

from sequela.config import Settings
from sequela.store.files import make_folder
from sequela.store.layout import QUEUE
from sequela.workflow.kinds import QUEUES

TASK = "sequela.run_job"
BROKER_FAULTS = (KombuError, RedisError, OSError)
_SOCKET_TIMEOUT_S = 3


class Broker:
    """Redis if `broker_url` is set; otherwise files in the data folder."""

    def __init__(self, settings: Settings) -> None:
        self.folder = None if settings.broker_url else settings.data_dir / QUEUE
        self.app = Celery("sequela", set_as_current=False, fixups=[])
        self.app.conf.update(
            broker_url=settings.broker_url or "filesystem://localhost",
            broker_transport_options=_file_options(self.folder) if self.folder else _redis_options(),
            # Left to itself, kombu checks no certificate.
            broker_use_ssl=(settings.broker_url or "").startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
            broker_connection_timeout=_SOCKET_TIMEOUT_S,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_channel_error_retry=True,
            task_queues=[Queue(queue_name(queue), no_declare=True) for queue in QUEUES],
            task_ignore_result=True,
            task_publish_retry=False,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_redirect_stdouts=False,
        )

    def wake(self, queue: str, job_id: int) -> None:
        """Raises one of BROKER_FAULTS, within seconds."""
        self.app.send_task(TASK, [job_id], queue=queue_name(queue))
        if self.folder:
            # kombu writes a message in place, where a worker could take it half-written.
            for message in (self.folder / "new").iterdir():
                if message.stat().st_size:
                    message.replace(self.folder / "ready" / message.name)
                else:
                    message.unlink()


def queue_name(queue: str) -> str:
    return f"sequela-{queue}"


def _file_options(folder: Path) -> dict[str, Any]:
    for name in ("new", "ready", "taken"):
        make_folder(folder / name)
    return {
        "data_folder_out": str(folder / "new"),
        "data_folder_in": str(folder / "ready"),
        "control_folder": str(folder / "control"),
        "polling_interval": 0.1,
    }


def _redis_options() -> dict[str, Any]:
    return {
        "socket_timeout": _SOCKET_TIMEOUT_S,
        "socket_connect_timeout": _SOCKET_TIMEOUT_S,
        "socket_keepalive": True,
        "socket_keepalive_options": {socket.TCP_KEEPIDLE: 30, socket.TCP_KEEPINTVL: 5, socket.TCP_KEEPCNT: 3},
        # An acknowledgement that cannot reach Redis would use up the worker's one prefetch slot for good.
        "ack_emulation": False,
        "max_retries": 0,
    }
