"""Objects past each limit, sent to a real node whose receiver has little memory to spare."""

import re
import resource
import struct
import zlib
from io import BytesIO
from pathlib import Path

import pytest
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from pynetdicom import dsutils

from sequela.engine.dicom import limits
from sequela.engine.dicom.files import DamagedFile, read_dataset, read_pixels
from sequela.engine.phantoms import BlockChest
from sequela.engine.phantoms.forms.encodings import encode
from sequela.scp.stand_in import LOOPBACK
from tests.end_to_end.serving import serving, write_settings
from tests.scp.callers import BareCaller, command, fragment
from tests.scp.damage import file_bytes

SPARE_BYTES = 150 * 2**20
ITEM, SEQUENCE, CONTOUR_DATA, PATIENT_ID = 0xFFFEE000, 0x30060039, 0x30060050, 0x00100020


def element(tag, value):
    return struct.pack("<HHL", tag >> 16, tag & 0xFFFF, len(value)) + value


def nested(depth):
    return element(SEQUENCE, element(ITEM, nested(depth - 1))) if depth else b""


def contour(points):
    return element(CONTOUR_DATA, b"1\\" * (3 * points - 1) + b"1 ")


def deflate_bomb():
    """4 GB of zeros. Each full flush starts afresh, so one block can be repeated."""
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return (deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH)) * 4096 + deflater.flush()


PAST_A_LIMIT = {
    "512 MB when inflated": deflate_bomb,
    "16 nested sequences": lambda: nested(17),
    "2,000,000 elements": lambda: element(SEQUENCE, element(ITEM, b"") * 2_000_000),
    "250,000 points in one contour": lambda: contour(250_001),
    "50,000,000 contour points": lambda: element(CONTOUR_DATA, b"\\" * 749_999 + b" ") * 201,
    "16 MB in one element": lambda: element(PATIENT_ID, bytes(2**24 + 2)),
    "750,000 values in one element": lambda: element(PATIENT_ID, b"\\" * 750_000),
    "1,024 bytes in SOPClassUID": lambda: element(0x00080016, b"1" * 1026),
}


def test_each_limit_is_named_in_a_refusal_under_a_memory_cap(tmp_path):
    with serving(write_settings(tmp_path), "receiver") as node:
        (pid,) = (pid for pid, part in node.children().items() if part == "receiver")
        node.push(BlockChest().datasets)  # OpenBLAS reserves its address space on first use
        used = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
        resource.prlimit(pid, resource.RLIMIT_DATA, (used + SPARE_BYTES,) * 2)
        address = LOOPBACK, node.settings.dicom.port
        for limit, make in PAST_A_LIMIT.items():
            syntax = uid.DeflatedExplicitVRLittleEndian if make is deflate_bomb else uid.ImplicitVRLittleEndian
            with BareCaller(address, uid.RTStructureSetStorage, syntax) as caller:
                answer = caller.store(make())
            assert (answer.Status, limit in answer.ErrorComment) == (0xC000, True), answer.ErrorComment

        with BareCaller(address, uid.RTImageStorage) as caller:
            caller.socket.sendall(command(uid.RTImageStorage))
            for _ in range(2 * SPARE_BYTES // 2**19):
                caller.socket.sendall(fragment(bytes(2**19), is_last=False))
            caller.socket.sendall(fragment(b""))
            assert caller.answer().Status == 0
        node.push(BlockChest().datasets)
        assert node.children()[pid] == "receiver"


def test_an_object_at_the_limits_is_read():
    start = dsutils.encode(BlockChest().ct[0].group_dataset(0x0008), True, True)
    assert SEQUENCE in read_dataset(BytesIO(start + nested(limits.MAX_NESTING) + contour(limits.MAX_POINTS_IN_CONTOUR)))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.dcm").open("wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(DamagedFile, match="limit of 2,048 MB"):
        read_dataset(path)


def test_a_small_file_cannot_claim_a_huge_grid():
    dose = encode(BlockChest().dose, uid.RLELossless)
    dose.Rows = dose.Columns = 65_535
    with pytest.raises(DamagedFile, match="limit of 536,870,912 voxels"):
        read_pixels(read_dataset(BytesIO(file_bytes(dose))), "the RTDOSE")


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_a_compressed_frame_must_be_whole_and_of_the_stated_size(syntax):
    image = encode(BlockChest().ct[12], syntax)
    (frame,) = generate_frames(image.PixelData, number_of_frames=1)
    form = ">LL" if syntax == uid.JPEG2000Lossless else ">HH"
    size = (image.Columns, image.Rows) if syntax == uid.JPEG2000Lossless else (image.Rows, image.Columns)
    huge = frame.replace(struct.pack(form, *size), struct.pack(form, 65_000, 65_000), 1)
    for damaged, cause in (huge, "stated size"), (frame[:-20], "cut off"):
        image.PixelData = encapsulate([damaged])
        with pytest.raises(DamagedFile, match=cause):
            read_pixels(read_dataset(BytesIO(file_bytes(image))), "a CT slice")
