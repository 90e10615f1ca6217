"""C-STORE: which objects are taken, and one object from its command to its answer."""

import logging
import struct

from pydicom import Dataset
from pydicom.uid import UID, EnhancedCTImageStorage, LegacyConvertedEnhancedCTImageStorage
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID, build_context
from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import uid_to_service_class

from sequela.engine.dicom.files import TRANSFER_SYNTAXES, text
from sequela.engine.dicom.headers import MODALITY_OF_CLASS
from sequela.engine.errors import InputError
from sequela.scp.admission import Admission, Arrival, NoRoom
from sequela.scp.status import Status, error_comment

log = logging.getLogger(__name__)

# A plan cannot do without its CT, so to drop these would hide the fault. Once refused, a sender may convert them.
UNREADABLE_CT = (EnhancedCTImageStorage, LegacyConvertedEnhancedCTImageStorage)
_C_STORE_RSP, _NO_DATASET = 0x8001, 0x0101


def storage_contexts(requested: list[PresentationContext]) -> list[PresentationContext]:
    """Our classes in the syntaxes that workers decode. Any other storage class is taken too, and then dropped:
    many senders give up the whole export when one RT image is refused."""
    offered: dict[UID, list[UID]] = {}
    for context in requested:
        if (
            context.abstract_syntax
            and context.abstract_syntax not in UNREADABLE_CT
            and _is_storage(context.abstract_syntax)
        ):
            offered.setdefault(context.abstract_syntax, []).extend(context.transfer_syntax)
    return [
        build_context(sop_class, [*(TRANSFER_SYNTAXES if sop_class in MODALITY_OF_CLASS else syntaxes)])
        for sop_class, syntaxes in offered.items()
    ]


def _is_storage(sop_class: UID) -> bool:
    retired = "Storage" in sop_class.name and "Commitment" not in sop_class.name
    return sop_class.is_private or retired or uid_to_service_class(sop_class) is StorageServiceClass


class Receipt:
    """The bytes are stored as they came. Success means that the object is on disk and indexed, or of no use to us."""

    def __init__(self, admission: Admission, command: Dataset, context: PresentationContext, sender: str) -> None:
        assert context.context_id and context.abstract_syntax
        self.context_id, self._syntax = context.context_id, context.transfer_syntax[0]
        self._admission, self._sender, self._negotiated_class = admission, sender, context.abstract_syntax
        self._message_id = struct.pack("<H", command.MessageID)
        self._class, self._uid = text(command, "AffectedSOPClassUID"), text(command, "AffectedSOPInstanceUID")
        self._size = 0
        self._arrival: Arrival | None = None
        if self._class in MODALITY_OF_CLASS and self._negotiated_class in MODALITY_OF_CLASS:
            self._arrival = Arrival(admission)
            self._arrival.write(self._file_start())

    def write(self, fragment: memoryview) -> None:
        self._size += len(fragment)
        # A little over the limit, the sender may finish and hear why it is refused.
        if self._size > 2 * self._admission.max_object_mb * 2**20:
            raise InputError(f"An object is far over the limit of {self._admission.max_object_mb} MB")
        if self._arrival:
            self._arrival.write(fragment)

    def answer(self) -> bytes:
        """Store the object, and return the response's command set."""
        status, why = self._store()
        if why:
            log.warning("Refused an object from %r with status 0x%04X: %s", self._sender, status, why)
        values = {
            0x0002: _padded(self._class),
            0x0100: struct.pack("<H", _C_STORE_RSP),
            0x0120: self._message_id,
            0x0800: struct.pack("<H", _NO_DATASET),
            0x0900: struct.pack("<H", status),
            0x0902: _padded(error_comment(why), b" "),
            0x1000: _padded(self._uid),
        }
        body = b"".join(struct.pack("<HHL", 0, tag, len(value)) + value for tag, value in values.items() if value)
        return struct.pack("<HHLL", 0, 0, 4, len(body)) + body

    def close(self) -> None:
        if self._arrival:
            self._arrival.close()

    def _store(self) -> tuple[Status, str]:
        if not self._arrival:
            if self._class != self._negotiated_class or not _is_storage(self._negotiated_class):
                return Status.CLASS_NOT_SUPPORTED, "The presentation context is for another SOP class"
            log.info("Dropped an object from %r: %s is not used", self._sender, self._negotiated_class.name)
            return Status.SUCCESS, ""
        try:
            header = self._admission.keep(self._arrival, self._sender, may_inflate=self._syntax.is_deflated)
        except NoRoom as error:
            return Status.OUT_OF_RESOURCES, str(error)
        except InputError as error:
            return Status.CANNOT_UNDERSTAND, str(error)
        except Exception:
            log.exception("Unexpected fault while storing an object")
            return Status.PROCESSING_FAILURE, "The node failed; its log says where"
        if header is None:
            return Status.DOES_NOT_MATCH_CLASS, "The object's SOP class is not the one it was sent as"
        return Status.SUCCESS, ""

    def _file_start(self) -> bytes:
        """The preamble and file meta group. Like the response it is packed here, since pydicom is slow at it."""
        uids = {0x02: self._class, 0x03: self._uid, 0x10: self._syntax, 0x12: PYNETDICOM_IMPLEMENTATION_UID}
        body = struct.pack("<HH2sHLBB", 2, 1, b"OB", 0, 2, 0, 1)
        for tag, uid in uids.items():
            body += struct.pack("<HH2sH", 2, tag, b"UI", len(value := _padded(uid))) + value
        return bytes(128) + b"DICM" + struct.pack("<HH2sHL", 2, 0, b"UL", 4, len(body)) + body


def _padded(value: str, padding: bytes = b"\0") -> bytes:
    encoded = value.encode("ascii", "replace")[:64]
    return encoded + padding * (len(encoded) % 2)
