"""Plans added up into a course, against the block chest's analytic answers."""

import json
from dataclasses import replace
from statistics import NormalDist

import pytest
from pydicom import dcmread
from pydicom.uid import generate_uid

from sequela.engine.dicom.folders import scan
from sequela.engine.dicom.grouping import group
from sequela.engine.dicom.loading import load_case
from sequela.engine.phantoms import BlockChest, Patient, answers, primary_and_boost, write
from sequela.engine.phantoms.analytic import Box, Ramp, Solid
from sequela.engine.phantoms.block_chest import ORGANS, TOTAL
from sequela.engine.phantoms.scan import reference
from sequela.engine.summing import summed
from tests.courses.plans import added_up, assessed, codes_of, grouped, planned, prediction, scanned

LUNGS = "Lungs-GTV"
QUANTEC, SEPPENWOOLDE = "lung-quantec-2010", "lung-seppenwoolde-2003"


@pytest.fixture(scope="module")
def chest():
    return BlockChest()


def mean_eqd2_gy(plan, organ=LUNGS):
    case = load_case(plan.manifest)
    return case.measure(case.organs[organ], "EQD2_Dmean").value


def test_a_primary_and_its_boost_match_the_analytic_doses(tmp_path):
    phantom = primary_and_boost()
    [plan] = summed(grouped(tmp_path, phantom.datasets))
    [course] = assessed([plan])
    for name, answer in phantom.answers.items():
        organ = course.organs[name]
        assert organ.mean_gy == pytest.approx(answer.mean_gy, rel=0.01)
        assert organ.d95_gy == pytest.approx(answer.d95_gy, rel=0.01)
        assert organ.v20_pct == pytest.approx(answer.v20_pct, rel=0.01)
        assert mean_eqd2_gy(plan, name) == pytest.approx(answer.mean_eqd2_gy, rel=0.01)
    assert (course.status, course.plan.label, course.plan.fractions) == ("complete", "Primary + Boost", 30)
    assert [(part.label, part.course_dose_gy, part.fractions) for part in course.plan.parts] == [
        ("Primary", 45, 25),
        ("Boost", 15, 5),
    ]
    lkb = NormalDist(30.8, 0.37 * 30.8).cdf(phantom.answers[LUNGS].mean_eqd2_gy)
    assert prediction(course, SEPPENWOOLDE).value == pytest.approx(lkb, rel=0.01)
    assert "3 Gy a fraction" in prediction(course, QUANTEC).reason, "the boost is outside this model's population"


def test_each_plan_is_converted_before_the_sum(tmp_path, chest):
    """With a stereotactic boost, converting the sum would be wrong by far more than the tolerance."""
    [plan] = summed(grouped(tmp_path, [*scanned(chest), *planned(chest, "A", 36, 24), *planned(chest, "B", 24, 2)]))
    apart = answers(deliveries=[(TOTAL * 0.6, 24), (TOTAL * 0.4, 2)])[LUNGS].mean_eqd2_gy
    assert answers(deliveries=[(TOTAL, 26)])[LUNGS].mean_eqd2_gy < 0.8 * apart
    assert mean_eqd2_gy(plan) == pytest.approx(apart, rel=0.01)


def test_the_command_adds_only_when_asked_and_points_out_the_sum(tmp_path, sequela):
    phantom = primary_and_boost()
    write(phantom.datasets, tmp_path)
    alone = json.loads(sequela("assess", tmp_path, "--json").stdout)
    assert [(each["plan"]["label"], each["reasons"][0]["code"]) for each in alone] == [
        ("Boost", "sum_due"),
        ("Primary", "sum_due"),
    ]
    [course] = json.loads(sequela("assess", tmp_path, "--sum", "--json").stdout)
    assert course["organs"][LUNGS]["mean_gy"] == pytest.approx(phantom.answers[LUNGS].mean_gy, rel=0.01)
    assert course["reasons"] == []


