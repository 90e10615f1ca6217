"""The job that turns a revision's inputs into a stored assessment and its report."""

import io
import shutil
import time
from dataclasses import asdict
from pathlib import Path

from pydicom import Dataset
from sqlalchemy import select
from sqlalchemy.orm import Session

from sequela.engine import assess as engine
from sequela.engine.assessment import Assessment
from sequela.engine.dicom.manifest import Manifest
from sequela.reports import pdf
from sequela.reports.dicom import encapsulated_pdf
from sequela.reports.files import file_stem
from sequela.reports.identity import ReportIdentity
from sequela.reports.sr import structured_report
from sequela.store.catalogue import enter_report
from sequela.store.files import make_folder, write_durably
from sequela.store.instances import require_files
from sequela.store.layout import revision_folder
from sequela.store.tables import SENDABLE, DecisionRow, JobRow, PlanState, RevisionRow
from sequela.workflow import jobs, revisions
from sequela.workflow.aliases import site_aliases
from sequela.workflow.models import active_models, warm_up_models
from sequela.workflow.node import Node
from sequela.workflow.reports import ReportFile, queue_deliveries

_CRASHED = "This plan's assessment crashed twice, so it was made without trained models. Assess it again to retry."


def warm_up(node: Node) -> None:
    """Also refuses a site's broken alias at the start, not at the first plan."""
    warm_up_models(node)
    site_aliases(node)
    engine.warm_up()
    pdf.warm_up()


def run(node: Node, job: JobRow) -> None:
    with node.store.reading() as session:
        revision = session.get(RevisionRow, job.revision_id)
        if revision is None:
            raise jobs.LostClaim
        manifest = Manifest.model_validate_json(revision.manifest)
        signed_choices = _signed(session, job.plan_id, manifest.choices.described())
        replaces = _replaced_report(session, job.plan_id)
    require_files(node.store, manifest.headers)  # a folder that is not mounted must not hold the plan

    # A trained model that exhausts the worker's memory or time must not cost the plan its report.
    is_last_try = job.crashes >= jobs.MAX_CRASHES - 1
    assessment = engine.assess(
        manifest,
        root=node.store.root,
        models=active_models(node, _CRASHED if is_last_try else None),
        aliases=site_aliases(node),
        clinical=revision.clinical,
    ).model_copy(update={"revision": revision.number, "choices": signed_choices})
    identity = ReportIdentity.new(assessment, replaces) if assessment.has_report else None

    # Each attempt has its own folder, so a worker that lost its claim cannot touch the files of the one that won.
    location = f"{revision_folder(job.plan_id, revision.id)}/{job.attempt}"
    folder = node.store.root / location
    try:
        _write(folder, _rendered(assessment, identity))
        _commit(node, job, assessment, identity, location)
    except jobs.LostClaim, OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    for attempt in range(1, job.attempt):
        shutil.rmtree(folder.with_name(str(attempt)), ignore_errors=True)


def _signed(session: Session, plan_id: int, choices: tuple[str, ...]) -> tuple[str, ...]:
    decisions = session.scalars(select(DecisionRow).filter_by(plan_id=plan_id).order_by(DecisionRow.id))
    signatures = {
        decision.text: f" ({decision.made_by}, {time.strftime('%Y-%m-%d %H:%M %Z', time.localtime(decision.made_at))})"
        for decision in decisions
    }
    return tuple(choice + signatures.get(choice, "") for choice in choices)


def _replaced_report(session: Session, plan_id: int) -> ReportIdentity | None:
    """The last report that could have gone out, since that is the one that readers have; else the last one kept."""
    identity = session.scalar(
        select(RevisionRow.identity)
        .where(RevisionRow.plan_id == plan_id, RevisionRow.identity.is_not(None))
        .order_by(RevisionRow.state.in_(SENDABLE).desc(), RevisionRow.number.desc())
        .limit(1)
    )
    return ReportIdentity.model_validate_json(identity) if identity else None


def _rendered(assessment: Assessment, identity: ReportIdentity | None) -> dict[ReportFile, bytes]:
    files: dict[ReportFile, bytes] = {"assessment.json": assessment.model_dump_json().encode()}
    if identity:
        files["report.pdf"] = pdf.render_pdf(assessment, identity)
        files["sr.dcm"] = _encoded(structured_report(assessment, identity))
        files["pdf.dcm"] = _encoded(encapsulated_pdf(assessment, identity, files["report.pdf"]))
    return files


def _encoded(dataset: Dataset) -> bytes:
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def _write(folder: Path, files: dict[ReportFile, bytes]) -> None:
    make_folder(folder)
    for name, content in files.items():
        write_durably(folder / name, content)


def _needs_rois(assessment: Assessment) -> bool:
    has_risk = any(prediction.leading and prediction.has_result for prediction in assessment.predictions)
    return not has_risk and any(question.choice == "rois" for question in assessment.questions)


def _commit(node: Node, job: JobRow, assessment: Assessment, identity: ReportIdentity | None, location: str) -> None:
    """The report's UIDs are fixed here, before anything is sent."""
    state: PlanState = "unconfirmed" if identity and assessment.needs_confirmation else assessment.status
    with jobs.finishing(node.store, job) as session:
        revision = session.get_one(RevisionRow, job.revision_id)
        revision.location = location
        revision.needs_rois = state in SENDABLE and _needs_rois(assessment)
        if identity:
            revision.identity, revision.file_stem = identity.model_dump_json(), file_stem(assessment, identity)
            enter_report(session, revision.id, node.store.root, location)
        reasons = [asdict(reason) for reason in assessment.reasons]
        questions = [question.model_dump(mode="json") for question in assessment.questions]
        revisions.finish(session, revision, state, reasons, questions)
        if state in SENDABLE:
            queue_deliveries(session, revision, [destination.name for destination in node.settings.destinations])
            if node.settings.features.sets:
                jobs.enqueue(session, "extract", job.plan_id, revision.id)
