"""Seeded ways to damage DICOM objects."""

import struct
from io import BytesIO

from pydicom import dcmread, dcmwrite, uid
from pydicom.dataelem import RawDataElement

from sequela.engine.phantoms.forms.encodings import SYNTAXES, encode

_NUMBERS = (0, 1, 7, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFE, 0xFFFFFFFF)
_MARKS = (b"\xfe\xff\x00\xe0", b"\xfe\xff\x0d\xe0", b"\xfe\xff\xdd\xe0", b"SQ", b"UN", b"OB", b"US", b"\\", b"\x1b$B")
_VALUES = (
    b"",
    b"0 ",
    b"-1",
    b"1e300 ",
    b"1e-300",
    b"nan ",
    b"99999999999999999999",
    b"1\\2 ",
    b"\\ ",
    b"\xff\xff",
    b"\0\0",
    b"1,5 ",
)


def file_bytes(dataset):
    dcmwrite(file := BytesIO(), dataset, enforce_file_format=True)
    return file.getvalue()


def in_every_syntax(make):
    """`make()` is a new dataset each time."""
    return list(dict.fromkeys(file_bytes(encode(make(), syntax)) for syntax in SYNTAXES.values()))


def as_sent(content):
    """The SOP class, the transfer syntax, and the bytes that a C-STORE would carry."""
    meta = dcmread(BytesIO(content)).file_meta
    return meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID, content[144 + meta.FileMetaInformationGroupLength :]


def mutated(content, random):
    """Mostly in the first bytes, since the structure is there."""
    at = random.randrange(min(len(content), random.choice((2000, len(content)))))
    before, after = content[:at], content[at:]
    new = random.choice(
        (random.randbytes(1), random.randbytes(9), struct.pack("<L", random.choice(_NUMBERS)), random.choice(_MARKS))
    )
    overwritten = before + new + after[len(new) :]
    return random.choice((before, before + new + after, before + after[random.randint(1, 64) :], *[overwritten] * 5))


def with_a_wrong_value(content, random):
    """Well formed, but one element at any depth is missing or holds nonsense."""
    dataset = holder = dcmread(BytesIO(content))
    tag = random.choice(list(holder.keys()))
    while holder[tag].VR == "SQ" and holder[tag].value and random.random() < 0.9:
        holder = random.choice(holder[tag].value)
        tag = random.choice(list(holder.keys()))
    vr, syntax, value = holder[tag].VR, dataset.file_meta.TransferSyntaxUID, random.choice(_VALUES)
    if vr == "SQ" or random.random() < 0.2 or holder[tag].keyword in ("SpecificCharacterSet", "PixelData"):
        del holder[tag]
    else:
        holder[tag] = RawDataElement(
            tag, vr, len(value), value, 0, syntax == uid.ImplicitVRLittleEndian, syntax.is_little_endian
        )
    try:
        dcmwrite(file := BytesIO(), dataset)
    except Exception:  # noqa: BLE001 - pydicom will not write every kind of nonsense
        return mutated(content, random)
    return file.getvalue()
