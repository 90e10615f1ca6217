"""Exports that stray from the usual in ways that could change a number unnoticed, or stop a plan for nothing."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from pydicom.uid import EnhancedCTImageStorage, PositronEmissionTomographyImageStorage

from sequela.engine.choices import Choices, checked_choices
from sequela.engine.commissioning import assess_objects
from sequela.engine.dicom.folders import scan
from sequela.engine.errors import InputError
from sequela.engine.phantoms import TINY_MM, BlockChest, HeadNeck, answers, write
from sequela.engine.phantoms.analytic import Box, Ramp, Solid
from sequela.engine.phantoms.block_chest import BODY, LEFT_LUNG, ORGANS, TOTAL
from sequela.engine.phantoms.forms import FORMS
from sequela.engine.phantoms.rt_objects import Group
from sequela.engine.phantoms.scan import item, reference, steps

LUNGS_GY = pytest.approx(answers()["Lungs-GTV"].mean_gy, rel=0.005)


def assessed(datasets, **choices):
    [assessment] = assess_objects(datasets, Choices(**choices))
    return assessment


def codes(assessment):
    return [reason.code for reason in assessment.reasons]


def unprescribed(**fields):
    chest = BlockChest(**fields)
    del chest.plan.DoseReferenceSequence
    return chest


def renamed(**names):
    return BlockChest(organs={names.get(name, name): solid for name, solid in ORGANS.items()})


def test_a_sum_of_plans_that_calls_itself_one_plan_is_still_a_sum():
    datasets = FORMS["Sum of plans with one fractionation"].datasets()
    next(dataset for dataset in datasets if dataset.Modality == "RTDOSE").DoseSummationType = "PLAN"
    plan = assessed(datasets).plan
    assert (plan.fractions, plan.dose_per_fraction_gy) == (30, pytest.approx(2, rel=0.01))


@pytest.mark.parametrize(("factor", "words"), [(1 / 30, "one fraction"), (100, "cGy")])
def test_a_dose_that_no_course_has_is_held_even_with_no_prescription(factor, words):
    datasets = unprescribed(dose_gy=TOTAL * factor).datasets
    held = assessed(datasets)
    assert (held.status, codes(held)) == ("held", ["dose_implausible"])
    assert words in held.reasons[0].message
    assert assessed(datasets, dose_confirmed=True).has_report


def test_a_low_dose_course_for_a_benign_disease_is_not_held():
    assert assessed(unprescribed(dose_gy=TOTAL * (3 / 60), groups=(Group(6, {1: 0}),)).datasets).status == "complete"


def test_a_target_of_another_plan_does_not_set_the_course_dose():
    elsewhere = Solid((Box((100, 120), (-45, -25), (-80, -60)),))  # 14.4 Gy
    organs = {"Lung_R": ORGANS["Lung_R"], "Lung_L": ORGANS["Lung_L"], "PTV_2019": elsewhere}
    held = assessed(BlockChest(organs=organs).datasets)
    assert (held.status, codes(held)) == ("held", ["targets_missed"])

    cautioned = assessed(unprescribed(organs=organs).datasets)
    assert codes(cautioned) == ["targets_missed"]
    for plan in cautioned.plan, assessed(BlockChest(organs=organs).datasets, dose_confirmed=True).plan:
        assert plan.course_dose_source == "D2cc"
        assert plan.course_dose_gy == pytest.approx(TOTAL.at(-158, 114, 124), rel=0.03)


def test_a_dose_in_percent_is_told_from_a_dose_in_shares():
    chest = BlockChest(dose_gy=TOTAL * (100 / 60))
    chest.dose.DoseUnits = "RELATIVE"
    peak = chest.dose.pixel_array.max() * chest.dose.DoseGridScaling
    assert f"peaks at {peak:.0f}, and the plan prescribes 60 Gy" in assessed(chest.datasets).reasons[0].message

    held = assessed(chest.datasets, dose_scale_gy=60)
    assert "is 6,000 Gy" in held.reasons[0].message and "one fraction" not in held.reasons[0].message
    assert [question.choice for question in held.questions] == ["dose_scale_gy", "dose_confirmed"]
    assert assessed(chest.datasets, dose_scale_gy=0.6).organs["Lungs-GTV"].mean_gy == LUNGS_GY


def test_a_scale_for_a_dose_in_gray_is_said_to_be_unused():
    done = assessed(BlockChest().datasets, dose_scale_gy=30)
    assert done.organs["Lungs-GTV"].mean_gy == LUNGS_GY
    assert any("scale" in note and "not used" in note for note in done.notes)
    assert "not used" in assessed(BlockChest(dose_gy=TOTAL * (1 / 30)).datasets, dose_scale_gy=30).reasons[0].message


def test_contours_marked_as_interpolated_count():
    chest = BlockChest()
    for contour in chest.structure_set.ROIContourSequence[0].ContourSequence[1:9]:
        contour.ContourGeometricType = "INTERPOLATED_PLANAR"
    assert assessed(chest.datasets).organs["Lung_R"].volume_cc == pytest.approx(answers()["Lung_R"].volume_cc)


def test_a_fused_pet_that_the_structure_set_also_names_is_not_waited_for():
    chest = BlockChest()
    pet = item(SOPClassUID=PositronEmissionTomographyImageStorage, SOPInstanceUID="2.25.1")
    study = chest.structure_set.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0]
    study.RTReferencedSeriesSequence.append(item(SeriesInstanceUID="2.25.2", ContourImageSequence=[reference(pet)]))
    assert assessed(chest.datasets).status == "complete"


def test_a_slab_does_not_reach_across_a_stretch_with_no_slices():
    slices_mm = np.append(steps(-125, 95, 10), steps(185, 205, 10))
    lung = assessed(BlockChest(slices_mm=slices_mm).datasets).organs["Lung_L"]
    assert lung.volume_cc == pytest.approx(LEFT_LUNG.volume_cc)


def test_an_enhanced_ct_is_refused_by_name(tmp_path):
    image = BlockChest().ct[0]
    image.SOPClassUID = image.file_meta.MediaStorageSOPClassUID = EnhancedCTImageStorage
    write([image], tmp_path)
    [message] = scan([tmp_path]).unreadable
    assert "single slices" in message


@pytest.mark.parametrize("names", [{"Lung_R": "Lung_Ipsi", "Lung_L": "Contralateral lung"}, {"Lung_L": "Lung contra"}])
@pytest.mark.parametrize("position", ["HFS", "FFP"])
def test_ipsilateral_and_contralateral_get_their_sides_from_where_they_lie(names, position):
    done = assessed(replace(renamed(**names), position=position).datasets)
    assert done.status == "complete"
    assert {side: done.organs[side].rois for side in names} == {side: (name,) for side, name in names.items()}


def test_with_no_midline_a_lone_ipsilateral_lung_is_left_to_a_person():
    chest = BlockChest(organs={"Lung_Ipsi": ORGANS["Lung_R"], "GTV": ORGANS["GTV"]}, ct_sent=False)
    held = assessed(chest.datasets)
    assert (held.status, [question.organ for question in held.questions]) == ("held", ["Lung_L", "Lung_R"])


def test_a_gtv_named_after_its_organ_is_taken_from_the_lungs():
    assert assessed(renamed(GTV="GTV-Lung").datasets).organs["Lungs-GTV"].mean_gy == LUNGS_GY


def test_a_second_outline_of_the_body_does_not_hide_the_scans_end():
    outlines = {"BODY": Solid((BODY,)), "Skin": Solid((BODY,))}
    chest = BlockChest(organs=ORGANS | outlines, slices_mm=steps(-45, 125, 10), ct_sent=False)
    assert "cut_off" in codes(assessed(chest.datasets))


@pytest.mark.parametrize("z_mm", [(-80, 40), (-10, 100)])
def test_a_lung_that_is_drawn_only_in_part_gets_no_number(z_mm):
    done = assessed(BlockChest(organs=ORGANS | {"Lung_L": Solid((replace(LEFT_LUNG, z_mm=z_mm),))}).datasets)
    assert codes(done) == ["drawn_in_part"]
    assert done.organs["Lungs-GTV"].mean_gy is None
    assert not any(prediction.has_result for prediction in done.predictions)


def test_an_organ_is_cut_off_though_the_last_slice_has_no_contour():
    chest = BlockChest(slices_mm=steps(-45, 125, 10))
    drawn = {name: chest.outlines(*solid.boxes)[1:] for name, solid in ORGANS.items() if name != "GTV"}
    done = assessed(replace(chest, drawn=drawn).datasets)
    assert (set(codes(done)), done.organs["Heart"].mean_gy) == ({"cut_off"}, None)


def test_a_dose_is_not_ignored_because_the_only_other_plan_is_rejected():
    chest = BlockChest()
    rejected = chest.plan_named("Draft", 50, Group(25, {1: 0}))
    rejected.ApprovalStatus = "REJECTED"
    outcomes = {(one.status, *codes(one)) for one in assess_objects((*chest.without(chest.plan), rejected), Choices())}
    assert outcomes == {("held", "plan_ambiguous"), ("ignored", "plan_rejected")}


def test_both_glands_under_one_sides_name_get_no_number():
    export = HeadNeck(voxel_mm=TINY_MM).export()
    contours = deepcopy(export.structure_set)
    numbers = {roi.ROIName: roi.ROINumber for roi in contours.StructureSetROISequence}
    drawn = {roi.ReferencedROINumber: roi.ContourSequence for roi in contours.ROIContourSequence}
    drawn[numbers["Parotid_L"]].extend(drawn[numbers["Parotid_R"]])
    done = assessed((*export.ct, contours, export.plan, export.dose))
    assert "wrong_side" in codes(done)
    assert {each.organ for each in done.predictions if each.has_result} == {"Parotid_R"}


def test_one_roi_cannot_be_chosen_as_two_organs():
    with pytest.raises(InputError, match="both Lung_R and Lungs"):
        checked_choices({"rois": {"Lung_R": ["A"], "Lungs": ["A"]}})
    assert checked_choices({"rois": {"Lung_R": ["A"], "Lungs": ["A", "B"], "Heart": [], "Lung_L": []}})


def test_limits_for_two_adult_lungs_are_not_set_beside_one_lung_or_a_child():
    one_lung = assessed(FORMS["One lung, pneumonectomy confirmed"].datasets(), pneumonectomy=True)
    assert [row.organ for row in one_lung.guidance] == ["Heart"]
    assert assessed(FORMS["A child's plan"].datasets()).guidance == ()


@pytest.mark.parametrize(("dose", "expected"), [(TOTAL, []), (Ramp(39.3, (0.15, 0.06, 0.09)), ["dvh_differs"])])
def test_a_stored_dvh_that_disagrees_is_a_caution(dose, expected):
    chest = BlockChest()
    dvh = item(
        DVHReferencedROISequence=[item(ReferencedROINumber=2, DVHROIContributionType="INCLUDED")],
        DVHType="DIFFERENTIAL",
        DoseUnits="GY",
        DVHVolumeUnits="CM3",
        DVHData=[round(2 * LEFT_LUNG.mean_gy(dose), 3), round(LEFT_LUNG.volume_cc, 3)],
    )
    chest.dose.update(item(DVHSequence=[dvh], ReferencedStructureSetSequence=[reference(chest.structure_set)]))
    done = assessed(chest.datasets)
    assert (len(done.planning_system_dvhs), codes(done)) == (1, expected)
