"""Join features to outcomes, one row for each patient, and account for every row that is left out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from sequela.engine.errors import InputError
from sequela.engine.features import columns as scheme
from sequela.engine.models.population import CohortPopulation
from sequela.engine.models.scoring import Floats
from sequela.engine.tables import folded
from sequela.engine.training.feature_table import FeatureTable, PlanRow
from sequela.engine.training.outcomes import Outcomes

MIN_SMALLER_CLASS = 15
MIN_PATIENTS_FOR_QUANTITY = 25
CAUTION_UNDER = 100
_IDS_SHOWN = 10


class LeftOut(NamedTuple):
    patient_id: str
    reason: str


@dataclass(frozen=True)
class Cohort:
    """Patients in the order of their ids, so that the order of neither table changes a model."""

    rows: tuple[PlanRow, ...]
    names: tuple[str, ...]
    x: Floats
    y: Floats
    binary: bool
    endpoint: str
    left_out: tuple[LeftOut, ...]
    cautions: tuple[str, ...]

    def having(self, kept: np.ndarray, reason: str) -> Self:
        """Only the patients in the mask `kept`; the others are left out for `reason`."""
        if kept.all():
            return self
        rows = tuple(row for row, keep in zip(self.rows, kept, strict=True) if keep)
        lost = tuple(LeftOut(row.patient_id, reason) for row, keep in zip(self.rows, kept, strict=True) if not keep)
        return replace(self, rows=rows, x=self.x[kept], y=self.y[kept], left_out=self.left_out + lost)

    @property
    def left_out_counts(self) -> dict[str, int]:
        reasons = [entry.reason for entry in self.left_out]
        return {reason: reasons.count(reason) for reason in sorted(set(reasons))}

    @property
    def _size(self) -> tuple[int, str]:
        if not self.binary:
            return len(self.y), f"{len(self.y)} patients"
        events, others = int(self.y.sum()), int((1 - self.y).sum())
        return min(events, others), f"{events} patients with the event and {others} without"

    def require_enough(self) -> None:
        size, found = self._size
        if size < (needed := MIN_SMALLER_CLASS if self.binary else MIN_PATIENTS_FOR_QUANTITY):
            lost = "; ".join(f"{count} × {reason}" for reason, count in self.left_out_counts.items())
            raise InputError(
                f"The cohort has {found}, and validation needs at least {needed}{' of each' * self.binary}. "
                + (
                    f"Left out: {lost}. Mend those rows, or add patients."
                    if lost
                    else "Add outcomes for more patients."
                )
            )
        if np.ptp(self.y) == 0:
            raise InputError(f"Every patient has the same {self.endpoint}, so there is nothing to predict.")

    @property
    def all_cautions(self) -> tuple[str, ...]:
        (size, found), cautions = self._size, list(self.cautions)
        if size < CAUTION_UNDER:
            each = " of each" * self.binary
            cautions.append(f"Small cohort: {found}. Under {CAUTION_UNDER}{each}, these figures are imprecise.")
        unfollowed = sum(entry.reason.endswith("follow-up") for entry in self.left_out)
        if unfollowed > 0.1 * len(self.y):
            cautions.append(
                f"{unfollowed} patients without an event were left out for lack of follow-up, while early events "
                "count. The event rate, and so every risk, may be too high."
            )
        return tuple(cautions)

    @property
    def population(self) -> CohortPopulation:
        courses = [row.course for row in self.rows]
        known = [(c.dose_gy, c.dose_gy / c.fractions) for c in courses if c.dose_gy and c.fractions]
        spans = [(min(doses), max(doses)) for doses in zip(*known, strict=True)]
        return CohortPopulation(
            course_dose_gy=spans[0] if spans else None,
            fraction_dose_gy=spans[1] if spans else None,
            sites=tuple(sorted({course.site for course in courses if course.site})),
            phantom=any(course.phantom for course in courses),
        )

    def feature_settings(self, feature_sets: Iterable[str]) -> dict[str, str]:
        """The one text of settings that each of these sets was computed with."""
        settings: dict[str, str] = {}
        for name in sorted(feature_sets):
            found = sorted({row.settings[name] for row in self.rows if name in row.settings})
            if len(found) > 1:
                raise InputError(
                    f"The `{name}` features were computed with {len(found)} different settings ({found[0]} and "
                    f"{found[1]}), so their values are not comparable. Extract them all again with one."
                )
            settings |= {name: found[0]} if found else {}
        return settings


def join(features: FeatureTable, outcomes: Outcomes) -> Cohort:
    plans, answers = _rows_by_id(row.patient_id for row in features.rows), _rows_by_id(outcomes.ids)
    left_out = [LeftOut("", "row without a patient id") for _ in plans.pop("", []) + answers.pop("", [])]
    confusable = _confusable_ids(features.source, set(plans), outcomes.source, set(answers))
    pairs = []
    for patient in sorted(plans.keys() | answers.keys()):
        plan = plan_to_use(features.rows, plans.get(patient, []))
        answer = _outcome_to_use(outcomes, answers.get(patient, []))
        if patient in confusable:
            left_out.append(LeftOut(patient, "another id differs only in leading zeros, letter case or spacing"))
        elif isinstance(plan, str) or isinstance(answer, str):
            left_out.append(LeftOut(patient, plan if isinstance(plan, str) else str(answer)))
        else:
            pairs.append((plan, answer))
            left_out += [LeftOut(patient, "another plan or revision of a patient in the cohort")] * (
                len(plans[patient]) - 1
            )
            left_out += [LeftOut(patient, "exact repeat of an outcome row")] * (len(answers[patient]) - 1)
    plan_rows, answer_rows = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    extras = {name: values[answer_rows] for name, values in outcomes.extras.items()}
    names, x = _with_extras(features, plan_rows, extras)
    rows = tuple(features.rows[row] for row in plan_rows)
    y = outcomes.values[answer_rows]
    cautions = features.cautions + outcomes.cautions
    cohort = Cohort(rows, names, x, y, outcomes.binary, outcomes.endpoint, tuple(left_out), cautions)
    real = np.array([not row.course.phantom for row in rows])
    return cohort.having(real, "phantom among real patients") if real.any() else cohort


def _rows_by_id(ids: Iterable[str]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, patient in enumerate(ids):
        rows[patient].append(row)
    return dict(rows)


def loose_id(patient: str) -> str:
    """The same for ids that differ only as a spreadsheet or a typist would alter them."""
    return re.sub(r"(?<!\d)0+(?=\d)|[.,]0$", "", folded(patient))


def _confusable_ids(features_source: str, planned: set[str], outcomes_source: str, answered: set[str]) -> set[str]:
    """Ids that a spreadsheet may have altered. 007 and 7 can be two people, so they are never matched."""
    alike = defaultdict(set)
    for patient in planned | answered:
        alike[loose_id(patient)].add(patient)
    doubtful = [ids for _, ids in sorted(alike.items()) if len(ids) > 1 and not ids <= planned & answered]
    if altered := [ids for ids in doubtful if ids - answered and ids - planned]:
        examples = "; ".join(
            f"{min(ids - answered)!r} in {features_source} and {min(ids - planned)!r} in {outcomes_source}"
            for ids in altered[:_IDS_SHOWN]
        )
        raise InputError(
            f"The two tables spell {len(altered)} of their ids differently, as with {examples}. Spreadsheets drop "
            "leading zeros: format the id column as text, and write each id exactly as the planning system has it."
        )
    return set().union(*doubtful)


def plan_to_use(rows: Sequence[PlanRow], own: list[int]) -> int | str:
    """The latest revision of the treated plan, or of the only plan; otherwise why there is none."""
    if not own:
        return "outcome without features"
    newest = {rows[index].plan: rows[index].revision for index in sorted(own, key=lambda index: rows[index].revision)}
    latest = [index for index in own if rows[index].revision == newest[rows[index].plan]]
    if len(latest) > len(newest):
        return "repeated rows of features for one plan"
    treated = [index for index in latest if rows[index].treated]
    candidates = treated or [index for index in latest if rows[index].treated is None]
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        return "every plan is marked as not treated"
    return "several plans marked as treated" if treated else "several plans, and none marked as treated"


def _outcome_to_use(outcomes: Outcomes, own: list[int]) -> int | str:
    if not own:
        return "features without an outcome"
    columns = (outcomes.values, *outcomes.extras.values())
    if len({(outcomes.unusable[row], *(repr(column[row]) for column in columns)) for row in own}) > 1:
        return "repeated outcome rows that disagree"
    return outcomes.unusable[own[0]] or own[0]


def _with_extras(features: FeatureTable, rows: np.ndarray, extras: dict[str, Floats]) -> tuple[tuple[str, ...], Floats]:
    """Extra inputs may be in either table, as long as the two agree."""
    kept = [index for index, name in enumerate(features.names) if name not in scheme.EXTRA_INPUTS]
    for name in (name for name in scheme.EXTRA_INPUTS if name in features.names):
        own = features.values[rows, features.names.index(name)]
        other = extras.get(name, own)
        if (abs(own - other) > 1e-6 * abs(own)).any():
            raise InputError(f"{name} differs between {features.source} and the outcomes. Keep it in one table.")
        extras = extras | {name: np.where(np.isnan(other), own, other)}
    extras = extras | scheme.derived_inputs(extras)
    names = (*(features.names[index] for index in kept), *extras)
    return names, np.column_stack([features.values[np.ix_(rows, np.array(kept, dtype=np.intp))], *extras.values()])
