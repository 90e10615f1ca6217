"""The statuses that the node answers with (PS3.4 B.2.3 and C.4, PS3.7 C)."""

from enum import IntEnum


class Status(IntEnum):
    SUCCESS = 0x0000
    PROCESSING_FAILURE = 0x0110
    CLASS_NOT_SUPPORTED = 0x0122
    OUT_OF_RESOURCES = 0xA700
    CANNOT_COUNT_MATCHES = 0xA701
    DOES_NOT_MATCH_CLASS = 0xA900
    CANNOT_UNDERSTAND = 0xC000
    CANCELLED = 0xFE00
    PENDING = 0xFF00
    PENDING_WITHOUT_SOME_KEYS = 0xFF01


def error_comment(why: str) -> str:
    """As much as Error Comment can hold."""
    return why.encode("ascii", "replace").decode().replace("\\", "/")[:64]
