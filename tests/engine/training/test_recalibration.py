"""A site whose risks differ from a published model's by a known amount gets that amount back."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from sequela.engine.errors import InputError
from sequela.engine.models.population import Course
from sequela.engine.models.registry import published_models, read_definition
from sequela.engine.training.folder import write_recalibration
from sequela.engine.training.recalibration import recalibrate
from sequela.engine.training.site_definition import find_definition
from tests.engine.training.cohorts import QUANTEC, site_cohort


@pytest.mark.parametrize(("intercept", "slope"), [(0.8, 1), (-0.2, 0.5)])
def test_the_site_s_correction_is_recovered(intercept, slope):
    result, _ = recalibrate(site_cohort(8000, intercept, slope), QUANTEC, slope=slope != 1)
    update = result.update
    assert (update.intercept, update.slope) == pytest.approx((intercept, slope), abs=0.1)
    assert result.performance.calibration_slope == pytest.approx(slope, abs=0.1)
    assert (update.performance.calibration_intercept, update.performance.calibration_slope) == pytest.approx(
        (0, 1), abs=0.1
    )
    assert update.performance.brier < result.performance.brier


@pytest.mark.parametrize("model", published_models(), ids=lambda model: model.definition.id)
def test_the_model_file_gives_the_corrected_risk_even_when_recalibrated_twice(tmp_path, model):
    result, cohort = recalibrate(site_cohort(200, 0.8, 0.7), QUANTEC, slope=True)
    original = model.definition
    doses = [25.0] * len(original.doses)
    for _ in range(2):
        write_recalibration(tmp_path, original, result, cohort)
        written = read_definition(tmp_path / "model.toml")
        expected = expit(result.update.intercept + result.update.slope * logit(original.probability(doses, 0.3)))
        assert written.probability(doses, 0.3) == pytest.approx(expected)
        assert (written.population, written.terms) == (original.population, original.terms)
        assert written.id != original.id
        original = written


def test_phantoms_give_a_report_and_no_model_file(tmp_path):
    cohort = site_cohort(200)
    cohort = replace(cohort, rows=tuple(replace(row, course=Course(60, 30, None, True)) for row in cohort.rows))
    write_recalibration(tmp_path, find_definition(QUANTEC), *recalibrate(cohort, QUANTEC))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cohort.csv", "validation.json"]


def test_patients_without_a_prediction_are_left_out():
    cohort = site_cohort(200)
    cohort.x[:7] = np.nan
    assert recalibrate(cohort, QUANTEC)[0].left_out == {"no predicted risk": 7}


def test_what_cannot_be_recalibrated_is_refused():
    cohort = site_cohort(200)
    with pytest.raises(InputError, match="between 0 and 1"):
        recalibrate(replace(cohort, x=100 * cohort.x), QUANTEC)
    with pytest.raises(InputError, match="would reverse the model"):
        recalibrate(replace(cohort, y=1 - cohort.y), QUANTEC, slope=True)
    with pytest.raises(InputError, match="would be infinite"):
        recalibrate(replace(cohort, y=1.0 * (cohort.x[:, 0] > 0.2)), QUANTEC, slope=True)
    with pytest.raises(InputError, match=f"with --risk. It has risk:{QUANTEC}"):
        recalibrate(cohort, "lung-appelt-2014")
    with pytest.raises(InputError, match="one of lung-appelt-2014"):
        find_definition("quantec")
