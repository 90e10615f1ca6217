"""Discrimination, and intervals for it."""

import numpy as np
from scipy import stats
from scipy.optimize import brentq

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


def refit_margin(fold_values: Floats, folds: int) -> float:
    """Half the 95% interval of a mean over folds."""
    return _refit_factor(len(fold_values), folds) * float(fold_values.std(ddof=1))


def _refit_factor(count: int, folds: int) -> float:
    """Standard deviations of one fold, allowing for the overlap of their training sets (Nadeau and Bengio, 2003)."""
    return float(stats.t.ppf(0.975, count - 1) * np.sqrt(1 / count + 1 / (folds - 1)))


def refit_auc_interval(fold_aucs: Floats, folds: int, y: Floats) -> Interval:
    sizes, factor = (y.sum() / folds, (1 - y).sum() / folds), _refit_factor(len(fold_aucs), folds)
    return _score_interval(float(fold_aucs.mean()), float(fold_aucs.var(ddof=1)), sizes, factor)


def fixed_auc_interval(y: Floats, scores: Floats) -> Interval:
    """For a model that was not fitted to these patients, from DeLong's variance."""
    events, others, value = scores[y == 1], scores[y == 0], auc(y, scores)
    variance = sum(placements(a, b).var(ddof=1) / len(a) for a, b in ((events, others), (others, events)))
    return _score_interval(value, variance, (len(events), len(others)), 1.96)


def wilson_interval(rate: float, count: float) -> Interval:
    pull = 1.96**2 / count
    margin = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    return float((rate + pull / 2 - margin) / (1 + pull)), float((rate + pull / 2 + margin) / (1 + pull))


def _sampling_variance(value: float, sizes: tuple[float, float]) -> float:
    """Hanley and McNeil's variance of an AUC between two classes of these sizes, in Newcombe's symmetric form."""
    shared = (sum(sizes) / 2 - 1) * ((1 - value) / (2 - value) + value / (1 + value))
    return value * (1 - value) * (1 + shared) / (sizes[0] * sizes[1])


def _score_interval(value: float, variance: float, sizes: tuple[float, float], deviations: float) -> Interval:
    """Every AUC from which `value` is no surprise. Unlike value ± margin, this holds up at an AUC near 1.

    An observed `variance` can be small by luck, so it counts only where it exceeds that of sampling.
    """
    excess = max(1, variance / _sampling_variance(value, sizes)) if variance else 1

    def surprise(truth: float) -> float:
        return (value - truth) ** 2 - deviations**2 * excess * _sampling_variance(truth, sizes)

    inside = min(max(value, 1e-9), 1 - 1e-9)
    return brentq(surprise, 0, inside) if value > 0 else 0, brentq(surprise, inside, 1) if value < 1 else 1
