"""What an outcome is called, and how what a clinic wrote for it is read."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import partial

from sequela.engine.errors import InputError
from sequela.engine.features import columns as scheme
from sequela.engine.tables import cells, folded
from sequela.engine.tables.storage import typed_text
from sequela.engine.training.outcomes import FOLLOW_UP_HEADER, GRADE_HEADER, TREATMENT_DATES, grade_of

SUGGESTED = ("pneumonitis_grade", "xerostomia_grade", "saliva_fraction_30", "follow_up_months", "rt_end", "last_seen")

_LONGEST_NAME = 64
_TOXICITY = re.compile(r"pneumonit|^rp\d?$|xerostom|drymouth|saliva|sophagitis|dysphagia|toxicity|event|outcome")
_PROSE = re.compile(r"note|comment|remark|description")
_DURATION = re.compile(r"day|week|month|year")

Reader = Callable[[str], str]


def outcome_name(header: str, known: Collection[str]) -> str:
    """`Follow-up (months)` becomes follow_up_months, or a name in `known` that differs only in spacing and case."""
    name = re.sub(r"[\W_]+", "_", header.casefold()).strip("_")
    if not 0 < len(name) <= _LONGEST_NAME or folded(name) in map(folded, scheme.BOOKKEEPING):
        raise InputError(f"{header[:80]!r} cannot name an outcome. Use a few words, such as {SUGGESTED[0]}")
    return next((other for other in (*known, *scheme.EXTRA_INPUTS) if folded(other) == folded(name)), name)


def looks_like_outcome(header: str, texts: Sequence[str]) -> bool:
    """A column of prose is none. Follow-up always is, so that a fault in it is never passed over."""
    word = folded(header)
    if _PROSE.search(word):
        return False
    if _is_treatment_date(word) or FOLLOW_UP_HEADER.search(word):
        return True
    if not (_TOXICITY.search(word) or GRADE_HEADER.search(word)):
        return False
    read = reader_for(header, texts)
    return any(_can(read, text) for text in texts if not cells.is_missing(text))


def reader_for(name: str, texts: Sequence[str]) -> Reader:
    """Of the readings that the name allows, the one that fits most cells. It raises `Unclear` for the others."""
    number = partial(_number, marks=cells.decimal_marks(texts))
    date = partial(_date, orders=cells.date_orders(texts))
    word = folded(name)
    readers: list[Reader]
    if name in scheme.EXTRA_INPUTS or (_DURATION.search(word) and FOLLOW_UP_HEADER.search(word)):
        readers = [number]
    elif _is_treatment_date(word) or FOLLOW_UP_HEADER.search(word) or "date" in name.split("_"):
        readers = [date]
    elif GRADE_HEADER.search(word):
        readers = [_grade, _flag, date]
    else:
        readers = [number, _flag, _grade, date]
    written = [text for text in texts if not cells.is_missing(text)]
    return max(readers, key=lambda read: sum(_can(read, text) for text in written))


def _is_treatment_date(word: str) -> bool:
    return word in map(folded, TREATMENT_DATES)


def _can(read: Reader, text: str) -> bool:
    try:
        read(text)
    except cells.Unclear:
        return False
    return True


def _number(text: str, marks: frozenset[str]) -> str:
    if (value := cells.number(text, marks)) < 0:
        raise cells.Unclear("is negative. If it is unknown, leave it empty")
    return typed_text(value)


def _date(text: str, orders: frozenset[str]) -> str:
    if cells.is_number(text) and len(text) < len("YYYYMMDD"):
        raise cells.Unclear("is no date. For a duration, put its unit in the name, as in follow_up_months")
    return str(cells.calendar_date(text, orders))


def _grade(text: str) -> str:
    if (grade := grade_of(text)) is None:
        raise cells.Unclear("is not a grade. Write one of 0 to 5")
    return str(grade)


def _flag(text: str) -> str:
    return "yes" if cells.flag(text) else "no"
