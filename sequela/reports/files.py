"""A report as files in a folder."""

import re
from pathlib import Path

from pydicom import Dataset

from sequela.engine.assessment import Assessment
from sequela.engine.errors import InputError
from sequela.reports.identity import ReportIdentity
from sequela.reports.pdf import render_pdf
from sequela.reports.sr import structured_report
from sequela.reports.subject import clipped

_PART_BYTES = 64


def file_stem(assessment: Assessment, identity: ReportIdentity) -> str:
    """Patient ID, plan label and revision, safe on any file system. The end of the UID keeps look-alikes apart."""
    parts = (safe_name(assessment.patient.id), safe_name(assessment.plan.label), f"r{identity.revision}")
    return "_".join((*filter(None, parts), identity.sr.instance_uid[-8:]))


def write_report(assessment: Assessment, folder: Path) -> tuple[Path, Path]:
    """Writes the PDF and the SR under new UIDs, and returns their paths in that order."""
    identity = ReportIdentity.new(assessment)
    pdf, sr = render_pdf(assessment, identity), structured_report(assessment, identity)
    return write_pair(folder, file_stem(assessment, identity), pdf, sr)


def write_pair(folder: Path, stem: str, pdf: bytes, sr: Dataset) -> tuple[Path, Path]:
    pdf_path, sr_path = folder / f"{stem}.pdf", folder / f"{stem}.sr.dcm"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        pdf_path.write_bytes(pdf)
        sr.save_as(sr_path, enforce_file_format=True)
    except OSError as error:
        raise InputError(f"Cannot write the report into {folder}: {error.strerror}. Choose another folder.") from error
    return pdf_path, sr_path


def safe_name(text: str) -> str:
    return clipped(re.sub(r"\W+", "-", text), _PART_BYTES).strip("-")
