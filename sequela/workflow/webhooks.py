"""Telling other systems that a report is ready, or that a plan is held or stalled.

A message holds the plan's number and reason codes, and nothing about the patient. Events are read off the stored
state, so none is lost to a crash between a change and its announcement.
"""

import json
import secrets
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Select, exists, literal, select
from sqlalchemy.orm import Session

from sequela.config.web import Event, Web, Webhook
from sequela.scp.sender import PassingFailure, PermanentFailure
from sequela.store.patients import lock_patient_of
from sequela.store.tables import SENDABLE, JobRow, PlanRow, RevisionRow
from sequela.store.tables.access import NoticeRow
from sequela.workflow import jobs
from sequela.workflow.node import Node

_LOOK_BACK_S = 86_400
_BATCH = 100

# Each row: plan id, since when, state, revision, reasons.
Occasions = Select[*tuple[Any, ...]]


def announce(node: Node, now: float) -> None:
    """Queue a job for each event of the past day that a webhook wants and has not been given."""
    web = node.settings.web
    for webhook in web.webhooks:
        for event, occasions in _occasions(now, web.stalled_after_s):
            if event in webhook.events:
                _queue(node, webhook, event, occasions)


def run(node: Node, job: JobRow) -> None:
    import httpx2

    webhook = next((each for each in node.settings.web.webhooks if each.name == job.target), None)
    if webhook is None:
        raise PermanentFailure("The running node's settings have no webhook of this name")
    with node.store.reading() as session:
        body = session.scalar(select(NoticeRow.body).filter_by(job_id=job.id))
    if body is None:
        raise jobs.LostClaim
    headers = _headers(webhook, body)
    # The address may hold a secret and the answer may hold anything, so no message quotes either.
    try:
        with httpx2.stream("POST", webhook.url, content=body, headers=headers, timeout=webhook.timeout_s) as answer:
            if not answer.is_success:
                raise PassingFailure(f"The webhook answered with HTTP status {answer.status_code}")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise PassingFailure(f"The webhook could not be reached ({type(error).__name__})") from None
    with jobs.finishing(node.store, job):
        return


def _occasions(now: float, stalled_after_s: float) -> list[tuple[Event, Occasions]]:
    recent, overdue = now - _LOOK_BACK_S, now - stalled_after_s
    plans = select(PlanRow.id, PlanRow.updated_at, PlanRow.state, PlanRow.revision, PlanRow.reasons)
    changed = plans.where(PlanRow.updated_at > recent)
    stuck = plans.where(PlanRow.updated_at.between(overdue - _LOOK_BACK_S, overdue))
    reports = select(
        RevisionRow.plan_id, RevisionRow.finished_at, RevisionRow.state, RevisionRow.number, RevisionRow.reasons
    )
    deliveries = (
        select(JobRow.plan_id, JobRow.created_at, literal("undelivered"), RevisionRow.number, literal(None))
        .join(RevisionRow, RevisionRow.id == JobRow.revision_id)
        .where(JobRow.kind == "deliver", JobRow.created_at > overdue - _LOOK_BACK_S)
    )
    return [
        ("ready", reports.where(RevisionRow.finished_at > recent, RevisionRow.state.in_(SENDABLE))),
        ("held", changed.where(PlanRow.state.in_(("held", "unconfirmed")))),
        ("stalled", changed.where(PlanRow.state == "failed")),
        ("stalled", stuck.where(PlanRow.state.in_(("waiting", "assessing")))),
        ("stalled", deliveries.where(JobRow.state == "failed")),
        ("stalled", deliveries.where(JobRow.state.in_(("queued", "running")), JobRow.created_at < overdue)),
    ]


def _queue(node: Node, webhook: Webhook, event: Event, occasions: Occasions) -> None:
    plan_id, since, *_ = occasions.selected_columns
    told = exists().where(
        NoticeRow.plan_id == plan_id,
        NoticeRow.webhook == webhook.name,
        NoticeRow.event == event,
        NoticeRow.since == since,
    )
    untold = occasions.where(~told)
    with node.store.reading() as session:
        plan_ids = {row[0] for row in session.execute(untold.limit(_BATCH))}
    for number in sorted(plan_ids):
        with node.store.writing() as session:
            lock_patient_of(session, number)
            if row := session.execute(untold.where(plan_id == number).order_by(since)).first():
                _add_notice(session, webhook, event, row[1], _message(node.settings.web, event, *row))


def _add_notice(session: Session, webhook: Webhook, event: Event, since: float, message: dict[str, Any]) -> None:
    job = jobs.enqueue(session, "webhook", message["plan"], target=webhook.name)
    session.flush()
    body = json.dumps(message)
    session.add(
        NoticeRow(plan_id=job.plan_id, webhook=webhook.name, event=event, since=since, job_id=job.id, body=body)
    )


def _message(
    web: Web, event: Event, plan_id: int, since: float, state: str, revision: int | None, reasons: list[Any] | None
) -> dict[str, Any]:
    link = f"{web.address}/plans/{plan_id}"
    return {
        "id": f"msg_{secrets.token_hex(12)}",
        "event": event,
        "since": datetime.fromtimestamp(since, UTC).isoformat(timespec="seconds"),
        "plan": plan_id,
        "revision": revision,
        "state": state,
        "reasons": [reason["code"] for reason in reasons or ()],
        "url": link,
        "text": f"Sequela: plan {plan_id} is {event}. {link}",  # what a chat channel shows
    }


def _headers(webhook: Webhook, body: str) -> dict[str, str]:
    """As the Standard Webhooks specification has them."""
    import standardwebhooks

    message_id, now = json.loads(body)["id"], datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if webhook.secret:
        headers["webhook-signature"] = standardwebhooks.Webhook(webhook.secret).sign(message_id, now, body)
    return headers
