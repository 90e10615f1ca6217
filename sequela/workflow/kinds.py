"""The queues and the kinds of job. Code is named as "module:function", so that only its own worker imports it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sequela.config import Settings

_DAY_S = 86_400


@dataclass(frozen=True)
class Queue:
    """Each queue has worker processes of its own, so that one kind of work never delays another."""

    warm_up: str | None = None  # called with the Node before the first job
    is_needed: Callable[[Settings], bool] = lambda _: True  # if not, no worker is started for it
    grace_s: float = 20  # how long a stop waits for the job in hand, before that goes back in the queue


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
    "features": Queue(
        warm_up="sequela.workflow.extraction:warm_up",
        is_needed=lambda settings: bool(settings.features.sets),
        grace_s=1,
    ),
    "webhooks": Queue(is_needed=lambda settings: bool(settings.web.webhooks)),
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
    "extract": Kind(queue="features", run="sequela.workflow.extraction:run", deadline_s=3600, patience_s=_DAY_S),
    "webhook": Kind(queue="webhooks", run="sequela.workflow.webhooks:run", deadline_s=120, patience_s=3 * _DAY_S),
}
