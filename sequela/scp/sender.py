"""Store objects at another DICOM node, and say whether a failure is worth another try."""

from collections.abc import Sequence
from typing import Any

from pydicom import Dataset
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, STORAGE_SERVICE_CLASS_STATUS, code_to_category

from sequela.config import Destination
from sequela.config.dicom import Peer
from sequela.engine.errors import InputError
from sequela.scp.tls import calling_context
from sequela.scp.transport import MAX_PDU_BYTES, Connection, Entity, cause_of

PLAIN_SYNTAXES: list[str] = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]

_DUPLICATE = 0x0111


class PassingFailure(Exception):
    """Trying again later may help. The message holds no patient details."""


class PermanentFailure(Exception):
    """The same try would fail the same way. The message holds no patient details."""


def send(datasets: Sequence[Dataset], destination: Destination, calling_ae_title: str) -> None:
    """Return only if the destination stored every object. One that it will never take does not stop the others."""
    association = _associate([dataset.SOPClassUID for dataset in datasets], destination, calling_ae_title)
    try:
        refusals = [refusal for dataset in datasets if (refusal := _store(association, dataset))]
    finally:
        association.release()
    if refusals:
        raise PermanentFailure("; ".join(dict.fromkeys(refusals)))


def echo(sop_classes: Sequence[UID], destination: Destination, calling_ae_title: str) -> None:
    """Return only if the destination lets us in and accepts each class. Nothing is stored."""
    association = _associate([Verification, *sop_classes], destination, calling_ae_title)
    try:
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        if Verification in accepted and association.send_c_echo().get("Status") != 0:
            raise PassingFailure("It did not answer the C-ECHO with success")
    except RuntimeError as error:
        raise PassingFailure("It ended the association before the C-ECHO") from error
    finally:
        association.release()
    if refused := [sop_class.name for sop_class in sop_classes if sop_class not in accepted]:
        raise PermanentFailure(f"It does not accept {' or '.join(refused)}. Change `send` for this destination")


def call_options(peer: Peer) -> dict[str, Any]:
    """The arguments of pynetdicom's `associate`, after the host and port."""
    tls_args = (calling_context(peer.tls), peer.host) if peer.tls else None
    return {"ae_title": peer.ae_title, "max_pdu": MAX_PDU_BYTES, "tls_args": tls_args}


def _associate(sop_classes: Sequence[str], destination: Destination, calling_ae_title: str) -> Association:
    peer, entity = destination.peer, Entity(calling_ae_title, destination.timeout_s)
    assert peer
    for sop_class in dict.fromkeys(sop_classes):
        entity.add_requested_context(sop_class, PLAIN_SYNTAXES)
    where = f"{peer.ae_title} at {peer.host}:{peer.port}"
    try:
        association = entity.associate(peer.host, peer.port, **call_options(peer))
        assert isinstance(association.dul.socket, Connection)
        if association.dul.socket.failure:
            raise association.dul.socket.failure
    except OSError as error:
        raise PassingFailure(f"{where} cannot be reached: {cause_of(error)}") from error
    except InputError as error:  # a certificate may be in the middle of its renewal
        raise PassingFailure(str(error)) from error
    if association.is_established:
        return association
    if association.is_rejected:
        # Even a rejection marked permanent ends once the PACS has been told of this node, so keep trying.
        assert association.acceptor.primitive
        why = association.acceptor.primitive.reason_str
        raise PassingFailure(f"{where} rejected the association from {calling_ae_title}: {why}")
    if association.rejected_contexts:
        raise PermanentFailure(f"{where} accepts none of the report's SOP classes")
    hint = "; it may not trust our certificate" if peer.tls else ""
    raise PassingFailure(f"{where} does not answer{hint}")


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
