import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sequela.engine.assessment import Patient
from sequela.engine.errors import InputError
from sequela.reports.files import file_stem, write_report
from sequela.reports.identity import ReportIdentity
from tests.reports.examples import bare, changed


def named(patient_id, label):
    return changed(bare(), patient=Patient(id=patient_id), plan=changed(bare().plan, label=label))


def test_reports_stay_in_the_folder_and_never_overwrite(tmp_path):
    folder = tmp_path / "new" / "reports"
    written = [write_report(named("../P 1", "a/b"), folder) for _ in range(2)]
    assert len(list(folder.iterdir())) == 4
    pdf, sr = written[0]
    assert pdf.name.startswith("P-1_a-b_r1_")
    assert pdf.read_bytes().startswith(b"%PDF")
    assert pydicom.dcmread(sr).PatientID == "../P 1"


def test_a_folder_that_cannot_be_made_is_an_input_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write the report"):
        write_report(bare(), tmp_path / "file")


@given(st.text(max_size=300), st.text(max_size=300))
def test_any_text_gives_a_safe_name(patient_id, label):
    assessment = named(patient_id, label)
    stem = file_stem(assessment, ReportIdentity.new(assessment))
    assert len(stem.encode()) < 200
    assert stem.isprintable()
    assert not set(stem) & set('/\\:*?"<>|. ')
