"""Which parts of the node are alive."""

import os
import socket
import time

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from sequela.store.database import Store
from sequela.store.tables import ProcessRow


def name_of(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


def this_process() -> str:
    return name_of(os.getpid())


def is_local(process: ProcessRow) -> bool:
    return process.holder.rpartition(":")[0] == socket.gethostname()


def hold(store: Store, part: str, lease_s: float, *, alone: bool = False) -> bool:
    """Take or renew this process's lease. With `alone`, that fails while another process holds the part."""
    now, holder = time.time(), this_process()
    lease = {"part": part, "holder": holder, "lease_until": now + lease_s}
    renew = (
        store.upsert(ProcessRow)
        .values(name=part if alone else f"{part} {holder}", **lease)
        .on_conflict_do_update(
            index_elements=["name"], set_=lease, where=(ProcessRow.holder == holder) | (ProcessRow.lease_until < now)
        )
        .returning(ProcessRow.name)
    )
    with store.writing() as session:
        return session.execute(renew).first() is not None


def release(store: Store, holder: str) -> None:
    """Drop the leases of a process that has ended, and those that have run out."""
    with store.writing() as session:
        session.execute(
            delete(ProcessRow).where((ProcessRow.holder == holder) | (ProcessRow.lease_until < time.time()))
        )


def alive(session: Session) -> list[ProcessRow]:
    return list(session.scalars(select(ProcessRow).where(ProcessRow.lease_until >= time.time()).order_by("name")))
