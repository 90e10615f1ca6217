"""Pneumonitis from the lung's topology: a signature by LASSO votes, and support vector machines on balanced subsets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sequela.engine.features.columns import KL6, LUNG_DVH, LUNG_MEAN_DOSE, Column
from sequela.engine.models.recipes.lasso import Lasso, most_voted
from sequela.engine.models.recipes.recipe import Recipe, Settings, Variant
from sequela.engine.models.recipes.sampling import Rows, balanced_subsets, by_class, fold_numbers, t_statistics
from sequela.engine.models.recipes.steps import Classifier, FillGaps
from sequela.engine.models.scoring import Floats, Kernel, KernelSum
from sequela.engine.training.metrics import auc


class BettiSettings(Settings):
    prescreen: int = Field(default=300, ge=10)
    inner_folds: int = Field(default=5, ge=2)
    lasso_folds: int = Field(default=5, ge=2)
    max_signature_size: int = Field(default=10, ge=1, le=20)
    kernels: tuple[Kernel, ...] = Field(default=("linear", "rbf", "sigmoid"), min_length=1)
    margins: tuple[PositiveFloat, ...] = Field(default=(0.1, 1), min_length=1)
    gammas: tuple[PositiveFloat, ...] = Field(default=(0.1, 0.4), min_length=1)
    joint_search: bool = False


class Machine(NamedTuple):
    kernel: Kernel
    margin: float
    gamma: float


def robustness_index(training_auc: float, validation_auc: float) -> float:
    return (training_auc + validation_auc) / (1 + abs(training_auc - validation_auc))


@dataclass(frozen=True)
class _Ballot:
    """The subsets of some patients, and the features as those subsets ranked them."""

    rows: Rows
    subsets: list[Rows]
    ranking: Rows


class VotedSvmEnsemble(Classifier):
    """The last `added` columns (KL-6, or DVH indices) join the signature without a vote."""

    def __init__(self, settings: BettiSettings, seed: int, added: int = 0) -> None:
        self.settings, self.seed, self.added = settings, seed, added

    def fit(self, x: Floats, y: Floats) -> Self:
        rng = np.random.default_rng(self.seed)
        folds = min(self.settings.inner_folds, len(by_class(y)[0]))
        # Each inner fold votes afresh: on a signature that had seen them, its patients would favour the largest.
        samples = fold_numbers(y, folds, rng) != np.arange(folds + 1)[:, None]
        t_values = t_statistics(x[:, : x.shape[1] - self.added], y, samples)
        *inner, whole = (self._vote(x, y, np.flatnonzero(s), t, rng) for s, t in zip(samples, t_values, strict=True))

        def robustness(size: int, machine: Machine) -> float:
            return robustness_index(*np.mean([self._aucs(x, y, ballot, size, machine) for ballot in inner], axis=0))

        self.size_, self.machine_ = self._search(robustness, len(whole.ranking))
        self.columns_, self.head_ = self._ensemble(x, y, whole, self.size_, self.machine_)
        return self

    def _search(self, robustness: Callable[[int, Machine], float], features: int) -> tuple[int, Machine]:
        settings = self.settings
        sizes = range(1, min(settings.max_signature_size, features) + 1)
        machines = [
            Machine(kernel, margin, gamma)
            for kernel, margin in product(settings.kernels, settings.margins)
            for gamma in (settings.gammas[:1] if kernel == "linear" else settings.gammas)
        ]
        chosen_sizes = sizes if settings.joint_search else [max(sizes, key=lambda size: robustness(size, machines[0]))]
        return max(product(chosen_sizes, machines), key=lambda choice: robustness(*choice))

    def _vote(self, x: Floats, y: Floats, rows: Rows, t_values: Floats, rng: np.random.Generator) -> _Ballot:
        screened = np.argsort(-t_values, kind="stable")[: self.settings.prescreen]
        subsets = [rows[subset] for subset in balanced_subsets(y[rows], rng)]
        lassos = (Lasso(x[np.ix_(subset, screened)], y[subset]) for subset in subsets)
        fits = [lasso.cross_validated(self.settings.lasso_folds, rng)[0] for lasso in lassos]
        return _Ballot(rows, subsets, screened[most_voted(fits, t_values[screened])])

    def _ensemble(self, x: Floats, y: Floats, ballot: _Ballot, size: int, machine: Machine) -> tuple[Rows, KernelSum]:
        columns = np.concatenate([ballot.ranking[:size], np.arange(x.shape[1] - self.added, x.shape[1])])
        x, weights, intercept = x[:, columns], np.zeros(len(y)), 0.0
        svm = SVC(kernel=machine.kernel, C=machine.margin, gamma=machine.gamma, random_state=0)
        for subset in ballot.subsets:
            svm.fit(x[subset], y[subset].astype(int))
            weights[subset[svm.support_]] += svm.dual_coef_[0] / len(ballot.subsets)
            intercept += svm.intercept_[0] / len(ballot.subsets)
        used = weights != 0
        return columns, KernelSum(
            kernel=machine.kernel, gamma=machine.gamma, support=x[used], weights=weights[used], intercept=intercept
        )

    def _aucs(self, x: Floats, y: Floats, ballot: _Ballot, size: int, machine: Machine) -> tuple[float, float]:
        columns, head = self._ensemble(x, y, ballot, size, machine)
        scores, seen = head(x[:, columns]), np.isin(np.arange(len(y)), ballot.rows)
        return auc(y[seen], scores[seen]), auc(y[~seen], scores[~seen])


def _pipeline(settings: BettiSettings, seed: int, added: int = 0) -> Pipeline:
    return make_pipeline(FillGaps(kept=added), StandardScaler(copy=False), VotedSvmEnsemble(settings, seed, added))


def _betti(column: Column) -> bool:
    return column.image.startswith(("b0-", "b1-"))


RECIPE = Recipe(
    name="betti-svm",
    kind="probability",
    feature_set="betti",
    mean_dose=LUNG_MEAN_DOSE,
    citation="Method of Ninomiya et al., PLoS One 2022, doi 10.1371/journal.pone.0263292",
    settings=BettiSettings,
    variants=(
        Variant("bn+kl6", "Betti maps and KL-6", partial(_pipeline, added=1), _betti, adds=(KL6,)),
        Variant("bn", "Betti maps", _pipeline, _betti),
        Variant("bn+dvi", "Betti maps and DVH indices", partial(_pipeline, added=len(LUNG_DVH)), _betti, adds=LUNG_DVH),
        Variant("bn+pct+wd", "Betti maps, plain CT and wavelets", _pipeline),
        Variant("pct+wd", "Plain CT and wavelets", _pipeline, lambda column: not _betti(column)),
        Variant("pct", "Plain CT", _pipeline, lambda column: column.image == "original"),
        Variant("wd", "Wavelets", _pipeline, lambda column: column.image.startswith("wavelet")),
    ),
    plain_variants=(Variant("svm", "Voted signature and SVM ensemble", _pipeline),),
    full_search={
        "prescreen": 250_000,
        "lasso_folds": 250_000,
        "margins": (0.1, 0.3, 1, 3, 10),
        "gammas": (0.1, 0.4, 1, 3, 10),
        "joint_search": True,
    },
)
