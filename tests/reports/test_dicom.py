"""The three kinds of DICOM object, judged by dicom3tools and dcmtk."""

import io
import subprocess

import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sequela.engine.assessment import Patient, Study
from sequela.engine.choices import Choices
from sequela.engine.commissioning import assess_objects
from sequela.engine.phantoms import BlockChest
from sequela.reports.dicom import encapsulated_pdf, secondary_captures
from sequela.reports.identity import ReportIdentity
from sequela.reports.pdf import render_pdf
from sequela.reports.sr import structured_report
from tests.reports import examples
from tests.reports.examples import NAMES, STUDY_UID, changed, lung

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def objects(assessment, identity):
    document = encapsulated_pdf(assessment, identity, render_pdf(assessment, identity))
    return [structured_report(assessment, identity), document, secondary_captures(assessment, identity)[0]]


def encoded(dataset):
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def validated(program, tmp_path_factory):
    """The object as read back from a file that the outside validators accept."""

    def validate(dataset):
        path = tmp_path_factory.mktemp("object") / "object.dcm"
        path.write_bytes(encoded(dataset))
        verdict = subprocess.run([program("dciodvfy"), path], capture_output=True, errors="replace", check=False)
        assert [line for line in verdict.stderr.splitlines() if "Error" in line] == []
        assert verdict.returncode == 0
        if dataset.Modality == "SR":
            dump = subprocess.run([program("dsrdump"), "+Pl", path], capture_output=True, encoding="utf-8", check=True)
            assert not [line for line in dump.stderr.splitlines() if "VR checker does not support" not in line]
            assert all(part in dump.stdout for part in str(dataset.PatientName).split("="))
        return pydicom.dcmread(path)

    return validate


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_objects_are_valid_in_the_patients_study_with_the_name_intact(validated, name):
    assessment = examples.named(name, revision=2, picture=None, plan=changed(lung().plan, label="Лёгкое 左肺 " * 6))
    identity = ReportIdentity.new(assessment, replaces=ReportIdentity.new(lung()))
    written = [validated(dataset) for dataset in objects(assessment, identity)]
    for dataset in written:
        assert (dataset.PatientName, dataset.PatientID) == (name, "LU-0042")
        assert (dataset.StudyInstanceUID, dataset.StudyDate, dataset.AccessionNumber) == (STUDY_UID, "20250604", "A123")
        assert (dataset.SpecificCharacterSet, dataset.Manufacturer) == ("ISO_IR 192", "Sequela")
    assert len({dataset.SeriesInstanceUID for dataset in written}) == 3


def test_the_ids_issuer_and_the_inputs_reach_the_objects(validated):
    chest = BlockChest()
    chest.structure_set.IssuerOfPatientID = "St Mary"
    [assessment] = assess_objects(chest.datasets, Choices())
    written = [validated(dataset) for dataset in objects(assessment, ReportIdentity.new(assessment))]
    assert [dataset.IssuerOfPatientID for dataset in written] == ["St Mary"] * 3
    sources = {item.ReferencedSOPInstanceUID for item in written[1].SourceInstanceSequence}
    assert sources == {dataset.SOPInstanceUID for dataset in chest.datasets}


@pytest.mark.parametrize("example", [examples.bare, examples.crowded])
def test_the_emptiest_and_the_fullest_reports_are_valid(validated, example):
    for dataset in objects(example(), ReportIdentity.new(example())):
        validated(dataset)


