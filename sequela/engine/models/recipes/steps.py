"""The pipeline steps that recipes share, and the way from a fitted pipeline to a `Scorer`."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sequela.engine.errors import InputError
from sequela.engine.models.recipes.sampling import Rows
from sequela.engine.models.scoring import Floats, Head, Linear, Scorer

MAX_MISSING_SHARE = 0.2


class Selector(TransformerMixin, BaseEstimator):
    """Keeps `columns_`."""

    columns_: Rows

    def transform(self, x: Floats) -> Floats:
        return x.take(self.columns_, axis=1)


class FillGaps(Selector):
    """Drop constant and patchy features, and fill the others' gaps with the median. The last `kept` always stay."""

    def __init__(self, kept: int = 0) -> None:
        self.kept = kept

    def fit(self, x: Floats, y: Floats | None = None) -> Self:
        missing = np.isnan(x).mean(axis=0)
        low, high = np.fmin.reduce(x), np.fmax.reduce(x)
        usable = (missing <= MAX_MISSING_SHARE) & (high - low > 1e-12 * abs(high))
        if not usable[: len(usable) - self.kept].any():
            raise InputError(
                f"No feature both varies and has a value for {1 - MAX_MISSING_SHARE:.0%} of the patients in a fold. "
                "Check the feature table, or choose another variant."
            )
        usable[len(usable) - self.kept :] = True
        self.columns_ = np.flatnonzero(usable)
        self.median_ = medians(super().transform(x))
        return self

    def transform(self, x: Floats) -> Floats:
        x = super().transform(x)
        np.copyto(x, self.median_, where=np.isnan(x))
        return x


def medians(x: Floats) -> Floats:
    """Each column's median without its NaNs; many times quicker than `nanmedian` on a wide table."""
    ordered, counts, columns = np.sort(x, axis=0), (~np.isnan(x)).sum(axis=0), np.arange(x.shape[1])
    return (ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2


class UnitNorm(TransformerMixin, BaseEstimator):
    """Divide each feature by its L2 norm across patients."""

    def fit(self, x: Floats, y: Floats | None = None) -> Self:
        self.scale_ = np.linalg.norm(x, axis=0)
        return self

    def transform(self, x: Floats) -> Floats:
        return x / self.scale_


class Learner(BaseEstimator):
    """A pipeline's last step. `fit` leaves `head_`, which reads `columns_`."""

    columns_: Rows
    head_: Head

    def scores(self, x: Floats) -> Floats:
        return self.head_(x[:, self.columns_])


class Classifier(ClassifierMixin, Learner):
    """For outcomes of 0 and 1."""

    classes_ = np.array([0, 1])

    def decision_function(self, x: Floats) -> Floats:
        return self.scores(x)

    def predict(self, x: Floats) -> NDArray[np.int64]:
        return (self.scores(x) > 0).astype(np.int64)


class Regressor(RegressorMixin, Learner):
    def predict(self, x: Floats) -> Floats:
        return self.scores(x)


def linear_head(fitted: BaseEstimator) -> Linear:
    return Linear(weights=np.ravel(fitted.coef_), intercept=np.ravel(fitted.intercept_)[0])


def frozen(pipeline: Pipeline, x: Floats) -> tuple[Rows, Scorer]:
    """The columns of its training data `x` that a fitted pipeline reads, and its arithmetic on them."""
    columns, centre, scale, projection = np.arange(x.shape[1]), np.zeros(x.shape[1]), np.ones(x.shape[1]), None
    for _, step in pipeline.steps:
        if isinstance(step, StandardScaler):
            centre[columns], scale[columns] = step.mean_, step.scale_
        elif isinstance(step, UnitNorm):
            scale[columns] = step.scale_
        elif isinstance(step, PCA):
            centre[columns] += step.mean_ * scale[columns]
            projection = step.components_.T
        elif projection is None:
            columns = columns[step.columns_]
        else:
            projection = projection[:, step.columns_]
    learner = pipeline[-1]
    x = x[:, columns]
    scorer = Scorer(
        median=medians(x),
        low=np.nanmin(x, axis=0),
        high=np.nanmax(x, axis=0),
        centre=centre[columns],
        scale=scale[columns],
        projection=projection,
        head=learner.head_,
    )
    if isinstance(learner, Classifier):
        scores = scorer(x)
        spread = max(float(scores.std()), 1e-6)
        scorer = scorer.model_copy(update={"score_centre": float(scores.mean()), "score_scale": spread})
    return columns, scorer
