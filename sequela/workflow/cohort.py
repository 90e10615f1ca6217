"""The site's cohort: one plan for each patient, with its features and the patient's outcomes."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby
from pathlib import Path

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from sequela.engine.errors import InputError
from sequela.engine.features import columns as scheme
from sequela.engine.models.population import Course
from sequela.engine.tables import Table, table_of
from sequela.engine.tables.storage import typed_text
from sequela.engine.training.cohort import Cohort, LeftOut, join, plan_to_use
from sequela.engine.training.feature_table import FeatureTable, PlanRow
from sequela.engine.training.outcomes import OutcomeRule, read_outcomes
from sequela.store import audit
from sequela.store.courses import courses_of, covering_courses
from sequela.store.tables import FactorRow
from sequela.store.tables.cohort import OutcomeRow, TreatedRow
from sequela.store.tables.courses import CourseRow
from sequela.workflow.features import StoredPlan, feature_matrix, stored_plans, write_plans
from sequela.workflow.node import Node
from sequela.workflow.plans import get_plan, locked_plan

_ANOTHER_PLAN = "another plan is marked as treated"
_IN_A_COURSE = "it is a part of a course"


@dataclass(frozen=True)
class Excluded:
    patient_id: str
    plan_id: int
    reason: str


@dataclass(frozen=True)
class Summary:
    plans: int
    with_features: int
    waiting: int  # for their features
    treated: int
    patients: int  # the rows of the cohort table
    outcomes: dict[str, int]  # how many of those patients have each
    left_out: tuple[Excluded, ...]


@dataclass(frozen=True)
class _Selection:
    plans: list[StoredPlan]
    chosen: list[StoredPlan]
    left_out: list[Excluded]
    entered: dict[str, dict[str, str]]  # patient id -> outcomes, and the extra inputs among the clinical factors

    def columns(self, patients: Sequence[str]) -> dict[str, list[str | None]]:
        rows = [self.entered.get(patient, {}) for patient in patients]
        return {name: [row.get(name) for row in rows] for name in sorted({name for row in rows for name in row})}

    def require_patients(self) -> None:
        if not self.chosen:
            raise InputError(f"The node's cohort is empty. {_counted(self.left_out) or 'Push some plans first'}")

    @property
    def summary(self) -> Summary:
        counts = Counter(name for plan in self.chosen for name in self.entered.get(plan.patient_id, ()))
        return Summary(
            plans=len(self.plans),
            with_features=sum(not plan.lack for plan in self.plans),
            waiting=sum(plan.is_waiting for plan in self.plans),
            treated=sum(plan.treated for plan in self.plans),
            patients=len(self.chosen),
            outcomes=dict(sorted(counts.items())),
            left_out=tuple(self.left_out),
        )


class _ByPatient(Table):
    def where(self, row: int, column: str) -> str:
        return f"Patient {self.texts(self.key)[row]!r}, outcome {column}"


def is_treated(node: Node, plan_id: int) -> bool:
    with node.store.reading() as session:
        return session.get(TreatedRow, get_plan(session, plan_id).id) is not None


def mark_treated(node: Node, plan_id: int, treated: bool, who: str) -> None:
    """Marking a second plan does not unmark the first: both may have been given, and neither is then the course."""
    with node.store.writing() as session:
        plan = locked_plan(session, plan_id)
        if treated and (course := covering_courses(courses_of(session, plan.patient_id)).get(plan_id)):
            raise InputError(
                f"Plan {plan_id} is only a part of the course {course}. Mark the course, or undo that sum if the "
                "patient got this part alone"
            )
        if treated and plan.state == "ignored":
            raise InputError(f"Plan {plan_id} is ignored, so it cannot stand for its patient. Mark another")
        if (session.get(TreatedRow, plan_id) is not None) == treated:
            return
        if treated:
            session.add(TreatedRow(plan_id=plan_id, set_by=who, set_at=time.time()))
        else:
            session.execute(delete(TreatedRow).filter_by(plan_id=plan_id))
        what = "Marked the plan as treated" if treated else "Took the treated mark off the plan"
        audit.add(session, who, "change", what, plan_id=plan_id)


def summary(node: Node) -> Summary:
    return _select(node, with_sets=False).summary


def export_cohort(node: Node, path: Path, who: str, sets: Collection[str] = ()) -> Summary:
    """A table that `sequela train` takes as both its features and its outcomes. With no `sets`, it has all."""
    selection = _select(node, sets)
    stored = sorted({row.name for plan in selection.plans for row in plan.sets})
    if stored and (unknown := set(sets) - set(stored)):
        raise InputError(f"The node has no feature set {min(unknown)!r}. It has {', '.join(stored)}")
    selection.require_patients()
    audit.record(node.store, who, "download", f"Exported the cohort table of {len(selection.chosen)} patients")
    outcomes = selection.columns([plan.patient_id for plan in selection.chosen])
    write_plans(node, selection.chosen, path, sets or None, outcomes)
    return selection.summary


def training_cohort(node: Node, rule: OutcomeRule, *, binary: bool, sets: Collection[str], who: str) -> Cohort:
    """Only the features of `sets` are loaded, with the mean doses and the reported risks."""
    selection = _select(node, sets)
    excluded = {
        one.patient_id: one.reason for one in selection.left_out if one.reason not in (_ANOTHER_PLAN, _IN_A_COURSE)
    }
    patients = [plan.patient_id for plan in selection.chosen]
    selection.require_patients()
    columns = selection.columns(patients)
    table = table_of("The node's cohort", {scheme.PATIENT_ID: patients, **columns})
    if not table.find(rule.column):
        raise InputError(
            f"No patient in the node's cohort has an outcome {rule.column!r}. They have: {', '.join(columns) or 'none'}"
            f". Enter it with `sequela outcomes import`. {_counted(selection.left_out)}"
        )
    by_patient = _ByPatient(*(getattr(table, field.name) for field in fields(table)))
    answers = read_outcomes(by_patient, rule, binary=binary)
    audit.record(node.store, who, "view", f"Read the cohort of {len(patients)} patients to fit a model")
    rows = tuple(map(_plan_row, selection.chosen))
    cohort = join(FeatureTable(table.source, rows, *feature_matrix(node, selection.chosen, sets)), answers)
    return replace(cohort, left_out=(*cohort.left_out, *(LeftOut(*entry) for entry in excluded.items())))


def _select(node: Node, sets: Collection[str] = (), with_sets: bool = True) -> _Selection:
    """A plan without features still counts among its patient's plans, since it may be the one that was given."""
    with node.store.reading() as session:
        plans, (entered, conflicts) = stored_plans(session, with_sets=with_sets), _entered(session)
        live = {plan.id for plan in plans}
        covered = covering_courses(course for course in session.scalars(select(CourseRow)) if course.plan_id in live)
    chosen, left_out = [], [Excluded(plan.patient_id, plan.id, _IN_A_COURSE) for plan in plans if plan.id in covered]
    for patient, group in groupby((plan for plan in plans if plan.id not in covered), lambda plan: plan.patient_id):
        own = list(group)
        pick = plan_to_use([_plan_row(plan) for plan in own], list(range(len(own))))
        if isinstance(pick, str):
            left_out += [Excluded(patient, plan.id, pick) for plan in own]
            continue
        plan = own.pop(pick)
        if reason := plan.lack or conflicts.get(patient) or _lacking_sets(plan, sets):
            left_out.append(Excluded(patient, plan.id, reason))
        else:
            chosen.append(plan)
        left_out += [Excluded(patient, other.id, _ANOTHER_PLAN) for other in own]
    return _Selection(plans, chosen, left_out, entered)


