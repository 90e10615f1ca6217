"""Stopping a plan's work, and taking it up again."""

import time

from sqlalchemy import select

from sequela.engine.errors import InputError
from sequela.store import audit
from sequela.store.patients import request_grouping
from sequela.store.tables import SENDABLE, JobRow
from sequela.workflow import jobs, revisions
from sequela.workflow.grouping import regroup
from sequela.workflow.node import Node
from sequela.workflow.plans import CANCELLED, is_cancelled, locked_plan
from sequela.workflow.queue import plan_status
from sequela.workflow.reports import resend
from sequela.workflow.resolving import assess_again


def cancel(node: Node, plan_id: int, who: str) -> None:
    """Drop the deliveries that still wait. A plan that has no report to send is set aside, until `retry`."""
    why = f"Cancelled by {who}"
    deliveries = (JobRow.plan_id == plan_id, JobRow.kind == "deliver")
    with node.store.writing() as session:
        plan = locked_plan(session, plan_id)
        if plan.state not in (*SENDABLE, "ignored"):
            revisions.drop_unfinished(session, plan)
            message = f"{why}. Nothing is assessed or sent for this plan until someone retries it."
            revisions.show(plan, "ignored", [{"code": CANCELLED, "message": message}], [])
        elif not session.scalar(select(JobRow.id).where(*deliveries, JobRow.state == "queued").limit(1)):
            raise InputError(f"Plan {plan_id} has nothing that waits, so there is nothing to cancel")
        jobs.cancel_queued(session, why, *deliveries)
        audit.add(session, who, "change", "Cancelled the plan's work", plan_id=plan_id)


def retry(node: Node, plan_id: int, who: str) -> None:
    """Whatever stopped: a cancelled plan goes on, an undelivered report is sent, and any other is assessed again."""
    status = plan_status(node, plan_id)
    if is_cancelled(status.reasons):
        with node.store.writing() as session:
            plan = locked_plan(session, plan_id)
            revisions.show(plan, "waiting", [], [])
            request_grouping(session, [plan.patient_id], time.time())
            audit.add(session, who, "change", "Took the cancelled plan up again", plan_id=plan_id)
        regroup(node, status.patient_id)
    elif status.state in SENDABLE and status.undelivered:
        resend(node, plan_id, [delivery.destination for delivery in status.undelivered], who)
    else:
        assess_again(node, plan_id, who)
