"""Opening DICOM files, with or without a preamble, and turning the ways they break into one clear error."""

import io
import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.encaps import generate_frames
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue
from pydicom.pixels.utils import _get_jpg_parameters
from pydicom.tag import BaseTag, Tag

from sequela.engine.dicom.limits import MAX_TEXT_BYTES, MAX_VOXELS, check_limit, check_outline
from sequela.engine.dicom.limits import DamagedFile as DamagedFile
from sequela.engine.geometry import Floats

# Real exports break value rules harmlessly, and pydicom's warnings about that quote patient details.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE

TRANSFER_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.JPEG2000,
)

# pydicom asks for its position at every element, which on a real file is a system call.
_PARSED_IN_MEMORY_BYTES = 32 * 2**20
_JPEG_2000_START, _JPEG_END = b"\xff\x4f\xff\x51", b"\xff\xd9"
_PLAIN_TEXT = re.compile(rb"([\w.^-]+(?: [\w.^-]+)*)[ \0]?")
_PARSING_ERRORS = (
    InvalidDicomError,
    BytesLengthException,
    struct.error,
    zlib.error,
    EOFError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
    StopIteration,
)


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """pydicom parses on first use and has no one error for bad bytes, so all use of a dataset goes inside this."""
    try:
        yield
    except (*_PARSING_ERRORS, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        raise DamagedFile(f"{what} is damaged or cut off ({type(error).__name__}). Export it again.") from None


def read_dataset(source: Path | BinaryIO, *, with_pixels: bool = True) -> Dataset:
    """A stream must be seekable, and holds nothing but the file."""
    if isinstance(source, Path):
        is_small = source.stat().st_size <= _PARSED_IN_MEMORY_BYTES
        with io.BytesIO(source.read_bytes()) if is_small else source.open("rb") as file:
            return read_dataset(file, with_pixels=with_pixels)
    with parsing("The file"):
        check_outline(source)
        source.seek(0)
        dataset = pydicom.dcmread(source, force=True, stop_before_pixels=not with_pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit, is_little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return dataset


def read_pixels(dataset: Dataset, what: str) -> NDArray[Any]:
    """The stored values, as [frame, row, column]."""
    with parsing(f"The pixel data of {what}"):
        syntax = dataset.file_meta.TransferSyntaxUID
        if syntax not in TRANSFER_SYNTAXES:
            name = syntax.name if syntax.keyword else "a private syntax"
            raise DamagedFile(f"{what} is compressed as {name}, which cannot be read. Export it uncompressed.")
        shape = whole_number(dataset, "NumberOfFrames") or 1, dataset.Rows, dataset.Columns
        check_limit(math.prod(shape), MAX_VOXELS, "voxels")
        if dataset.SamplesPerPixel != 1 or dataset.BitsAllocated > 32:
            raise DamagedFile(f"The pixels of {what} are not grey values of at most 32 bits. Export it again.")
        if syntax.is_encapsulated and syntax != uid.RLELossless:
            # Decoders take their size from each frame's own header, and some end the process on a bad one.
            sizes = [_coded_size(frame) for frame in generate_frames(dataset.PixelData, number_of_frames=shape[0])]
            if len(sizes) != shape[0] or set(sizes) != {(*shape[1:], 1)}:
                raise DamagedFile(f"The compressed frames of {what} do not have the stated size. Export it again.")
        return dataset.pixel_array.reshape(shape)


def _coded_size(frame: bytes) -> tuple[int | None, ...]:
    """Rows, columns and samples, by a JPEG, JPEG-LS or JPEG 2000 frame's own header."""
    if _JPEG_END not in frame.rstrip(b"\0")[-8:]:  # a decoder would make up the missing pixels
        raise EOFError
    if found := _get_jpg_parameters(frame):
        return found["height"], found["width"], found["components"]
    right, bottom, left, top, samples = struct.unpack_from(">8x4L16xH", frame, frame.index(_JPEG_2000_START))
    return bottom - top, right - left, samples


@cache
def _tag(keyword: str) -> BaseTag:
    return Tag(keyword)


def text(dataset: Dataset, keyword: str) -> str:
    if (element := dataset.get_item(_tag(keyword))) is None:
        return ""
    if isinstance(element, RawDataElement) and element.value:
        check_limit(element.length, MAX_TEXT_BYTES, f"bytes in {keyword}")
        # Most values are one plain word or UID, which reads the same in every character set.
        if _is_text(keyword) and (plain := _PLAIN_TEXT.fullmatch(element.value)):
            return plain[1].decode()
    value = dataset[element.tag].value
    found = "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value or "")
    return found.replace("\0", " ").strip(" ")  # PostgreSQL stores no NUL


@cache
def _is_text(keyword: str) -> bool:
    return dictionary_VR(keyword) in ("AS", "CS", "DA", "LO", "SH", "TM", "UI")


def numbers(dataset: Dataset, keyword: str) -> Floats:
    """A DS or IS element's values, straight from its bytes: that is quicker, and works when it arrives as UN."""
    element = dataset.get_item(_tag(keyword))
    value = None if element is None else element.value
    if isinstance(value, bytes):
        value = value.rstrip(b" \0").split(b"\\") if value.strip(b" \0") else None
    try:
        found = np.array([] if value is None or value == "" else value, float, ndmin=1)
    except ValueError:
        found = np.array([np.nan])
    if not np.isfinite(found).all():
        raise DamagedFile(f"{keyword} holds something other than numbers. Export the object again.")
    return found


def number(dataset: Dataset, keyword: str) -> float | None:
    found = numbers(dataset, keyword)
    return float(found[0]) if len(found) else None


def whole_number(dataset: Dataset, keyword: str) -> int | None:
    found = number(dataset, keyword)
    return None if found is None else int(found)


def items(dataset: Dataset, *keywords: str) -> list[Dataset]:
    """The items of a sequence, or of sequences nested in one another."""
    found = [dataset]
    for keyword in keywords:
        found = [item for parent in found for item in parent.get(keyword) or ()]
    return found
