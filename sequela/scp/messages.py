"""The DIMSE messages of an association that we accept, with bounds on what they may hold in memory.

An object is streamed to disk and answered by the thread that reads the socket. So a sender can never run ahead of
the disk, and no time is lost between pynetdicom's two polling threads.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from pynetdicom import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import (
    C_CANCEL_RQ,
    C_ECHO_RQ,
    C_FIND_RQ,
    C_GET_RQ,
    C_MOVE_RQ,
    C_STORE_RQ,
    C_STORE_RSP,
    DIMSEMessage,
)
from pynetdicom.dimse_primitives import C_GET, C_MOVE
from pynetdicom.pdu_primitives import P_DATA

from sequela.engine.dicom.files import parsing
from sequela.engine.errors import InputError
from sequela.scp.status import Status
from sequela.scp.storage import Receipt

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 2**20  # of a command or a query
MAX_WAITING_MESSAGES = 16

_IS_COMMAND, _IS_LAST = 1, 2
_PDV_HEADER_BYTES = 6
_INVALID_PDU = "Evt19"  # the state machine answers with an A-ABORT


class Messages(DIMSEServiceProvider):
    def __init__(self, association: Association, new_receipt: Callable[..., Receipt]) -> None:
        super().__init__(association)
        self._new_receipt = new_receipt
        self._receipt: Receipt | None = None
        self._bytes_in_memory = 0
        self._storing = threading.Lock()
        self._has_failed = False

    def receive_primitive(self, primitive: P_DATA) -> None:
        try:
            for context_id, fragment in () if self._has_failed else primitive.presentation_data_value_list:
                if not fragment or context_id not in self.assoc._accepted_cx:
                    raise InputError("A message is empty, or names a presentation context that was not accepted")
                if self._receipt:
                    self._receive_object(self._receipt, context_id, fragment)
                else:
                    self._receive_message(context_id, fragment)
        except InputError as error:
            log.warning("Aborted the association from %r: %s", self.assoc.requestor.ae_title, error)
            self._has_failed = True
            self.dul.event_queue.put(_INVALID_PDU)

    def get_msg(self, block: bool = False) -> Any:
        with self._storing:  # the association's own thread rests, and cannot time out a sender that waits for us
            pass
        return super().get_msg(block)

    def send_msg(self, primitive: Any, context_id: int) -> None:
        """Keeps pace with the socket. pynetdicom reads nothing while it has more to send, not even a cancel."""
        while not self.dul.to_provider_queue.empty() and self.dul.is_alive():
            time.sleep(0.0002)
        if isinstance(primitive, C_GET | C_MOVE) and primitive.Status not in (Status.PENDING, Status.CANCELLED):
            primitive.NumberOfRemainingSuboperations = None  # a final answer must not have it (PS3.4 C.4.2.1.6)
        super().send_msg(primitive, context_id)
        self.dul._idle_timer.restart()  # a caller that waits for our answers is not idle

    def close(self) -> None:
        if self._receipt:
            self._receipt.close()
            self._receipt = None

    def _receive_object(self, receipt: Receipt, context_id: int, fragment: bytes) -> None:
        if fragment[0] & _IS_COMMAND or context_id != receipt.context_id:
            raise InputError("Another message came in the middle of an object")
        receipt.write(memoryview(fragment)[1:])
        if fragment[0] & _IS_LAST:
            with self._storing:
                answer = receipt.answer()
                self.close()
                for part in _fragments(answer, self.maximum_pdu_size or MAX_MESSAGE_BYTES):
                    self.dul.send_pdu(_p_data(context_id, part))
                self.dul._idle_timer.restart()

    def _receive_message(self, context_id: int, fragment: bytes) -> None:
        self._bytes_in_memory += len(fragment)
        if self._bytes_in_memory > MAX_MESSAGE_BYTES or self.msg_queue.qsize() >= MAX_WAITING_MESSAGES:
            raise InputError("A command or query is over the limit of 1 MiB, or too many came at once")
        message = self.message = self.message or DIMSEMessage()
        context = self.assoc._accepted_cx[context_id]
        with parsing("A command"):
            is_whole = message.decode_msg(_p_data(context_id, fragment))
            if isinstance(message, C_STORE_RQ) and not is_whole:
                self._receipt = self._new_receipt(message.command_set, context, self.assoc.requestor.ae_title)
            elif is_whole:
                self._pass_on(message, context_id)
            else:
                return
        self.message, self._bytes_in_memory = None, 0

    def _pass_on(self, message: DIMSEMessage, context_id: int) -> None:
        """pynetdicom picks the service by the message's class, so that must be the one that was negotiated."""
        primitive: Any = message.message_to_primitive()
        if isinstance(message, C_CANCEL_RQ):
            self.cancel_req = {primitive.MessageIDBeingRespondedTo: primitive}
        elif isinstance(message, C_STORE_RSP) or (
            isinstance(message, C_ECHO_RQ | C_FIND_RQ | C_GET_RQ | C_MOVE_RQ)
            and primitive.AffectedSOPClassUID == self.assoc._accepted_cx[context_id].abstract_syntax
        ):
            self.msg_queue.put((context_id, primitive))
        else:
            raise InputError("A message asks for a service that was not negotiated")


def _fragments(command: bytes, max_pdu_bytes: int) -> Iterator[bytes]:
    """Of even length, and within the caller's limit (PS3.8 D.1 and E.1)."""
    size = max((max_pdu_bytes - _PDV_HEADER_BYTES) & ~1, 2)
    for start in range(0, len(command), size):
        yield bytes([_IS_COMMAND | _IS_LAST * (start + size >= len(command))]) + command[start : start + size]


def _p_data(context_id: int, fragment: bytes) -> P_DATA:
    primitive = P_DATA()
    primitive.presentation_data_value_list.append((context_id, fragment))
    return primitive