def _entered(session: Session) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """Also why a patient's values cannot be used."""
    entered: dict[str, dict[str, str]] = defaultdict(dict)
    conflicts = {}
    for patient, name, value in session.execute(select(OutcomeRow.patient_id, OutcomeRow.name, OutcomeRow.value)):
        entered[patient][name] = value
    for factor in session.scalars(select(FactorRow).where(FactorRow.name.in_(scheme.EXTRA_INPUTS))):
        value = typed_text(float(factor.value))
        if entered[factor.patient_id].setdefault(factor.name, value) != value:
            conflicts[factor.patient_id] = f"{factor.name} differs between the outcomes and the clinical factors"
    return entered, conflicts


def _lacking_sets(plan: StoredPlan, sets: Collection[str]) -> str | None:
    has_any = any(row.name in sets and row.present for row in plan.sets)
    return f"no {' or '.join(sets)} features" if sets and not has_any else None


def _plan_row(plan: StoredPlan) -> PlanRow:
    cells = plan.extraction.cells if plan.extraction else {}
    dose_gy, fractions, site = (cells.get(name) for name in (scheme.COURSE_DOSE_GY, scheme.FRACTIONS, scheme.SITE))
    return PlanRow(
        plan.patient_id,
        plan.key,
        plan.revision or 1,
        plan.treated or None,
        Course(dose_gy, fractions, site, bool(cells.get(scheme.PHANTOM))),
        {row.name: row.settings for row in plan.sets if row.present},
    )


def _counted(left_out: Sequence[Excluded]) -> str:
    counts = Counter(one.reason for one in left_out)
    return f"Plans left out: {'; '.join(f'{n} × {reason}' for reason, n in counts.most_common())}" if counts else ""
