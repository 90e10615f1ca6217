"""The patient and study of an assessment as valid DICOM, and the attributes that all our objects share."""

import re

from pydicom import Dataset

from sequela import __version__
from sequela.engine.assessment import Assessment
from sequela.reports import wording
from sequela.reports.identity import MANUFACTURER, ReportIdentity

UTF_8 = "ISO_IR 192"

_NOT_IN_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\\]")


def stamp(report: Dataset, assessment: Assessment, identity: ReportIdentity) -> None:
    """Marks the object as ours, files it in the patient's study, and dates it by the identity, not by the clock.

    A value that DICOM does not allow is left empty: cut short, it could name another order or study.
    """
    patient, study = assessment.patient, assessment.study
    report.SpecificCharacterSet = UTF_8
    report.PatientID = one_line(patient.id)
    if patient.issuer:  # without it, an archive may file the report under another patient
        report.IssuerOfPatientID = one_line(patient.issuer)
    report.PatientName = _person_name(patient.name)
    report.PatientBirthDate = _date(patient.birth_date)
    report.PatientSex = patient.sex.upper() if patient.sex.upper() in ("F", "M", "O") else ""
    report.StudyInstanceUID = identity.study_uid
    report.StudyID = _short_string(study.id)
    report.AccessionNumber = _short_string(study.accession_number)
    report.StudyDate = _date(study.date)
    report.StudyTime = _time(study.time)
    report.ReferringPhysicianName = ""
    report.Manufacturer = report.ManufacturerModelName = MANUFACTURER
    report.SoftwareVersions = __version__
    report.SeriesDescription = clipped(
        f"Sequela risk report r{identity.revision}: {one_line(assessment.plan.label)}", 64
    )
    for event in ("InstanceCreation", "Series", "Content"):
        setattr(report, f"{event}Date", f"{identity.created_at:%Y%m%d}")
        setattr(report, f"{event}Time", f"{identity.created_at:%H%M%S}")
    # highdicom notes itself here with the time of day, which would make a retry differ.
    report.pop("ContributingEquipmentSequence", None)


def one_line(text: str) -> str:
    return _NOT_IN_A_LINE.sub(" ", text).strip()


def clipped(text: str, limit: int) -> str:
    """To `limit` bytes: the standard counts characters, but many archives and validators count bytes."""
    return text.encode()[:limit].decode(errors="ignore").rstrip()


def _short_string(text: str) -> str:
    line = one_line(text)
    return line if len(line.encode()) <= 16 else ""


def _person_name(name: str) -> str:
    """At most three scripts, each of five parts and 64 characters."""
    scripts = [script.split("^") for script in one_line(name).split("=")[:3]]
    return "=".join("^".join([*parts[:4], " ".join(parts[4:])]).rstrip("^ ")[:64] for parts in scripts).rstrip("=")


def _date(text: str) -> str:
    day = wording.calendar_date(text)
    return f"{day:%Y%m%d}" if day and 1000 <= day.year < 3000 else ""


def _time(text: str) -> str:
    digits = text.strip().replace(":", "")
    return digits if re.fullmatch(r"([01][0-9]|2[0-3])([0-5][0-9]([0-5][0-9](\.[0-9]{1,6})?)?)?", digits) else ""
