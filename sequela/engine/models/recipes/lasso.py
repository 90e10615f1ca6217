"""LASSO logistic regression along a path of penalties, by coordinate descent (Friedman, Hastie and Tibshirani, 2010).

Two recipes need tens of thousands of paths on a few dozen patients. scikit-learn's L1 solvers either penalise the
intercept or converge slowly there, and each call costs as much as a whole path does here.
"""

import numpy as np
from numba import njit

from sequela.engine.models.recipes.sampling import Rows, fold_numbers
from sequela.engine.models.scoring import Floats

PENALTY_SHARES = np.geomspace(0.95, 0.03, 20)  # of the penalty at which the first feature enters
MAX_ACTIVE = 25  # the path stops here: the recipes keep ten features at most
_TOLERANCE = 1e-6


class Lasso:
    """The path on one set of patients, with their features standardised; coefficients are on the given scale."""

    def __init__(self, x: Floats, y: Floats) -> None:
        self._mean, spread = x.mean(axis=0), x.std(axis=0)
        self._spread = np.where(spread > 1e-9, spread, np.inf)
        self._x, self._y = (x - self._mean) / self._spread, y.astype(float)
        self.relevance = abs((y - y.mean()) @ self._x) / len(y)
        self.penalties = PENALTY_SHARES * self.relevance.max()
        self._weights, self._intercepts = self._path(np.ones(len(y), dtype=bool))

    def at(self, step: int) -> tuple[Floats, float]:
        weights = self._weights[step] / self._spread
        return weights, self._intercepts[step] - weights @ self._mean

    def cross_validated(self, folds: int, rng: np.random.Generator) -> tuple[Floats, float]:
        """The weights and intercept at the penalty with the least held-out deviance."""
        numbers = fold_numbers(self._y, folds, rng)
        deviance = np.zeros(len(self.penalties))
        for fold in range(numbers.max() + 1):
            weights, intercepts = self._path(numbers != fold)
            logits = self._x[numbers == fold] @ weights.T + intercepts
            deviance += (np.logaddexp(0, logits) - self._y[numbers == fold, None] * logits).sum(axis=0)
        return self.at(int(deviance.argmin()))

    def _path(self, rows: np.ndarray) -> tuple[Floats, Floats]:
        return _descend(np.ascontiguousarray(self._x[rows].T), self._y[rows], self.penalties)


def most_voted(weights: list[Floats], relevance: Floats) -> Rows:
    """Features by how many fits chose them; ties go to the larger summed weight, then to `relevance`."""
    sizes = abs(np.array(weights))
    return np.lexsort((-relevance, -sizes.sum(axis=0), -(sizes > 0).sum(axis=0)))


@njit(nogil=True, cache=True, fastmath=True)
def _descend(features: Floats, y: Floats, penalties: Floats) -> tuple[Floats, Floats]:
    """Minimise mean deviance / 2 + penalty · Σ|weight| for each penalty in turn. `features` is features × patients."""
    count, patients = features.shape
    path, intercepts = np.zeros((len(penalties), count)), np.zeros(len(penalties))
    weights, logits, intercept = np.zeros(count), np.zeros(patients), 0.0
    for step in range(len(penalties)):
        for attempt in range(100 if np.count_nonzero(weights) < MAX_ACTIVE else 0):
            risk = 1 / (1 + np.exp(-logits))
            gradient = features @ (y - risk) / patients
            active = np.flatnonzero((weights != 0) | (np.abs(gradient) > penalties[step]))
            shift, change = _newton_step(features, y, risk, active, weights, logits, penalties[step])
            intercept += shift
            if attempt and change < _TOLERANCE:
                break
        path[step], intercepts[step] = weights, intercept
    return path, intercepts


@njit(nogil=True, cache=True, fastmath=True)
def _newton_step(
    features: Floats, y: Floats, risk: Floats, active: Rows, weights: Floats, logits: Floats, penalty: float
) -> tuple[float, float]:
    """Solve the quadratic approximation in place. Returns the intercept's shift and the first sweep's largest gain."""
    patients = len(y)
    curvature = np.maximum(risk * (1 - risk), 1e-3) / patients
    residual = (y - risk) / patients
    total, shift, first = curvature.sum(), 0.0, 0.0
    norms = np.zeros(len(active))
    for slot, j in enumerate(active):
        for i in range(patients):
            norms[slot] += curvature[i] * features[j, i] ** 2
    for sweep in range(20):
        move = residual.sum() / total
        shift += move
        for i in range(patients):
            residual[i] -= move * curvature[i]
            logits[i] += move
        largest = total * move**2
        for slot, j in enumerate(active):
            pull = norms[slot] * weights[j]
            for i in range(patients):
                pull += features[j, i] * residual[i]
            target = (pull - np.sign(pull) * penalty) / norms[slot] if abs(pull) > penalty else 0.0
            move, weights[j] = target - weights[j], target
            if move:
                for i in range(patients):
                    residual[i] -= move * curvature[i] * features[j, i]
                    logits[i] += move * features[j, i]
                largest = max(largest, norms[slot] * move**2)
        first = first if sweep else largest
        if largest < _TOLERANCE:
            break
    return shift, first
