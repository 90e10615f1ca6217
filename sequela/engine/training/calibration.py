"""From scores to event rates, and how far predicted risks can be believed."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from sequela.engine.models.scoring import Calibration, Floats, Spread
from sequela.engine.record import Record
from sequela.engine.training.metrics import wilson_interval

# Each cross-validated score comes from a model fitted to the other patients' outcomes. On noise that up to
# doubles the variance of anything estimated from those scores.
REFIT_INFLATION = 2


class CalibrationBin(Record):
    predicted: float
    observed: float
    interval: tuple[float, float]


class DecisionCurve(Record):
    """Net benefit, in true positives per patient, of acting on every risk at or above each threshold."""

    thresholds: tuple[float, ...]
    model: tuple[float, ...]
    act_on_all: tuple[float, ...]


def logistic_fit(design: Floats, y: Floats, offset: Floats | float = 0) -> tuple[Floats, Floats]:
    """Maximum-likelihood coefficients and their covariance. `y` may hold fractions."""

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        logits = design @ coefficients + offset
        return (np.logaddexp(0, logits) - y * logits).sum(), design.T @ (expit(logits) - y)

    def curvature(coefficients: Floats) -> Floats:
        risk = expit(design @ coefficients + offset)
        return design.T * (risk * (1 - risk)) @ design

    fitted = minimize(loss, np.zeros(design.shape[1]), jac=True, hess=curvature, method="trust-exact").x
    return fitted, np.linalg.pinv(curvature(fitted)).astype(float)


def with_intercept(scores: Floats) -> Floats:
    return np.column_stack([np.ones(len(scores)), scores])


def calibrate(scores: Floats, y: Floats) -> Calibration:
    """Platt's scaling of held-out scores (repeats × patients) to the cohort's true event rate."""
    repeats, events, others = len(scores), y.sum(), (1 - y).sum()
    # Platt's softened targets keep the slope finite when the classes separate.
    targets = np.tile(np.where(y == 1, (events + 1) / (events + 2), 1 / (others + 2)), repeats)
    flat = scores.ravel()
    (_, slope), covariance = logistic_fit(with_intercept(flat), targets) if flat.std() > 1e-9 else ((0, 0), None)
    slope = max(slope, 0)  # a score that points the wrong way on held-out patients is noise, not a reversed signal
    (intercept,), variance = logistic_fit(np.ones((len(flat), 1)), np.tile(y, repeats), slope * flat)
    covariance = np.diag([variance.item(), 0]) if covariance is None else covariance
    return Calibration(intercept=intercept, slope=slope, covariance=(covariance * repeats * REFIT_INFLATION).tolist())


def error_spread(predictions: Floats, y: Floats) -> Spread:
    """From held-out predictions (repeats × patients), with the small-sample level of conformal prediction."""
    unbounded = Spread(margin=0, floor=0 if y.min() >= 0 else None)
    errors = abs(unbounded.value(predictions) - y)
    return Spread(margin=np.quantile(errors, min(1, 0.95 * (len(y) + 1) / len(y))), floor=unbounded.floor)


def risk_logits(risks: Floats) -> Floats:
    return logit(np.clip(risks, 1e-6, 1 - 1e-6))


def slope_and_intercept(risks: Floats, y: Floats) -> tuple[float | None, float]:
    """The calibration slope (ideally 1) and calibration in the large (ideally 0) of risks as repeats × patients."""
    logits, events = risk_logits(risks.ravel()), np.tile(y, len(risks))
    intercept = logistic_fit(np.ones((len(logits), 1)), events, logits)[0].item()
    return float(logistic_fit(with_intercept(logits), events)[0][1]) if logits.std() > 0.1 else None, intercept


def calibration_bins(risks: Floats, y: Floats) -> tuple[CalibrationBin, ...]:
    """Groups of rising risk, of about ten events each. Equal risks stay together."""
    flat, events = risks.ravel(), np.tile(y, len(risks))
    count = int(np.clip(min(y.sum(), (1 - y).sum()) // 10, 3, 10))
    groups = np.quantile(flat, np.arange(1, count) / count).searchsorted(flat)
    return tuple(
        CalibrationBin(
            predicted=flat[rows].mean(),
            observed=events[rows].mean(),
            interval=wilson_interval(events[rows].mean(), rows.sum() / len(risks)),
        )
        for rows in groups == np.unique(groups)[:, None]
    )


def decision_curve(risks: Floats, y: Floats) -> DecisionCurve:
    thresholds = np.arange(1, 81) / 100
    worth = y - (1 - y) * (thresholds / (1 - thresholds))[:, None]
    acted = (risks >= thresholds[:, None, None]).mean(axis=1)
    return DecisionCurve(
        thresholds=thresholds.tolist(),
        model=(acted * worth).mean(axis=1).tolist(),
        act_on_all=worth.mean(axis=1).tolist(),
    )
