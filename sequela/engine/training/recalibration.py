"""Validate a published model's risks on a site's outcomes, and shift them to the site's event rate."""

from dataclasses import replace

import numpy as np

from sequela.engine.errors import InputError
from sequela.engine.models.recipes.sampling import fold_numbers
from sequela.engine.models.scoring import Calibration, Floats
from sequela.engine.training import metrics
from sequela.engine.training.calibration import logistic_fit, risk_logits, with_intercept
from sequela.engine.training.cohort import Cohort
from sequela.engine.training.evaluation import risk_curves, risk_performance
from sequela.engine.training.results import Recalibration, Update

FOLDS, REPEATS = 5, 10


def recalibrate(cohort: Cohort, model: str, *, slope: bool = False) -> tuple[Recalibration, Cohort]:
    """`model` is the cohort's column of predicted probabilities. Also returns the patients who had one."""
    cohort = _with_risks(cohort, model)
    published, y, rng = cohort.x[:, 0], cohort.y, np.random.default_rng(0)
    logits, whole = risk_logits(published), _fit(risk_logits(published), y, slope)
    if whole.slope <= 0:
        raise InputError(
            f"Among these patients a higher {model} goes with fewer events, so a fitted slope would reverse the "
            "model. Check the outcomes, or recalibrate the intercept alone."
        )
    risks, calls = np.empty((REPEATS, len(y))), np.empty((REPEATS, len(y)))
    for repeat in range(REPEATS):
        for out in fold_numbers(y, FOLDS, rng) == np.arange(FOLDS)[:, None]:
            risks[repeat, out] = _fit(logits[~out], y[~out], slope).value(logits[out])
            calls[repeat, out] = logits[out] >= metrics.best_threshold(y[~out], logits[~out])
    # Recalibration keeps the patients' order, so both share one ROC curve.
    ranking, roc = (
        (metrics.auc(y, published), metrics.fixed_auc_interval(y, published)),
        metrics.roc_curve(y, published),
    )
    update = Update(
        method="intercept and slope" if slope else "intercept",
        **whole.model_dump(exclude={"form"}),
        performance=risk_performance(y, risks, calls, *ranking),
        curves=risk_curves(y, risks, roc),
    )
    before = risk_performance(y, published[None], calls, *ranking)
    cautions = [] if before.beats_chance else ["These outcomes do not show that the model ranks better than chance."]
    if update.performance.brier >= before.brier:
        cautions.append("Recalibration did not improve the Brier score of held-out patients. Keep the published model.")
    result = Recalibration(
        model=model,
        endpoint=cohort.endpoint,
        left_out=cohort.left_out_counts,
        cautions=(*cautions, *cohort.all_cautions),
        performance=before,
        curves=risk_curves(y, published[None], roc),
        update=update,
    )
    return result, cohort


def recalibrated(update: Update, risk: float) -> tuple[float, tuple[float, float]]:
    """A published risk on the site's scale, with its 95% interval."""
    calibration = Calibration(intercept=update.intercept, slope=update.slope, covariance=update.covariance)
    logit = risk_logits(np.array([risk]))
    low, high = calibration.interval(logit)
    return calibration.value(logit).item(), (low.item(), high.item())


def _with_risks(cohort: Cohort, model: str) -> Cohort:
    if model not in cohort.names:
        raise InputError(
            f"The predictions have no numeric column {model!r}. They have: {', '.join(cohort.names[:10])}."
        )
    cohort = replace(cohort, names=(model,), x=cohort.x[:, [cohort.names.index(model)]])
    cohort = cohort.having(~np.isnan(cohort.x[:, 0]), "no predicted risk")
    cohort.require_enough()
    low, high = cohort.x.min(), cohort.x.max()
    if not 0 <= low < high <= 1:
        raise InputError(f"{model} runs from {low:g} to {high:g}. Give probabilities that vary between 0 and 1.")
    return cohort


def _fit(logits: Floats, y: Floats, slope: bool) -> Calibration:
    if slope:
        (intercept, fitted), covariance = logistic_fit(with_intercept(logits), y)
        return Calibration(intercept=intercept, slope=fitted, covariance=covariance.tolist())
    (intercept,), variance = logistic_fit(np.ones((len(y), 1)), y, logits)
    return Calibration(intercept=intercept, slope=1, covariance=((variance.item(), 0), (0, 0)))
