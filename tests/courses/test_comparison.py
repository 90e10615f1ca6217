"""Plans side by side, against their single reports."""

import json
import math
from itertools import product

import pytest
from scipy.special import expit

from sequela.engine.assessment import Prediction
from sequela.engine.comparison import compare
from sequela.engine.errors import InputError
from sequela.engine.phantoms import TINY_MM, BlockChest, HeadNeck, Patient, Treatment, primary_and_boost, write
from sequela.engine.phantoms.analytic import Ramp
from sequela.reports.comparison.content import in_words
from sequela.reports.comparison.files import comparison_pdf, write_comparison
from sequela.reports.comparison.sr import comparison_sr
from sequela.reports.identity import ReportIdentity
from tests.courses.plans import assessed, grouped, number, pdf_text, planned, scanned, sr_groups, validated

LUNGS = "Lungs-GTV"
STEEPER = Ramp(33.0, (-0.2, 0.06, 0.12))  # 60 Gy in the tumour too
FIELDS = {"Dmean": "mean_gy", "Dmax": "max_gy", "D95": "d95_gy", "V5Gy": "v5_pct", "V20Gy": "v20_pct"}


@pytest.fixture(scope="module")
def chest():
    return BlockChest()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, chest):
    folder = tmp_path_factory.mktemp("alternatives")
    write([*scanned(chest), *planned(chest, "Usual", 60, 30)], folder / "usual")
    write(planned(chest, "Sparing", 60, 30, dose=STEEPER), folder / "sparing")
    return folder


@pytest.fixture(scope="module")
def pair(folder):
    return assessed(grouped(folder, []))[::-1]


def beside_usual(pair, tmp_path, datasets):
    return compare([pair[0], *assessed(grouped(tmp_path, datasets))])


def risk(comparison, model, organ=None):
    return next(row for row in comparison.risks if (row.model, row.organ) == (model, organ))


def caution_codes(comparison):
    return [reason.code for reason in comparison.cautions]


def test_the_differences_equal_those_of_the_two_single_reports(folder, tmp_path, sequela, program):
    after, before = json.loads(sequela("assess", folder, "--json", "--out", tmp_path / "single").stdout)
    done = sequela("compare", folder / "usual", folder / "sparing", "--json", "--out", tmp_path / "both")
    compared = json.loads(done.stdout)
    assert [(each["letter"], each["plan"]["label"]) for each in compared["plans"]] == [("A", "Usual"), ("B", "Sparing")]

    def figures(report):
        found = {
            (name, metric): structure[field]
            for name, structure in (report["organs"] | report["targets"]).items()
            for metric, field in FIELDS.items()
        }
        found |= {(row["organ"], row["metric"]): row["value"] for row in report["guidance"]}
        lung = report["ventilation"]
        found |= {(LUNGS, "fDmean"): lung["functional_mean_gy"], (LUNGS, "fV20Gy"): lung["fv20_pct"]}
        return found | {each["model"]: 100 * each["value"] for each in report["predictions"] if each["value"]}

    changes = {(row["structure"], row["metric"]): row["plans"][1]["change"] for row in compared["metrics"]}
    changes |= {row["model"]: row["plans"][1]["change"] for row in compared["risks"] if row["plans"][1]["value"]}
    assert changes == pytest.approx({key: figures(after)[key] - value for key, value in figures(before).items()})
    assert changes[LUNGS, "Dmean"] < -1 and changes["lung-quantec-2010"] < -5

    first, second = (
        sr_groups(validated(program, next((tmp_path / "single").glob(f"*{label}*.dcm"))))
        for label in ("Usual", "Sparing")
    )
    groups = sr_groups(validated(program, next((tmp_path / "both").glob("*.dcm"))))
    for label, value, change in [
        ("Pneumonitis, QUANTEC 2010", "122157", "RISK_CHANGE"),
        (LUNGS, "128533", "MEAN_CHANGE"),
        (LUNGS, "V20", "V20_CHANGE"),
        (LUNGS, "FMEAN", "FMEAN_CHANGE"),
    ]:
        ends = [number(report[label][value]) for report in (first, second)]
        assert [number(groups[f"{letter}: {label}"][value]) for letter in "AB"] == ends
        assert number(groups[f"B: {label}"][change]) == pytest.approx(ends[1] - ends[0], abs=0.002)
        assert change not in groups[f"A: {label}"]
    text = pdf_text(program, next((tmp_path / "both").glob("*.pdf")).read_bytes())
    for words in f"−{-changes['lung-quantec-2010']:.1f} points", f"−{-changes[LUNGS, 'fDmean']:.1f} Gy", "research use":
        assert words in text


