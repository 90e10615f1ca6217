"""The saliva amount from the parotids' CT features and their change: recursive elimination and a regression."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Literal, Self, get_args

import numpy as np
from pydantic import Field, PositiveInt
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_regression, mutual_info_regression
from sklearn.linear_model import Lasso, LinearRegression, Ridge, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from sequela.engine.features import columns as scheme
from sequela.engine.models.recipes.recipe import Recipe, Settings, Variant
from sequela.engine.models.recipes.sampling import Rows, fold_numbers
from sequela.engine.models.recipes.steps import FillGaps, Regressor, UnitNorm, linear_head
from sequela.engine.models.scoring import Floats, Forest, Head, KernelSum, Tree

Shared = Literal["ridge-cv", "linear", "ridge", "lasso", "tree", "random-forest", "extra-trees"]
Ranker = Literal[Shared, "f-test", "mutual-information"]
Predictor = Literal[Shared, "svr"]

_TREES = 30
_ESTIMATORS: dict[str, Callable[[int], BaseEstimator]] = {
    "ridge-cv": lambda seed: RidgeCV(),
    "linear": lambda seed: LinearRegression(),
    "ridge": lambda seed: Ridge(),
    "lasso": lambda seed: Lasso(alpha=0.01),  # on unit-norm features the default of 1 keeps none
    "tree": lambda seed: DecisionTreeRegressor(random_state=seed),
    "random-forest": lambda seed: RandomForestRegressor(_TREES, random_state=seed),
    "extra-trees": lambda seed: ExtraTreesRegressor(_TREES, random_state=seed),
    "svr": lambda seed: SVR(gamma=1.0),
}


class SalivaSettings(Settings):
    """With more than one ranker, predictor or size, inner validation chooses."""

    rankers: tuple[Ranker, ...] = Field(default=("ridge-cv",), min_length=1)
    predictors: tuple[Predictor, ...] = Field(default=("linear",), min_length=1)
    sizes: tuple[PositiveInt, ...] = ()  # none: the paper's size for the variant
    elimination_share: float = Field(default=0.1, ge=0, lt=1)  # of the remaining features, and at least one
    inner_folds: int = Field(default=5, ge=2)


class EliminationRegression(Regressor):
    def __init__(self, settings: SalivaSettings, seed: int, size: int) -> None:
        self.settings, self.seed, self.size = settings, seed, size

    def fit(self, x: Floats, y: Floats) -> Self:
        choices = list(product(self.settings.rankers, self.settings.predictors, self._sizes))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.choice_ = choices[self._inner_errors(x, y, choices).argmin()] if len(choices) > 1 else choices[0]
            ranker, predictor, size = self.choice_
            self.columns_ = self._ranking(ranker, x, y)[:size]
            self.head_ = exported(_ESTIMATORS[predictor](self.seed).fit(x[:, self.columns_], y))
        return self

    @property
    def _sizes(self) -> tuple[int, ...]:
        return self.settings.sizes or (self.size,)

    def _inner_errors(self, x: Floats, y: Floats, choices: list[tuple[Ranker, Predictor, int]]) -> Floats:
        numbers = fold_numbers(np.zeros(len(y)), self.settings.inner_folds, np.random.default_rng(self.seed))
        errors = np.zeros(len(choices))
        for held_out in numbers == np.unique(numbers)[:, None]:
            rankings = {ranker: self._ranking(ranker, x[~held_out], y[~held_out]) for ranker in self.settings.rankers}
            for index, (ranker, predictor, size) in enumerate(choices):
                chosen = x[:, rankings[ranker][:size]]
                fitted = _ESTIMATORS[predictor](self.seed).fit(chosen[~held_out], y[~held_out])
                errors[index] += ((fitted.predict(chosen[held_out]) - y[held_out]) ** 2).sum()
        return errors

    def _ranking(self, ranker: Ranker, x: Floats, y: Floats) -> Rows:
        """Best first. Features that fall together are ordered by their last weights."""
        if ranker == "f-test":
            return np.argsort(-f_regression(x, y)[0], kind="stable")
        if ranker == "mutual-information":
            return np.argsort(-mutual_info_regression(x, y, random_state=self.seed), kind="stable")
        ranking, remaining = np.arange(x.shape[1]), x.shape[1]
        while remaining > min(self._sizes):
            fitted = _ESTIMATORS[ranker](self.seed).fit(x[:, ranking[:remaining]], y)
            weight = abs(fitted.coef_) if hasattr(fitted, "coef_") else fitted.feature_importances_
            ranking[:remaining] = ranking[:remaining][np.argsort(-weight, kind="stable")]
            remaining -= max(1, int(self.settings.elimination_share * remaining))
        return ranking


def exported(fitted: BaseEstimator) -> Head:
    if isinstance(fitted, SVR):
        return KernelSum(
            kernel="rbf",
            gamma=fitted.gamma,
            support=fitted.support_vectors_,
            weights=fitted.dual_coef_[0],
            intercept=fitted.intercept_[0],
        )
    if hasattr(fitted, "coef_"):
        return linear_head(fitted)
    return Forest(trees=tuple(map(_exported_tree, getattr(fitted, "estimators_", [fitted]))))


def _exported_tree(fitted: DecisionTreeRegressor) -> Tree:
    tree = fitted.tree_
    return Tree(
        left=tree.children_left.tolist(),
        right=tree.children_right.tolist(),
        feature=tree.feature.tolist(),
        threshold=tree.threshold,
        value=tree.value.ravel(),
    )


def _pipeline(settings: SalivaSettings, seed: int, size: int) -> Pipeline:
    return make_pipeline(FillGaps(), UnitNorm(), EliminationRegression(settings, seed, size))


RECIPE = Recipe(
    name="saliva-delta",
    kind="quantity",
    feature_set="parotids",
    mean_dose=scheme.PAROTID_MEAN_DOSE,
    citation="Method of “Early prediction of acute xerostomia during radiation therapy for nasopharyngeal cancer "
    "based on delta radiomics from CT images”",
    settings=SalivaSettings,
    variants=(
        Variant(
            "fraction-30",
            "Both scans, both saliva amounts and their changes",
            partial(_pipeline, size=14),
            adds=(scheme.SALIVA_BASELINE, scheme.SALIVA_FRACTION_10, scheme.SALIVA_CHANGE),
        ),
        Variant(
            "fraction-10",
            "Planning scan and baseline saliva",
            partial(_pipeline, size=8),
            lambda column: column.image.startswith(scheme.PLANNING_SCAN),
            adds=(scheme.SALIVA_BASELINE,),
        ),
    ),
    plain_variants=(
        Variant("k-8", "Elimination to 8 features", partial(_pipeline, size=8)),
        Variant("k-14", "Elimination to 14 features", partial(_pipeline, size=14)),
    ),
    full_search={"rankers": get_args(Ranker), "predictors": get_args(Predictor), "sizes": tuple(range(1, 17))},
)
