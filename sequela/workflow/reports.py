"""Stored reports: finding them, and asking for their delivery."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from sequela.engine.errors import InputError
from sequela.store import audit
from sequela.store.tables import SENDABLE, JobRow, PlanRow, PlanState, RevisionRow
from sequela.workflow import jobs, revisions
from sequela.workflow.errors import NotFound
from sequela.workflow.node import Node
from sequela.workflow.plans import get_plan, locked_plan

if TYPE_CHECKING:
    from sequela.engine.assessment import Assessment
    from sequela.reports.identity import ReportIdentity

# The files in a revision's folder. A revision that is held has only the first.
ReportFile = Literal["assessment.json", "report.pdf", "sr.dcm", "pdf.dcm"]


@dataclass(frozen=True)
class Report:
    plan_id: int
    patient_id: str
    label: str
    revision: int
    state: PlanState
    is_current: bool  # False once the plan has moved on, even if no newer report exists yet
    stands: bool  # it is current, or lacks only a clinical factor that waits for a dropped CT
    plan_state: PlanState
    finished_at: float
    folder: Path
    file_stem: str
    identity_json: str

    def path(self, file: ReportFile) -> Path:
        return self.folder / file

    def assessment(self) -> Assessment:
        from sequela.engine.assessment import Assessment

        return Assessment.model_validate_json(self.path("assessment.json").read_bytes())

    def identity(self) -> ReportIdentity:
        from sequela.reports.identity import ReportIdentity

        return ReportIdentity.model_validate_json(self.identity_json)


def select_reports() -> Select[RevisionRow, PlanRow]:
    """Every report with its plan, newest first. Narrow it, and pass it to `read_reports`."""
    reported = select(RevisionRow, PlanRow).join(PlanRow).where(RevisionRow.identity.is_not(None))
    return reported.order_by(RevisionRow.finished_at.desc())


def read_reports(node: Node, query: Select[RevisionRow, PlanRow]) -> list[Report]:
    with node.store.reading() as session:
        return [_report(node, revision, plan) for revision, plan in session.execute(query)]


def list_reports(node: Node, plan_id: int | None = None, limit: int = 50) -> list[Report]:
    query = select_reports().limit(limit)
    if plan_id is not None:
        with node.store.reading() as session:
            query = query.where(PlanRow.id == get_plan(session, plan_id).id)
    return read_reports(node, query)


def get_report(node: Node, plan_id: int, revision: int | None = None) -> Report:
    """The report that stands. Any other is given only to a caller who names its revision."""
    with node.store.reading() as session:
        plan = get_plan(session, plan_id)
    reports = read_reports(node, select_reports().where(PlanRow.id == plan_id))
    for report in reports:
        if report.stands if revision is None else report.revision == revision:
            return report
    missing = (
        f"no current report: its state is {plan.state}" if revision is None else f"no report in revision {revision}"
    )
    kept = f". Revisions with a report: {', '.join(str(report.revision) for report in reports)}" if reports else ""
    raise NotFound(f"Plan {plan_id} has {missing}{kept}")


def queue_deliveries(session: Session, revision: RevisionRow, destinations: Sequence[str]) -> None:
    for name in destinations:
        jobs.enqueue(session, "deliver", revision.plan_id, revision.id, name)


def resend(node: Node, plan_id: int, destinations: Sequence[str], who: str) -> list[str]:
    """Send the current report again under the same UIDs; with no destination named, to all. Returns their names."""
    known = [destination.name for destination in node.settings.destinations]
    if not known:
        raise InputError("The settings name no destination. Add one under [[destinations]]")
    if unknown := set(destinations) - set(known):
        raise InputError(f"The settings have no destination {min(unknown)!r}. They have: {', '.join(known)}")
    names = [name for name in known if name in destinations or not destinations]
    with node.store.writing() as session:
        plan = locked_plan(session, plan_id)
        if plan.state == "unconfirmed":
            raise InputError(f"The report of plan {plan_id} waits for `sequela resolve {plan_id} --confirm`")
        revision = revisions.latest(session, plan)
        if revision is None or plan.state not in SENDABLE:
            raise InputError(f"Plan {plan_id} has no current report to send: its state is {plan.state}")
        waiting = (JobRow.plan_id == plan_id, JobRow.kind == "deliver", JobRow.target.in_(names))
        jobs.cancel_queued(session, "Sent again on request", *waiting)
        queue_deliveries(session, revision, names)
        plan.updated_at = time.time()
        audit.add(
            session, who, "change", f"Sent revision {revision.number} again to {', '.join(names)}", plan_id=plan_id
        )
    return names


def _report(node: Node, revision: RevisionRow, plan: PlanRow) -> Report:
    assert revision.location and revision.identity and revision.finished_at
    is_current = revisions.is_current(plan, revision)
    return Report(
        plan_id=plan.id,
        patient_id=plan.patient_id,
        label=plan.label,
        revision=revision.number,
        state=revision.state,
        is_current=is_current,
        stands=is_current or (plan.report_stands and plan.revision == revision.number),
        plan_state=plan.state,
        finished_at=revision.finished_at,
        folder=node.store.root / revision.location,
        file_stem=revision.file_stem,
        identity_json=revision.identity,
    )
