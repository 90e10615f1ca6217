"""Pneumonitis from CT and dose features of the lung's 10 Gy bands: t-tests, correlation pruning and ridge."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveFloat
from scipy import stats
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sequela.engine.features.columns import DOSE_IMAGE, LUNG_MEAN_DOSE, WHOLE_LUNG, Column
from sequela.engine.models.recipes.recipe import Recipe, Settings, Variant
from sequela.engine.models.recipes.sampling import by_class, fold_numbers, t_statistics
from sequela.engine.models.recipes.steps import Classifier, FillGaps, Selector, linear_head
from sequela.engine.models.scoring import Floats, Linear
from sequela.engine.training.metrics import auc


class RidgeSettings(Settings):
    subsamples: int = Field(default=100, ge=1, le=1000)
    subsample_share: float = Field(default=0.7, ge=0.5, le=1)
    p_value: float = Field(default=0.1, gt=0, lt=1)
    kept_share: float = Field(default=0.1, gt=0, le=1)
    kept_at_least: int = Field(default=10, ge=1)
    max_correlation: float = Field(default=0.5, gt=0, le=1)
    inner_folds: int = Field(default=5, ge=2)
    penalties: tuple[PositiveFloat, ...] = Field(default=(1, 10, 100, 1000), min_length=1)


class RepeatedTTests(Selector):
    """Keep the features that most often differ between the classes in balanced subsamples."""

    def __init__(self, settings: RidgeSettings, seed: int) -> None:
        self.settings, self.seed = settings, seed

    def fit(self, x: Floats, y: Floats) -> Self:
        settings, rng, classes = self.settings, np.random.default_rng(self.seed), by_class(y)
        each = round(settings.subsample_share * len(classes[0]))
        samples = np.zeros((settings.subsamples, len(y)), dtype=bool)
        for sample in samples:
            sample[[rng.choice(rows, each, replace=False) for rows in classes]] = True
        t_values = t_statistics(x, y, samples)
        passes = (t_values >= stats.t.isf(settings.p_value / 2, 2 * each - 2)).sum(axis=0)
        kept = max(settings.kept_at_least, round(settings.kept_share * x.shape[1]))
        self.columns_ = np.lexsort((-t_values.mean(axis=0), -passes))[: min(kept, max(1, np.count_nonzero(passes)))]
        return self


class CorrelationPruning(Selector):
    """Of each highly correlated pair, drop the one that is more correlated with all the rest."""

    def __init__(self, limit: float) -> None:
        self.limit = limit

    def fit(self, x: Floats, y: Floats | None = None) -> Self:
        unit = (x - x.mean(axis=0)) / (x.std(axis=0) * np.sqrt(len(x)))
        correlation = unit.T @ unit
        np.abs(correlation, out=correlation)
        # Rounded, so that the earlier of two copies stays whatever the last bit says.
        rank = np.argsort(correlation.mean(axis=0).round(12), kind="stable").argsort()
        self.columns_ = np.flatnonzero(~((correlation > self.limit) & (rank[:, None] > rank)).any(axis=1))
        return self


class TunedRidge(Classifier):
    def __init__(self, settings: RidgeSettings, seed: int) -> None:
        self.settings, self.seed = settings, seed

    def fit(self, x: Floats, y: Floats) -> Self:
        folds = min(self.settings.inner_folds, len(by_class(y)[0]))
        numbers = fold_numbers(y, folds, np.random.default_rng(self.seed))

        def fitted(penalty: float, rows: np.ndarray) -> Linear:
            return linear_head(RidgeClassifier(penalty, class_weight="balanced").fit(x[rows], y[rows]))

        def inner_auc(penalty: float) -> float:
            return sum(auc(y[out], fitted(penalty, ~out)(x[out])) for out in numbers == np.arange(folds)[:, None])

        self.penalty_ = max(self.settings.penalties, key=inner_auc)
        self.columns_, self.head_ = np.arange(x.shape[1]), fitted(self.penalty_, np.arange(len(y)))
        return self


def _pipeline(settings: RidgeSettings, seed: int) -> Pipeline:
    return make_pipeline(
        FillGaps(),
        StandardScaler(copy=False),
        RepeatedTTests(settings, seed),
        CorrelationPruning(settings.max_correlation),
        TunedRidge(settings, seed),
    )


def _variant(name: str, title: str, *, whole_lung: bool, dose: bool | None) -> Variant:
    def takes(column: Column) -> bool:
        return (column.region == WHOLE_LUNG) == whole_lung and dose in (None, column.image == DOSE_IMAGE)

    return Variant(name, title, _pipeline, takes)


RECIPE = Recipe(
    name="subregion-ridge",
    kind="probability",
    feature_set="subregions",
    mean_dose=LUNG_MEAN_DOSE,
    citation="Method of “Lung subregion partitioning by incremental dose intervals improves omics-based "
    "prediction for acute radiation pneumonitis in non-small-cell lung cancer patients”",
    settings=RidgeSettings,
    variants=(
        _variant("sr-rdf", "Dose bands: CT and dose", whole_lung=False, dose=None),
        _variant("sr-rf", "Dose bands: CT", whole_lung=False, dose=False),
        _variant("sr-df", "Dose bands: dose", whole_lung=False, dose=True),
        _variant("wl-rdf", "Whole lung: CT and dose", whole_lung=True, dose=None),
        _variant("wl-rf", "Whole lung: CT", whole_lung=True, dose=False),
        _variant("wl-df", "Whole lung: dose", whole_lung=True, dose=True),
    ),
    plain_variants=(Variant("ridge", "T-tests, pruning and ridge", _pipeline),),
    full_search={"outer_repeats": 30},
)
