"""Each way of exporting the analytic case gives its closed-form answer, or stops for the right reason."""

from dataclasses import replace

import pytest

from sequela.engine.choices import Choices
from sequela.engine.commissioning import assess_objects, compare, model_trials
from sequela.engine.phantoms import BlockChest, answers, primary_and_boost
from sequela.engine.phantoms.analytic import Ramp
from sequela.engine.phantoms.block_chest import TOTAL
from sequela.engine.phantoms.forms import FORMS, Expected


def failed(checks):
    return {check.quantity: (check.measured, check.expected) for check in checks if not check.passed}


@pytest.mark.parametrize("name", FORMS)
def test_form_has_its_expected_outcome(name):
    form = FORMS[name]
    assessments = assess_objects(form.datasets(), form.choices(form.chest()))

    reasons = [reason for assessment in assessments for reason in assessment.reasons]
    assert failed(compare(assessments, form.expected)) == {}, reasons
    for prediction in assessments[0].predictions:
        assert prediction.has_result or prediction.reason


def test_published_models_give_their_check_values():
    trials = list(model_trials())
    assert len(trials) == 6
    assert [failed(trial.checks) for trial in trials] == [{}] * 6


def test_a_primary_plan_and_its_boost_are_never_added_unasked():
    assessments = assess_objects(primary_and_boost().datasets, Choices())
    by_label = {assessment.plan.label: assessment for assessment in assessments}

    assert by_label.keys() == {"Primary", "Boost"}
    alone = answers(deliveries=[(TOTAL * 0.75, 25)])["Lungs-GTV"]
    assert by_label["Primary"].organs["Lungs-GTV"].mean_gy == pytest.approx(alone.mean_gy, rel=0.005)
    assert not any(prediction.has_result for prediction in by_label["Boost"].predictions)


@pytest.mark.parametrize(
    "wrong",
    [
        TOTAL * 1.01,
        replace(TOTAL, gy_per_mm=(0.15, 0.06, 0.09)),
        replace(TOTAL, gy_per_mm=(-0.15, -0.06, 0.09)),
        replace(TOTAL, gy_per_mm=(-0.15, 0.06, -0.09)),
        TOTAL + Ramp(0.15 * 3.5, (0, 0, 0)),
    ],
    ids=["1% high", "flipped in x", "flipped in y", "flipped in z", "shifted half a voxel"],
)
def test_the_checks_catch_a_wrong_dose(wrong):
    assessments = assess_objects(BlockChest(dose_gy=wrong).datasets, Choices())
    assert "Lung_L mean dose" in failed(compare(assessments, Expected()))


def test_the_checks_catch_a_number_that_should_be_withheld():
    assessments = assess_objects(BlockChest().datasets, Choices())
    expected = Expected("held", ("dose_relative",), {}, ("Lung_L",), "none")
    assert failed(compare(assessments, expected)).keys() == {"Outcome", "Lung_L mean dose", "Models with a result"}
    assert failed(compare([], Expected())).keys() == {"Outcome"}
    assert failed(compare(assessments * 2, Expected())).keys() == {"Outcome"}
