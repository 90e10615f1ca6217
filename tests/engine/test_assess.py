"""Which model leads, what unknown factors do, the guidance, and holds that need a choice."""

import math
from dataclasses import replace
from functools import cache
from statistics import NormalDist

import numpy as np
import pytest

from sequela.engine.assess import assess_case
from sequela.engine.assessment import Assessment
from sequela.engine.choices import Choices
from sequela.engine.commissioning import assess_objects
from sequela.engine.dicom.folders import scan
from sequela.engine.dicom.grouping import group
from sequela.engine.dicom.loading import LastScan, load_case
from sequela.engine.models.check_values import NO_RISK_FACTORS
from sequela.engine.phantoms import TINY_MM, BlockChest, HeadNeck, answers, write
from sequela.engine.phantoms.analytic import Solid
from sequela.engine.phantoms.block_chest import BODY, ORGANS, TOTAL
from sequela.engine.phantoms.rt_objects import Group
from sequela.reports.first_page import in_words

GENTLE = TOTAL * (2 / 3)  # 40 Gy to the tumour


@pytest.fixture(scope="module")
def case_of(tmp_path_factory):
    @cache
    def load(name):
        phantom = {
            "chest": lambda: BlockChest(dose_gy=GENTLE, prescription_gy=40, groups=(Group(20, {1: 0}),)),
            "neck": lambda: HeadNeck(voxel_mm=TINY_MM).export(),
        }[name]()
        folder = tmp_path_factory.mktemp(name)
        write(phantom.datasets, folder)
        return load_case(group(scan([folder]).headers)[0].manifest)

    return load


def predicted(case, **clinical):
    return {each.model: each for each in assess_case(case, clinical=clinical).predictions}


def leaders(predictions):
    return {model for model, prediction in predictions.items() if prediction.leading}


def logistic(logit):
    return 1 / (1 + math.exp(-logit))


def test_an_unknown_factor_gives_the_range_over_its_values(case_of):
    logit = 4 * 1.19 * (answers(deliveries=[(GENTLE, 20)])["Lungs-GTV"].mean_gy / 34.4 - 1)
    known = {name: value for name, value in NO_RISK_FACTORS.items() if name not in ("smoking", "lung_comorbidity")}
    found = predicted(case_of("chest"), **known)
    appelt = found["lung-appelt-2014"]
    assert appelt.value is None
    assert appelt.range == pytest.approx((logistic(logit + math.log(0.62)), logistic(logit + math.log(2.27))), abs=1e-3)
    assert appelt.unknown_factors == ("lung comorbidity", "smoking")
    assert leaders(found) == {"lung-quantec-2010"}

    found = predicted(case_of("chest"), **NO_RISK_FACTORS | {"age": "64"})
    assert found["lung-appelt-2014"].value == pytest.approx(logistic(logit + math.log(1.66)), abs=1e-3)
    assert leaders(found) == {"lung-appelt-2014"}


def test_an_entered_age_outranks_the_header(case_of):
    assert all("17 years old" in each.reason for each in predicted(case_of("chest"), age="17").values())


def test_each_gland_model_reads_its_own_organs(case_of):
    assessment = assess_case(case_of("neck"), clinical={"baseline_dry_mouth": "mild"})
    left, right, submandibulars = (assessment.organs[n].mean_gy for n in ("Parotid_L", "Parotid_R", "Glnd_Submands"))
    values = {(each.model, each.organ): each.value for each in assessment.predictions if each.has_result}
    assert abs(left - right) > 2
    assert values == pytest.approx(
        {
            ("xerostomia-lipp-2.2", None): logistic(
                -2.2951 + 0.0996 * (left**0.5 + right**0.5) + 0.0182 * submandibulars + 0.495
            ),
            ("xerostomia-beetz-2012", None): logistic(-1.443 + 0.047 * min(left, right) + 0.72),
            ("parotid-dijkema-2010", "Parotid_L"): NormalDist(39.9, 0.4 * 39.9).cdf(left),
            ("parotid-dijkema-2010", "Parotid_R"): NormalDist(39.9, 0.4 * 39.9).cdf(right),
        }
    )
    sides = [assessment.organs[f"Glnd_Submand_{side}"] for side in "LR"]
    pooled_gy = sum(side.mean_gy * side.volume_cc for side in sides) / sum(side.volume_cc for side in sides)
    assert submandibulars == pytest.approx(pooled_gy, rel=0.002)


def test_lipp_leads_where_it_applies_and_else_beetz(case_of):
    assert leaders(predicted(case_of("neck"))) == {"xerostomia-lipp-2.2", "parotid-dijkema-2010"}
    assert leaders(predicted(case_of("neck"), postoperative="yes")) == {"xerostomia-beetz-2012", "parotid-dijkema-2010"}
    worse = predicted(case_of("neck"), baseline_dry_mouth="worse")
    assert worse["xerostomia-lipp-2.2"].value and "worse" in worse["xerostomia-beetz-2012"].reason


def test_the_curve_passes_through_the_plan(case_of):
    for name in "chest", "neck":
        for prediction in (each for each in assess_case(case_of(name)).predictions if each.has_result):
            curve = prediction.dose_response
            ends = [np.interp(curve.plan_gy, *zip(*side, strict=True)) for side in (curve.lowest, curve.highest)]
            assert ends == pytest.approx(prediction.range or [prediction.value] * 2, abs=1e-3)


