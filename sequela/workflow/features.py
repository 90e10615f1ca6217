"""Which features the node holds for each plan, and their values as a table."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from sequela.engine.features import columns as scheme
from sequela.engine.tables import write_table
from sequela.store import audit
from sequela.store.feature_values import read_names, read_values
from sequela.store.tables import SENDABLE, JobRow, PlanRow, RevisionRow
from sequela.store.tables.cohort import ExtractionRow, FeatureSetRow, TreatedRow
from sequela.workflow.errors import NotFound
from sequela.workflow.node import Node
from sequela.workflow.plans import get_plan

_WAITING = "features are still being extracted"


@dataclass(frozen=True)
class StoredPlan:
    """A plan as it stands. With no `extraction`, `lack` says why."""

    id: int
    patient_id: str
    key: str
    label: str
    treated: bool
    revision_id: int | None  # of its current report
    revision: int | None  # the number of the one that the features are from
    extraction: ExtractionRow | None
    sets: tuple[FeatureSetRow, ...]
    lack: str | None
    is_waiting: bool  # for a job that will give it features


@dataclass(frozen=True)
class StoredSet:
    name: str
    settings: str
    values: int
    missing: dict[str, int]  # how many, by reason


@dataclass(frozen=True)
class PlanFeatures:
    sets: tuple[StoredSet, ...]
    reason: str | None  # why there are none


def features_of(node: Node, plan_id: int) -> PlanFeatures:
    plan = _stored_plan(node, plan_id)
    if plan is None or plan.lack:
        lack = plan.lack if plan and plan.lack else "the plan is ignored"
        return PlanFeatures((), f"{lack[0].upper()}{lack[1:]}.")
    return PlanFeatures(tuple(StoredSet(row.name, row.settings, row.present, row.missing) for row in plan.sets), None)


def export_features(node: Node, plan_id: int, path: Path, who: str) -> None:
    """One row of a feature table."""
    plan = _stored_plan(node, plan_id)
    if plan is None or plan.lack:
        raise NotFound(f"Plan {plan_id} has no features. {features_of(node, plan_id).reason}")
    audit.record(node.store, who, "download", f"Downloaded the features of revision {plan.revision}", plan_id=plan_id)
    write_plans(node, [plan], path)


def stored_plans(session: Session, *conditions: ColumnElement[bool], with_sets: bool = True) -> list[StoredPlan]:
    """Every plan that is not ignored, by patient. Its sets take most of the time to read."""
    conditions = (PlanRow.state != "ignored", *conditions)
    of_plans = (RevisionRow.plan_id == PlanRow.id, *conditions)
    revisions, sets = defaultdict(list), defaultdict(list)
    brief = select(RevisionRow.plan_id, RevisionRow.id, RevisionRow.number, RevisionRow.digest, ExtractionRow)
    for one in session.execute(brief.outerjoin(ExtractionRow).where(*of_plans).order_by(RevisionRow.number.desc())):
        revisions[one.plan_id].append(one)
    if with_sets:
        stored_sets = select(FeatureSetRow).where(FeatureSetRow.revision_id == RevisionRow.id, *of_plans)
        for row in session.scalars(stored_sets.order_by(FeatureSetRow.name)):
            sets[row.revision_id].append(row)
    jobs = select(JobRow.revision_id, JobRow.state, JobRow.error).filter_by(kind="extract").order_by(JobRow.id)
    last_jobs = {job.revision_id: job for job in session.execute(jobs.where(JobRow.plan_id == PlanRow.id, *conditions))}
    plans = select(PlanRow.id, PlanRow.patient_id, PlanRow.key, PlanRow.label, PlanRow.state, PlanRow.report_stands)
    plans = plans.add_columns(TreatedRow.set_at)
    found = []
    for plan in session.execute(
        plans.outerjoin(TreatedRow).where(*conditions).order_by(PlanRow.patient_id, PlanRow.id)
    ):
        own, state = revisions[plan.id], plan.state
        reported = own[0].id if own and state in SENDABLE else None
        # Features hold for as long as the inputs do, also when a later clinical factor has led to no report.
        is_stuck = state == "failed" or plan.report_stands
        usable = own[:1] if reported else [one for one in own if is_stuck and one.digest == own[0].digest]
        source = next((one for one in usable if one.ExtractionRow), None)
        job = last_jobs.get(reported)
        is_waiting = state == "assessing" or (job is not None and job.state in ("queued", "running"))
        found.append(
            StoredPlan(
                id=plan.id,
                patient_id=plan.patient_id,
                key=plan.key,
                label=plan.label,
                treated=plan.set_at is not None,
                revision_id=reported,
                revision=source.number if source else None,
                extraction=source.ExtractionRow if source else None,
                sets=tuple(sets[source.id]) if source else (),
                lack=None if source else _WAITING if is_waiting else _why_none(state, job.error if job else None),
                is_waiting=is_waiting,
            )
        )
    return found


def feature_matrix(
    node: Node, plans: Sequence[StoredPlan], sets: Collection[str] | None = None
) -> tuple[tuple[str, ...], NDArray[np.float64]]:
    """The names, and plans × names with NaN for what a plan lacks. Reported risks and the `dvh` set always come."""
    stored = [[row for row in _chosen(plan, sets) if row.location] for plan in plans]
    risks = [plan.extraction.risks if plan.extraction else {} for plan in plans]
    places = {name: place for place, name in enumerate(sorted({name for of_plan in risks for name in of_plan}))}
    columns = {}
    with node.store.reading() as session:
        for _, digest in sorted({(row.name, row.names) for rows in stored for row in rows if row.names}):
            columns[digest] = np.array([places.setdefault(name, len(places)) for name in read_names(session, digest)])
    values = np.full((len(plans), len(places)), np.nan)
    for line, rows, of_plan in zip(values, stored, risks, strict=True):
        line[[places[name] for name in of_plan]] = list(of_plan.values())
        for row in rows:
            assert row.names and row.location
            line[columns[row.names]] = read_values(node.store, row.location)
    return tuple(places), values


def write_plans(
    node: Node,
    plans: Sequence[StoredPlan],
    path: Path,
    sets: Collection[str] | None = None,
    more: Mapping[str, Sequence[str | None]] | None = None,
) -> None:
    """`more` are further columns, which go before the features."""
    rows = [_cells(plan, sets) for plan in plans]
    columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    write_table(path, {**columns, **(more or {})}, *feature_matrix(node, plans, sets))


def _stored_plan(node: Node, plan_id: int) -> StoredPlan | None:
    with node.store.reading() as session:
        return next(iter(stored_plans(session, PlanRow.id == get_plan(session, plan_id).id)), None)


def _why_none(state: str, error: str | None) -> str:
    if state not in SENDABLE:
        return f"the plan has no report: its state is {state}"
    return f"extraction failed: {error}" if error else "not extracted; `sequela cohort extract` queues it"


def _chosen(plan: StoredPlan, sets: Collection[str] | None) -> list[FeatureSetRow]:
    return [row for row in plan.sets if sets is None or row.name in ("dvh", *sets)]


def _cells(plan: StoredPlan, sets: Collection[str] | None) -> dict[str, Any]:
    assert plan.extraction
    chosen = _chosen(plan, sets)
    missing = [f"{count:,} of {row.name}: {reason}" for row in chosen for reason, count in row.missing.items()]
    return {
        scheme.PATIENT_ID: plan.patient_id,
        scheme.PLAN: plan.key,
        scheme.PLAN_LABEL: plan.label,
        scheme.REVISION: plan.revision,
        scheme.TREATED: plan.treated or None,
        **plan.extraction.cells,
        scheme.MISSING: " ".join(missing),
        **{scheme.SETTINGS_PREFIX + row.name: row.settings for row in chosen if row.location},
    }
