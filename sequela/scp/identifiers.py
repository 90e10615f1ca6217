"""A query's identifier as plain values, and a match as an identifier."""

from dataclasses import dataclass
from typing import Any, Self, cast

from pydicom import Dataset
from pydicom.multival import MultiValue
from pynetdicom import evt

from sequela.engine.dicom.files import parsing, text
from sequela.engine.dicom.limits import MAX_TEXT_BYTES
from sequela.engine.errors import InputError
from sequela.store.report_search import COUNT_KEYS, MATCHING_KEYS, UID_OF_LEVEL, Level

MAX_UIDS_IN_KEY = 10_000
MAX_VALUES_IN_KEY = 100

_LATIN_1, _UTF_8 = "ISO_IR 100", "ISO_IR 192"
_ALWAYS_ANSWERED = ("QueryRetrieveLevel", "SpecificCharacterSet", "RetrieveAETitle", "InstanceAvailability")


@dataclass(frozen=True)
class Request:
    level: Level
    query: dict[str, list[str]]
    has_unknown_keys: bool
    character_set: str

    @classmethod
    def of(cls, event: evt.Event) -> Self:
        """Raises `InputError`, with a message that holds none of the caller's values."""
        with parsing("The query"):
            identifier = event.identifier
            level = cast(Level, text(identifier, "QueryRetrieveLevel"))
            if level not in UID_OF_LEVEL:
                raise InputError("QueryRetrieveLevel must be STUDY, SERIES or IMAGE")
            known = [key for key in (*MATCHING_KEYS[level], *COUNT_KEYS[level]) if key in identifier]
            keys = sum(1 for tag in identifier.keys() if tag.element)  # noqa: SIM118 - this parses no value
            others = keys - len(known) - sum(key in identifier for key in _ALWAYS_ANSWERED)
            query = {key: _values(identifier, key) for key in known}
            return cls(level, query, others > 0, text(identifier, "SpecificCharacterSet"))

    def answer(self, match: dict[str, Any], ae_title: str) -> Dataset:
        """In Latin-1 for a caller that used it, since older ones know nothing else, if the values allow."""
        answer = Dataset()
        for keyword, value in match.items():
            setattr(answer, keyword, value)
        answer.QueryRetrieveLevel, answer.RetrieveAETitle, answer.InstanceAvailability = self.level, ae_title, "ONLINE"
        highest = max("".join(map(str, match.values())))
        if highest > "\x7f":
            answer.SpecificCharacterSet = _LATIN_1 if self.character_set == _LATIN_1 and highest <= "\xff" else _UTF_8
        return answer


def _values(identifier: Dataset, keyword: str) -> list[str]:
    """Empty for a key that matches everything."""
    element = identifier[keyword]
    given = element.value if isinstance(element.value, MultiValue) else [] if element.is_empty else [element.value]
    values = [str(value).replace("\0", " ").strip() for value in given]
    most = MAX_UIDS_IN_KEY if keyword.endswith("UID") else MAX_VALUES_IN_KEY
    if len(values) > most or any(len(value) > MAX_TEXT_BYTES for value in values):
        raise InputError(f"{keyword} has over {most:,} values, or too long a value")
    return [] if any(set(value) == {"*"} for value in values) else [value for value in values if value]
