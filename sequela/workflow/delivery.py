"""The job that takes one stored report to one destination."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.uid import ComprehensiveSRStorage, EncapsulatedPDFStorage, SecondaryCaptureImageStorage
from sqlalchemy import func, select, update

from sequela.config import Destination, ReportForm
from sequela.scp.sender import PassingFailure, PermanentFailure, echo, send
from sequela.store.files import write_durably
from sequela.store.tables import JobRow, RevisionRow
from sequela.workflow import jobs, revisions
from sequela.workflow.node import Node
from sequela.workflow.reports import Report, read_reports, select_reports

# A destination that does not answer gets at most a quarter of a worker's time.
_REST_FACTOR = 3
_CLASS_OF_FORM = {"sr": ComprehensiveSRStorage, "pdf": EncapsulatedPDFStorage, "sc": SecondaryCaptureImageStorage}


def run(node: Node, job: JobRow) -> None:
    destination = next((each for each in node.settings.destinations if each.name == job.target), None)
    if destination is None:
        raise PermanentFailure(
            "The running node's settings have no destination of this name; restart it if they changed"
        )
    reports = read_reports(node, select_reports().where(RevisionRow.id == job.revision_id))
    if not reports:
        raise jobs.LostClaim
    if why := _why_withdrawn(node, reports[0]):
        with jobs.finishing(node.store, job, "cancelled", why):
            return
    if not reports[0].stands:  # the change may be taken back, and then this report is due again
        raise PassingFailure(f"The plan has changed since this report was made: its state is {reports[0].plan_state}")
    if _earlier_one_is_on_its_way(node, job):
        raise PassingFailure("An earlier report of this plan is still being sent")

    started = time.monotonic()
    try:
        _deliver(node, reports[0], destination)
    except PassingFailure:
        _rest(node, job, _REST_FACTOR * (time.monotonic() - started))
        raise
    with jobs.finishing(node.store, job):
        return


def check(destination: Destination, calling_ae_title: str) -> None:
    """Raises as a delivery would, and sends no report."""
    if destination.folder:
        with _writing_to(destination.folder):
            tempfile.TemporaryFile(dir=destination.folder, prefix=".").close()
    else:
        echo([_CLASS_OF_FORM[form] for form in destination.send], destination, calling_ae_title)


def dicom_objects(report: Report, form: ReportForm) -> list[Dataset]:
    """The same UIDs every time. Pages are drawn only for whoever asks for them."""
    if form == "sc":
        from sequela.reports.dicom import secondary_captures

        return secondary_captures(report.assessment(), report.identity())
    return [dcmread(report.path("sr.dcm" if form == "sr" else "pdf.dcm"))]


def _deliver(node: Node, report: Report, destination: Destination) -> None:
    if destination.folder:
        _drop(report, destination.folder)
    else:
        datasets = [dataset for form in dict.fromkeys(destination.send) for dataset in dicom_objects(report, form)]
        send(datasets, destination, node.settings.dicom.ae_title)


def _drop(report: Report, folder: Path) -> None:
    # The folder is never created here: if a share is not mounted, the PDF would land where nobody looks.
    target = folder / f"{report.file_stem}.pdf"
    content = report.path("report.pdf").read_bytes()
    with _writing_to(folder):
        write_durably(target, content, mode=0o640)


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PassingFailure(f"The folder {folder} cannot be written: {error.strerror}") from error


def _why_withdrawn(node: Node, report: Report) -> str | None:
    if report.plan_state == "ignored":
        return "The plan was set aside"
    later = (RevisionRow.plan_id == report.plan_id) & (RevisionRow.number > report.revision)
    with node.store.reading() as session:
        number = session.scalar(select(func.max(RevisionRow.number)).where(later, RevisionRow.finished_at.is_not(None)))
    return revisions.replaced_by(number) if number else None


def _earlier_one_is_on_its_way(node: Node, job: JobRow) -> bool:
    running = select(JobRow.id).filter_by(plan_id=job.plan_id, kind=job.kind, target=job.target, state="running")
    with node.store.reading() as session:
        return session.scalar(running.where(JobRow.id < job.id).limit(1)) is not None


def _rest(node: Node, job: JobRow, rest_s: float) -> None:
    until = time.time() + min(rest_s, jobs.LONGEST_RETRY_WAIT_S)
    waiting = update(JobRow).filter_by(state="queued", queue=job.queue, target=job.target)
    with node.store.writing() as session:
        session.execute(waiting.where(JobRow.not_before < until).values(not_before=until, wake_at=0))
