"""The simple models that a recipe has to beat."""

from typing import Self

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sequela.engine.models.recipes.steps import Classifier, FillGaps, Regressor, linear_head
from sequela.engine.models.scoring import Floats


class PlainLogistic(Classifier):
    def fit(self, x: Floats, y: Floats) -> Self:
        self.columns_, self.head_ = np.arange(x.shape[1]), linear_head(LogisticRegression().fit(x, y))
        return self


class PlainLine(Regressor):
    def fit(self, x: Floats, y: Floats) -> Self:
        self.columns_, self.head_ = np.arange(x.shape[1]), linear_head(LinearRegression().fit(x, y))
        return self


def mean_dose_pipeline(binary: bool) -> Pipeline:
    return make_pipeline(FillGaps(), StandardScaler(), PlainLogistic() if binary else PlainLine())
