"""A comparison of stored reports. Nothing is computed again, so its figures are those that went out."""

from collections.abc import Sequence

from sequela.engine.comparison import Comparison, check_count, compare
from sequela.engine.errors import InputError
from sequela.reports.comparison.files import identity_of
from sequela.reports.identity import ReportIdentity
from sequela.store import audit
from sequela.store.tables.access import AuditKind
from sequela.workflow.node import Node
from sequela.workflow.reports import get_report


def compare_plans(node: Node, plan_ids: Sequence[int], who: str, use: AuditKind) -> tuple[Comparison, ReportIdentity]:
    """Of each plan's current report. The first is the reference."""
    check_count(len(plan_ids))
    reports = [get_report(node, plan_id) for plan_id in plan_ids]
    if unconfirmed := [report.plan_id for report in reports if report.state == "unconfirmed"]:
        raise InputError(f"The report of plan {unconfirmed[0]} waits for a person to confirm it. Do that first")
    if outdated := [report.plan_id for report in reports if not report.is_current]:
        raise InputError(f"The report of plan {outdated[0]} lacks a later clinical factor. Send its CT again first")
    comparison = compare([report.assessment() for report in reports])
    what = f"{'Viewed' if use == 'view' else 'Downloaded'} the comparison of plans {', '.join(map(str, plan_ids))}"
    audit.record(node.store, who, use, what, plan_id=plan_ids[0])
    return comparison, identity_of([report.identity() for report in reports])