@pytest.mark.parametrize(
    ("one", "other", "is_due"),
    [
        (("Lung", 46, 23), ("Lung 2", 14, 7), True),
        (("Phase 1", 30, 15), ("Phase 2", 30, 15), True),
        (("Lung", 50, 25), ("Lung_Bst", 20, 2), True),
        (("VMAT", 60, 30), ("IMRT", 60, 30), False),
        (("Standard", 60, 30), ("Short", 55, 20), False),
        (("Standard", 60, 30), ("SBRT", 34, 1), False),
        (("Radical", 70, 35), ("Palliative", 30, 10), False),
        (("Boost VMAT", 10, 5), ("Boost IMRT", 16, 8), False),
        (("Lymph 1", 60, 30), ("Lymph 2", 60, 30), False),
    ],
)
def test_a_sum_looks_due_for_parts_and_not_for_alternatives(tmp_path, chest, one, other, is_due):
    plans = grouped(tmp_path, [chest.structure_set, *planned(chest, *one), *planned(chest, *other)])
    assert [("sum_due" in {reason.code for reason in plan.manifest.cautions}) for plan in plans] == [is_due] * 2


def test_plans_on_different_cts_are_refused(tmp_path, chest, sequela):
    other = BlockChest("rescan")
    write([*scanned(chest), *planned(chest, "A", 46, 23), *scanned(other), *planned(other, "B", 14, 7)], tmp_path)
    course, *parts = json.loads(sequela("assess", tmp_path, "--sum", "--json", status=3).stdout)
    assert (course["status"], course["reasons"][0]["code"], course["organs"]) == ("held", "different_cts", {})
    assert [part["status"] for part in parts] == ["complete"] * 2


def test_two_scans_in_one_frame_of_reference_are_different_cts(tmp_path):
    chest, other = BlockChest(), BlockChest("breath-hold")
    second = [*scanned(other), *planned(other, "B", 14, 7)]
    for dataset in second:
        for element in dataset.iterall():
            if element.keyword in ("FrameOfReferenceUID", "ReferencedFrameOfReferenceUID"):
                element.value = chest.scan.frame_of_reference
    course, *parts = added_up(tmp_path, [*scanned(chest), *planned(chest, "A", 46, 23), *second])
    assert codes_of(course) == ["different_cts"]
    assert all(part.has_report for part in parts)


def test_a_plan_on_another_ct_is_left_out_and_named(tmp_path, chest):
    old = BlockChest("last year")
    datasets = [*primary_and_boost(chest).datasets, *scanned(old), *planned(old, "Old", 60, 30)]
    course, other = added_up(tmp_path, datasets)
    assert (course.plan.label, codes_of(course), other.plan.label) == ("Primary + Boost", ["different_cts"], "Old")
    assert "'Old'" in course.reasons[0].message


def test_patients_and_qa_plans_are_never_mixed_in(tmp_path, chest):
    stranger = BlockChest("2", Patient("OTHER"))
    check = planned(chest, "QA", 60, 30)
    check[0].PlanIntent = "VERIFICATION"
    results = added_up(tmp_path, [*primary_and_boost(chest).datasets, *check, *stranger.datasets])
    assert {(each.patient.id, each.plan.label, each.status) for each in results} == {
        ("OTHER", "Blocks", "complete"),
        ("PHANTOM-BLOCKS", "Primary + Boost", "complete"),
        ("PHANTOM-BLOCKS", "QA", "ignored"),
    }


@pytest.mark.parametrize(
    ("boost", "words"),
    [
        (lambda chest: planned(chest, "B", 14, 7)[:1], "Waiting for the RTDOSE"),
        (lambda chest: planned(chest, "B", 14, 7, DoseUnits="RELATIVE"), "relative units"),
        (lambda chest: planned(chest, "B", 14, 7, dose=TOTAL * (2 / 60)), "prescribes 14 Gy"),
    ],
    ids=["no dose", "relative dose", "one fraction's dose"],
)
def test_a_part_that_cannot_be_assessed_holds_the_course(tmp_path, chest, boost, words):
    course, *_ = added_up(tmp_path, [*scanned(chest), *planned(chest, "A", 46, 23), *boost(chest)])
    assert (course.status, codes_of(course), course.organs) == ("held", ["part_not_ready"], {})
    assert "Plan 'B'" in course.reasons[0].message and words in course.reasons[0].message


