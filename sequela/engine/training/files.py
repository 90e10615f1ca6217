"""A cohort from a file of features and a file of outcomes, which may be one file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sequela.engine.errors import InputError
from sequela.engine.tables import PATIENT_ID_NAMES, NoHeader, Table, is_missing, read_table
from sequela.engine.training.cohort import Cohort, join
from sequela.engine.training.feature_table import FeatureTable, read_features
from sequela.engine.training.outcomes import OutcomeRule, read_outcomes

TREATED_PLAN = "treated_plan"


def read_cohort(
    features: Path,
    outcomes: Path,
    rule: OutcomeRule,
    *,
    binary: bool,
    id_column: str | None = None,
    ignored: Sequence[str] = (),
) -> Cohort:
    """`id_column` need only be in one table, since `sequela features` always writes `patient_id`."""
    key = (id_column, *PATIENT_ID_NAMES) if id_column else PATIENT_ID_NAMES
    outcome_table = _read(outcomes, key)
    answers = read_outcomes(outcome_table, rule, binary=binary)
    feature_table = outcome_table if features.resolve() == outcomes.resolve() else _read(features, key)
    if id_column and not (feature_table.find(id_column) or outcome_table.find(id_column)):
        raise InputError(f"Neither {features.name} nor {outcomes.name} has a column {id_column!r}. Check --id.")
    for name in ignored:
        if not feature_table.find(name):
            raise InputError(f"{features.name} has no column {name!r} to ignore. Check its spelling.")
    plans = read_features(feature_table, [*ignored, *answers.columns, TREATED_PLAN])
    return join(_marked(plans, outcome_table), answers)


def _read(path: Path, key: Sequence[str]) -> Table:
    try:
        return read_table(path, key)
    except NoHeader as error:
        raise InputError(f"{error} Or give its present name with --id.") from None


def _marked(features: FeatureTable, outcomes: Table) -> FeatureTable:
    """The outcomes may name the treated plan by its label, since most feature tables are too wide for a spreadsheet."""
    if not (column := outcomes.find(TREATED_PLAN)):
        return features
    own = defaultdict(list)
    for index, row in enumerate(features.rows):
        own[row.patient_id].append(index)
    rows = list(features.rows)
    for line, (patient, label) in enumerate(zip(outcomes.texts(outcomes.key), outcomes.texts(column), strict=True)):
        if is_missing(label) or not (plans := own.get(patient)):
            continue
        where = f"{outcomes.where(line, column)}: {label[:60]!r}"
        named = [index for index in plans if rows[index].label.casefold() == label.casefold()]
        if not named:
            labels = ", ".join(sorted({repr(rows[index].label) for index in plans}))
            raise InputError(
                f"{where} is none of this patient's plans in {features.source} ({labels}). Correct the label, add that "
                "plan's features, or remove the row."
            )
        marked = [index for index in plans if rows[index].treated]
        if not set(marked) <= set(named) or all(rows[index].treated is False for index in named):
            raise InputError(f"{where} disagrees with another row, or with `treated` in {features.source}. Keep one.")
        for index in marked or named:
            rows[index] = replace(rows[index], treated=rows[index].treated is not False)
    return replace(features, rows=tuple(rows))
