"""Store objects at another DICOM node, and say whether a failure is worth another try."""

import socket
from collections.abc import Sequence

from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, Association, evt
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, STORAGE_SERVICE_CLASS_STATUS, code_to_category

from sequela.config import Destination

_CONNECT_TIMEOUT_S = 10
_DUPLICATE = 0x0111


class PassingFailure(Exception):
    """Trying again later may help. The message holds no patient details."""


class PermanentFailure(Exception):
    """The same try would fail the same way. The message holds no patient details."""


def send(datasets: Sequence[Dataset], destination: Destination, calling_ae_title: str) -> None:
    """Return only if the destination stored every object. One that it will never take does not stop the others."""
    association = _associate(datasets, destination, calling_ae_title)
    try:
        refusals = [refusal for dataset in datasets if (refusal := _store(association, dataset))]
    finally:
        association.release()
    if refusals:
        raise PermanentFailure("; ".join(dict.fromkeys(refusals)))


def _associate(datasets: Sequence[Dataset], destination: Destination, calling_ae_title: str) -> Association:
    assert destination.host and destination.port and destination.ae_title
    entity = AE(calling_ae_title)
    entity.connection_timeout = min(_CONNECT_TIMEOUT_S, destination.timeout_s)
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = destination.timeout_s
    for sop_class in dict.fromkeys(dataset.SOPClassUID for dataset in datasets):
        entity.add_requested_context(sop_class, [ExplicitVRLittleEndian, ImplicitVRLittleEndian])
    where = f"{destination.ae_title} at {destination.host}:{destination.port}"
    try:
        association = entity.associate(
            destination.host,
            destination.port,
            ae_title=destination.ae_title,
            evt_handlers=[(evt.EVT_CONN_OPEN, _tune_socket, [destination.timeout_s])],
        )
    except OSError as error:
        raise PassingFailure(f"{where} cannot be reached: {error.strerror}") from error
    if association.is_established:
        return association
    if association.is_rejected:
        # Even a rejection marked permanent ends once the PACS has been told of this node, so keep trying.
        assert association.acceptor.primitive
        why = association.acceptor.primitive.reason_str
        raise PassingFailure(f"{where} rejected the association from {calling_ae_title}: {why}")
    if association.rejected_contexts:
        raise PermanentFailure(f"{where} accepts none of the report's SOP classes")
    raise PassingFailure(f"{where} does not answer")


def _tune_socket(event: evt.Event, timeout_s: float) -> None:
    """pynetdicom clears the time-out once connected, so a peer that stops reading would block us for ever."""
    assert event.assoc.dul.socket and event.assoc.dul.socket.socket
    connection = event.assoc.dul.socket.socket
    connection.settimeout(timeout_s)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _store(association: Association, dataset: Dataset) -> str | None:
    """None if stored, else why it never will be."""
    name = dataset.SOPClassUID.name
    if all(context.abstract_syntax != dataset.SOPClassUID for context in association.accepted_contexts):
        return f"It does not accept {name}"
    try:
        status = association.send_c_store(dataset).get("Status")
    except RuntimeError as error:  # pynetdicom's word for an association that has ended
        raise PassingFailure(f"It ended the association before {name} was sent") from error
    if status is None:
        raise PassingFailure(f"It gave no answer to {name}")
    # A duplicate means that an earlier try got through, although its answer did not.
    if status == _DUPLICATE or code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
        return None
    # The peer's own comment is left out, since it may name the patient.
    meaning = STORAGE_SERVICE_CLASS_STATUS.get(status, ("", "unknown"))[1]
    refusal = f"It refused {name} with status 0x{status:04X} ({meaning})"
    # Only these two speak of the object itself. Archives answer 0xCxxx for faults of their own, too.
    if status == 0x0122 or status >> 8 == 0xA9:
        return refusal
    raise PassingFailure(refusal)
