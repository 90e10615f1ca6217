"""Callers of a listener: a well-behaved one, and one that writes its own bytes."""

import socket
import struct
from contextlib import contextmanager
from io import BytesIO

from pydicom import Dataset, uid
from pynetdicom import AE
from pynetdicom.dsutils import decode, encode
from pynetdicom.sop_class import Verification


@contextmanager
def associated(bench, *classes, syntax=uid.ExplicitVRLittleEndian, calling="PLANNING", called="SEQUELA", **options):
    entity = AE(calling)
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = 240
    for sop_class in classes:
        entity.add_requested_context(sop_class, syntax)
    association = entity.associate(*bench.address, ae_title=called, **options)
    try:
        yield association
    finally:
        association.release()


def store(bench, *datasets):
    with associated(bench, *{dataset.SOPClassUID for dataset in datasets}) as association:
        return [association.send_c_store(dataset) for dataset in datasets]


def statuses(bench, *datasets):
    return [answer.get("Status") for answer in store(bench, *datasets)]


def echo(bench, **options):
    with associated(bench, Verification, **options) as association:
        return association.is_established and association.send_c_echo().Status == 0


def is_dropped(connection):
    """Whatever comes first, such as an A-ABORT."""
    connection.settimeout(120)
    try:
        while connection.recv(4096):
            pass
    except ConnectionError:
        pass
    return True


def pdu(kind, body):
    return struct.pack(">BxL", kind, len(body)) + body


def association_request(sop_class, syntax, calling="PLANNING"):
    """PS3.8 9.3.2, with one presentation context."""

    def item(kind, body):
        return struct.pack(">BxH", kind, len(body)) + body

    context = item(0x20, b"\1\0\0\0" + item(0x30, sop_class.encode()) + item(0x40, syntax.encode()))
    user = item(0x50, item(0x51, struct.pack(">L", 2**16)) + item(0x52, b"2.25.1"))
    titles = b"SEQUELA".ljust(16) + calling.encode().ljust(16)
    return pdu(1, b"\0\1\0\0" + titles + bytes(32) + item(0x10, b"1.2.840.10008.3.1.1.1") + context + user)


def fragment(data, *, is_command=False, is_last=True, context=1):
    return pdu(4, struct.pack(">LBB", len(data) + 2, context, is_command | is_last << 1) + data)


def command(sop_class, field=0x0001, **others):
    """A C-STORE request, unless `field` names another."""
    values = {"AffectedSOPClassUID": sop_class, "CommandField": field, "MessageID": 7, "Priority": 0}
    dataset = Dataset()
    dataset.update({"CommandGroupLength": 0, **values, "CommandDataSetType": 1, "AffectedSOPInstanceUID": "2.25.1"})
    dataset.update(others)
    return fragment(encode(dataset, True, True), is_command=True)


class BareCaller:
    """One association on a plain socket, to send what no library would."""

    def __init__(self, address, sop_class, syntax=uid.ExplicitVRLittleEndian, calling="PLANNING"):
        self.sop_class, self.socket = sop_class, socket.create_connection(address, timeout=240)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.sendall(association_request(sop_class, syntax, calling))
        assert self._read_pdu()[0] == 2

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def store(self, encoded):
        self.socket.sendall(command(self.sop_class))
        for start in range(0, len(encoded) or 1, 2**19):
            self.socket.sendall(fragment(encoded[start : start + 2**19], is_last=start + 2**19 >= len(encoded)))
        return self.answer()

    def answer(self):
        """The next command set; None for an abort."""
        kind, body = self._read_pdu()
        while kind == 4 and not body[5] & 1:
            kind, body = self._read_pdu()
        return decode(BytesIO(body[6:]), True, True) if kind == 4 else None

    def _read_pdu(self):
        header = self._read(6)
        return (header[0], self._read(int.from_bytes(header[2:]))) if header else (None, b"")

    def _read(self, count):
        data = b""
        while len(data) < count and (more := self.socket.recv(count - len(data))):
            data += more
        return data