def test_a_parts_caution_comes_with_its_name(tmp_path, chest):
    short = planned(chest, "B", 14, 7, dose=TOTAL * (10 / 60))
    [course] = added_up(tmp_path, [*scanned(chest), *planned(chest, "A", 46, 23), *short])
    assert codes_of(course) == ["prescription_differs"]
    assert course.reasons[0].message.startswith("Plan 'B': The plan prescribes 14 Gy")


def test_unknown_fractions_leave_the_physical_sum_and_a_conditional_risk(tmp_path, chest):
    [course] = added_up(tmp_path, [*scanned(chest), *planned(chest, "A", 46, 23), planned(chest, "B", 14, 7)[1]])
    assert course.organs[LUNGS].mean_gy == pytest.approx(answers()[LUNGS].mean_gy, rel=0.01)
    assert "part_fractions_unknown" in codes_of(course)
    assert (course.plan.fractions, course.plan.dose_per_fraction_gy) == (None, None)
    assert course.plan.approval != "APPROVED"
    assert prediction(course, QUANTEC).condition and prediction(course, QUANTEC).value
    assert "fractions" in prediction(course, SEPPENWOOLDE).reason


def test_a_known_large_fraction_rules_out_the_conditional_risk(tmp_path, chest):
    [course] = added_up(tmp_path, [*scanned(chest), planned(chest, "A", 46, 23)[1], *planned(chest, "B", 14, 2)])
    assert "7 Gy a fraction" in prediction(course, QUANTEC).reason


def test_a_boost_elsewhere_keeps_its_own_fraction_size(tmp_path):
    """It gives 6 Gy a fraction to its own target, but only 2 in the tumour, which is the hottest target of the sum."""
    chest = BlockChest(organs=ORGANS | {"PTV_node": Solid((Box((70, 110), (12, 48), (40, 80)),))})
    boost = planned(chest, "B", 18, 3, dose=Ramp(12, (6 / 90, 0, 0)))
    [course] = added_up(tmp_path, [*scanned(chest), *planned(chest, "A", 50, 25), *boost])
    assert course.plan.course_dose_source == "median dose of GTV"
    assert "6 Gy a fraction" in prediction(course, QUANTEC).reason


def test_effective_doses_add_only_to_each_other(tmp_path, chest):
    boost = planned(chest, "B", 14, 7, DoseType="EFFECTIVE")
    course, *_ = added_up(tmp_path / "mixed", [*scanned(chest), *planned(chest, "A", 46, 23), *boost])
    assert (course.status, codes_of(course)) == ("held", ["dose_types_differ"])
    [course] = added_up(
        tmp_path / "alike", [*scanned(chest), *planned(chest, "A", 46, 23, DoseType="EFFECTIVE"), *boost]
    )
    assert (course.plan.dose_type, codes_of(course)) == ("EFFECTIVE", ["physical_only"])
    assert not any(each.has_result for each in course.predictions)


def test_of_two_structure_sets_the_fuller_is_used_until_a_person_chooses(tmp_path, chest):
    fuller = replace(chest, organs=ORGANS | {"PTV_boost": ORGANS["GTV"]}).structure_set_named("Boost contours")
    datasets = [*scanned(chest), fuller, *planned(chest, "A", 46, 23), *planned(chest, "B", 14, 7, contours=fuller)]
    [course] = added_up(tmp_path, datasets)
    assert (codes_of(course), "PTV_boost" in course.targets) == (["structure_sets_differ"], True)
    assert len(course.questions[0].candidates) == 2
    [chosen] = added_up(tmp_path, datasets, structure_set_uid=chest.structure_set.SOPInstanceUID)
    assert (codes_of(chosen), "PTV_boost" in chosen.targets) == ([], False)


def test_plans_given_in_the_same_sessions_are_converted_together(tmp_path, chest):
    datasets = [*scanned(chest), *planned(chest, "Tangents", 36, 30), *planned(chest, "Nodes", 24, 30)]
    [unsure] = added_up(tmp_path, datasets)
    assert (codes_of(unsure), unsure.plan.fractions) == (["parts_may_be_concurrent"], 60)
    [course] = added_up(tmp_path, datasets, fractions=30)
    assert (codes_of(course), course.plan.fractions) == ([], 30)
    assert course.plan.dose_per_fraction_gy == pytest.approx(2, rel=0.01)
    lkb = NormalDist(30.8, 0.37 * 30.8).cdf(answers()[LUNGS].mean_eqd2_gy)
    assert prediction(course, SEPPENWOOLDE).value == pytest.approx(lkb, rel=0.01)


