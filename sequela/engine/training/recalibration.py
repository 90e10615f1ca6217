"""Validate a published model's risks on a site's outcomes, and shift them to the site's event rate."""

from dataclasses import replace

import numpy as np

from sequela.engine.errors import InputError
from sequela.engine.features.columns import risk_column
from sequela.engine.models.recipes.sampling import fold_numbers
from sequela.engine.models.scoring import Calibration, Floats
from sequela.engine.training import metrics
from sequela.engine.training.calibration import logistic_fit, risk_logits, with_intercept
from sequela.engine.training.cohort import Cohort
from sequela.engine.training.evaluation import risk_curves, risk_performance
from sequela.engine.training.results import Recalibration, Update

FOLDS, REPEATS = 5, 10


def recalibrate(
    cohort: Cohort, model: str, *, column: str | None = None, slope: bool = False
) -> tuple[Recalibration, Cohort]:
    """`column` holds the model's probabilities, if not under their usual name. Also returns who had one."""
    cohort = _with_risks(cohort, column or risk_column(model))
    published, y, rng = cohort.x[:, 0], cohort.y, np.random.default_rng(0)
    logits, whole = risk_logits(published), _fit(risk_logits(published), y, slope)
    auc, interval = metrics.auc(y, published), metrics.fixed_auc_interval(y, published)
    if slope and (whole.slope <= 0 or auc == 1):
        raise InputError(
            f"On these patients {model} has an AUC of {auc:.2f}, and a fitted slope would "
            f"{'be infinite' if auc == 1 else 'reverse the model'}. Check the outcomes, or leave out --slope."
        )
    risks, calls = np.empty((REPEATS, len(y))), np.empty((REPEATS, len(y)))
    for repeat in range(REPEATS):
        for out in fold_numbers(y, FOLDS, rng) == np.arange(FOLDS)[:, None]:
            risks[repeat, out] = _fit(logits[~out], y[~out], slope).value(logits[out])
            calls[repeat, out] = logits[out] >= metrics.best_threshold(y[~out], logits[~out])
    roc = metrics.roc_curve(y, published)  # recalibration keeps the patients' order, so both share it
    update = Update(
        method="intercept and slope" if slope else "intercept",
        **whole.model_dump(exclude={"form"}),
        performance=risk_performance(y, risks, calls, auc, interval),
        curves=risk_curves(y, risks, roc),
    )
    before = risk_performance(y, published[None], calls, auc, interval)
    cautions = [] if before.beats_chance else ["These outcomes do not show that the model ranks better than chance."]
    if update.performance.brier >= before.brier:
        cautions.append("Recalibration did not improve the Brier score of held-out patients. Keep the published model.")
    if cohort.population.phantom:
        cautions.append("These are phantoms, which say nothing about patients, so no model file is written.")
    result = Recalibration(
        model=model,
        endpoint=cohort.endpoint,
        left_out=cohort.left_out_counts,
        cautions=(*cautions, *cohort.all_cautions),
        performance=before,
        curves=risk_curves(y, published[None], roc),
        population=cohort.population,
        update=update,
    )
    return result, cohort


def _with_risks(cohort: Cohort, column: str) -> Cohort:
    if column not in cohort.names:
        offered = [name for name in cohort.names if name.startswith(risk_column(""))] or cohort.names
        raise InputError(
            f"The feature table has no numeric column {column!r}. Make the table with `sequela features`, or name "
            f"the column of probabilities with --risk. It has {', '.join(offered[:10])}."
        )
    cohort = replace(cohort, names=(column,), x=cohort.x[:, [cohort.names.index(column)]])
    cohort = cohort.having(~np.isnan(cohort.x[:, 0]), "no predicted risk")
    cohort.require_enough()
    low, high = cohort.x.min(), cohort.x.max()
    if not 0 <= low < high <= 1:
        raise InputError(f"{column} runs from {low:g} to {high:g}. Give probabilities that vary between 0 and 1.")
    return cohort


def _fit(logits: Floats, y: Floats, slope: bool) -> Calibration:
    if slope:
        (intercept, fitted), covariance = logistic_fit(with_intercept(logits), y)
        return Calibration(intercept=intercept, slope=fitted, covariance=covariance.tolist())
    (intercept,), variance = logistic_fit(np.ones((len(y), 1)), y, logits)
    return Calibration(intercept=intercept, slope=1, covariance=((variance.item(), 0), (0, 0)))
