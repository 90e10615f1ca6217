"""How a table's cells are held, so that tens of thousands of columns become numbers at Arrow's speed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sequela.engine.tables.cells import MISSING, TWO_READINGS

_PLAIN_NUMBER = r"^-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# The apostrophe that keeps a formula as text, and ="007", with which exports protect leading zeros.
_PROTECTED = re.compile(r"""'(['=+\-@].*)|="([^"]*)["]""", re.DOTALL)


def typed_text(value: object) -> str:
    """A typed cell of Excel or Parquet, as text with one reading."""
    if isinstance(value, float):
        text = str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value)
        return text + "0" if TWO_READINGS.fullmatch(text) else text
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None else str(value).strip()


def unprotected(text: str) -> str:
    match = _PROTECTED.fullmatch(text := text.strip())
    return (match[1] or match[2]) if match else text


@dataclass(frozen=True)
class TextRows:
    """One Arrow array of text for each row. `marks` are the decimal marks that the table is known to use."""

    rows: Sequence[pa.Array]
    marks: frozenset[str]

    def texts(self, column: int) -> list[str]:
        return [unprotected(row[column].as_py()) for row in self.rows]

    def plain_numbers(self, columns: NDArray[np.intp]) -> NDArray[np.float64]:
        """NaN where a cell is missing, and infinity where it needs a closer look."""
        values = np.empty((len(self.rows), len(columns)))
        wanted, missing = pa.array(columns), pa.array([*MISSING, *(word.upper() for word in MISSING)])
        for index, row in enumerate(self.rows):
            cells = row.take(wanted)
            if self.marks != {"."}:
                cells = pc.replace_substring(cells, ".", "?")
            if self.marks == {","}:
                cells = pc.replace_substring(cells, ",", ".")
            try:
                values[index] = pc.if_else(pc.equal(pc.binary_length(cells), 0), "nan", cells).cast(pa.float64())
            except pa.ArrowInvalid:
                cells = pc.utf8_trim_whitespace(cells)
                other = pc.if_else(pc.is_in(row.take(wanted), missing), "nan", "inf")
                values[index] = pc.if_else(pc.match_substring_regex(cells, _PLAIN_NUMBER), cells, other).cast("float64")
        return values


@dataclass(frozen=True)
class TypedColumns:
    """The columns of a Parquet file."""

    table: pa.Table
    marks: frozenset[str] = frozenset(".")

    def texts(self, column: int) -> list[str]:
        return [typed_text(value) for value in self.table.column(column).to_pylist()]

    def plain_numbers(self, columns: NDArray[np.intp]) -> NDArray[np.float64]:
        values = np.full((len(columns), self.table.num_rows), np.inf)
        for index, column in enumerate(map(self.table.column, columns.tolist())):
            if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
                values[index] = column.to_numpy()
        return values.T
