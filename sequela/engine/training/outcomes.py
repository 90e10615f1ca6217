"""Each row's outcome from a clinic's table: yes or no, a grade or an amount, and whether follow-up was long enough."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from sequela.engine.errors import InputError
from sequela.engine.features.columns import KL6, SALIVA_BASELINE, SALIVA_FRACTION_10
from sequela.engine.models.scoring import Floats
from sequela.engine.tables import Table, cells, folded, is_missing

USUAL_GRADE = 2
_GRADE = re.compile(r"(?:g|gr\.?|grade?)?\s*([0-5]|i{1,3}|iv|v)(?:[.,]0+)?°?")
_WORDED_GRADES = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5}
GRADE_HEADER = re.compile(r"grad|ctcae|rtog")
FOLLOW_UP_HEADER = re.compile(
    r"followup|^f/?u(?:time)?(?:day|week|month|year|date|$)|^(?:day|week|month|year)s(?:of)?f/?u$"
    r"|last(?:seen|visit|contact|review|f/?u)"
)
_MONTHS_PER = {"month": 1, "week": 7 / 30.4375, "year": 12, "day": 1 / 30.4375}
TREATMENT_DATES = (
    *("rt_end", "rt_end_date", "end_of_rt", "treatment_end", "treatment_end_date", "end_of_treatment"),
    *("rt_start", "rt_start_date", "start_of_rt", "treatment_start", "treatment_start_date", "rt_date"),
)
_EXTRA_HEADERS = {
    KL6: ("kl6_u/ml", "serum_kl6"),
    SALIVA_BASELINE: ("baseline_saliva", "saliva_fraction_0"),
    SALIVA_FRACTION_10: (),
}


@dataclass(frozen=True)
class OutcomeRule:
    """Grades of `grade` or more are events. `follow_up` is a column of durations or dates; by default it is sought."""

    column: str
    grade: int | None = None
    follow_up: str | None = None
    min_follow_up_months: float = 6


@dataclass(frozen=True)
class Outcomes:
    """One entry for each row. `unusable` says why a row has no outcome. No header in `columns` may be a feature."""

    source: str
    ids: tuple[str, ...]
    values: Floats
    unusable: tuple[str | None, ...]
    extras: dict[str, Floats]
    binary: bool
    endpoint: str
    columns: tuple[str, ...]
    cautions: tuple[str, ...]


def read_outcomes(table: Table, rule: OutcomeRule, *, binary: bool) -> Outcomes:
    if all(map(is_missing, table.texts(rule.column))):
        raise InputError(f"{table.source} has no value in the column {rule.column!r}. Enter the outcomes first.")
    quantity = amounts if "saliva" in folded(rule.column) else Table.numbers
    values, endpoint = _events(table, rule) if binary else (quantity(table, rule.column), rule.column)
    unusable: list[str | None] = ["no outcome entered" if np.isnan(value) else None for value in values]
    outcome, cautions = table.find(rule.column) or rule.column, []
    follow_ups = [rule.follow_up] if rule.follow_up else _follow_up_columns(table, outcome)
    if binary and rule.min_follow_up_months > 0:
        if len(follow_ups) > 1:
            listed = ", ".join(follow_ups)
            raise InputError(f"{table.source} has several follow-up columns ({listed}). Pick one with --follow-up.")
        if follow_ups:
            months = _follow_up_months(table, follow_ups[0])
            # Six calendar months can be 181 days, a little under six average months.
            for row in np.flatnonzero((values == 0) & ~(months >= rule.min_follow_up_months - 0.1)):
                short = f"under {rule.min_follow_up_months:g} months of"
                unusable[row] = f"no event so far, and {'no recorded' if np.isnan(months[row]) else short} follow-up"
        else:
            cautions.append(
                "The outcomes have no follow-up column, so every patient without an event was taken as followed for "
                f"at least {rule.min_follow_up_months:g} months. If some were not, add a column follow_up_months."
            )
    ids = tuple(table.texts(table.key))
    extras = {name: amounts(table, header) for name, header in extra_headers(table).items() if header != outcome}
    columns = (outcome, *follow_ups, *_follow_up_columns(table, outcome))
    return Outcomes(table.source, ids, values, tuple(unusable), extras, binary, endpoint, columns, tuple(cautions))


def amounts(table: Table, column: str) -> Floats:
    """Numbers that cannot be negative, so that a code such as -99 is not taken for a measurement."""
    values = table.numbers(column)
    if (values < 0).any():
        row = int((values < 0).argmax())
        raise InputError(f"{table.where(row, column)}: {values[row]:g} is negative. If it is unknown, leave it empty.")
    return values


def extra_headers(table: Table) -> dict[str, str]:
    """The table's header for each extra input that it has."""
    return {name: header for name, others in _EXTRA_HEADERS.items() if (header := table.find(name, *others))}


def _events(table: Table, rule: OutcomeRule) -> tuple[Floats, str]:
    texts = table.texts(rule.column)
    written = {grade_of(text) for text in texts if not is_missing(text)}
    named_grade = bool(GRADE_HEADER.search(folded(rule.column)))
    if rule.grade is None and written <= {None, 0, 1} and (None in written or not named_grade):
        return np.array(table.flags(rule.column), dtype=float), rule.column
    if rule.grade is None and (not named_grade or written <= {0, 1}):
        shown = ", ".join(sorted({text[:20] for text in texts if text})[:8])
        raise InputError(
            f"{table.source}, column {rule.column!r} holds {shown}, which could be grades or codes. Give the lowest "
            "value that counts as an event with --grade, or write yes and no."
        )
    grades, lowest = np.array(table.parsed(rule.column, texts, _grade), dtype=float), rule.grade or USUAL_GRADE
    return np.where(np.isnan(grades), np.nan, grades >= lowest), f"{rule.column} ≥ {lowest}"


def _grade(text: str) -> int | None:
    if (grade := grade_of(text)) is None and not is_missing(text):
        raise cells.Unclear("is not a grade. Write one of 0 to 5, or leave the cell empty")
    return grade


def grade_of(text: str) -> int | None:
    match = _GRADE.fullmatch(unicodedata.normalize("NFKC", text).strip().casefold())
    return match and (_WORDED_GRADES.get(match[1]) or int(match[1]))


def _follow_up_columns(table: Table, outcome: str) -> list[str]:
    return [name for name in table.columns if name != outcome and FOLLOW_UP_HEADER.search(folded(name))]


def _follow_up_months(table: Table, column: str) -> Floats:
    if unit := next((unit for unit in _MONTHS_PER if unit in folded(column)), None):
        months = table.numbers(column) * _MONTHS_PER[unit]
    elif treated := table.find(*TREATMENT_DATES):
        spans = zip(table.dates(treated), table.dates(column), strict=True)
        months = np.array([(last - start).days if start and last else np.nan for start, last in spans])
        months = months * _MONTHS_PER["day"]
    else:
        raise InputError(
            f"{table.source}, column {column!r} looks like follow-up, but its meaning is unclear. Put the unit in its "
            "header (follow_up_months or follow_up_days) or, if it holds dates, add a column rt_end."
        )
    if (months < 0).any():
        raise InputError(f"{table.where(int((months < 0).argmax()), column)}: follow-up ends before treatment.")
    return months
