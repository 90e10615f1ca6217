"""`sequela assess` on real exports, against answers worked out apart from Sequela."""

import csv
import json
import math
import shutil

import pydicom
import pytest


def assessed(sequela, *arguments, status=0):
    return json.loads(sequela("assess", *arguments, "--json", status=status).stdout)


def codes(result):
    return {reason["code"] for reason in result["reasons"]}


def risks(result):
    return {(each["model"], each["organ"]): each for each in result["predictions"]}


def assert_organ_matches(found, row):
    assert found["volume_cc"] == pytest.approx(float(row["volume_cc"]), rel=0.02)
    assert found["mean_gy"] == pytest.approx(float(row["mean_gy"]), rel=0.01)
    assert found["v5_pct"] == pytest.approx(float(row["v5_pct"]), abs=1)
    assert found["v20_pct"] == pytest.approx(float(row["v20_pct"]), abs=1)


def expected_rows(folder):
    return list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))


def test_lung(sequela, public_data):
    [result] = assessed(sequela, public_data("lung"))
    assert (result["status"], result["plan"]["fractions"], result["plan"]["site"]) == ("complete", 30, "thorax")
    rows = expected_rows(public_data("lung"))
    assert result["organs"].keys() == {row["organ"] for row in rows}
    for row in rows:
        assert_organ_matches(result["organs"][row["organ"]], row)
    [leading] = [each for each in result["predictions"] if each["leading"]]
    assert leading["model"] == "lung-quantec-2010"
    assert leading["value"] == pytest.approx(1 / (1 + math.exp(3.87 - 0.126 * 11.131)), abs=1e-3)


def test_six_head_and_neck_patients(sequela, public_data):
    results = {result["patient"]["id"]: result for result in assessed(sequela, public_data("head-neck"))}
    rows = expected_rows(public_data("head-neck"))
    assert (len(results), len(rows)) == (6, 12)
    for row in rows:
        result = results[row["case"].replace("pt_", "OPENKBP-")]
        assert_organ_matches(result["organs"][row["organ"]], row)
        assert codes(result) == ({"odd_volume"} if row["case"] == "pt_1" else set())
        lkb = (1 + math.erf((float(row["mean_gy"]) - 39.9) / (0.4 * 39.9) / math.sqrt(2))) / 2
        assert risks(result)["parotid-dijkema-2010", row["organ"]]["value"] == pytest.approx(lkb, abs=0.01)
        assert risks(result)["xerostomia-beetz-2012", None]["leading"]
        assert "submandibular" in risks(result)["xerostomia-lipp-2.2", None]["reason"]


def test_breast_boost_agrees_with_its_planning_system_and_gets_no_risk(sequela, public_data):
    [result] = assessed(sequela, public_data("breast"))
    dose = pydicom.dcmread(public_data("breast") / "rtdose.dcm")
    rois = pydicom.dcmread(public_data("breast") / "rtss.dcm").StructureSetROISequence
    names = {roi.ROINumber: roi.ROIName for roi in rois}
    theirs = {names[dvh.DVHReferencedROISequence[0].ReferencedROINumber]: dvh for dvh in dose.DVHSequence}
    shown = {check["roi"]: check for check in result["planning_system_dvhs"]}
    for organ, roi in ("Heart", "Heart"), ("Lung_L", "Lt Lung"):
        mean_gy = theirs[roi].DVHMeanDose / 100 * 14  # stored in percent of the prescription
        assert result["organs"][organ]["mean_gy"] == pytest.approx(mean_gy, rel=0.02)
        assert result["organs"][organ]["volume_cc"] == pytest.approx(theirs[roi].DVHData[1], rel=0.02)
        assert shown[roi]["their_mean_gy"] == pytest.approx(mean_gy, rel=0.01)
    assert codes(result) == {"ct_slices_missing", "one_lung"}
    for prediction in result["predictions"]:
        assert prediction["value"] is prediction["range"] is None
        assert "14 Gy" in prediction["reason"]


def test_beam_doses_are_added_and_their_empty_total_is_not(sequela, public_data):
    [result] = assessed(sequela, public_data("vendors") / "oncentra-per-beam")
    assert result["status"] == "cautions"
    assert result["plan"]["max_dose_gy"] == pytest.approx(17.17, abs=0.005)


def test_contours_of_another_study_fall_back_to_the_frame_of_reference(sequela, public_data):
    lung = public_data("lung")
    [result] = assessed(sequela, lung / "CT", lung / "RTDOSE.dcm", public_data("vendors") / "xio-lung-structures")
    assert codes(result) == {"structure_set_matched_by_frame", "ct_matched_by_frame", "frame_rerooted"}
    assert result["organs"]["Lungs-GTV"]["rois"] == ["Lung L", "Lung R"]
    assert result["organs"]["Lungs-GTV"]["mean_gy"] == pytest.approx(11.131, rel=0.05)  # the same lungs, drawn again
    assert risks(result)["lung-quantec-2010", None]["condition"] == "if given in 1.5 to 2.5 Gy fractions"
    assert "fractions" in risks(result)["lung-seppenwoolde-2003", None]["reason"]


def test_a_dose_is_never_paired_with_another_patients_contours(sequela, public_data, tmp_path):
    folder = public_data("vendors") / "one-anatomy-four-systems"
    assert {result["status"] for result in assessed(sequela, folder, status=3)} == {"waiting"}

    contours = pydicom.dcmread(next((folder / "eclipse").glob("RS*")))
    contours.PatientID = "2018_Comp_Lung"
    contours.save_as(tmp_path / "contours")
    pinnacle, monaco = (assessed(sequela, tmp_path, folder / name)[0] for name in ("pinnacle-plan1", "monaco-imrt"))
    for result in pinnacle, monaco:
        assert result["needs_confirmation"]
        assert result["organs"]["Lungs-ITV"]["rois"] == ["LUNGS-ITV's"]
    assert pinnacle["organs"]["Lungs-ITV"]["coverage"] == pytest.approx(0.89, abs=0.01)
    assert codes(pinnacle) & {"partly_covered", "not_covered"}


def test_every_vendor_folder_at_once_beside_unreadable_files(sequela, public_data, tmp_path):
    whole = (public_data("lung") / "RTDOSE.dcm").read_bytes()
    (tmp_path / "cut.dcm").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.dcm").touch()
    shutil.copy(public_data("lung") / "expected.csv", tmp_path)
    done = sequela("assess", public_data("vendors"), tmp_path, "--json", status=3)
    assert "cut.dcm" in done.stderr and "empty.dcm" in done.stderr and "expected.csv" not in done.stderr

    by_patient = {}
    for result in json.loads(done.stdout):
        by_patient.setdefault(result["patient"]["id"], []).append(result)
    assert [result["status"] for result in by_patient["999999"]] == ["cautions"]
    assert [codes(result) for result in by_patient["DICOMORIENT"]] == [{"dose_no_pixels"}] * 8
    assert [codes(result) for result in by_patient["HN_VMAT_Planned_1mmRes"]] == [{"dose_single_plane"}]
    assert [codes(result) for result in by_patient["ID"]] == [{"dose_grid_empty"}]
    assert [codes(result) for result in by_patient["WaterCube"]] == [{"structure_set_missing"}]
    assert [result["organs"] for result in by_patient["id11111"]] == [{}]
