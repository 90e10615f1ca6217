"""Each recipe's own steps, beside scikit-learn, SciPy and the papers' figures."""

from typing import get_args

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from sequela.engine.models.recipes import betti_svm, saliva_delta, subregion_ridge, ventilation_fcnn
from sequela.engine.models.recipes.lasso import Lasso, most_voted
from sequela.engine.models.recipes.registry import RECIPES
from sequela.engine.models.recipes.sampling import balanced_subsets, t_statistics
from sequela.engine.models.recipes.steps import FillGaps, frozen
from tests.engine.training.cohorts import planted, planted_for


@pytest.fixture
def sample():
    drawn = planted(np.random.default_rng(0), 60, 20, 0.4)
    return (drawn.x - drawn.x.mean(axis=0)) / drawn.x.std(axis=0), drawn.y


@pytest.mark.parametrize("step", [2, 8, 14])
def test_lasso_equals_scikit_learn(sample, step):
    x, y = sample
    lasso = Lasso(x, y)
    peer = LogisticRegression(alpha=lasso.penalties[step] * len(y), l1_ratio=1, solver="saga", tol=1e-9, max_iter=10**5)
    peer.fit(x, y)
    weights, intercept = lasso.at(step)
    assert weights.any()
    assert x @ weights + intercept == pytest.approx(peer.decision_function(x), abs=0.03)


def test_votes_count_before_weights():
    fits = [np.array([9.0, 0.1, -0.5, 0]), np.array([0, 0.1, 0.2, 0])]
    assert most_voted(fits, np.zeros(4)).tolist() == [2, 1, 0, 3]


@pytest.mark.parametrize(
    ("events", "others", "count", "sizes"), [(20, 222, None, {40: 9, 41: 2}), (22, 223, 10, {44: 7, 45: 3})]
)
def test_balanced_subsets_are_the_papers(events, others, count, sizes):
    y = np.repeat([1.0, 0], [events, others])
    subsets = balanced_subsets(y, np.random.default_rng(0), count)
    assert dict(zip(*np.unique(list(map(len, subsets)), return_counts=True), strict=True)) == sizes
    assert np.bincount(np.concatenate(subsets)).tolist() == [len(subsets)] * events + [1] * others


def test_robustness_index_gives_the_paper_s_figures():
    assert betti_svm.robustness_index(0.873, 0.852) == pytest.approx(1.691, abs=0.002)
    assert betti_svm.robustness_index(0.785, 0.545) == pytest.approx(1.073, abs=0.002)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
def test_the_svm_ensemble_is_the_mean_of_scikit_learn_s_machines(kernel, monkeypatch):
    sample = planted(np.random.default_rng(0), 60, 6, 0.25)
    x, y, drawn = sample.x - 5, sample.y, []
    monkeypatch.setattr(
        betti_svm, "balanced_subsets", lambda *given: drawn.append(balanced_subsets(*given)) or drawn[-1]
    )
    settings = betti_svm.BettiSettings(kernels=[kernel], margins=[1], gammas=[0.4], max_signature_size=2)
    fitted = betti_svm.VotedSvmEnsemble(settings, 0, added=1).fit(x, y)
    assert fitted.columns_[-1] == 5
    chosen = x[:, fitted.columns_]
    machines = [SVC(kernel=kernel, gamma=0.4).fit(chosen[rows], y[rows]) for rows in drawn[-1]]
    assert fitted.scores(x) == pytest.approx(np.mean([m.decision_function(chosen) for m in machines], axis=0))


def test_t_statistics_equal_scipy(sample):
    x, y = sample
    rows = np.arange(len(y)) % 3 > 0
    expected = stats.ttest_ind(x[rows & (y == 1)], x[rows & (y == 0)]).statistic
    assert t_statistics(x, y, rows[None])[0] == pytest.approx(abs(expected))


