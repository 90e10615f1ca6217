"""The validation report shows what validation.json holds."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from pypdf import PdfReader

from sequela.engine.models.recipes.registry import RECIPES
from sequela.engine.training.recalibration import recalibrate
from sequela.engine.training.train import train
from sequela.reports.validation import write_report
from tests.engine.training.cohorts import QUANTEC, QUICK, scheme_cohort, site_cohort

MARKUP = "#panic() *$x$* <b>"


def report_text(folder, result, plots):
    write_report(folder, result)
    assert sorted(path.stem for path in folder.glob("*.svg")) == plots
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in folder.glob("*.svg"))
    text = " ".join(page.extract_text() for page in PdfReader(folder / "validation.pdf").pages)
    return re.sub(r"\s", "", text.replace("−", "-"))


def assert_shown(text, *phrases):
    assert [phrase for phrase in phrases if re.sub(r"\s", "", phrase) not in text] == []


def test_a_risk_model(tmp_path):
    recipe, cohort = RECIPES["radiomics-lasso"], scheme_cohort("radiomics-lasso")
    cohort.x[:, [":LV20:" in name for name in cohort.names]] = float("nan")
    result = train(recipe, replace(cohort, endpoint=MARKUP), recipe.configured(QUICK)).validation
    own = result.performance
    assert_shown(
        report_text(tmp_path, result, ["calibration", "decision", "roc"]),
        f"AUC {own.auc:.2f}",
        "95% interval {:.2f} to {:.2f}".format(*own.auc_interval),
        f"Brier score {own.brier:.3f} {result.mean_dose.performance.brier:.3f}",
        f"gain over it is {result.mean_dose.gain.value:+z.2f}",
        "above 20 Gy – Not run",
        MARKUP,
        *result.cautions,
        *(variant.title for variant in result.variants),
        *(feature.name for feature in result.features),
    )


def test_a_model_of_an_amount(tmp_path):
    recipe = RECIPES["saliva-delta"]
    result = train(recipe, scheme_cohort("saliva-delta"), recipe.configured(QUICK)).validation
    own = result.performance
    assert_shown(report_text(tmp_path, result, ["agreement", "errors"]), f"R² {own.r2:.2f}", f"error {own.mse:.3g}")


@pytest.mark.parametrize("slope", [False, True])
def test_a_recalibration(tmp_path, slope):
    result, _ = recalibrate(site_cohort(200), QUANTEC, slope=slope)
    assert_shown(
        report_text(tmp_path, result, ["calibration", "decision", "roc"]),
        f"Intercept {result.update.intercept:.2f} (95% interval",
        f"Slope {result.update.slope:.2f} (" if slope else "Slope 1, not fitted",
        f"Brier score {result.performance.brier:.3f} {result.update.performance.brier:.3f}",
    )
