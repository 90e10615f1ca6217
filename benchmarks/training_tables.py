"""Each classifying recipe beside ridge-logistic regression on real tables: `python -m benchmarks.training_tables`."""

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sequela.engine.models.recipes.recipe import Settings
from sequela.engine.models.recipes.registry import RECIPES
from sequela.engine.models.recipes.steps import Classifier, FillGaps, linear_head
from sequela.engine.tables import read_table
from sequela.engine.training.cohort import join
from sequela.engine.training.evaluation import evaluate
from sequela.engine.training.feature_table import read_features
from sequela.engine.training.nested import run_nested
from sequela.engine.training.outcomes import OutcomeRule, read_outcomes
from sequela.engine.training.train import Options, train
from tests.conftest import unpacked


class RidgeLogistic(Classifier):
    def fit(self, x, y):
        search = LogisticRegressionCV(
            Cs=np.logspace(-4, 0, 5), l1_ratios=(0,), scoring="neg_log_loss", max_iter=500, use_legacy_attributes=False
        )
        self.columns_, self.head_ = np.arange(x.shape[1]), linear_head(search.fit(x, y))
        return self


def baseline(cohort):
    def pipeline(seed):
        return make_pipeline(FillGaps(), StandardScaler(), RidgeLogistic())

    return evaluate(run_nested(pipeline, cohort.x, cohort.y, Settings(), binary=True, seed=0)).performance


def cell(performance):
    return "{:.2f} ({:.2f}–{:.2f})".format(performance.auc, *performance.auc_interval)


def main():
    recipes = [recipe for recipe in RECIPES.values() if recipe.kind == "probability"]
    print("Table", "Events / patients", "Features", "Ridge-logistic", *(r.name for r in recipes), "Refused", sep=" | ")
    for path in sorted(unpacked("tables").glob("*.csv")):
        table = read_table(path)
        cohort = join(read_features(table, ["Target"]), read_outcomes(table, OutcomeRule("Target"), binary=True))
        runs = [train(recipe, cohort, options=Options(compare=False)).validation for recipe in recipes]
        shares = [run.share_far_outside for run in runs]
        cells = [
            cell(baseline(cohort)),
            *(cell(run.performance) for run in runs),
            f"{min(shares):.0%}–{max(shares):.0%}",
        ]
        print(path.stem, f"{cohort.y.sum():.0f} / {len(cohort.y)}", len(cohort.names), *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
