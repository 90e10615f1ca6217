"""A comparison's PDF, and its files in a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sequela.engine.assessment import Assessment
from sequela.engine.comparison import Comparison
from sequela.reports import wording
from sequela.reports.comparison.content import TITLE, in_words
from sequela.reports.comparison.plots import COLOURS, DASHES, overlaid_dvhs
from sequela.reports.comparison.sr import comparison_sr
from sequela.reports.files import safe_name, write_pair
from sequela.reports.first_page import patient_words
from sequela.reports.identity import ObjectUids, ReportIdentity, derived_uid
from sequela.reports.typeset import typeset_pdf


def identity_of(reports: Sequence[ReportIdentity]) -> ReportIdentity:
    """The same stored reports in the same order always make the same objects, however often they are fetched."""
    source = " ".join(report.sr.instance_uid for report in reports)

    def uids(form: str) -> ObjectUids:
        return ObjectUids(
            series_uid=derived_uid(f"comparison {form} series {source}"),
            instance_uid=derived_uid(f"comparison {form} {source}"),
        )

    return ReportIdentity(
        revision=1,
        created_at=max(report.created_at for report in reports),
        study_uid=reports[0].study_uid,
        sr=uids("sr"),
        pdf=uids("pdf"),
        captures=uids("captures"),
    )


def file_stem(comparison: Comparison, identity: ReportIdentity) -> str:
    return "_".join(filter(None, (safe_name(comparison.patient.id), "comparison", identity.sr.instance_uid[-8:])))


def write_comparison(comparison: Comparison, identity: ReportIdentity, folder: Path) -> tuple[Path, Path]:
    """The paths of the PDF and the SR."""
    pdf, sr = comparison_pdf(comparison, identity), comparison_sr(comparison, identity)
    return write_pair(folder, file_stem(comparison, identity), pdf, sr)


def comparison_pdf(comparison: Comparison, identity: ReportIdentity) -> bytes:
    patient = comparison.patient
    letters = (f"{each.letter}: {each.plan.label}" for each in comparison.plans)
    data = in_words(comparison) | {
        "title": TITLE,
        "running": " · ".join(filter(None, (f"ID {patient.id}", wording.person_name(patient.name), *letters))),
        "created": wording.moment(identity.created_at),
        "patient": patient_words(patient),
        "lines": [{"colour": colour, "dashes": dashes} for colour, dashes in zip(COLOURS, DASHES, strict=True)],
        "dvhs": overlaid_dvhs(comparison),
        "record": _record(comparison, identity),
    }
    return typeset_pdf("comparison/report.typ", data, identity.created_at)


def _record(comparison: Comparison, identity: ReportIdentity) -> list[tuple[str, Any]]:
    """Each plan's own report has the rest of its inputs, and the model cards."""
    plans = zip(comparison.plans, comparison.assessments, strict=True)
    versions = ", ".join(f"{name} {version}" for name, version in comparison.assessments[0].versions.items())
    return [
        *((f"Plan {each.letter}", _inputs(assessment)) for each, assessment in plans),
        ("This report's SR", [identity.sr.instance_uid]),
        ("Software", [versions]),
    ]


def _inputs(assessment: Assessment) -> list[str]:
    return [f"{item.modality} {item.sop_instance_uid}" for item in assessment.inputs if item.modality != "CT"]
