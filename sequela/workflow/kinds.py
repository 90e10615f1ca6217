"""The queues and the kinds of job. Code is named as "module:function", so that only its own worker imports it."""

from dataclasses import dataclass

_DAY_S = 86_400


@dataclass(frozen=True)
class Queue:
    """Each queue has worker processes of its own, so that one kind of work never delays another."""

    warm_up: str | None = None  # called with the Node before the first job


@dataclass(frozen=True)
class Kind:
    queue: str
    run: str  # called with the Node and the claimed JobRow; it ends with `jobs.finishing`
    deadline_s: float  # for one attempt
    patience_s: float  # how long passing failures are retried
    on_failure: str | None = None  # called with the Session and the JobRow when the job is given up


QUEUES = {
    "reports": Queue(warm_up="sequela.workflow.assessing:warm_up"),
    "deliveries": Queue(),
}

KINDS = {
    "assess": Kind(
        queue="reports",
        run="sequela.workflow.assessing:run",
        deadline_s=600,
        patience_s=_DAY_S,
        on_failure="sequela.workflow.revisions:mark_failed",
    ),
    "deliver": Kind(queue="deliveries", run="sequela.workflow.delivery:run", deadline_s=600, patience_s=14 * _DAY_S),
}
