"""C-FIND, C-GET and C-MOVE of our own reports. Only a named reader is given the contexts that lead here."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from pydicom import Dataset, dcmread
from pydicom.uid import UID, ComprehensiveSRStorage, EncapsulatedPDFStorage
from pynetdicom import build_context, evt
from pynetdicom.presentation import PresentationContext
from pynetdicom.sop_class import (  # type: ignore[attr-defined]
    StudyRootQueryRetrieveInformationModelFind,
    StudyRootQueryRetrieveInformationModelGet,
    StudyRootQueryRetrieveInformationModelMove,
)

from sequela.config import Settings
from sequela.engine.errors import InputError
from sequela.scp.identifiers import Request
from sequela.scp.sender import PLAIN_SYNTAXES, call_options
from sequela.scp.status import Status, error_comment
from sequela.store import audit, report_search
from sequela.store.database import Store, Unavailable

log = logging.getLogger(__name__)

QUERY_CLASSES = (
    StudyRootQueryRetrieveInformationModelFind,
    StudyRootQueryRetrieveInformationModelMove,
    StudyRootQueryRetrieveInformationModelGet,
)
REPORT_CLASSES = {ComprehensiveSRStorage: "SR", EncapsulatedPDFStorage: "PDF"}

Answers = Iterator[tuple[int | Dataset, Dataset | None]]


def retrieval_contexts() -> list[PresentationContext]:
    reports = [build_context(sop_class, PLAIN_SYNTAXES) for sop_class in REPORT_CLASSES]
    for context in reports:
        context.scu_role = context.scp_role = True  # for C-GET, the caller stores
    return [*(build_context(sop_class, PLAIN_SYNTAXES) for sop_class in QUERY_CLASSES), *reports]


class Retrieval:
    """Its methods are pynetdicom's handlers, and yield what that asks for."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._store, self._ae_title = store, settings.dicom.ae_title
        peers = [*(destination.peer for destination in settings.destinations), *settings.dicom.move_destinations]
        self._destinations = {peer.ae_title: (peer.host, peer.port, call_options(peer)) for peer in peers if peer}

    def find(self, event: evt.Event) -> Answers:
        try:
            request = Request.of(event)
            with self._store.reading() as session:
                matches = report_search.find(session, request.level, request.query)
            if matches:  # a PACS may poll all day
                patients = request.query.get("PatientID", ())
                what = f"Searched the reports by C-FIND at level {request.level}; matches: {len(matches)}"
                audit.record(self._store, _caller(event), "view", what, patient_id=next(iter(patients), None))
        except (InputError, Unavailable) as error:
            yield _failure(event, error, Status.OUT_OF_RESOURCES), None
            return
        pending = Status.PENDING_WITHOUT_SOME_KEYS if request.has_unknown_keys else Status.PENDING
        for match in matches:
            if event.is_cancelled:
                yield Status.CANCELLED, None
                return
            yield pending, request.answer(match, self._ae_title)

    def get(self, event: evt.Event) -> Iterator[Any]:
        yield from self._retrieve(event, "by C-GET")

    def move(self, event: evt.Event) -> Iterator[Any]:
        title = (event.move_destination or "").strip()
        if title not in self._destinations:
            log.warning("%s asked for a move to %r, which is not a destination in the settings", _caller(event), title)
            yield None, None
            return
        host, port, options = self._destinations[title]
        contexts = [build_context(sop_class, PLAIN_SYNTAXES) for sop_class in REPORT_CLASSES]
        handlers = [(evt.EVT_DIMSE_SENT, _name_the_originator, [event.assoc.requestor.ae_title])]
        yield host, port, {**options, "contexts": contexts, "evt_handlers": handlers}
        yield from self._retrieve(event, f"by C-MOVE to {title}")

    def _retrieve(self, event: evt.Event, how: str) -> Iterator[Any]:
        try:
            request = Request.of(event)
            with self._store.reading() as session:
                objects = report_search.locate(session, request.level, request.query)
        except (InputError, Unavailable) as error:
            yield 1  # pynetdicom answers a count of none with success
            yield _failure(event, error, Status.CANNOT_COUNT_MATCHES), None
            return
        yield len(objects)
        yield from self._objects(event, objects, how)

    def _objects(self, event: evt.Event, objects: Sequence[Any], how: str) -> Answers:
        for found in objects:
            if event.is_cancelled:
                yield Status.CANCELLED, None
                return
            what = f"Retrieved the {REPORT_CLASSES[UID(found.sop_class_uid)]} of revision {found.number} {how}"
            try:
                dataset: Dataset = dcmread(self._store.root / found.location)
                audit.record(self._store, _caller(event), "download", what, plan_id=found.plan_id)
            except (OSError, Unavailable) as error:
                log.error("A report of plan %d cannot be served (%s)", found.plan_id, type(error).__name__)
                # With no SOP class it cannot be sent, so it counts as failed and the others still go.
                dataset = Dataset()
                dataset.SOPInstanceUID = found.instance_uid
            yield Status.PENDING, dataset


def _caller(event: evt.Event) -> str:
    return f"{event.assoc.requestor.ae_title} at {event.assoc.requestor.address}"


def _failure(event: evt.Event, error: Exception, if_unavailable: Status) -> Dataset:
    is_callers_fault = isinstance(error, InputError)
    why = str(error) if is_callers_fault else "The database is unavailable"
    log.warning("Refused a query from %s: %s", _caller(event), why)
    answer = Dataset()
    answer.Status = int(Status.DOES_NOT_MATCH_CLASS if is_callers_fault else if_unavailable)
    answer.ErrorComment = error_comment(why)
    return answer


def _name_the_originator(event: evt.Event, ae_title: str) -> None:
    """PS3.7 9.1.1.1.6 wants the caller that asked for the move, and pynetdicom names us."""
    event.message.command_set.MoveOriginatorApplicationEntityTitle = ae_title
    event.message._set_command_group_length()
