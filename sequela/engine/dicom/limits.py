"""What one DICOM file may hold, and a pass over its outline that checks this before anything is built in memory.

pydicom sets no limits, and reads a file that is cut off as if it were whole.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from pydicom import uid
from pydicom.datadict import DicomDictionary
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32

from sequela.engine.errors import InputError

MAX_FILE_MB = 2048  # a whole-body dose on a 1 mm grid is about 1,100
MAX_INFLATED_MB = 512
MAX_VOXELS = 2**29
MAX_NESTING = 16  # RT objects reach 5
MAX_ELEMENTS = 2_000_000  # with sequence items; a contour takes about 9
MAX_VALUE_MB = 16  # pixels, other binary data and private elements aside
MAX_POINTS_IN_CONTOUR = 250_000
MAX_CONTOUR_POINTS = 50_000_000
MAX_TEXT_BYTES = 1024  # of a name, an id or a label; DICOM allows 64 characters

_ITEM, _ITEM_END, _SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_TRANSFER_SYNTAX, _CONTOUR_DATA, _PIXEL_DATA = 0x00020010, 0x30060050, 0x7FE00010
_UNDEFINED_LENGTH = 0xFFFFFFFF
_PRIVATE = 0x00010000
_LONG_VRS = frozenset(vr.encode() for vr in EXPLICIT_VR_LENGTH_32)
_SEQUENCES = frozenset(tag for tag, (vr, *_) in DicomDictionary.items() if vr == "SQ")
_PARSED = frozenset(tag for tag, (vr, *_) in DicomDictionary.items() if "O" not in (vr[0], vr[-2:][0]))
_CHUNK_BYTES = 2**14  # deflate packs at most 1,032 to 1


class DamagedFile(InputError):
    """The message holds no value from the file, so it may be logged."""


def check_limit(found: float, limit: int, what: str) -> None:
    if found > limit:
        raise DamagedFile(f"The file is past the limit of {limit:,} {what}. Export a smaller object.")


def check_outline(file: BinaryIO) -> None:
    """Raises `DamagedFile` unless every element is whole and the file is within the limits."""
    outline = _Outline(file, "<")
    check_limit(outline.size / 2**20, MAX_FILE_MB, "MB")
    start = 132 if file.read(132)[128:] == b"DICM" else 0
    start = outline.leading_group(outline.leading_group(start, 0x0002), 0x0000)
    file.seek(start)
    if outline.syntax == uid.DeflatedExplicitVRLittleEndian:
        outline, start = _Outline(_inflated(file), "<"), 0
    elif outline.syntax == uid.ExplicitVRBigEndian or (not outline.syntax and _starts_big_endian(file.read(6))):
        outline = _Outline(file, ">")
    outline.dataset(start, outline.size, 0, outline.looks_implicit(start))


def _starts_big_endian(start: bytes) -> bool:
    return _is_vr(start[4:]) and start[1] >= 4


def _is_vr(letters: bytes) -> bool:
    return len(letters) == 2 and letters.isalpha() and letters.isupper()


def _inflated(file: BinaryIO) -> BinaryIO:
    """Measured first, so that a bomb takes no memory."""
    start, size = file.tell(), 0
    for chunk in _inflating(file):
        size += len(chunk)
        check_limit(size / 2**20, MAX_INFLATED_MB, "MB when inflated")
    file.seek(start)
    inflated = io.BytesIO()
    inflated.writelines(_inflating(file))
    return inflated


def _inflating(file: BinaryIO) -> Iterator[bytes]:
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    while not inflater.eof:
        if not (chunk := file.read(_CHUNK_BYTES)):
            raise DamagedFile("The file is cut off inside its deflated data. Export it again.")
        try:
            yield inflater.decompress(chunk)
        except zlib.error:
            raise DamagedFile("The file is damaged inside its deflated data. Export it again.") from None


class _Outline:
    """Walks tags and lengths as pydicom will, with its allowances for mixed implicit and explicit encoding.

    Each method takes the position to start at and the one not to pass, and returns the position that it reached.
    """

    def __init__(self, file: BinaryIO, byte_order: str) -> None:
        self.size = file.seek(0, io.SEEK_END)
        file.seek(0)
        self.syntax = ""
        self._file = file
        self._implicit, self._explicit = struct.Struct(f"{byte_order}HHL"), struct.Struct(f"{byte_order}HH2sHL")
        self._elements = self._points = 0

    def looks_implicit(self, at: int) -> bool:
        return not _is_vr(self._read(at + 4, 2))

    def leading_group(self, at: int, group: int) -> int:
        is_implicit = self.looks_implicit(at)
        while len(start := self._read(at, 8)) == 8 and self._implicit.unpack(start)[0] == group:
            tag, vr, length, at = self._header(at, self.size, is_implicit)
            if tag == _TRANSFER_SYNTAX:
                self.syntax = self._read(at, min(length, 64)).decode("latin-1").strip(" \0")
            at = self._value(tag, vr, length, at, self.size, 0, is_implicit)
        return at

    def dataset(self, at: int, end: int, depth: int, is_implicit: bool) -> int:
        tag = 0
        while at < end:
            if not depth and end - at < 8 and (tag >= _PIXEL_DATA or not self._read(at, 8).strip(b"\0 \r\n")):
                break  # padding
            tag, vr, length, at = self._header(at, end, is_implicit)
            if tag == _ITEM_END and (depth or at == end):
                break
            if tag == _ITEM_END:
                raise self._broken(tag, at, end)
            at = self._value(tag, vr, length, at, end, depth, is_implicit)
        return at

    def _header(self, at: int, end: int, is_implicit: bool) -> tuple[int, bytes | None, int, int]:
        """The tag, VR and length, and the position of the value."""
        self._elements += 1
        if self._elements > MAX_ELEMENTS:
            check_limit(self._elements, MAX_ELEMENTS, "elements")
        raw = self._read(at, 12).ljust(12, b"\0")
        group, element, vr, length, long_length = self._explicit.unpack(raw)
        if is_implicit or not b"AA" <= vr <= b"ZZ":
            vr, length = None, self._implicit.unpack_from(raw)[2]
        elif vr in _LONG_VRS:
            length, at = long_length, at + 4
        if at + 8 > end:
            raise self._broken(None, at + 8, end)
        return group << 16 | element, vr, length, at + 8

    def _value(self, tag: int, vr: bytes | None, length: int, at: int, end: int, depth: int, is_implicit: bool) -> int:
        if length == _UNDEFINED_LENGTH:
            is_sequence = vr in (b"SQ", b"UN") or (vr is None and tag not in DicomDictionary) or tag in _SEQUENCES
            return self._items(tag, at, end, depth + 1, is_implicit, holds_datasets=is_sequence, is_delimited=True)
        if at + length > end:
            raise self._broken(tag, at + length, end)
        if tag & _PRIVATE:  # never parsed
            pass
        elif vr == b"SQ" or tag in _SEQUENCES:
            self._items(tag, at, at + length, depth + 1, is_implicit, holds_datasets=True, is_delimited=False)
        elif tag == _CONTOUR_DATA:
            points = self._count_values(at, length) // 3
            self._points += points
            check_limit(points, MAX_POINTS_IN_CONTOUR, "points in one contour")
            check_limit(self._points, MAX_CONTOUR_POINTS, "contour points")
        elif length > 0xFFFF and (tag in _PARSED or vr in (b"UC", b"SV", b"UV")):
            check_limit(self._count_values(at, length), 3 * MAX_POINTS_IN_CONTOUR, "values in one element")
        return at + length

    def _items(
        self, tag: int, at: int, end: int, depth: int, is_implicit: bool, *, holds_datasets: bool, is_delimited: bool
    ) -> int:
        """A sequence's items, or the fragments of compressed pixels."""
        check_limit(depth, MAX_NESTING, "nested sequences")
        while is_delimited or at < end:
            item, _, length, at = self._header(at, end, True)
            if item == _SEQUENCE_END:
                break
            is_open = holds_datasets and length == _UNDEFINED_LENGTH
            item_end = end if is_open else at + length
            if item != _ITEM or item_end > end:
                raise self._broken(tag, item_end if item == _ITEM else at, end)
            if holds_datasets:
                at = self.dataset(at, item_end, depth, is_implicit or self.looks_implicit(at))
            else:
                at = item_end
        return at

    def _count_values(self, at: int, length: int) -> int:
        check_limit(length / 2**20, MAX_VALUE_MB, "MB in one element")
        return self._read(at, length).count(b"\\") + 1

    def _read(self, at: int, count: int) -> bytes:
        self._file.seek(at)
        return self._file.read(count)

    def _broken(self, tag: int | None, needed: int, end: int) -> DamagedFile:
        fault = "cut off" if needed > end == self.size else "damaged"
        # In a damaged file, what stands in a tag's place may be four letters of a name.
        where = f" inside element ({tag >> 16:04X},{tag & 0xFFFF:04X})" if tag and tag in DicomDictionary else ""
        return DamagedFile(f"The file is {fault}{where}. Export it again.")
