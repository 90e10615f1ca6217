"""Folds, balanced subsets and t statistics, which several recipes draw thousands of times."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from sequela.engine.models.scoring import Floats

Rows = NDArray[np.intp]


def fold_numbers(strata: NDArray, folds: int, rng: np.random.Generator) -> Rows:
    """Each row's fold, dealt at random within each stratum. More folds than rows means leave-one-out."""
    numbers = np.empty(len(strata), dtype=np.intp)
    numbers[np.lexsort((rng.random(len(strata)), strata))] = np.arange(len(strata)) % folds
    return numbers


def by_class(y: Floats) -> tuple[Rows, Rows]:
    """The rows of the smaller class, then those of the larger."""
    events, others = np.flatnonzero(y == 1), np.flatnonzero(y == 0)
    return (events, others) if len(events) <= len(others) else (others, events)


def balanced_subsets(y: Floats, rng: np.random.Generator, count: int | None = None) -> list[Rows]:
    """Subsets with all of the smaller class and a share of the larger; by default ⌊larger / smaller⌋ of them.

    Where a share would be smaller than the smaller class, it runs on into the next share to stay balanced.
    """
    smaller, larger = by_class(y)
    larger = rng.permutation(larger)
    count = count or max(1, len(larger) // len(smaller))
    starts = np.arange(count + 1) * len(larger) // count
    shares = (np.arange(start, max(end, start + len(smaller))) for start, end in pairwise(starts))
    return [np.concatenate([smaller, larger.take(share, mode="wrap")]) for share in shares]


def t_statistics(x: Floats, y: Floats, samples: NDArray[np.bool_]) -> Floats:
    """Student's |t| between the classes, as samples × features, and 0 for a constant. `samples` masks the rows."""
    events, others = samples * y, samples * (1 - y)
    n_events, n_others = events.sum(axis=1, keepdims=True), others.sum(axis=1, keepdims=True)
    mean_events, mean_others = events @ x / n_events, others @ x / n_others
    squares = samples @ x**2
    within = squares - n_events * mean_events**2 - n_others * mean_others**2
    variance = np.maximum(within, 1e-12 * squares + 1e-300) / (n_events + n_others - 2) * (1 / n_events + 1 / n_others)
    return abs(mean_events - mean_others) / np.sqrt(variance)
