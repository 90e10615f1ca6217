"""The report of one plan, as a PDF or as pictures of its pages."""

from typing import Any

import numpy as np

from sequela.engine.assessment import Assessment, Patient, PlanSummary, Raster, SlicePicture, Study
from sequela.reports import wording
from sequela.reports.first_page import first_page
from sequela.reports.identity import ReportIdentity
from sequela.reports.later_pages import later_pages
from sequela.reports.sr import structured_report
from sequela.reports.typeset import typeset_pages, typeset_pdf

_TEMPLATE = "templates/report.typ"


def render_pdf(assessment: Assessment, identity: ReportIdentity) -> bytes:
    """PDF/A. The same arguments give the same bytes."""
    return typeset_pdf(_TEMPLATE, _content(assessment, identity), identity.created_at)


def render_pages(assessment: Assessment, identity: ReportIdentity, pixels_per_inch: float = 150) -> list[bytes]:
    """Each page as a PNG file."""
    return typeset_pages(_TEMPLATE, _content(assessment, identity), pixels_per_inch)


def _content(assessment: Assessment, identity: ReportIdentity) -> dict[str, Any]:
    assert assessment.has_report
    patient = assessment.patient
    running = (f"ID {patient.id}", wording.person_name(patient.name), assessment.plan.label)
    return {
        "title": wording.TITLE,
        "running": " · ".join((f"Revision {identity.revision}", *filter(None, running))),
        "is_effective": wording.is_effective(assessment.plan),
        "cautions": [reason.message for reason in assessment.reasons],
        "first": first_page(assessment, identity),
        "later": later_pages(assessment, identity),
    }


def warm_up() -> None:
    """Loads the fonts and DICOM tables, so that the first report is as quick as the rest. Call it after any fork."""
    raster = Raster(values=np.eye(2), extent_mm=(0, 1, 0, 1))
    assessment = Assessment(
        status="complete",
        patient=Patient(id=""),
        study=Study(),
        plan=PlanSummary(key="", label=""),
        picture=SlicePicture(z_mm=0, ct_hu=raster, dose_gy=raster, outlines_mm={}),
    )
    identity = ReportIdentity.new(assessment)
    render_pdf(assessment, identity)
    structured_report(assessment, identity)
