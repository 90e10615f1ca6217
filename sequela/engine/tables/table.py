"""A table whose columns are found by name and read as text, numbers, yes or no, or dates."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sequela.engine.errors import InputError
from sequela.engine.tables import cells
from sequela.engine.tables.storage import TextRows, TypedColumns

_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Table:
    """`key` is the column that names each row, and `lines` each row's line in the file, for messages."""

    source: str
    header: tuple[str, ...]
    key: str
    lines: tuple[int, ...]
    _cells: TextRows | TypedColumns

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.header if name)

    def find(self, *names: str) -> str | None:
        """The header of the first of these names that the table has, whatever its letter case and spacing."""
        for name in names:
            found = self._exact.get(name) or self._folded.get(cells.folded(name), [])
            if len(found) > 1:
                raise InputError(f"{self.source} has {len(found)} columns named {name!r}. Rename or remove the extras.")
            if found:
                return self.header[found[0]]
        return None

    def where(self, row: int, column: str) -> str:
        return f"{self.source}, line {self.lines[row]}, column {column!r}"

    def texts(self, column: str) -> list[str]:
        """Each cell as written, without the spaces around it. Leading zeros stay."""
        return self._cells.texts(self._index(column))

    def numbers(self, column: str) -> NDArray[np.float64]:
        """NaN where a cell is empty or says NA."""
        texts = self.texts(column)
        marks = cells.decimal_marks(texts) or self._cells.marks
        return np.array(self.parsed(column, texts, lambda text: cells.number(text, marks)), dtype=float)

    def flags(self, column: str) -> list[bool | None]:
        return self.parsed(column, self.texts(column), cells.flag)

    def dates(self, column: str) -> list[date | None]:
        texts = self.texts(column)
        orders = cells.date_orders(texts)
        return self.parsed(column, texts, lambda text: cells.calendar_date(text, orders))

    def holds_words(self, column: str) -> bool:
        """Whether the column has text and no number at all."""
        texts = self.texts(column)
        return not any(map(cells.is_number, texts)) and not all(map(cells.is_missing, texts))

    def matrix(self, columns: Sequence[str]) -> tuple[tuple[str, ...], NDArray[np.float64]]:
        """Many columns at once, as their names and a rows × names array. Columns of words are left out."""
        values = self._cells.plain_numbers(np.array([self._index(name) for name in columns], dtype=np.intp))
        kept = np.ones(len(columns), dtype=bool)
        for index in np.flatnonzero(np.isinf(values).any(axis=0)).tolist():
            kept[index] = not self.holds_words(columns[index])
            if kept[index]:
                values[:, index] = self.numbers(columns[index])
        names = tuple(name for name, keep in zip(columns, kept, strict=True) if keep)
        return names, values if kept.all() else values[:, kept]

    def parsed[T](self, column: str, texts: list[str], parse: Callable[[str], T]) -> list[T]:
        """The column's `texts` as `parse` reads them. All unclear cells are named at once, to be mended together."""
        values, problems = [], []
        for row, text in enumerate(texts):
            try:
                values.append(parse(text))
            except cells.Unclear as problem:
                problems.append(f"{self.where(row, column)}: {text[:60]!r} {problem}.")
        if (more := len(problems) - _PROBLEMS_SHOWN) > 0:
            problems[_PROBLEMS_SHOWN:] = [f"And {more:,} more in this column."]
        if problems:
            raise InputError("\n".join(problems))
        return values

    def _index(self, column: str) -> int:
        if (name := self.find(column)) is None:
            near = get_close_matches(column, self.columns[:2000], n=8, cutoff=0)
            raise InputError(f"{self.source} has no column {column!r}. The nearest are: {', '.join(map(repr, near))}.")
        return self._exact[name][0]

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return self._positions(str)

    @cached_property
    def _folded(self) -> dict[str, list[int]]:
        return self._positions(cells.folded)

    def _positions(self, spelling: Callable[[str], str]) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for index, name in enumerate(self.header):
            if name:
                positions[spelling(name)].append(index)
        return dict(positions)