def test_a_range_changes_by_what_any_one_patients_risk_does(pair):
    """The phantom is over 63, and Appelt's other four factors are unknown."""
    ratios = product((1, 2.27), (1, 1.87), (1.66,), (1, 1.6), (1, 0.69, 0.62))
    logits = [4 * 1.19 * (plan.organs[LUNGS].mean_gy / 34.4 - 1) for plan in pair]
    effects = [math.log(math.prod(chosen)) for chosen in ratios]
    changes = [100 * (expit(logits[1] + effect) - expit(logits[0] + effect)) for effect in effects]
    figure = risk(compare(pair), "lung-appelt-2014").plans[1]
    low, high = figure.change_range
    assert figure.change is None
    assert low - 1e-9 <= min(changes) < low + 0.1 and high == pytest.approx(max(changes))


def test_ranges_over_different_factors_are_not_subtracted(pair, folder):
    smoker = assessed(grouped(folder, [])[:1], clinical={"smoking": "current"})
    figure = risk(compare([pair[0], *smoker]), "lung-appelt-2014").plans[1]
    assert figure.range and (figure.change, figure.change_range) == (None, None)
    assert "different clinical factors" in figure.reason


def test_a_condition_on_either_risk_is_a_condition_on_the_change(pair, tmp_path, chest, program):
    comparison = beside_usual(pair, tmp_path, [*scanned(chest), planned(chest, "X", 60, 30, dose=STEEPER)[1]])
    comparison = compare(comparison.assessments[::-1])
    condition = "if given in 1.5 to 2.5 Gy fractions"
    figure = risk(comparison, "lung-quantec-2010").plans[1]
    assert (figure.condition, figure.change_condition) == (None, condition) and figure.change > 0
    assert in_words(comparison)["risks"]["rows"][0]["cells"][2]["condition"] == condition
    identity = ReportIdentity.new(pair[0])
    change = sr_groups(comparison_sr(comparison, identity))["B: Pneumonitis, QUANTEC 2010"]["RISK_CHANGE"]
    assert change.ContentSequence[0].TextValue == condition
    assert risk(comparison, "lung-seppenwoolde-2003").plans[1].change is None


def test_a_plan_outside_a_model_gets_its_reason_and_no_change(pair, tmp_path, chest):
    comparison = beside_usual(pair, tmp_path, [*scanned(chest), *planned(chest, "SBRT", 54, 3)])
    figure = risk(comparison, "lung-quantec-2010").plans[1]
    assert (figure.value, figure.change) == (None, None) and "18 Gy a fraction" in figure.reason
    assert caution_codes(comparison) == ["schedules_differ"]
    assert figure.reason in in_words(comparison)["risks"]["footnotes"]


def test_an_effective_dose_is_not_subtracted_from_a_physical_one(pair, tmp_path, chest):
    comparison = beside_usual(pair, tmp_path, [*scanned(chest), *planned(chest, "X", 60, 30, DoseType="EFFECTIVE")])
    assert "dose_types_differ" in caution_codes(comparison)
    assert {row.plans[1].change for row in (*comparison.metrics, *comparison.risks)} == {None}


def test_plans_on_different_cts_compare_with_a_caution(pair, tmp_path):
    comparison = beside_usual(pair, tmp_path, BlockChest("breath-hold").datasets)
    assert caution_codes(comparison) == ["contours_differ"]
    assert risk(comparison, "lung-quantec-2010").plans[1].change == pytest.approx(0, abs=0.01)


