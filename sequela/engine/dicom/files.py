"""Opening DICOM files, with or without a preamble, and turning the ways they break into one clear error."""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue

from sequela.engine.errors import InputError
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
MAX_DECODED_BYTES = 2**31

_UNDEFINED_LENGTH = 0xFFFFFFFF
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


class DamagedFile(InputError):
    """The message holds no value from the file, so it may be logged."""


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """pydicom parses on first use and has no one error for bad bytes, so all use of a dataset goes inside this."""
    try:
        yield
    except (*_PARSING_ERRORS, OSError) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        raise DamagedFile(f"{what} is damaged or cut off ({type(error).__name__}). Export it again.") from None


def read_dataset(source: Path | BinaryIO) -> Dataset:
    with parsing("The file"):
        dataset = pydicom.dcmread(source, force=True)
        last = dataset.get_item(max(dataset.keys())) if dataset else None
    if isinstance(last, RawDataElement) and last.length != _UNDEFINED_LENGTH and len(last.value or b"") < last.length:
        raise DamagedFile(f"The file is cut off inside element {last.tag}. Export it again.")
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
            raise DamagedFile(f"{what} is compressed as {syntax.name}, which cannot be read. Export it uncompressed.")
        shape = whole_number(dataset, "NumberOfFrames") or 1, dataset.Rows, dataset.Columns
        if math.prod(shape) * 4 > MAX_DECODED_BYTES:
            raise DamagedFile(f"{what} has {math.prod(shape):,} voxels; the limit is {MAX_DECODED_BYTES // 4:,}.")
        return dataset.pixel_array.reshape(shape)


def text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword)
    return "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value or "").strip(" \0")


def numbers(dataset: Dataset, keyword: str) -> Floats:
    """A DS or IS element's values, straight from its bytes: that is quicker, and works when it arrives as UN."""
    value = dataset.get_item(keyword).value if keyword in dataset else None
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
