"""pynetdicom's connections, with what they lack: limits on size, time and number, and TLS that blocks nobody else."""

import logging
import select
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pynetdicom import AE, Association, _config, evt
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.transport import T_CONNECT, AssociationSocket, RequestHandler, ThreadedAssociationServer

log = logging.getLogger(__name__)

MAX_PDU_BYTES = 2**20
MAX_CONNECTIONS_BEYOND_ASSOCIATIONS = 64  # from one address
REQUEST_TIMEOUT_S = 10  # to connect, and to ask for an association
_POLL_S = 0.001

# Its own logging would describe every message, patient details included, whether or not anybody listens.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


class Entity(AE):
    def __init__(self, ae_title: str, timeout_s: float) -> None:
        super().__init__(ae_title)
        self.maximum_pdu_size = MAX_PDU_BYTES
        self.connection_timeout = min(REQUEST_TIMEOUT_S, timeout_s)
        self.acse_timeout = self.dimse_timeout = self.network_timeout = timeout_s

    @property
    def active_associations(self) -> list[Association]:
        """Bare connections, such as a monitor's health checks, must not use up the limit on associations."""
        return [
            each
            for each in super().active_associations
            if each.requestor.primitive is not None and not (each.is_released or each.is_aborted or each.is_rejected)
        ]

    def _create_socket(self, assoc: Association, address: Any, tls_args: Any) -> AssociationSocket:
        connection = Connection(assoc, address=address)
        connection.tls_args = tls_args
        assoc.dul.daemon = True
        assoc.dimse = _Answers(assoc)
        return connection


class _Answers(DIMSEServiceProvider):
    """On an association that we open, every message answers a caller that waits for it.

    pynetdicom's own thread polls the same queue, and between two quick requests it can take an answer and drop it.
    """

    def get_msg(self, block: bool = False) -> Any:
        return super().get_msg(block) if block else (None, None)


class Connection(AssociationSocket):
    failure: OSError | None = None  # why it could not be opened

    def connect(self, primitive: T_CONNECT) -> None:
        """pynetdicom's own forgets the cause of a failure, and clears the time-out once connected."""
        assert self.socket
        try:
            self.socket.settimeout(self.assoc.connection_timeout)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.socket.connect(primitive.address_info.as_tuple)
            if self.tls_args:
                self.socket = self.tls_args[0].wrap_socket(self.socket, server_hostname=self.tls_args[1])
            self.socket.settimeout(self.assoc.network_timeout)
            self._is_connected, primitive.result = True, "Evt2"
        except OSError as error:
            self.socket.close()
            self.socket, self.failure, primitive.result = None, error, "Evt17"
        self.provider_queue.put(primitive)
        self._ready.set()

    @property
    def ready(self) -> bool:
        """Waits on the socket where pynetdicom would sleep, so that a PDU is read the moment it comes."""
        self.assoc.dul._run_loop_delay = 0 if self._is_connected else _POLL_S
        if super().ready:
            return True
        if (connection := self.socket) and self._is_connected and self.event_queue.empty():
            with suppress(OSError, ValueError):  # an abort closes the socket from another thread
                select.select([connection], [], [], _POLL_S)
        return False

    def recv(self, nr_bytes: int) -> bytearray:
        """Read a PDU's header or body. pynetdicom closes the connection on an OSError."""
        assert self.socket
        if nr_bytes > MAX_PDU_BYTES:
            log.warning("A PDU from %s is over the limit of 1 MiB; disconnected", self.assoc.remote["address"])
            raise ConnectionAbortedError
        if hasattr(socket, "TCP_QUICKACK"):
            # A sender that uses Nagle's algorithm otherwise waits 40 ms for our acknowledgement, once an object.
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        buffer, filled = bytearray(nr_bytes), 0
        deadline = time.monotonic() + (self.socket.gettimeout() or 0)
        while filled < nr_bytes and (count := self.socket.recv_into(memoryview(buffer)[filled:])):
            filled += count
            if filled < nr_bytes and time.monotonic() > deadline:  # a trickle never trips the socket's time-out
                raise TimeoutError
        return buffer if filled == nr_bytes else buffer[:filled]


class Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self,
        *arguments: Any,
        tls: ssl.SSLContext | None,
        is_known: Callable[[str], bool],
        serving: Callable[[Association], Any],
        **options: Any,
    ) -> None:
        """`serving` gives a context that lasts as long as the association."""
        self.tls, self.serving, self._is_known = tls, serving, is_known
        self._open: Counter[str] = Counter()
        self._counting = threading.Lock()
        super().__init__(*arguments, **options)
        self.RequestHandlerClass = _Handler

    @contextmanager
    def counted(self, address: str) -> Iterator[bool]:
        """Whether there is room for this connection. Strangers share one allowance, so they use up nobody else's."""
        key = address if self._is_known(address) else ""
        with self._counting:
            self._open[key] += 1
            has_room = self._open[key] <= self.ae.maximum_associations + MAX_CONNECTIONS_BEYOND_ASSOCIATIONS
        try:
            yield has_room
        finally:
            with self._counting:
                self._open -= Counter([key])

    def shutdown(self) -> None:
        """pynetdicom's own works only on a server that it started."""
        self.ae._servers.append(self)
        super().shutdown()


class _Handler(RequestHandler):
    server: Server
    request: socket.socket

    def handle(self) -> None:
        try:
            with self.server.counted(self.client_address[0]) as has_room:
                if has_room and self._open():
                    self._serve()
        finally:
            self.request.close()

    def _open(self) -> bool:
        """False for a connection that closes or stays silent, and for a failed TLS handshake."""
        try:
            self.request.settimeout(self.ae.connection_timeout)
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if not self.request.recv(1, socket.MSG_PEEK):
                return False
            if self.server.tls:
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        except OSError as error:
            if isinstance(error, ssl.SSLError):
                log.warning("TLS with %s failed: %s", self.client_address[0], cause_of(error))
            return False
        return True

    def _serve(self) -> None:
        association = self._create_association()
        assert association.dul.socket
        association.dul.socket.__class__ = Connection  # pynetdicom has no hook for this class
        association.dul.daemon = True
        association.acse_timeout = self.ae.connection_timeout
        association.bind(evt.EVT_ACCEPTED, lambda _: self.request.settimeout(self.ae.network_timeout))
        association.bind(evt.EVT_CONN_CLOSE, _stop_waiting_for_a_request)
        with self.server.serving(association):
            association.start()
            association.join()
            association.dul.kill_dul()
            association.dul.join()


def _stop_waiting_for_a_request(event: evt.Event) -> None:
    if event.assoc.requestor.primitive is None:
        event.assoc.dul.to_user_queue.put(None)  # type: ignore[arg-type]


def cause_of(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the certificate is not trusted ({error.verify_message.rstrip('.')})"
    if isinstance(error, ssl.SSLError):
        return f"{(error.reason or 'no handshake').lower().replace('_', ' ')}; check that both sides use TLS alike"
    return error.strerror or "timed out"