def test_a_changed_or_absent_model_is_not_subtracted(pair):
    cards = tuple(card.model_copy(update={"version": "2"}) for card in pair[1].models)
    kept = tuple(each for each in pair[1].predictions if each.model != "lung-seppenwoolde-2003")
    comparison = compare([pair[0], pair[1].model_copy(update={"models": cards, "predictions": kept})])
    for model, words in ("lung-quantec-2010", "has changed"), ("lung-seppenwoolde-2003", "not in use"):
        figure = risk(comparison, model).plans[1]
        assert figure.change is None and words in figure.reason


def test_each_gland_is_compared_with_itself(tmp_path, program):
    neck = HeadNeck(voxel_mm=TINY_MM)
    treatments = [Treatment("1", 70, 35, sparing=0), Treatment("2", 70, 35), Treatment("3", 30, 10)]
    plans = assessed(grouped(tmp_path, [each for one in treatments for each in neck.export(one).datasets]))
    comparison = compare(plans)
    for gland in "Parotid_L", "Parotid_R":
        values = [each.value for plan in plans for each in plan.predictions if each.organ == gland]
        _, spared, palliative = risk(comparison, "parotid-dijkema-2010", gland).plans
        assert spared.change == pytest.approx(100 * (values[1] - values[0]))
        assert "at least 50 Gy" in palliative.reason
    validated(program, write_comparison(comparison, ReportIdentity.new(plans[0]), tmp_path)[1])


def test_markup_in_a_name_stays_text(pair, program):
    label = "#panic() *x* $a$"
    named = pair[1].model_copy(update={"plan": pair[1].plan.model_copy(update={"label": label})})
    assert label in pdf_text(program, comparison_pdf(compare([pair[0], named]), ReportIdentity.new(named)))


def test_what_cannot_be_compared_is_refused(pair):
    stranger = pair[1].model_copy(update={"patient": pair[1].patient.model_copy(update={"id": "OTHER"})})
    for plans, words in (pair[:1], "2 to 4"), (pair[:1] * 2, "twice"), ([pair[0], stranger], "patient ids"):
        with pytest.raises(InputError, match=words):
            compare(plans)


def test_the_command_takes_its_order_from_only(folder, sequela):
    lines = sequela("compare", folder, "--only", "Usual", "--only", "Sparing").stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:3]] == [["A", "Usual"], ["B", "Sparing"]]
    assert any("Functional mean dose" in line for line in lines)


def test_the_command_compares_whole_courses(folder, tmp_path, sequela):
    phantom = primary_and_boost()
    write(phantom.datasets, tmp_path)
    compared = json.loads(sequela("compare", folder / "usual", tmp_path, "--sum", "--json").stdout)
    [mean] = (row for row in compared["metrics"] if (row["structure"], row["metric"]) == (LUNGS, "Dmean"))
    assert mean["plans"][1]["value"] == pytest.approx(phantom.answers[LUNGS].mean_gy, rel=0.01)


def test_the_command_says_why_it_cannot_compare(folder, tmp_path, chest, sequela):
    assert "Add an alternative" in sequela("compare", folder / "usual", status=2).stderr
    write(planned(chest, "Relative", 60, 30, DoseUnits="RELATIVE"), tmp_path / "held")
    assert "relative units" in sequela("compare", folder / "usual", tmp_path / "held", status=3).stderr
    BlockChest("2", Patient("OTHER")).write(tmp_path / "stranger")
    assert "patient ids" in sequela("compare", folder / "usual", tmp_path / "stranger", status=2).stderr


def test_a_score_and_a_quantity_change_in_their_own_units(pair):
    def scored(plan, score, saliva_g):
        results = (
            Prediction(model="svm", kind="score", endpoint="Pneumonitis", value=score),
            Prediction(model="saliva", kind="quantity", endpoint="Saliva", value=saliva_g, unit="g"),
        )
        return plan.model_copy(update={"predictions": results})

    comparison = compare([scored(pair[0], 0.62, 1.5), scored(pair[1], 0.4, 1.75)])
    assert [row["cells"][2]["text"] for row in in_words(comparison)["risks"]["rows"]] == ["−0.22", "+0.25\xa0g"]
    groups = sr_groups(comparison_sr(comparison, ReportIdentity.new(pair[0])))
    assert number(groups["B: Pneumonitis, svm"]["SCORE_CHANGE"]) == -0.22
    assert number(groups["B: Saliva, saliva"]["QUANTITY_CHANGE"]) == 0.25
