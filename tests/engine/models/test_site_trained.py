import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from sequela.engine.assess import assess_case
from sequela.engine.dicom.folders import scan
from sequela.engine.dicom.grouping import group
from sequela.engine.dicom.loading import load_case
from sequela.engine.errors import InputError, Reason
from sequela.engine.features.columns import LUNG_MEAN_DOSE, risk_column
from sequela.engine.features.sets import FEATURE_SETS
from sequela.engine.models.population import Course
from sequela.engine.models.registry import load_models
from sequela.engine.phantoms import write
from sequela.engine.phantoms.cohort import lung_patient, neck_patient
from sequela.engine.training.cohort import Cohort
from sequela.engine.training.feature_table import PlanRow
from sequela.engine.training.folder import write_recalibration
from sequela.engine.training.recalibration import recalibrate
from sequela.engine.training.site_definition import find_definition
from tests.engine.models.linear_models import linear_model, saved

QUANTEC = "lung-quantec-2010"
TEXTURE = "dose-thresholds:LV5:original:glrlm:RLV"
BY_DOSE = {LUNG_MEAN_DOSE: 0.1}


def case_of(member, folder):
    write(member.plan(), folder)
    (plan,) = group(scan([folder]).headers)
    return load_case(plan.manifest)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return case_of(lung_patient(1), tmp_path_factory.mktemp("lung"))


@pytest.fixture
def assessed(case, tmp_path):
    """The model's prediction, and the assessment."""

    def run(model, case=case, **clinical):
        assessment = assess_case(
            case, load_models([saved(model, tmp_path / f"{len(list(tmp_path.iterdir()))}")]), clinical
        )
        return next(one for one in assessment.predictions if one.model == model.id), assessment

    return run


def leaders(assessment):
    return [one.model for one in assessment.predictions if one.leading]


def test_the_risk_interval_and_drivers_are_those_worked_out_by_hand(assessed):
    prediction, assessment = assessed(linear_model(BY_DOSE | {"kl6": 0.002}), kl6="500")
    mean_gy = assessment.organs["Lungs-GTV"].mean_gy
    score = -3 + 0.1 * mean_gy + 0.002 * 500
    assert prediction.value == pytest.approx(expit(score))
    assert prediction.interval == pytest.approx(expit([score - 1.96 * 0.2, score + 1.96 * 0.2]))
    assert {driver.name: driver.contribution for driver in prediction.drivers} == pytest.approx(
        {
            "serum KL-6": expit(score) - expit(score - 0.002 * 490),
            "Dmean of lungs": expit(score) - expit(score - 0.1 * (mean_gy - 10)),
        }
    )
    assert leaders(assessment) == [prediction.model]
    assert assessment.models[-1].performance == "AUC 0.80 (95% interval 0.70 to 0.90), 40 events in 200"


def test_it_computes_only_what_it_needs(assessed, monkeypatch):
    asked = []
    for kind in map(type, FEATURE_SETS.values()):
        monkeypatch.setattr(kind, "measure", lambda one, ask, real=kind.measure: asked.append(ask) or real(one, ask))
    assert assessed(linear_model({TEXTURE: 1}))[0].has_result
    assert [request.wanted for request in asked] == [{("LV5", "original"): {"glrlm": ["RLV"]}}]


def test_it_names_the_input_that_it_lacks_and_the_published_model_leads(assessed):
    prediction, assessment = assessed(linear_model(BY_DOSE | {"kl6": 0.002}))
    assert prediction.reason == "The model needs serum KL-6: enter it as the clinical factor kl6."
    assert leaders(assessment) == [QUANTEC]


def test_it_withholds_for_a_child_and_outside_its_cohort(assessed, case):
    assert "for adults" in assessed(linear_model(BY_DOSE), age="12")[0].reason
    stereotactic = replace(case, plan=case.plan.model_copy(update={"fractions": 5}))
    assert "12 Gy per fraction" in assessed(linear_model(BY_DOSE), stereotactic)[0].reason
    boosted = replace(case, course=replace(case.course, fraction_doses_gy=(1.8, 8.0)))
    assert "Part of this course" in assessed(linear_model(BY_DOSE), boosted)[0].reason


def test_an_organ_with_a_fault_is_never_filled_in_from_the_cohort(assessed, case):
    model = linear_model({TEXTURE: 1, "kl6": 0.002}, fillable=[TEXTURE])
    faulty = replace(case, lungs=replace(case.lungs, fault=Reason("cut_off", "The CT cuts off the lungs.")))
    assert assessed(model, faulty, kl6="500")[0].reason == "The CT cuts off the lungs."
    assert "planning CT is absent" in assessed(model, replace(case, ct_hu=None), kl6="500")[0].reason


def test_a_lung_model_stays_off_page_one_of_a_neck_plan(assessed, tmp_path):
    prediction, _ = assessed(linear_model(BY_DOSE), case_of(neck_patient(1), tmp_path / "neck"))
    assert not prediction.has_result and not prediction.leading


def test_a_fault_in_its_features_costs_only_its_own_number(assessed, monkeypatch):
    monkeypatch.setattr(type(FEATURE_SETS["dose-thresholds"]), "measure", lambda *_: 1 / 0)
    prediction, assessment = assessed(linear_model({TEXTURE: 1}))
    assert "ZeroDivisionError" in prediction.reason
    assert leaders(assessment) == [QUANTEC]


def test_features_of_another_version_give_a_reason(assessed):
    assert "train again" in assessed(linear_model(BY_DOSE, feature_settings={"dvh": '{"version":0}'}))[0].reason


def test_only_a_model_of_the_same_outcome_and_better_than_chance_replaces_the_published_one(assessed):
    prediction, assessment = assessed(linear_model(BY_DOSE, auc_low=0.45))
    assert leaders(assessment) == [QUANTEC] and "better than chance" in prediction.notes[0]
    prediction, assessment = assessed(linear_model(BY_DOSE, endpoint="oesophagitis_grade ≥ 2"))
    assert prediction.endpoint == "Oesophagitis grade"
    assert set(leaders(assessment)) == {QUANTEC, prediction.model}


def test_a_recalibrated_folder_has_its_interval_and_performance(case, tmp_path):
    rng = np.random.default_rng(0)
    published = rng.uniform(0.05, 0.6, 400)
    y = (rng.random(400) < expit(logit(published) - 1)).astype(float)
    rows = tuple(PlanRow(str(number), course=Course(60, 30, "thorax", False)) for number in range(400))
    cohort = Cohort(rows, (risk_column(QUANTEC),), published[:, None], y, True, "grade ≥ 2", (), ())
    result, cohort = recalibrate(cohort, QUANTEC)
    write_recalibration(tmp_path, find_definition(QUANTEC), result, cohort)

    assessment = assess_case(case, load_models([tmp_path]))
    ours = assessment.predictions[0]
    score = -3.87 + 0.126 * assessment.organs["Lungs-GTV"].mean_gy + result.update.intercept
    fitted = expit(logit(published) + result.update.intercept)
    margin = 1.96 / math.sqrt((fitted * (1 - fitted)).sum())
    assert ours.leading and ours.value == pytest.approx(expit(score))
    assert ours.interval == pytest.approx(expit([score - margin, score + margin]), rel=0.01)
    assert f"{int(y.sum())} events in 400" in assessment.models[-1].performance

    validation = tmp_path / "validation.json"
    validation.write_text(validation.read_text().replace('"patients": 400', '"patients": 4000'))
    with pytest.raises(InputError, match="not the validation of"):
        load_models([tmp_path])
