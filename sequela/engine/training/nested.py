"""Nested cross-validation: nothing that scores a patient has seen that patient.

A fold's calibration and threshold come from scores of the other folds' patients, each made by a pipeline that saw
neither of the two folds. One such fit serves both, so five folds take 15 fits, not 25.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import sklearn
from joblib import Parallel, delayed
from sklearn.pipeline import Pipeline
from threadpoolctl import ThreadpoolController

from sequela.engine.models.recipes.recipe import Settings
from sequela.engine.models.recipes.sampling import Rows, fold_numbers
from sequela.engine.models.recipes.steps import frozen
from sequela.engine.models.scoring import Floats, Scorer

_THREADS = ThreadpoolController()


@dataclass(frozen=True)
class Fit:
    """`scorer` reads `columns` of the table."""

    columns: Rows
    scorer: Scorer

    def scores(self, x: Floats) -> Floats:
        return self.scorer(x[:, self.columns])


@dataclass(frozen=True)
class OuterFold:
    """`inner_scores` belong to the patients who are not `held_out`, in order. They are None for a quantity."""

    repeat: int
    held_out: np.ndarray
    fit: Fit
    scores: Floats
    inner_scores: Floats | None
    far_outside: int


@dataclass(frozen=True)
class NestedRun:
    y: Floats
    folds: tuple[OuterFold, ...]
    final: Fit

    @property
    def repeats(self) -> int:
        return self.folds[-1].repeat + 1

    @property
    def folds_per_repeat(self) -> int:
        return len(self.folds) // self.repeats

    def pooled(self, of_fold: Callable[[OuterFold], np.ndarray]) -> Floats:
        """Values for each fold's held-out patients, as repeats × patients."""
        values = np.empty((self.repeats, len(self.y)))
        for fold in self.folds:
            values[fold.repeat, fold.held_out] = of_fold(fold)
        return values


def fits_needed(settings: Settings, binary: bool) -> int:
    return settings.outer_repeats * len(list(_left_out(settings.outer_folds, binary))) + 1


def run_nested(
    pipeline: Callable[[int], Pipeline],
    x: Floats,
    y: Floats,
    settings: Settings,
    *,
    binary: bool,
    seed: int,
    jobs: int = 1,
    on_fit: Callable[[], None] = lambda: None,
) -> NestedRun:
    """One row is one patient. The folds depend on `y` and `seed` alone, so that runs can be compared in pairs."""
    rng = np.random.default_rng(seed)
    numbers = [fold_numbers(y * binary, settings.outer_folds, rng) for _ in range(settings.outer_repeats)]
    plan = [(repeat, out) for repeat in range(len(numbers)) for out in _left_out(settings.outer_folds, binary)]
    plan.append((0, frozenset()))
    calls = (
        delayed(_fit)(pipeline(int(fit_seed)), x, y, ~np.isin(numbers[repeat], list(out)))
        for (repeat, out), fit_seed in zip(plan, rng.integers(2**31, size=len(plan)), strict=True)
    )
    fits = {}
    for key, fit in zip(plan, Parallel(jobs, return_as="generator")(calls), strict=True):
        fits[key] = fit
        on_fit()

    def outer(repeat: int, fold: int) -> OuterFold:
        held_out, fit = numbers[repeat] == fold, fits[repeat, frozenset([fold])]
        inner = np.empty(len(y))
        for other in set(range(settings.outer_folds)) - {fold} if binary else ():
            rows = numbers[repeat] == other
            inner[rows] = fits[repeat, frozenset([fold, other])].scores(x)[rows]
        values = x[np.ix_(held_out, fit.columns)]
        far_outside = int(fit.scorer.far_outside(values).any(axis=1).sum())
        return OuterFold(repeat, held_out, fit, fit.scorer(values), inner[~held_out] if binary else None, far_outside)

    folds = tuple(outer(repeat, fold) for repeat in range(len(numbers)) for fold in range(settings.outer_folds))
    return NestedRun(y, folds, fits[plan[-1]])


def _left_out(folds: int, with_pairs: bool) -> Iterator[frozenset[int]]:
    for size in (1, 2) if with_pairs else (1,):
        yield from map(frozenset, combinations(range(folds), size))


def _fit(pipeline: Pipeline, x: Floats, y: Floats, rows: np.ndarray) -> Fit:
    # One thread, since the order of a parallel sum would let the machine's core count change the model.
    with _THREADS.limit(limits=1), sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        x = np.asarray(x[rows])
        return Fit(*frozen(pipeline.fit(x, y[rows]), x))