@pytest.mark.parametrize(
    ("choice", "code"), [({"fractions": 30}, "course_fractions"), ({"dose_scale_gy": 2}, "choice_is_for_a_part")]
)
def test_a_choice_that_a_course_cannot_honour_is_refused(tmp_path, choice, code):
    course, *_ = added_up(tmp_path, primary_and_boost().datasets, **choice)
    assert (course.status, codes_of(course)) == ("held", [code])


def test_two_whole_courses_are_added_with_a_caution(tmp_path, chest):
    [course] = added_up(tmp_path, [*scanned(chest), *planned(chest, "A", 60, 30), *planned(chest, "B", 55, 20)])
    assert codes_of(course) == ["parts_may_be_alternatives"]


def planning_systems_sum(chest, *parts):
    dose = planned(chest, "Sum", 60, 30, DoseSummationType="MULTI_PLAN")[1]
    dose.ReferencedRTPlanSequence = [reference(plan) for plan, _ in parts]
    return dose


def test_the_planning_systems_own_sum_is_never_counted_twice(tmp_path, chest):
    primary, boost = planned(chest, "A", 46, 23), planned(chest, "B", 14, 7)
    theirs = planning_systems_sum(chest, primary, boost)
    ours, left_alone = added_up(tmp_path / "all", [*scanned(chest), *primary, *boost, theirs])
    assert ours.organs[LUNGS].mean_gy == pytest.approx(answers()[LUNGS].mean_gy, rel=0.01)
    assert (len(ours.plan.parts), left_alone.plan.dose_summation) == (2, "MULTI_PLAN")
    refused, *_ = added_up(tmp_path / "some", [*scanned(chest), *primary, boost[0], theirs])
    assert codes_of(refused) == ["dose_overlap"]


def test_a_planning_systems_sum_can_be_a_part(tmp_path, chest):
    primary, boost = planned(chest, "A", 46, 23), planned(chest, "B", 14, 7)
    theirs = planning_systems_sum(chest, primary, boost)
    [course] = added_up(tmp_path, [*scanned(chest), primary[0], boost[0], theirs, *planned(chest, "C", 6, 3)])
    assert (course.plan.label, course.plan.fractions) == ("A + B + C", 33)
    assert course.organs[LUNGS].mean_gy == pytest.approx(1.1 * answers()[LUNGS].mean_gy, rel=0.01)


def test_a_real_plan_split_in_two_adds_up_to_itself(tmp_path, public_data):
    """A third of the dose goes to a second plan, whose grid keeps only every other row and column."""
    lung = public_data("lung")
    datasets = []
    for label, share, step in ("First", 2 / 3, 1), ("Second", 1 / 3, 2):
        plan, dose = dcmread(lung / "RTPLAN.dcm"), dcmread(lung / "RTDOSE.dcm")
        plan.RTPlanLabel, plan.SOPInstanceUID, dose.SOPInstanceUID = label, generate_uid(), generate_uid()
        plan.pop("DoseReferenceSequence", None)
        dose.ReferencedRTPlanSequence = [reference(plan)]
        values = dose.pixel_array[:, ::step, ::step]
        dose.PixelData, (_, dose.Rows, dose.Columns) = values.tobytes(), values.shape
        dose.PixelSpacing = [step * mm for mm in dose.PixelSpacing]
        dose.DoseGridScaling = f"{share * dose.DoseGridScaling:.8e}"
        datasets += [plan, dose]
    write(datasets, tmp_path)
    headers = scan([lung]).headers
    [whole] = assessed(group(headers))
    contoured = [header for header in headers if header.modality in ("CT", "RTSTRUCT")]
    [course] = assessed(summed(group([*contoured, *scan([tmp_path]).headers])))
    for metric in "mean_gy", "v20_pct":
        assert getattr(course.organs[LUNGS], metric) == pytest.approx(getattr(whole.organs[LUNGS], metric), rel=0.01)
