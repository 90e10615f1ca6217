"""Health, readiness and Prometheus metrics. They need no sign-in, so they hold counts and nothing about a patient."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from pydantic import BaseModel

from sequela.store.database import Unavailable
from sequela.store.tables import PlanState
from sequela.web.guard import node_of
from sequela.workflow import health
from sequela.workflow.kinds import QUEUES
from sequela.workflow.node import Node
from sequela.workflow.queue import overview

router = APIRouter(tags=["monitoring"])


class Readiness(BaseModel):
    ready: bool
    faults: dict[str, str]


@router.get("/health")
async def alive() -> dict[str, bool]:
    """The web process answers. This touches nothing else."""
    return {"alive": True}


@router.get("/ready", responses={503: {"model": Readiness}})
def ready(request: Request, response: Response) -> Readiness:
    """Whether the whole node can take a plan to a delivered report."""
    node = node_of(request)
    try:
        faults = health.faults(node, overview(node))
    except Unavailable:
        faults = {"database": "The database is unavailable."}
    response.status_code = 503 if faults else 200
    return Readiness(ready=not faults, faults=faults)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Prometheus metrics of the whole node."""
    return Response(generate_latest(_Collector(node_of(request))), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True)
class _Collector:
    node: Node

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Zeros are given too, since an alert cannot fire on a series that is absent."""
        now = overview(self.node)
        plans = {(state,): now.plans_by_state.get(state, 0) for state in get_args(PlanState)}
        jobs = {(queue, state): 0 for queue in QUEUES for state in ("queued", "running")}
        jobs |= {(each.queue, each.state): each.jobs for each in now.backlog}
        ages = {(q,): max((each.oldest_age_s for each in now.backlog if each.queue == q), default=0) for q in QUEUES}
        parts = {(part,): now.running.get(part, 0) for part in (*health.VITAL_PARTS, *QUEUES, *now.running)}
        for name, meaning, labels, values in (
            ("ready", "1 if /ready answers 200", [], {(): not health.faults(self.node, now)}),
            ("plans", "Plans in each state", ["state"], plans),
            ("jobs", "Jobs that wait or run", ["queue", "state"], jobs),
            ("oldest_job_age_seconds", "Age of the oldest job that waits or runs", ["queue"], ages),
            ("processes", "Live processes", ["part"], parts),
            ("undelivered_plans", "Plans whose report has failed to reach a destination", [], {(): now.undelivered}),
            ("disk_free_bytes", "Free space in the data folder", [], {(): health.free_bytes(self.node)}),
        ):
            family = GaugeMetricFamily(f"sequela_{name}", meaning, labels=labels)
            for label_values, value in values.items():
                family.add_metric(label_values, float(value))
            yield family
