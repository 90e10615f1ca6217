"""Discrimination, and intervals for it."""

import numpy as np
from scipy import stats
from scipy.special import expit, logit

from sequela.engine.models.performance import Interval
from sequela.engine.models.scoring import Floats

ROC_GRID = np.linspace(0, 1, 101)


def placements(scores: Floats, among: Floats) -> Floats:
    """The share of `among` that each score beats, with ties counting half."""
    ordered = np.sort(among)
    return (ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")) / (2 * len(among))


def auc(y: np.ndarray, scores: Floats) -> float:
    return float(placements(scores[y == 1], scores[y == 0]).mean())


def roc_points(y: Floats, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """Thresholds from high to low, with the false and true positive rates of calling scores at or above them."""
    thresholds = np.append(np.inf, np.unique(scores)[::-1])
    false, true = (1 - np.sort(own).searchsorted(thresholds) / len(own) for own in (scores[y == 0], scores[y == 1]))
    return thresholds, false, true


def roc_curve(y: Floats, scores: Floats) -> Floats:
    """The true positive rate along `ROC_GRID`."""
    _, false, true = roc_points(y, scores)
    return np.interp(ROC_GRID + 1e-9, false, true)


def best_threshold(y: Floats, scores: Floats) -> float:
    """The one nearest the ROC plot's perfect corner."""
    thresholds, false, true = roc_points(y, scores)
    return float(thresholds[np.hypot(false, 1 - true).argmin()])


def refit_margin(fold_values: Floats, folds: int, least_variance: float = 0) -> float:
    """Half the 95% interval of a mean over folds whose training patients overlap (Nadeau and Bengio, 2003)."""
    variance = max(float(fold_values.var(ddof=1)), least_variance) * (1 / len(fold_values) + 1 / (folds - 1))
    return float(stats.t.ppf(0.975, len(fold_values) - 1) * np.sqrt(variance))


def refit_auc_interval(fold_aucs: Floats, folds: int, y: Floats) -> Interval:
    """A few folds can agree by luck, so their variance is taken as at least that of sampling one fold."""
    mean = _short_of_perfect(float(fold_aucs.mean()), y)
    sampling = _sampling_variance(mean, y.sum() / folds, (1 - y).sum() / folds)
    return _logit_interval(float(fold_aucs.mean()), refit_margin(fold_aucs, folds, sampling), y)


def fixed_auc_interval(y: Floats, scores: Floats) -> Interval:
    """For a model that was not fitted to these patients (DeLong, 1988)."""
    events, others, value = scores[y == 1], scores[y == 0], auc(y, scores)
    variance = sum(placements(a, b).var(ddof=1) / len(a) for a, b in ((events, others), (others, events)))
    variance = variance or _sampling_variance(_short_of_perfect(value, y), len(events), len(others))
    return _logit_interval(value, 1.96 * float(np.sqrt(variance)), y)


def wilson_interval(rate: float, count: float) -> Interval:
    pull = 1.96**2 / count
    margin = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return float((rate + pull / 2 - margin) / (1 + pull)), float((rate + pull / 2 + margin) / (1 + pull))


def _sampling_variance(value: float, events: float, others: float) -> float:
    """Hanley and McNeil's variance of an AUC, in Newcombe's symmetric form."""
    shared = ((events + others) / 2 - 1) * ((1 - value) / (2 - value) + value / (1 + value))
    return value * (1 - value) * (1 + shared) / (events * others)


def _short_of_perfect(value: float, y: Floats) -> float:
    half_a_pair = 0.5 / float(y.sum() * (1 - y).sum())
    return min(max(value, half_a_pair), 1 - half_a_pair)


def _logit_interval(value: float, margin: float, y: Floats) -> Interval:
    centre = _short_of_perfect(value, y)
    low, high = expit(logit(centre) + np.array([-1, 1]) * margin / (centre * (1 - centre)))
    return min(float(low), value), max(float(high), value)
