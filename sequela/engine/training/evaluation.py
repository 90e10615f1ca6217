"""What a nested run says: performance, curves, paired gains and the stability of the chosen features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sequela.engine.models.performance import Gain, Interval, Performance, QuantityPerformance, RiskPerformance
from sequela.engine.models.scoring import Calibration, Floats, Spread
from sequela.engine.training import metrics
from sequela.engine.training.calibration import (
    calibrate,
    calibration_bins,
    decision_curve,
    error_spread,
    slope_and_intercept,
)
from sequela.engine.training.nested import NestedRun
from sequela.engine.training.results import ChosenFeature, QuantityCurves, RiskCurves

FEATURES_LISTED = 15


@dataclass(frozen=True)
class Evaluation:
    """`fold_values` are each outer fold's AUC or R². `output` turns the final fit's scores into results."""

    run: NestedRun
    fold_values: Floats
    performance: Performance
    curves: RiskCurves | QuantityCurves
    output: Calibration | Spread

    def gain_over(self, other: Evaluation) -> Gain:
        differences = self.fold_values - other.fold_values
        value, margin = differences.mean(), metrics.refit_margin(differences, self.run.folds_per_repeat)
        return Gain(value=value, interval=(value - margin, value + margin))


def evaluate(run: NestedRun) -> Evaluation:
    return _quantity(run) if run.folds[0].inner_scores is None else _risk(run)


def _risk(run: NestedRun) -> Evaluation:
    """AUCs are taken within folds: scores from different fits share no scale, and pooling them biases the AUC."""
    y, risks, calls = run.y, np.empty((run.repeats, len(run.y))), np.empty((run.repeats, len(run.y)))
    for fold in run.folds:
        inner, seen = np.asarray(fold.inner_scores), y[~fold.held_out]
        risks[fold.repeat, fold.held_out] = calibrate(inner[None], seen).value(fold.scores)
        calls[fold.repeat, fold.held_out] = fold.scores >= metrics.best_threshold(seen, inner)
    aucs = np.array([metrics.auc(y[fold.held_out], fold.scores) for fold in run.folds])
    roc = np.mean([metrics.roc_curve(y[fold.held_out], fold.scores) for fold in run.folds], axis=0)
    interval = metrics.refit_auc_interval(aucs, run.folds_per_repeat, y)
    performance = risk_performance(y, risks, calls, float(aucs.mean()), interval)
    output = calibrate(run.pooled(lambda fold: fold.scores), y)
    return Evaluation(run, aucs, performance, risk_curves(y, risks, roc), output)


def risk_performance(y: Floats, risks: Floats, calls: Floats, auc: float, auc_interval: Interval) -> RiskPerformance:
    """`risks` and the yes-or-no `calls` are repeats × patients."""
    slope, intercept = slope_and_intercept(risks, y)
    return RiskPerformance(
        patients=len(y),
        events=int(y.sum()),
        auc=auc,
        auc_interval=auc_interval,
        sensitivity=calls[:, y == 1].mean(),
        specificity=1 - calls[:, y == 0].mean(),
        brier=((risks - y) ** 2).mean(),
        brier_of_event_rate=y.var(),
        mean_risk=risks.mean(),
        calibration_slope=slope,
        calibration_intercept=intercept,
    )


def risk_curves(y: Floats, risks: Floats, roc: Floats) -> RiskCurves:
    return RiskCurves(roc=roc.tolist(), calibration=calibration_bins(risks, y), decision=decision_curve(risks, y))


def _quantity(run: NestedRun) -> Evaluation:
    y, scores = run.y, run.pooled(lambda fold: fold.scores)
    output = error_spread(scores, y)
    errors = np.array([((output.value(fold.scores) - y[fold.held_out]) ** 2).mean() for fold in run.folds])
    mse = ((output.value(scores) - y) ** 2).mean()
    # Squared errors are skewed and never negative, so their interval is taken on a log scale.
    ratio = np.exp(metrics.refit_margin(errors, run.folds_per_repeat) / max(mse, 1e-300))
    performance = QuantityPerformance(
        patients=len(y),
        r2=1 - mse / y.var(),
        r2_interval=(1 - mse * ratio / y.var(), 1 - mse / ratio / y.var()),
        mse=mse,
        mse_of_mean=y.var(),
    )
    order = np.argsort(y, kind="stable")  # so that the stored points cannot be matched to the cohort's list
    curves = QuantityCurves(observed=y[order].tolist(), predicted=output.value(scores[0])[order].tolist())
    return Evaluation(run, 1 - errors / y.var(), performance, curves, output)


def chosen_features(run: NestedRun, x: Floats, names: Sequence[str]) -> tuple[ChosenFeature, ...]:
    """The final fit's most influential features, with how often the outer folds chose them too."""
    scorer, values = run.final.scorer, x[:, run.final.columns]
    scores, features = scorer(values), []
    for index, column in enumerate(run.final.columns):
        without, known = values.copy(), ~np.isnan(values[:, index])
        without[:, index] = np.nan
        effects = scores - scorer(without)
        features.append(
            ChosenFeature(
                name=names[column],
                influence=abs(effects).mean(),
                raises_result=bool(effects[known] @ (values[known, index] - scorer.median[index]) > 0),
                share_of_folds=np.mean([column in fold.fit.columns for fold in run.folds]),
            )
        )
    return tuple(sorted(features, key=lambda feature: -feature.influence)[:FEATURES_LISTED])
