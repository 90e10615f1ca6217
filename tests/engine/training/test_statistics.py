"""The harness's arithmetic, beside scikit-learn, SciPy and worked examples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve

from sequela.engine.training import calibration, metrics
from tests.engine.training.cohorts import SEPARATION, TRUE_AUC


@given(st.integers(0, 1000))
def test_auc_and_threshold_equal_scikit_learn_with_ties(seed):
    y = np.arange(40) % 3 == 0
    scores = np.random.default_rng(seed).normal(y).round(1)
    false, true, thresholds = roc_curve(y, scores, drop_intermediate=False)
    assert metrics.auc(y, scores) == pytest.approx(roc_auc_score(y, scores))
    distance = np.hypot(false, 1 - true)
    assert distance[thresholds == metrics.best_threshold(y, scores)] == pytest.approx(distance.min())
    assert np.trapezoid(metrics.roc_curve(y, scores), metrics.ROC_GRID) == pytest.approx(
        metrics.auc(y, scores), abs=0.01
    )


def test_wilson_interval_equals_scipy():
    expected = stats.binomtest(7, 40).proportion_ci(method="wilson")
    assert metrics.wilson_interval(7 / 40, 40) == pytest.approx(tuple(expected), abs=1e-4)


def test_the_interval_of_a_fixed_model_covers_95_percent():
    rng, y = np.random.default_rng(0), 1.0 * (np.arange(150) < 30)
    low, high = np.transpose([metrics.fixed_auc_interval(y, rng.normal(SEPARATION * y)) for _ in range(1000)])
    assert np.mean((low <= TRUE_AUC) & (high >= TRUE_AUC)) == pytest.approx(0.95, abs=0.02)


def test_a_perfect_auc_still_has_an_interval():
    y = 1.0 * (np.arange(60) < 20)
    for low, high in (metrics.fixed_auc_interval(y, y), metrics.refit_auc_interval(np.ones(15), 5, y)):
        assert 0.75 < low < 0.99
        assert high == 1


def test_logistic_fit_equals_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = 1.0 * (rng.random(300) < expit(2 * x - 1))
    peer = LogisticRegression(alpha=0, tol=1e-10).fit(x[:, None], y)
    fitted, _ = calibration.logistic_fit(calibration.with_intercept(x), y)
    assert fitted == pytest.approx([peer.intercept_[0], peer.coef_[0, 0]], abs=1e-4)


def test_a_balanced_score_of_one_half_means_the_event_rate():
    y = 1.0 * (np.arange(24_500) < 2200)
    balanced_logits = np.random.default_rng(0).normal(y - 0.5)
    assert calibration.calibrate(balanced_logits[None], y).value(np.zeros(1)) == pytest.approx(22 / 245, abs=0.005)


@pytest.mark.parametrize("sign", [0, -1])
def test_a_flat_or_reversed_score_gives_everyone_the_event_rate(sign):
    y = 1.0 * (np.arange(100) < 20)
    scores = sign * np.random.default_rng(0).normal(y)
    assert calibration.calibrate(scores[None], y).value(scores) == pytest.approx(0.2, abs=1e-4)


def test_slope_and_intercept_show_how_risks_are_wrong():
    rng = np.random.default_rng(0)
    truth = rng.normal(-1, 1, 50_000)
    y = 1.0 * (rng.random(len(truth)) < expit(truth))
    assert calibration.slope_and_intercept(expit(truth - 0.7)[None], y) == pytest.approx((1, 0.7), abs=0.04)
    assert calibration.slope_and_intercept(expit(2 * truth)[None], y)[0] == pytest.approx(0.5, abs=0.02)
    bins = calibration.calibration_bins(expit(truth)[None], y)
    assert [logit(b.observed) for b in bins] == pytest.approx([logit(b.predicted) for b in bins], abs=0.15)


def test_net_benefit_of_a_worked_example():
    curve = calibration.decision_curve(np.array([[0.9, 0.5, 0.3, 0.1, 0.1]]), np.array([1.0, 0, 1, 1, 0]))
    at = curve.thresholds.index(0.2)
    assert curve.model[at] == pytest.approx((2 - 1 * 0.25) / 5)
    assert curve.act_on_all[at] == pytest.approx((3 - 2 * 0.25) / 5)
