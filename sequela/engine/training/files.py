"""A cohort from a file of features and a file of outcomes, which may be one file."""

from collections.abc import Sequence
from pathlib import Path

from sequela.engine.errors import InputError
from sequela.engine.tables import PATIENT_ID_NAMES, read_table
from sequela.engine.training.cohort import Cohort, join
from sequela.engine.training.feature_table import read_features
from sequela.engine.training.outcomes import OutcomeRule, read_outcomes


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
    outcome_table = read_table(outcomes, key)
    answers = read_outcomes(outcome_table, rule, binary=binary)
    feature_table = outcome_table if features.resolve() == outcomes.resolve() else read_table(features, key)
    if id_column and not (feature_table.find(id_column) or outcome_table.find(id_column)):
        raise InputError(f"Neither {features.name} nor {outcomes.name} has a column {id_column!r}. Check --id.")
    for name in ignored:
        if not feature_table.find(name):
            raise InputError(f"{features.name} has no column {name!r} to ignore. Check its spelling.")
    return join(read_features(feature_table, [*ignored, *answers.columns]), answers)
