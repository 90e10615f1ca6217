"""The catalogue of reports that DICOM queries search."""

import re
import unicodedata
from pathlib import Path

from pydicom import dcmread
from sqlalchemy import insert
from sqlalchemy.orm import Session

from sequela.engine.dicom.files import text
from sequela.store.tables.catalogue import ReportObjectRow

COLUMN_OF_KEYWORD = {
    "PatientID": "patient_id",
    "PatientName": "patient_name",
    "PatientBirthDate": "birth_date",
    "PatientSex": "sex",
    "StudyInstanceUID": "study_uid",
    "StudyID": "study_id",
    "StudyDate": "study_date",
    "StudyTime": "study_time",
    "AccessionNumber": "accession_number",
    "SeriesInstanceUID": "series_uid",
    "Modality": "modality",
    "SeriesNumber": "series_number",
    "SeriesDescription": "series_description",
    "SeriesDate": "content_date",
    "SeriesTime": "content_time",
    "SOPInstanceUID": "instance_uid",
    "SOPClassUID": "sop_class_uid",
    "InstanceNumber": "instance_number",
    "ContentDate": "content_date",
    "ContentTime": "content_time",
}


def enter_report(session: Session, revision_id: int, root: Path, location: str) -> None:
    """List the DICOM objects in a revision's folder. Whether they are served follows the revision's state."""
    for path in sorted((root / location).glob("*.dcm")):
        dataset = dcmread(path, specific_tags=list(COLUMN_OF_KEYWORD))
        values = {column: text(dataset, keyword) for keyword, column in COLUMN_OF_KEYWORD.items()}
        values |= {"location": f"{location}/{path.name}", "folded_name": folded_name(values["patient_name"])}
        session.execute(insert(ReportObjectRow), {"revision_id": revision_id, **values})


def folded_name(name: str) -> str:
    """In one letter case and Unicode form, without empty parts at the end of a script."""
    return re.sub(r"[ ^]+(?==|$)", "", unicodedata.normalize("NFKC", name).lower()).rstrip("=")