@pytest.mark.parametrize(
    ("patient", "study", "expected"),
    [
        ({"sex": "U"}, {}, {"PatientSex": ""}),
        ({"sex": "f"}, {}, {"PatientSex": "F"}),
        (
            {"birth_date": "1958.03.07"},
            {"date": "2025-06-04"},
            {"PatientBirthDate": "19580307", "StudyDate": "20250604"},
        ),
        ({"birth_date": "00000000"}, {"date": "ANON"}, {"PatientBirthDate": "", "StudyDate": ""}),
        ({"birth_date": "00010101"}, {"date": "20250230"}, {"PatientBirthDate": "", "StudyDate": ""}),
        ({}, {"time": "10:15:00.25"}, {"StudyTime": "101500.25"}),
        ({}, {"time": "256199"}, {"StudyTime": ""}),
        ({}, {"id": "x" * 17, "accession_number": "9" * 32}, {"StudyID": "", "AccessionNumber": ""}),
        ({"name": "Anonymous"}, {}, {"PatientName": "Anonymous"}),
        ({"name": "A\\B^C\x00"}, {}, {"PatientName": "A B^C"}),
        ({"name": "a^b^c^d^e^f^g"}, {}, {"PatientName": "a^b^c^d^e f g"}),
        ({"name": "N" * 80}, {}, {"PatientName": "N" * 64}),
    ],
)
def test_malformed_values_of_real_exports_give_valid_objects(validated, patient, study, expected):
    assessment = changed(examples.bare(), patient=Patient(id="P", **patient), study=Study(uid=STUDY_UID, **study))
    identity = ReportIdentity.new(assessment)
    for dataset in (structured_report(assessment, identity), encapsulated_pdf(assessment, identity, b"%PDF-")):
        written = validated(dataset)
        assert {keyword: str(written[keyword].value) for keyword in expected} == expected


@pytest.mark.parametrize("uid", ["", "1.2.840.0123.5", "anonymous", "1." + "2" * 70])
def test_an_unusable_study_uid_gives_one_valid_study_for_all_revisions(validated, uid):
    inputs = tuple(changed(item, study_uid=uid) for item in examples.inputs())
    assessment = lung(study=Study(uid=uid), inputs=inputs)
    first, second = (validated(structured_report(assessment, ReportIdentity.new(assessment))) for _ in range(2))
    assert first.StudyInstanceUID == second.StudyInstanceUID


@settings(max_examples=20)
@given(text=st.text(max_size=16))
def test_any_text_gives_a_valid_sr(validated, text):
    assessment = changed(
        examples.bare(),
        patient=Patient(id=text, name=text, birth_date=text, sex=text),
        study=Study(uid=text, id=text, date=text, time=text, accession_number=text),
        plan=changed(lung().plan, label=text),
        targets={text: examples.structure(text, 5)},
        predictions=(changed(examples.QUANTITY, unit=text, condition=text),),
        notes=(text,),
    )
    validated(structured_report(assessment, ReportIdentity.new(assessment)))


def test_a_name_of_over_64_bytes_stays_whole():
    """DICOM allows 64 characters for each script. dciodvfy counts bytes, so it is no judge of this name."""
    name = "Константинопольская^Александра^Владимировна"
    report = structured_report(examples.named(name), ReportIdentity.new(lung()))
    assert pydicom.dcmread(io.BytesIO(encoded(report))).PatientName == name


@pytest.mark.parametrize("extra", [b"", b"\n"], ids=["one parity", "the other"])
def test_the_pdf_comes_back_out_unchanged(program, tmp_path, extra):
    pdf = render_pdf(examples.bare(), ReportIdentity.new(lung())) + extra
    (tmp_path / "in.dcm").write_bytes(encoded(encapsulated_pdf(lung(), ReportIdentity.new(lung()), pdf)))
    subprocess.run([program("dcm2pdf"), tmp_path / "in.dcm", tmp_path / "out.pdf"], capture_output=True, check=True)
    assert (tmp_path / "out.pdf").read_bytes() == pdf


def test_captures_are_the_pages_in_order():
    identity = ReportIdentity.new(lung())
    first, second = secondary_captures(lung(), identity)
    assert (first.InstanceNumber, second.InstanceNumber) == (1, 2)
    assert (first.SOPInstanceUID, second.SOPInstanceUID) == (identity.page_uid(1), identity.page_uid(2))
    assert first.pixel_array.shape == (1754, 1240, 3)  # A4 at 150 pixels per inch
    assert first.pixel_array[0, 0].tolist() == [255, 255, 255]
    assert first.pixel_array.mean() < second.pixel_array.mean() - 10  # only page one has the dark CT


def test_a_retry_gives_the_same_bytes():
    identity = ReportIdentity.new(lung())
    stored = ReportIdentity.model_validate_json(identity.model_dump_json())
    assert list(map(encoded, objects(lung(), identity))) == list(map(encoded, objects(lung(), stored)))
