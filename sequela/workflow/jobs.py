"""Job rows and their life. The database is the truth; the broker only wakes a worker.

    queued -> running -> done
       ^---------'|      (a passing failure, or a crash below the cap)
                  '----> failed

Whoever changes a job together with its plan locks the plan's patient first, so that nobody deadlocks.
"""

import pkgutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from sqlalchemy import ColumnElement, case, select, update
from sqlalchemy.orm import Session

from sequela.store.database import Store
from sequela.store.patients import lock_patient_of
from sequela.store.tables import JobRow, JobState
from sequela.workflow.kinds import KINDS

MAX_CRASHES = 3
LONGEST_RETRY_WAIT_S = 300
_FEWEST_TRIES = 10
_LONGEST_WAKE_WAIT_S = 60
# Only the head of a queue goes to the broker, so a backlog never piles up there.
_WAKE_WINDOW = 64
_YIELDING_WINDOW = 4

Failure = Literal["passing", "permanent", "crash"]


class LostClaim(Exception):
    """The job was cancelled or given to another worker. This attempt must leave no trace."""


def enqueue(
    session: Session, kind: str, plan_id: int, revision_id: int | None = None, target: str = "", *, yields: bool = False
) -> JobRow:
    now = time.time()
    job = JobRow(
        kind=kind,
        queue=KINDS[kind].queue,
        plan_id=plan_id,
        revision_id=revision_id,
        target=target,
        yields=yields,
        not_before=now,
        created_at=now,
    )
    session.add(job)
    return job


def cancel_queued(session: Session, why: str, *conditions: ColumnElement[bool]) -> None:
    queued = update(JobRow).where(JobRow.state == "queued", *conditions)
    session.execute(queued.values(state="cancelled", error=why, finished_at=time.time()))


def to_wake(session: Session, queue: str, now: float) -> list[JobRow]:
    """The jobs that the broker should hear of: new ones, and those whose message may have been lost.

    Of those that yield it hears a few at a time, so a plan that is pushed now waits for no more than these. The newest
    go first, since a person may be waiting for that one.
    """
    due = select(JobRow).filter_by(state="queued", queue=queue).where(JobRow.not_before <= now)
    first = due.filter_by(yields=False).order_by(JobRow.not_before).limit(_WAKE_WINDOW)
    then = due.filter_by(yields=True).order_by((JobRow.wakes > 0).desc(), JobRow.not_before.desc())
    head = [*session.scalars(first), *session.scalars(then.limit(_YIELDING_WINDOW))]
    return [job for job in head if job.wake_at <= now]


def mark_woken(session: Session, job: JobRow, now: float) -> None:
    wait_s = _backoff_s(job.wakes + 2, _LONGEST_WAKE_WAIT_S)
    unclaimed = update(JobRow).filter_by(id=job.id, attempt=job.attempt, state="queued")
    session.execute(unclaimed.values(wake_at=now + wait_s, wakes=job.wakes + 1))


def claim(store: Store, job_id: int, worker: str, lease_s: float, limit_s: float | None = None) -> JobRow | None:
    """Of any number of workers that hear of a job, one gets it. `limit_s` replaces its kind's deadline."""
    now = time.time()
    limit = limit_s or case({name: kind.deadline_s for name, kind in KINDS.items()}, value=JobRow.kind)
    with store.writing() as session:
        return session.scalar(
            update(JobRow)
            .where(JobRow.id == job_id, JobRow.state == "queued", JobRow.not_before <= now)
            .values(state="running", attempt=JobRow.attempt + 1, worker=worker, started_at=now)
            .values(lease_until=now + lease_s, limit_s=limit, wake_at=0, wakes=0)
            .returning(JobRow)
        )


def renew(store: Store, job: JobRow, lease_s: float) -> bool:
    """Extend the lease, though never past the deadline. False if the claim is lost."""
    assert job.started_at is not None and job.limit_s
    until = min(time.time() + lease_s, job.started_at + job.limit_s)
    with store.writing() as session:
        return (
            session.scalar(update(JobRow).where(_ours(job)).values(lease_until=until).returning(JobRow.id)) is not None
        )


@contextmanager
def finishing(store: Store, job: JobRow, state: JobState = "done", why: str | None = None) -> Iterator[Session]:
    """The transaction that commits a job's result, if this attempt still holds the job. Else raises LostClaim."""
    with store.writing() as session:
        row = _held(session, job)
        row.state, row.error, row.finished_at = state, why, time.time()
        yield session


def fail(store: Store, job: JobRow, failure: Failure, message: str) -> None:
    """End an attempt without a result. The job is tried again later, or given up. Raises LostClaim."""
    with store.writing() as session:
        _fail(session, _held(session, job), failure, message, time.time())


def reclaim_lapsed(store: Store, now: float) -> list[JobRow]:
    """Take back the jobs whose workers died, froze or ran past the deadline."""
    lapsed = select(JobRow).where(JobRow.state == "running", JobRow.lease_until < now)
    with store.reading() as session:
        found = session.scalars(lapsed).all()
    reclaimed = []
    for seen in found:
        with store.writing() as session:
            lock_patient_of(session, seen.plan_id)
            if job := session.scalar(lapsed.filter_by(id=seen.id).with_for_update()):
                _fail(session, job, "crash", _why_lapsed(job), now)
                reclaimed.append(job)
    return reclaimed


def end_leases_of(store: Store, worker: str) -> None:
    """A supervisor that saw its worker end need not wait for the lease to run out."""
    now = time.time()
    with store.writing() as session:
        running = update(JobRow).filter_by(state="running", worker=worker).where(JobRow.lease_until > now)
        session.execute(running.values(lease_until=now))


def hand_back(store: Store, worker: str) -> None:
    """A worker that was stopped on purpose did not crash, so that must not count against its job."""
    with store.writing() as session:
        session.execute(update(JobRow).filter_by(state="running", worker=worker).values(state="queued"))


def _ours(job: JobRow) -> ColumnElement[bool]:
    return (JobRow.id == job.id) & (JobRow.attempt == job.attempt) & (JobRow.state == "running")


def _held(session: Session, job: JobRow) -> JobRow:
    lock_patient_of(session, job.plan_id)
    row = session.scalar(select(JobRow).where(_ours(job)).with_for_update())
    if row is None:
        raise LostClaim
    return row


def _why_lapsed(job: JobRow) -> str:
    assert job.started_at is not None and job.lease_until is not None and job.limit_s
    if job.lease_until >= job.started_at + job.limit_s:
        return f"It did not finish within {job.limit_s:g} s"
    return "Its worker stopped or froze, perhaps for lack of memory"


def _fail(session: Session, job: JobRow, failure: Failure, message: str, now: float) -> None:
    kind = KINDS[job.kind]
    job.crashes = job.crashes + 1 if failure == "crash" else 0
    job.error = message
    # Patience is spent by trying, not by waiting behind a backlog or in a node that was stopped.
    has_patience = job.attempt < _FEWEST_TRIES or now < job.created_at + kind.patience_s
    if (failure == "crash" and job.crashes < MAX_CRASHES) or (failure == "passing" and has_patience):
        job.state, job.not_before = "queued", now + _backoff_s(job.attempt, LONGEST_RETRY_WAIT_S)
        return
    job.state, job.finished_at = "failed", now
    if failure != "permanent":
        job.error = f"{message}. Given up after {job.attempt} tries"
    if kind.on_failure:
        pkgutil.resolve_name(kind.on_failure)(session, job)


def _backoff_s(step: int, longest_s: float) -> float:
    return min(2.0 ** min(step, 30), longest_s)