def test_page_one_says_what_a_single_figure_leaves_out(case_of):
    [lung] = in_words(assess_case(case_of("chest")))["cards"]
    assert "(Appelt 2014). To narrow that, enter: lung comorbidity" in lung["remarks"][-1]
    assert in_words(assess_case(case_of("chest"), clinical=NO_RISK_FACTORS))["cards"][0]["remarks"] == []

    assert "Not for postoperative treatment." in in_words(assess_case(case_of("neck")))["cards"][0]["remarks"]
    known = assess_case(case_of("neck"), clinical={"postoperative": "no", "baseline_dry_mouth": "none"})
    assert in_words(known)["cards"][0]["remarks"] == []


def test_a_kept_scan_serves_only_the_plans_that_were_made_on_it(case_of):
    last_scan = LastScan()
    first, again, other = (
        load_case(case_of(name).manifest, last_scan=last_scan) for name in ("chest", "chest", "neck")
    )
    assert again.ct_hu is first.ct_hu
    assert np.array_equal(other.ct_hu.values, case_of("neck").ct_hu.values)
    assert other.organs.keys() == case_of("neck").organs.keys()


def test_with_no_ct_the_picture_shows_the_body():
    [assessment] = assess_objects(
        BlockChest(organs=ORGANS | {"Body": Solid((BODY,))}, ct_sent=False).datasets, Choices()
    )
    assert np.array_equal(*assessment.picture.body_mm, BODY.corners)


def test_an_assessment_survives_being_stored(case_of):
    stored = assess_case(case_of("neck")).model_dump_json()
    assert Assessment.model_validate_json(stored).model_dump_json() == stored


@pytest.mark.parametrize(
    ("dose_gy", "fractions", "rows"),
    [
        (60, 30, ["QUANTEC Lungs-GTV Dmean above", "QUANTEC Lungs-GTV V20Gy above", "QUANTEC Heart V25Gy above"]),
        (54, 3, ["HyTEC Lungs-GTV Dmean above", "HyTEC Lungs-GTV V20Gy above"]),
        (60, 8, []),
        (20, 5, []),
        (16, 8, []),
    ],
)
def test_guidance_is_given_only_for_the_courses_that_it_was_written_for(dose_gy, fractions, rows):
    chest = BlockChest(dose_gy=TOTAL * (dose_gy / 60), prescription_gy=dose_gy, groups=(Group(fractions, {1: 0}),))
    [assessment] = assess_objects(chest.datasets, Choices())
    assert [f"{row.source} {row.organ} {row.metric} {row.verdict}" for row in assessment.guidance] == rows


def renamed(**names):
    return replace(BlockChest(), organs={names.get(name, name): solid for name, solid in ORGANS.items()})


@pytest.mark.parametrize(
    ("chest", "code", "candidates"),
    [
        (renamed(Lung_L="Lung_L2"), "roi_unmatched", ["Lung_L2"]),
        (renamed(Lung_L="Lt Lung", Heart="Left Lung"), "roi_ambiguous", ["Lt Lung", "Left Lung"]),
    ],
)
def test_a_doubtful_name_holds_the_plan_until_a_person_chooses(chest, code, candidates):
    [held] = assess_objects(chest.datasets, Choices())
    assert (held.status, held.reasons[0].code, held.organs) == ("held", code, {})
    assert [(q.organ, [each.value for each in q.candidates]) for q in held.questions] == [("Lung_L", candidates)]

    [done] = assess_objects(chest.datasets, Choices(rois={"Lung_L": (candidates[0],)}))
    assert done.organs["Lungs-GTV"].mean_gy == pytest.approx(answers()["Lungs-GTV"].mean_gy, rel=0.005)
    assert done.choices == (f"Lung_L is {candidates[0]}",)

    [ruled_out] = assess_objects(chest.datasets, Choices(rois={"Lung_L": ()}))
    assert "one_lung" in [reason.code for reason in ruled_out.reasons]
    assert not any(prediction.has_result for prediction in ruled_out.predictions)


def test_one_lung_under_the_name_of_both_gets_no_number():
    chest = replace(BlockChest(), organs={"Lungs": ORGANS["Lung_R"], "GTV": ORGANS["GTV"]})
    [assessment] = assess_objects(chest.datasets, Choices())
    assert [reason.code for reason in assessment.reasons] == ["one_lung"]
    assert assessment.organs["Lungs-GTV"].mean_gy is None
    assert not any(prediction.has_result for prediction in assessment.predictions)


def test_lungs_less_the_ptv_are_used_last_and_with_a_caution():
    lungs = ORGANS["Lung_R"] + ORGANS["Lung_L"] - ORGANS["GTV"]
    [assessment] = assess_objects(BlockChest(organs={"Lungs-PTV": lungs, "PTV": ORGANS["GTV"]}).datasets, Choices())
    assert [reason.code for reason in assessment.reasons] == ["lungs_less_ptv"]
    assert "Mean dose of Lungs-PTV" in assessment.predictions[0].inputs
