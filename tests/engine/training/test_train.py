"""Variants, baselines and refusals of one training."""

from dataclasses import replace

import numpy as np
import pytest

from sequela.engine.errors import InputError
from sequela.engine.features import columns as scheme
from sequela.engine.features.sets import FEATURE_SETS
from sequela.engine.models.recipes.registry import RECIPES
from sequela.engine.training.train import Options, train
from sequela.engine.training.variants import Offer
from tests.engine.training.cohorts import QUICK, cohort_of, noise, planted, scheme_cohort

PAPER_COLUMNS = {
    "ventilation-fcnn": dict.fromkeys(["fcnn", "nn-5", "nn-61", "fcnn-dvh", "nn-5-dvh", "nn-61-dvh"], 61),
    "radiomics-lasso": {"lv5": 486, "lv0": 486, "lv10": 486, "lv20": 486, "dvh": 4},
    "saliva-delta": {"fraction-30": 3 * 1703, "fraction-10": 1703},
    "betti-svm": {
        "bn+kl6": 47_617,
        "bn": 47_616,
        "bn+dvi": 47_620,
        "bn+pct+wd": 48_453,
        "pct+wd": 837,
        "pct": 93,
        "wd": 744,
    },
    "subregion-ridge": {"sr-rdf": 24_115, "sr-rf": 23_050, "sr-df": 1065, "wl-rdf": 4823, "wl-rf": 4610, "wl-df": 213},
}


def run(name, cohort, **options):
    return train(RECIPES[name], cohort, RECIPES[name].configured(QUICK), Options(**options))


@pytest.mark.parametrize("name", RECIPES)
def test_each_variant_gets_its_paper_s_columns(name):
    computed = (*FEATURE_SETS[RECIPES[name].feature_set].columns, *FEATURE_SETS["dvh"].columns)
    names, expected = [*computed, *scheme.EXTRA_INPUTS, scheme.SALIVA_CHANGE], PAPER_COLUMNS[name]
    assert RECIPES[name].mean_dose in names
    cohort = cohort_of(noise(np.random.default_rng(0), 2, len(names)), names)
    offer = Offer.of(RECIPES[name], cohort)
    assert {variant.name: len(offer.narrowed(cohort, variant).names) for variant in offer.variants} == expected


@pytest.mark.parametrize("name", RECIPES)
def test_every_variant_runs_beside_mean_dose(name):
    steps = []
    recipe = RECIPES[name]
    result = train(recipe, scheme_cohort(name), recipe.configured(QUICK), progress=lambda *step: steps.append(step))
    validation = result.validation
    assert [validation.variant, *(other.name for other in validation.variants)] == list(PAPER_COLUMNS[name])
    for other in (*validation.variants, validation.mean_dose):
        assert other.gain.interval[0] <= other.gain.value <= other.gain.interval[1]
        if recipe.kind == "probability":
            assert other.gain.value == pytest.approx(validation.performance.auc - other.performance.auc)
    assert sorted({done for _, done, _ in steps}) == list(range(steps[-1][2] + 1))
    assert {feature.name for feature in validation.features} <= set(result.model.inputs)


def test_without_kl6_the_next_variant_is_the_default():
    cohort = scheme_cohort("betti-svm")
    cohort = replace(cohort, names=cohort.names[:-2], x=cohort.x[:, :-2])
    offer = Offer.of(RECIPES["betti-svm"], cohort)
    assert offer.choose(cohort, None)[0].name == "bn"
    with pytest.raises(InputError, match="needs serum KL-6, in a column 'kl6'"):
        offer.choose(cohort, "bn+kl6")


def test_patients_without_a_repeat_scan_are_left_out_of_the_variant_that_needs_it():
    cohort = scheme_cohort("saliva-delta")
    cohort.x[:3, list(map(scheme.from_repeat_scan, cohort.names))] = np.nan
    assert run("saliva-delta", cohort).validation.left_out == {"no repeat CT": 3}
    early = run("saliva-delta", cohort, variant="fraction-10").validation
    assert early.left_out == {}
    assert early.variants[0].gain is None


def test_the_driving_feature_is_reported_as_stable_with_its_direction():
    sample = planted(np.random.default_rng(0), 200, 10, 0.3)
    sample.x[:, 0] *= -1
    first = run("radiomics-lasso", cohort_of(sample)).validation.features[0]
    assert (first.name, first.raises_result, first.share_of_folds) == ("f0", False, 1)


def test_the_seed_decides_the_model_and_the_number_of_jobs_does_not():
    cohort = scheme_cohort("ventilation-fcnn")
    ids = [run("ventilation-fcnn", cohort, compare=False, **o).model.id for o in ({}, {"jobs": 2}, {"seed": 1})]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(("name", "rate"), [("radiomics-lasso", 0.4), ("saliva-delta", None)])
def test_the_outcome_among_the_features_is_refused(name, rate):
    sample = noise(np.random.default_rng(0), 60, 5, rate)
    sample.x[:, 3] = sample.y
    with pytest.raises(InputError, match="'f3' gives the outcome without error"):
        run(name, cohort_of(sample))


def test_wrong_calls_name_the_choices():
    cohort = scheme_cohort("radiomics-lasso")
    with pytest.raises(InputError, match="sequela features --set betti"):
        run("betti-svm", cohort)
    with pytest.raises(InputError, match="Choose one of lv5, lv0"):
        run("radiomics-lasso", cohort, variant="lv7")
    with pytest.raises(InputError, match=r"no such setting\. Defaults: .*subsets=10"):
        RECIPES["radiomics-lasso"].configured({"subset": "3"})
