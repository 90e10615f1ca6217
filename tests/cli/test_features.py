import csv
import io
import os
import signal

import numpy as np
import pytest
import SimpleITK as sitk

from sequela.cli.feature_run.workers import Failure, each_apart
from sequela.engine.dicom.reading import read_patient_id
from sequela.engine.features import columns
from sequela.engine.phantoms import BlockChest, Patient, answers, write
from sequela.engine.phantoms.block_chest import TOTAL
from sequela.engine.tables import PATIENT_ID_NAMES, read_table
from sequela.engine.training.feature_table import read_features

MEAN_GY = answers()["Lungs-GTV"].mean_gy


def chest(patient_id, scale=1.0):
    return BlockChest(patient=Patient(patient_id, "Phantom^Blocks"), dose_gy=TOTAL * scale, prescription_gy=60 * scale)


def features_in(path):
    table = read_features(read_table(path, PATIENT_ID_NAMES))
    return {
        row.patient_id: (row, dict(zip(table.names, values, strict=True)))
        for row, values in zip(table.rows, table.values, strict=True)
    }


def test_a_cohort_becomes_one_table_and_a_second_run_adds_to_it(sequela, tmp_path):
    """Two patients share a folder, and a third has a dose that is cut off."""
    dicom, out, clinical = tmp_path / "dicom", tmp_path / "table.parquet", tmp_path / "clinical.csv"
    write([*chest("007").datasets, *chest("=8", 0.9).datasets], dicom / "mixed")
    cut = chest("cut").write(dicom / "cut")[-1]
    cut.write_bytes((whole := cut.read_bytes())[:-100])
    (dicom / "notes.txt").write_text("not DICOM")
    clinical.write_text("Patient ID;KL6\n007;412,5\n")
    command = "features", dicom, "--set", "dose-thresholds", "--out", out, "--clinical", clinical

    first = sequela(*command, status=3)
    assert "cut off" in first.stderr and "[aliases]" in first.stderr and not first.stdout
    found = features_in(out)
    assert found.keys() == {"007", "=8"}
    row, values = found["007"]
    assert (row.course.phantom, row.course.fractions, values["kl6"]) == (True, 30, 412.5)
    assert row.settings.keys() == {"dvh", "dose-thresholds"}
    assert values["dose-thresholds:LV5:original:firstorder:Median"] == -800
    assert values["risk:lung-quantec-2010"] == pytest.approx(1 / (1 + np.exp(3.87 - 0.126 * MEAN_GY)), rel=2e-3)
    assert found["=8"][1][columns.LUNG_MEAN_DOSE] == pytest.approx(0.9 * MEAN_GY, rel=1e-3)

    cut.write_bytes(whole)
    assert "kept from an earlier run: 2" in sequela(*command).stderr
    again = features_in(out)
    assert again.keys() == {"007", "=8", "cut"}
    np.testing.assert_equal(again["007"][1], values)

    clinical.write_text("Patient ID;KL6\n007;500\n")
    assert "kept from an earlier run: 1" in sequela("features", dicom / "mixed", *command[2:]).stderr
    assert {patient: values["kl6"] > 499 for patient, (_, values) in features_in(out).items()} == {
        "007": True,
        "=8": False,
    }


def test_a_mark_that_a_person_made_outlives_the_next_run(sequela, tmp_path):
    dicom, out = tmp_path / "dicom", tmp_path / "table.csv"
    command = "features", dicom, "--set", "dvh", "--out", out
    chest("007").write(dicom / "first")
    out.touch()
    sequela(*command)
    header, row = csv.reader(out.read_text().splitlines())
    row[header.index("patient_id")], row[header.index("treated")] = "7", "Yes"
    with out.open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, row])
    chest("008", 0.9).write(dicom / "second")
    sequela(*command)
    assert {patient: row.treated for patient, (row, _) in features_in(out).items()} == {"007": True, "008": None}

    out.write_text(unclear := out.read_text().replace('"yes"', '"maybe"', 1))
    assert "'maybe' is neither yes nor no" in sequela(*command, status=2).stderr
    assert out.read_text() == unclear


def test_without_a_file_the_table_is_printed(sequela, tmp_path):
    chest("=1").write(tmp_path)
    done = sequela(
        "features", tmp_path, "--set", "ventilation", "--set", "parotids", "--setting", "ventilation.map=jacobian"
    )
    (row,) = csv.DictReader(io.StringIO(done.stdout))
    assert row["patient_id"] == "'=1"
    assert float(row["ventilation:lungs:dose:dvh:Dmean"]) == pytest.approx(MEAN_GY, rel=1e-3)
    assert row["ventilation:lungs:dose:dfh:Dmean"] == ""
    assert "61 of ventilation: The jacobian map needs every phase" in row["missing"]
    assert "has no parotids features" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--set", "dvh"), "No DICOM file"),
        (("--set", "dvh", "--out", "table.xlsx"), ".csv or .parquet"),
        (("--set", "dvh", "--setting", "betti.window=7"), "chosen set"),
    ],
)
def test_a_bad_call_says_what_to_do(sequela, tmp_path, arguments, words):
    assert words in sequela("features", tmp_path, *arguments, status=2).stderr


def test_a_task_that_kills_its_process_fails_alone():
    harmless, deadly, wrong = signal.SIGCHLD, signal.SIGKILL, -1
    results = list(each_apart(signal.raise_signal, [harmless, deadly, harmless, wrong, deadly, harmless], workers=2))
    assert [result for task, result in results if task == harmless] == [None] * 3
    failures = sorted((task, result.message[:19]) for task, result in results if isinstance(result, Failure))
    assert failures == [(wrong, "It failed with OSEr"), *[(deadly, "Its process crashed")] * 2]


def test_a_patient_id_is_found_behind_a_long_start(tmp_path):
    dose = chest("Müller-1").dose
    dose.private_block(0x0009, "Padding", create=True).add_new(1, "OB", os.urandom(100_000))
    assert [read_patient_id(path) for path in write([dose, chest("Müller-1").plan], tmp_path)] == ["Müller-1"] * 2


def test_a_ventilation_map_lies_over_the_ct(sequela, tmp_path):
    BlockChest(position="FFP").write(tmp_path / "dicom")
    assert (
        "Functional mean dose: " in sequela("ventilation", tmp_path / "dicom", "--out", tmp_path / "map.nii.gz").stdout
    )
    image = sitk.ReadImage(tmp_path / "map.nii.gz")
    places = {(-115, -55, -95): 0.16, (115, -55, -95): 0, (117, 63, 95): 0.16, (-90, 30, 60): 0}
    assert [image[image.TransformPhysicalPointToIndex(place)] for place in places] == pytest.approx([*places.values()])
