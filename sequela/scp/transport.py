"""pynetdicom's server, with the limits that it lacks: on PDU size, on object size, and on a peer that stalls."""

import logging
import socket
import ssl
from pathlib import Path

from pynetdicom import AE, Association
from pynetdicom.transport import AssociationSocket, RequestHandler, ThreadedAssociationServer

log = logging.getLogger(__name__)

MAX_PDU_BYTES = 2**20
_MAX_MESSAGE_BYTES_IN_MEMORY = 4 * MAX_PDU_BYTES


class Entity(AE):
    max_object_bytes = 0

    @property
    def active_associations(self) -> list[Association]:
        """Bare connections, such as a monitor's health checks, must not use up the limit on associations."""
        return [each for each in super().active_associations if each.requestor.primitive is not None]


class Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = 128


class Handler(RequestHandler):
    def _create_association(self) -> Association:
        assert isinstance(self.request, socket.socket)
        self.request.settimeout(self.ae.network_timeout)
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        association = super()._create_association()
        assert association.dul.socket
        association.dul.socket.__class__ = _BoundedSocket  # pynetdicom has no hook for this class
        association.daemon = association.dul.daemon = True
        return association


class _BoundedSocket(AssociationSocket):
    def recv(self, nr_bytes: int) -> bytearray:
        """Read a PDU's header or body. pynetdicom closes the connection on an OSError."""
        self._check_size(nr_bytes)
        assert self.socket
        if not isinstance(self.socket, ssl.SSLSocket) and hasattr(socket, "TCP_QUICKACK"):
            # A sender that uses Nagle's algorithm otherwise waits 40 ms for our acknowledgement, once an object.
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        buffer = bytearray(nr_bytes)
        filled = 0
        while filled < nr_bytes and (count := self.socket.recv_into(memoryview(buffer)[filled:])):
            filled += count
        return buffer if filled == nr_bytes else buffer[:filled]

    def _check_size(self, nr_bytes: int) -> None:
        assert isinstance(self.assoc.ae, Entity)
        sizes = [("A PDU", nr_bytes, MAX_PDU_BYTES)]
        if message := self.assoc.dimse.message:
            in_memory = message.encoded_command_set.tell() + (message.data_set.tell() if message.data_set else 0)
            sizes.append(("A message", in_memory, _MAX_MESSAGE_BYTES_IN_MEMORY))
            if message._data_set_file:
                sizes.append(("An object", message._data_set_file.file.tell(), self.assoc.ae.max_object_bytes))
        for what, size, limit in sizes:
            if size > limit:
                sender = self.assoc.requestor.address
                log.warning("%s from %s is over the limit of %d MiB; disconnected", what, sender, limit // 2**20)
                raise ConnectionAbortedError


def discard_partial_object(association: Association) -> None:
    """pynetdicom leaves its temporary file behind when a sender drops in the middle of an object."""
    message = association.dimse.message
    if message and message._data_set_file:
        Path(message._data_set_file.name).unlink(missing_ok=True)
        message._data_set_file.close()
