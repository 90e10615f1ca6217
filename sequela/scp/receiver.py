"""The storage SCP: C-ECHO and C-STORE. Success means that the object is on disk and indexed."""

import errno
import ipaddress
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import _config, build_context, evt
from pynetdicom.pdu_primitives import SOPClassCommonExtendedNegotiation
from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import Verification, uid_to_service_class  # type: ignore[attr-defined]

from sequela.config import Dicom, Settings
from sequela.engine.dicom.headers import MODALITY_OF_CLASS
from sequela.engine.dicom.reading import TRANSFER_SYNTAXES
from sequela.engine.errors import InputError
from sequela.scp.transport import MAX_PDU_BYTES, Entity, Handler, Server, discard_partial_object
from sequela.store.database import Store, Unavailable
from sequela.store.instances import Intake

log = logging.getLogger(__name__)

SUCCESS = 0x0000
OUT_OF_RESOURCES = 0xA700
CANNOT_UNDERSTAND = 0xC000

_REQUEST_TIMEOUT_S = 10
_CALLING_AE_NOT_RECOGNISED = (0x01, 0x01, 0x03)


@contextmanager
def listening(settings: Settings, store: Store) -> Iterator[Server]:
    """The bound server; call its `serve_forever`."""
    dicom, intake = settings.dicom, Intake(store)
    handlers: list[evt.EventHandlerType] = [
        (evt.EVT_REQUESTED, _admit, [dicom]),
        (evt.EVT_SOP_COMMON, _treat_as_storage),
        (evt.EVT_REJECTED, _log_rejection),
        (evt.EVT_C_STORE, _store, [intake, settings.min_free_mb]),
        (evt.EVT_CONN_CLOSE, lambda event: discard_partial_object(event.assoc)),
    ]
    with _streaming_into(intake.incoming):
        try:
            server = _entity(dicom).make_server(
                (dicom.host, dicom.port), evt_handlers=handlers, server_class=Server, request_handler=Handler
            )
        except OSError as error:
            cause = "another program uses that port" if error.errno == errno.EADDRINUSE else error.strerror
            raise InputError(
                f"Cannot listen for DICOM on {dicom.host}:{dicom.port}: {cause}. Set another host or port under [dicom]"
            ) from error
        assert isinstance(server, Server)
        with server:
            yield server


def _entity(dicom: Dicom) -> Entity:
    entity = Entity(dicom.ae_title)
    entity.require_called_aet = True
    entity.maximum_associations = dicom.max_associations
    entity.maximum_pdu_size = MAX_PDU_BYTES
    entity.max_object_bytes = dicom.max_object_mb * 2**20
    entity.acse_timeout = min(_REQUEST_TIMEOUT_S, dicom.timeout_s)
    entity.network_timeout = entity.dimse_timeout = dicom.timeout_s
    entity.add_supported_context(Verification)
    return entity


@contextmanager
def _streaming_into(folder: Path) -> Iterator[None]:
    """Have pynetdicom write each object into the store as its bytes come. It offers only globals for this."""
    before = _config.STORE_RECV_CHUNKED_DATASET, _config.LOG_HANDLER_LEVEL, tempfile.tempdir
    _config.STORE_RECV_CHUNKED_DATASET, _config.LOG_HANDLER_LEVEL, tempfile.tempdir = True, "none", str(folder)
    try:
        yield
    finally:
        _config.STORE_RECV_CHUNKED_DATASET, _config.LOG_HANDLER_LEVEL, tempfile.tempdir = before


def _admit(event: evt.Event, dicom: Dicom) -> None:
    association, request = event.assoc, event.assoc.requestor.primitive
    assert request
    if dicom.senders and not _is_listed(dicom, request.calling_ae_title, association.requestor.address):
        association.acse.send_reject(*_CALLING_AE_NOT_RECOGNISED)
        _log_rejection(event)
        association.kill()
        return
    # Set last: if anything above fails, pynetdicom goes on, and then there is nothing to store through.
    association.acceptor.supported_contexts += _storage_contexts(request.presentation_context_definition_list)


def _is_listed(dicom: Dicom, ae_title: str, host: str) -> bool:
    address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    return any(sender.ae_title == ae_title and address in sender.address for sender in dicom.senders)


def _storage_contexts(requested: list[PresentationContext]) -> list[PresentationContext]:
    """Our classes in the syntaxes that workers decode. Any other storage class is taken too, and then dropped:
    many senders give up the whole export when one RT image is refused."""
    offered: dict[UID, list[UID]] = {}
    for context in requested:
        if context.abstract_syntax and _is_storage(context.abstract_syntax):
            offered.setdefault(context.abstract_syntax, []).extend(context.transfer_syntax)
    return [
        build_context(sop_class, [*(TRANSFER_SYNTAXES if sop_class in MODALITY_OF_CLASS else syntaxes)])
        for sop_class, syntaxes in offered.items()
    ]


def _is_storage(sop_class: UID) -> bool:
    retired = "Storage" in sop_class.name and "Commitment" not in sop_class.name
    return sop_class.is_private or retired or uid_to_service_class(sop_class) is StorageServiceClass


def _treat_as_storage(event: evt.Event) -> dict[UID, SOPClassCommonExtendedNegotiation]:
    """pynetdicom aborts on a private or retired class unless it is told which service that belongs to."""
    items = {}
    for context in event.assoc.acceptor.supported_contexts:
        if context.abstract_syntax and context.abstract_syntax != Verification:
            item = items[context.abstract_syntax] = SOPClassCommonExtendedNegotiation()
            item.sop_class_uid, item.service_class_uid = context.abstract_syntax, UID(StorageServiceClass.uid)
    return items


def _log_rejection(event: evt.Event) -> None:
    request, answer = event.assoc.requestor.primitive, event.assoc.acceptor.primitive
    assert request and answer
    caller = f"{request.calling_ae_title!r} at {event.assoc.requestor.address}"
    log.warning("Rejected %s, which called %r: %s", caller, request.called_ae_title, answer.reason_str)


def _store(event: evt.Event, intake: Intake, min_free_mb: int) -> int | Dataset:
    sender, sop_class = event.assoc.requestor.ae_title, event.context.abstract_syntax
    if not _is_storage(sop_class):
        return _refusal(sender, CANNOT_UNDERSTAND, "The presentation context is not for storage")
    try:
        if sop_class not in MODALITY_OF_CLASS:
            log.info("Dropped an object from %r: %s is not used", sender, sop_class.name)
            return SUCCESS
        if intake.free_mb() < min_free_mb:
            return _refusal(sender, OUT_OF_RESOURCES, f"Less than {min_free_mb} MB of disk space is free")
        if intake.keep(event.dataset_path, sender) is None:
            return _refusal(sender, CANNOT_UNDERSTAND, "The object's SOP class is not the one it was sent as")
    except InputError as error:
        return _refusal(sender, CANNOT_UNDERSTAND, str(error))
    except OSError as error:
        return _refusal(sender, OUT_OF_RESOURCES, f"Cannot store: {error.strerror}")
    except Unavailable:
        return _refusal(sender, OUT_OF_RESOURCES, "The database is unavailable")
    finally:
        event.dataset_path.unlink(missing_ok=True)
    return SUCCESS


def _refusal(sender: str, status: int, why: str) -> Dataset:
    log.warning("Refused an object from %r with status 0x%04X: %s", sender, status, why)
    answer = Dataset()
    answer.Status = status
    answer.ErrorComment = why.encode("ascii", "replace").decode().replace("\\", "/")[:64]
    return answer