def test_pruning_drops_the_feature_that_is_more_like_the_rest():
    a, b, c = np.random.default_rng(0).normal(size=(3, 500))
    assert subregion_ridge.CorrelationPruning(0.5).fit(np.column_stack([a + b, a, b, c, c])).columns_.tolist() == [
        1,
        2,
        3,
    ]


def test_elimination_one_at_a_time_equals_scikit_learn():
    sample = planted(np.random.default_rng(0), 35, 60)
    x = sample.x / np.linalg.norm(sample.x, axis=0)
    recipe = RECIPES["saliva-delta"]
    pipeline = recipe.plain_variants[0].pipeline(recipe.configured({"elimination_share": 0}), 0).fit(sample.x, sample.y)
    chosen = RFE(RidgeCV(), n_features_to_select=8).fit_transform(x, sample.y)
    assert pipeline.predict(sample.x) == pytest.approx(LinearRegression().fit(chosen, sample.y).predict(chosen))


@pytest.mark.parametrize("name", get_args(saliva_delta.Predictor))
def test_an_exported_predictor_equals_the_fitted_one(sample, name):
    x, y = sample[0][:, :4], sample[0][:, 10]
    fitted = saliva_delta._ESTIMATORS[name](0).fit(x[:40], y[:40])
    assert saliva_delta.exported(fitted)(x) == pytest.approx(fitted.predict(x))


def test_the_saliva_search_runs_every_ranker_and_prefers_the_true_form(sample):
    x = sample[0][:30, :6]
    settings = saliva_delta.SalivaSettings(
        rankers=get_args(saliva_delta.Ranker), predictors=["tree", "linear"], sizes=[1, 2], inner_folds=2
    )
    fitted = saliva_delta.EliminationRegression(settings, 0, 8).fit(x, x[:, 1] - x[:, 4])
    assert (fitted.choice_[1], sorted(fitted.columns_)) == ("linear", [1, 4])


def test_each_cluster_answers_with_its_own_network():
    rng = np.random.default_rng(0)
    side, slope = np.repeat([-1, 1], 60), rng.normal(size=120)
    x, y = np.column_stack([10 * side + rng.normal(size=120), slope]), 1.0 * (slope * side > 0)
    settings = ventilation_fcnn.NetworkSettings(iterations=1000)
    fitted = ventilation_fcnn.FuzzyClusterNetworks(settings, 0, clusters=2).fit(x, y)
    assert sorted(fitted.head_.centres[:, 0]) == pytest.approx([-10, 10], abs=0.5)
    for own in (side < 0, side > 0):
        peer = MLPClassifier((8,), activation="tanh", solver="lbfgs", alpha=2, max_iter=1000, random_state=0)
        assert expit(fitted.scores(x[own])) == pytest.approx(peer.fit(x[own], y[own]).predict_proba(x[own])[:, 1])


def test_gaps_take_the_training_median_and_patchy_features_go():
    x = np.array([[1, 5, np.nan], [2, 5, np.nan], [np.nan, 5, 1], [4, 5, 2], [9, 5, 3]])
    assert FillGaps().fit(x).transform(np.array([[np.nan, 0, 0]])).tolist() == [[3]]


@pytest.mark.parametrize("name", RECIPES)
def test_the_stored_arithmetic_equals_the_pipeline(name):
    recipe, sample, fresh = RECIPES[name], planted_for(name, 0, 60), planted_for(name, 1, 30).x
    sample.x[:, 1] = 7
    sample.x[::9, 0] = fresh[::4, ::5] = np.nan
    pipeline = recipe.plain_variants[0].pipeline(recipe.settings(), 0).fit(sample.x, sample.y)
    columns, scorer = frozen(pipeline, sample.x)
    expected = pipeline.predict(fresh) if recipe.kind == "quantity" else pipeline.decision_function(fresh)
    assert scorer(fresh[:, columns]) * scorer.score_scale + scorer.score_centre == pytest.approx(expected)
