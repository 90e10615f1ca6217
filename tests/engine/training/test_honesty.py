"""Noise stays at chance, a leak does not, and a real effect is found. The benchmark runs more seeds."""

from functools import partial

import numpy as np
import pytest

from sequela.engine.models.recipes.registry import RECIPES
from sequela.engine.training.metrics import auc
from sequela.engine.training.nested import run_nested
from tests.engine.training.cohorts import at_chance, headline, leaked, noise, planted_for, results, trained

SEEDS = range(5)


def quickly(name, sample, seed):
    fewer = {"kernels": "linear", "margins": "0.1", "max_signature_size": 4} if name == "betti-svm" else {}
    return trained(name, sample, seed, outer_repeats=1, **fewer).model


@pytest.mark.parametrize("name", RECIPES)
def test_noise_is_at_chance_and_a_leak_is_not(name):
    shape = (35, 300) if name == "saliva-delta" else (200, 300, 0.4)
    samples = {seed: noise(np.random.default_rng(seed), *shape) for seed in SEEDS}
    honest = [quickly(name, sample, seed) for seed, sample in samples.items()]
    leaky = [quickly(name, leaked(samples[seed]), seed) for seed in SEEDS[:3]]
    assert at_chance(name, [headline(model.performance) for model in honest])
    assert not at_chance(name, [headline(model.performance) for model in leaky])
    assert sum("does not show that this model is better" in model.cautions[0] for model in honest) >= 4


@pytest.mark.parametrize("name", RECIPES)
def test_a_planted_effect_is_found_and_calibrated(name):
    figures = []
    for seed in SEEDS[:3]:
        model, fresh = quickly(name, planted_for(name, seed), seed), planted_for(name, seed, 5000)
        scores, values, _ = results(model, fresh)
        upper = values > np.median(values)
        errors = [values[half].mean() - fresh.truth[half].mean() for half in (upper, ~upper)]
        figures.append((headline(model.performance), auc(fresh.y > np.median(fresh.y), scores), *errors))
    validated, on_fresh_cases, *errors = np.mean(figures, axis=0)
    assert on_fresh_cases >= 0.75
    if name == "saliva-delta":
        assert validated > 0.3
        assert errors == pytest.approx([0, 0], abs=0.15)
    else:
        assert validated >= 0.75
        assert errors == pytest.approx([0, 0], abs=0.05)


@pytest.mark.parametrize("name", RECIPES)
def test_a_held_out_patient_has_no_say_in_the_fold(name):
    """Whatever the held-out patients' features are, the fold's model, calibration and threshold stay the same."""
    recipe, sample = RECIPES[name], planted_for(name, 0, 60)
    settings, binary = recipe.configured({"outer_folds": 3, "outer_repeats": 1}), recipe.kind == "probability"

    def first_fold(x):
        pipeline = partial(recipe.plain_variants[0].pipeline, settings)
        return run_nested(pipeline, x, sample.y, settings, binary=binary, seed=0).folds[0]

    before = first_fold(sample.x)
    after = first_fold(np.where(before.held_out[:, None], 100 * sample.y[:, None] - sample.x, sample.x))
    assert after.fit.scorer.model_dump() == before.fit.scorer.model_dump()
    np.testing.assert_array_equal(after.inner_scores, before.inner_scores)
    assert not np.allclose(after.scores, before.scores)
