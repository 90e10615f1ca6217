"""What one cell's text means. Nothing is guessed: a cell with two readings raises `Unclear`."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime

MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "-", "–", "—", "?", ".", "unknown"})
YES = frozenset({"1", "yes", "y", "true", "t", "ja", "oui", "si", "sí", "sì", "wahr", "vrai", "positive"})
NO = frozenset({"0", "no", "n", "false", "f", "nein", "nee", "non", "falsch", "faux", "negative"})

# 1,234 and 1.234 are a thousand in one country and about one in the next.
TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_NUMBER = re.compile(r"[+-]?(?:\d+([.,])?\d*|([.,])\d+)(?:e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[., '])\d{3}(?:(?P=group)\d{3})*(?:(?!(?P=group))[.,]\d+)?")

_TIME = r"(?:[ t]\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(r"((?:19|20)\d\d)(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))" + _TIME)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})" + _TIME)
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


class Unclear(Exception):
    """What is wrong with a cell and how to mend it. The table adds where it is."""


def folded(name: str) -> str:
    """A header or a word without its letter case, spacing and punctuation: `Patient ID` equals `patient_id`."""
    return re.sub(r"[\s_\-:()\[\]\ufeff]|\.(?!\d)", "", _plain(name))


def is_missing(text: str) -> bool:
    return _plain(text) in MISSING


def is_number(text: str) -> bool:
    plain = _plain(text)
    return bool(_NUMBER.fullmatch(plain) or _GROUPED.fullmatch(plain))


def decimal_marks(texts: Iterable[str]) -> frozenset[str]:
    """The decimal marks that these cells show beyond doubt."""
    matches = (_NUMBER.fullmatch(text) for text in map(_plain, texts) if not TWO_READINGS.fullmatch(text))
    return frozenset(mark for match in matches if match and (mark := match[1] or match[2]))


def number(text: str, marks: frozenset[str]) -> float:
    """NaN when missing. `marks` are the decimal marks of the cells around it."""
    plain = _plain(text)
    if plain in MISSING:
        return math.nan
    if (doubt := TWO_READINGS.fullmatch(plain)) and marks != {doubt[1]}:
        whole, decimal = plain.replace(doubt[1], ""), plain.replace(",", ".")
        raise Unclear(f"could mean {whole} or {decimal}. Write {whole}, or add a decimal place: {plain}0")
    if not doubt and (grouped := _GROUPED.fullmatch(plain)):
        plain = plain.replace(grouped["group"], "")
    if not _NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain.replace(",", "."))):
        raise Unclear("is not a number. Write the number alone, or leave the cell empty")
    return value


def flag(text: str) -> bool | None:
    plain = re.sub(r"[.,]0*$", "", _plain(text))
    if plain in MISSING:
        return None
    if plain not in YES | NO:
        raise Unclear("is neither yes nor no. Write yes, no, 1 or 0, or leave the cell empty")
    return plain in YES


def date_orders(texts: Iterable[str]) -> frozenset[str]:
    """Whether these cells show dates with the `day` or the `month` first beyond doubt."""
    matches = [match for text in texts if (match := _YEAR_LAST.fullmatch(_plain(text)))]
    day = any(int(match[1]) > 12 or match[2] == "." for match in matches)
    month = any(int(match[3]) > 12 for match in matches)
    return frozenset(order for order, seen in (("day", day), ("month", month)) if seen)


def calendar_date(text: str, orders: frozenset[str]) -> date | None:
    plain = _plain(text)
    if plain in MISSING:
        return None
    with suppress(ValueError):
        if match := _YEAR_FIRST.fullmatch(plain):
            return date(*(int(part) for part in match.groups() if part))
        if match := _YEAR_LAST.fullmatch(plain):
            first, second, year = int(match[1]), int(match[3]), int(match[4])
            if len(orders) != 1 and first != second:
                raise Unclear("could have the day or the month first. Write the column's dates as YYYY-MM-DD")
            return date(year, first, second) if orders == {"month"} else date(year, second, first)
    for form in _NAMED_MONTHS:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-,. ]+", " ", plain), form).date()
    raise Unclear("is not a date with a four-digit year. Write it as YYYY-MM-DD")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-").strip().casefold()
