"""Pneumonitis from the planning CT of the lung above a dose threshold: LASSO signatures on balanced subsets."""

from typing import Self

import numpy as np
from pydantic import Field
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sequela.engine.features.columns import LUNG_DVH, LUNG_MEAN_DOSE
from sequela.engine.models.recipes.lasso import Lasso, most_voted
from sequela.engine.models.recipes.recipe import Recipe, Settings, Variant
from sequela.engine.models.recipes.sampling import balanced_subsets
from sequela.engine.models.recipes.steps import Classifier, FillGaps
from sequela.engine.models.scoring import AveragedLogistic, Floats


class LassoSettings(Settings):
    subsets: int = Field(default=10, ge=1)
    signature_size: int = Field(default=4, ge=1, le=20)
    lasso_repeats: int = Field(default=5, ge=1)
    inner_folds: int = Field(default=5, ge=2)


class SubsetLassoEnsemble(Classifier):
    """For each subset, a LASSO logistic model on the features that repeated cross-validation picks most often."""

    def __init__(self, settings: LassoSettings, seed: int) -> None:
        self.settings, self.seed = settings, seed

    def fit(self, x: Floats, y: Floats) -> Self:
        rng, folds = np.random.default_rng(self.seed), self.settings.inner_folds
        subsets = balanced_subsets(y, rng, self.settings.subsets)
        weights, intercepts = np.zeros((x.shape[1], len(subsets))), np.zeros(len(subsets))
        chosen = []
        for member, rows in enumerate(subsets):
            lasso = Lasso(x[rows], y[rows])
            fits = [lasso.cross_validated(folds, rng)[0] for _ in range(self.settings.lasso_repeats)]
            signature = most_voted(fits, lasso.relevance)[: self.settings.signature_size]
            final = Lasso(x[np.ix_(rows, signature)], y[rows])
            weights[signature, member], intercepts[member] = final.cross_validated(folds, rng)
            chosen.append(signature)
        self.columns_ = np.flatnonzero(weights.any(axis=1)) if weights.any() else chosen[0]
        self.head_ = AveragedLogistic(weights=weights[self.columns_], intercepts=intercepts)
        return self


def _pipeline(settings: LassoSettings, seed: int) -> Pipeline:
    return make_pipeline(FillGaps(), StandardScaler(copy=False), SubsetLassoEnsemble(settings, seed))


def _above(dose_gy: int) -> Variant:
    title = f"CT of the lung above {dose_gy} Gy"
    return Variant(f"lv{dose_gy}", title, _pipeline, lambda column: column.region == f"LV{dose_gy}")


RECIPE = Recipe(
    name="radiomics-lasso",
    kind="probability",
    feature_set="dose-thresholds",
    mean_dose=LUNG_MEAN_DOSE,
    citation="Method of “Radiomic prediction of radiation pneumonitis on pretreatment planning computed "
    "tomography images prior to lung cancer stereotactic body radiation therapy”",
    settings=LassoSettings,
    variants=(
        *map(_above, (5, 0, 10, 20)),
        Variant("dvh", "V5, V10, V20 and mean dose", _pipeline, lambda column: False, adds=LUNG_DVH),
    ),
    plain_variants=(Variant("lasso", "Averaged LASSO signatures", _pipeline),),
    full_search={"lasso_repeats": 1000},
)
