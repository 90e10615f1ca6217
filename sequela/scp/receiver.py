"""The DICOM listener: who may call it, and which services each caller gets."""

import errno
import ipaddress
import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from pynetdicom import Association, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from sequela.config import Dicom, Settings
from sequela.config.dicom import Caller
from sequela.engine.dicom.files import TRANSFER_SYNTAXES
from sequela.engine.errors import InputError
from sequela.scp.admission import Admission
from sequela.scp.messages import Messages
from sequela.scp.retrieval import Retrieval, retrieval_contexts
from sequela.scp.storage import Receipt, storage_contexts
from sequela.scp.tls import listening_context
from sequela.scp.transport import Entity, Server
from sequela.store.database import Store

log = logging.getLogger(__name__)

_CALLING_AE_NOT_RECOGNISED = (0x01, 0x01, 0x03)


@contextmanager
def listening(settings: Settings, store: Store) -> Iterator[Server]:
    """The bound server; call its `serve_forever`."""
    dicom, admission, retrieval = settings.dicom, Admission(settings, store), Retrieval(settings, store)
    handlers: list[evt.EventHandlerType] = [
        (evt.EVT_REQUESTED, _admit, [dicom]),
        (evt.EVT_REJECTED, _log_rejection),
        (evt.EVT_C_FIND, retrieval.find),
        (evt.EVT_C_GET, retrieval.get),
        (evt.EVT_C_MOVE, retrieval.move),
    ]
    entity = Entity(dicom.ae_title, dicom.timeout_s)
    entity.require_called_aet = True
    entity.maximum_associations = dicom.max_associations
    entity.add_supported_context(Verification, list(TRANSFER_SYNTAXES))
    try:
        server = entity.make_server(
            (dicom.host, dicom.port),
            evt_handlers=handlers,
            server_class=Server,
            tls=listening_context(dicom.tls) if dicom.tls else None,
            is_known=lambda host: bool(_titles_at(host, (*dicom.senders, *dicom.readers))),
            serving=partial(_serving, admission),
        )
    except OSError as error:
        cause = "another program uses that port" if error.errno == errno.EADDRINUSE else error.strerror
        raise InputError(
            f"Cannot listen for DICOM on {dicom.host}:{dicom.port}: {cause}. Set another host or port under [dicom]"
        ) from error
    assert isinstance(server, Server)
    with server:
        yield server


def _serving(admission: Admission, association: Association) -> closing[Messages]:
    association.dimse = Messages(association, partial(Receipt, admission))
    return closing(association.dimse)


def _admit(event: evt.Event, dicom: Dicom) -> None:
    association, request = event.assoc, event.assoc.requestor.primitive
    assert request
    title, host = request.calling_ae_title, association.requestor.address
    # The settings can leave out the senders only on loopback.
    is_sender = not dicom.senders or title in _titles_at(host, dicom.senders)
    is_reader = title in _titles_at(host, dicom.readers)
    if not is_sender and not is_reader:
        association.acse.send_reject(*_CALLING_AE_NOT_RECOGNISED)
        _log_rejection(event)
        association.kill()
        return
    requested = request.presentation_context_definition_list
    contexts = [*(storage_contexts(requested) if is_sender else ()), *(retrieval_contexts() if is_reader else ())]
    if not is_reader and any("Query/Retrieve" in getattr(each.abstract_syntax, "name", "") for each in requested):
        log.warning("%r at %s may not query: it is not under [[dicom.readers]]", title, host)
    # Set last: if anything above fails, pynetdicom goes on, and then there is no service to reach.
    association.acceptor.supported_contexts += contexts


def _titles_at(host: str, callers: Iterable[Caller]) -> set[str]:
    address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    return {caller.ae_title for caller in callers if address in caller.address}


def _log_rejection(event: evt.Event) -> None:
    request, answer = event.assoc.requestor.primitive, event.assoc.acceptor.primitive
    assert request and answer
    caller = f"{request.calling_ae_title!r} at {event.assoc.requestor.address}"
    log.warning("Rejected %s, which called %r: %s", caller, request.called_ae_title, answer.reason_str)
