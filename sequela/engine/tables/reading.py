"""From a file to a `Table`: find the separator, the sheet and the header row by the column that names the rows."""

import csv
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from sequela.engine.errors import InputError
from sequela.engine.tables.cells import decimal_marks, folded, is_number
from sequela.engine.tables.storage import TextRows, TypedColumns, typed_text, unprotected
from sequela.engine.tables.table import Table
from sequela.engine.tables.writing import Cell

PATIENT_ID_NAMES = (
    *("patient_id", "id", "patient", "pat_id", "pt_id", "patient_number", "patient_no", "patient #", "subject_id"),
    *("mrn", "patient_mrn", "medical_record_number", "hospital_number", "hospital_no", "patienten_id"),
)

MAX_FILE_BYTES = 8 * 2**30
MAX_WORKBOOK_BYTES = 2**30  # unpacked
MAX_ROWS = 200_000
MAX_COLUMNS = 250_000
MAX_CELLS = 400_000_000
MAX_WORKBOOK_CELLS = 50_000_000
HEADER_WITHIN_ROWS = 30

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_SUMMARY_ROWS = {"total", "totals", "grandtotal", "sum", "mean", "average"}
_MAX_LINE_CHARACTERS = 200 * MAX_COLUMNS
_CELLS_SHOWING_DECIMAL_MARK = 50_000


class NoHeader(InputError):
    """No row of the file has a name for the column of ids."""


def read_table(
    path: Path, key: Sequence[str] = PATIENT_ID_NAMES, *, name: str | None = None, first: int | None = None
) -> Table:
    """Read the table whose header has one of the names in `key`, the first for preference.

    `name` stands for the file in messages, and gives its type when `path` is a temporary copy. With `first`, only
    that many columns of a text or Parquet file are held in memory.
    """
    source = name or path.name
    suffix = Path(source).suffix.lower()
    try:
        _within(source, path.stat().st_size, MAX_FILE_BYTES, "bytes")
        if suffix == ".parquet":
            return _read_parquet(path, source, key, first)
        if suffix in _WORKBOOKS:
            return _read_workbook(path, source, key)
        with path.open(encoding="utf-8-sig", newline="") as file:
            return _read_text(file, source, key, first)
    except UnicodeDecodeError:
        raise InputError(f'{source} is not UTF-8 text. Save it as "CSV UTF-8" or as an Excel workbook.') from None
    except (OSError, CalamineError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{source} cannot be read as a table: {getattr(error, 'strerror', None) or error}") from None


def _read_parquet(path: Path, source: str, key: Sequence[str], first: int | None) -> Table:
    with pq.ParquetFile(path, thrift_string_size_limit=2**30, thrift_container_size_limit=2**26) as file:
        _check_shape(source, file.metadata.num_rows, file.metadata.num_columns, MAX_CELLS)
        content = file.read(file.schema_arrow.names[:first] if first else None, use_threads=False)
    return _typed_table(source, content, key)


def table_of(source: str, columns: Mapping[str, Sequence[Cell]], key: Sequence[str] = PATIENT_ID_NAMES) -> Table:
    """A table from memory, to be read by the same rules as a file. Each column holds one type, and None for gaps."""
    return _typed_table(source, pa.table(columns), key)


def _typed_table(source: str, content: pa.Table, key: Sequence[str]) -> Table:
    header = tuple(name.strip() for name in content.column_names)
    lines = tuple(range(1, content.num_rows + 1))
    return Table(source, header, _key_column(source, header, key), lines, TypedColumns(content))


def _read_workbook(path: Path, source: str, key: Sequence[str]) -> Table:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _within(source, sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES, "bytes unpacked")
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {n: _sheet_rows(source, workbook.get_sheet_by_name(n, load_merged_cells=False)) for n in visible}
    tops = {name: top for name, rows in sheets.items() if (top := _header_row(rows, key)) is not None}
    if not tops:
        raise _no_header(source, key)
    if len(tops) > 1:
        raise InputError(
            f"{source} has a table with the column {key[0]!r} on several sheets ({', '.join(tops)}). "
            "Hide the other sheets, or save the right one as a file of its own."
        )
    ((name, top),) = tops.items()
    body = ((line, pa.array(row)) for line, row in enumerate(sheets[name][top + 1 :], top + 2))
    return _table(source, sheets[name][top], body, key, usual_marks=frozenset())


def _sheet_rows(source: str, sheet: CalamineSheet) -> list[list[str]]:
    _check_shape(source, sheet.total_height, sheet.total_width, MAX_WORKBOOK_CELLS)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return [[cell.value if isinstance(cell, CellError) else typed_text(cell) for cell in row] for row in rows]


def _read_text(file: TextIO, source: str, key: Sequence[str], first: int | None) -> Table:
    lines = _lines(file, source)
    head = list(islice(lines, HEADER_WITHIN_ROWS))
    found = []
    for separator in ",;\t|":
        for top, line in enumerate(head):
            if separator in line and _names_key(row := _split(line, separator), key):
                found.append((sum(map(bool, row)), -top, separator, row))
                break
    if not found:
        raise _no_header(source, key)
    _, upwards, separator, _ = max(found)
    records = _records(chain(head[-upwards:], lines), 1 - upwards, separator, source)
    header = next(records)[1].to_pylist()
    body = _as_wide_as(header, records, source)
    if first:
        # Copied, since a slice would keep the whole row alive.
        body = ((line, pa.array(row[:first].to_pylist())) for line, row in body)
    return _table(source, header[:first], body, key, usual_marks=frozenset("." if separator == "," else ""))


def _lines(file: TextIO, source: str) -> Iterator[str]:
    while line := file.readline(_MAX_LINE_CHARACTERS + 1):
        _within(source, len(line), _MAX_LINE_CHARACTERS, "characters on a line")
        if "\0" in line:
            raise InputError(f'{source} holds NUL bytes, so it is not UTF-8 text. Save it as "CSV UTF-8".')
        yield line


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip().strip('"') for cell in line.split(separator)]


def _records(lines: Iterator[str], number: int, separator: str, source: str) -> Iterator[tuple[int, pa.Array]]:
    """Each record with its first line's number. Arrow splits what follows the last quote, far faster than csv."""
    for line in lines:
        quoted, rest, used = _quoted_part(line, lines, separator, f"{source}, line {number}")
        parts = [pa.array(quoted, pa.string())]
        if rest is not None:
            parts.append(pc.split_pattern(pa.array([rest.rstrip("\r\n")]), separator).flatten())
        yield number, pa.concat_arrays(parts)
        number += used


def _quoted_part(line: str, more: Iterator[str], separator: str, where: str) -> tuple[list[str], str | None, int]:
    """The cells up to the line's last quote, the text after them, and how many lines they took."""
    if (last := line.rfind('"')) < 0:
        return [], line, 1
    cut = line.find(separator, last) if line.count('"') % 2 == 0 else -1
    text = [line[:cut]] if cut >= 0 else chain([line if line.count('"') % 2 else line.rstrip() + "\n"], more)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return next(reader), line[cut + 1 :] if cut >= 0 else None, reader.line_num
    except csv.Error as error:
        raise InputError(f"{where}: a quotation mark is out of place ({error}). Close or remove it.") from None


def _as_wide_as(
    header: list[str], records: Iterable[tuple[int, pa.Array]], source: str
) -> Iterator[tuple[int, pa.Array]]:
    """A row that is longer or shorter than the header has its values under the wrong names."""
    width = max(index for index, name in enumerate(header) if name.strip()) + 1
    for line, row in records:
        if (len(row) < width and _has_text(row)) or _has_text(row[len(header) :]):
            raise InputError(
                f"{source}, line {line} has {len(row)} cells and the header has {width}. Give each row a cell for "
                "each column, and put quotes around a value that holds the separator, such as a decimal comma."
            )
        yield line, row


def _has_text(row: pa.Array) -> bool:
    return any(cell.as_py().strip() for cell in row)


def _table(
    source: str,
    header: list[str],
    body: Iterable[tuple[int, pa.Array]],
    key: Sequence[str],
    usual_marks: frozenset[str],
) -> Table:
    names = tuple(unprotected(name) for name in header)
    lines, rows = [], []
    for line, row in body:
        if _has_text(row):
            lines.append(line)
            rows.append(row)
            _check_shape(source, len(rows), len(names), MAX_CELLS)
    if rows and (lower := _lower_header(f"{source}, line {lines[0]}", names, rows[0], key)):
        names = lower
        del rows[0], lines[0]
    key_column = _key_column(source, names, key)
    if rows and folded(rows[-1][names.index(key_column)].as_py()) in _SUMMARY_ROWS:
        del rows[-1], lines[-1]
    sample = islice((cell.as_py() for row in rows for cell in row), _CELLS_SHOWING_DECIMAL_MARK)
    cells = TextRows(rows, decimal_marks(sample) or usual_marks)
    return Table(source, names, key_column, tuple(lines), cells)


def _lower_header(where: str, upper: Sequence[str], row: pa.Array, key: Sequence[str]) -> tuple[str, ...] | None:
    """The columns' names, if `upper` only heads groups of them, as a merged `Patient` does over `MRN` and `Name`."""
    if all(upper):
        return None
    pairs = [(above, unprotected(cell.as_py())) for above, cell in zip(upper, row, strict=False)]
    is_grouped = any(heading and left and right and not gap for (heading, left), (gap, right) in pairwise(pairs))
    if not is_grouped or any(is_number(below) for _, below in pairs):
        return None
    if _names_key([below for _, below in pairs], key):
        return tuple(below or above for above, below in pairs)
    if not dict(pairs).get(_key_column(where, upper, key)):
        raise InputError(f"{where} looks like a second row of the header. Unmerge its cells, and make it one row.")
    return None


def _header_row(rows: list[list[str]], key: Sequence[str]) -> int | None:
    return next((top for top, row in enumerate(rows[:HEADER_WITHIN_ROWS]) if _names_key(row, key)), None)


def _names_key(row: list[str], key: Sequence[str]) -> bool:
    return sum(map(bool, row)) > 1 and not {folded(name) for name in key}.isdisjoint(map(folded, row))


def _key_column(source: str, header: Sequence[str], key: Sequence[str]) -> str:
    wanted = [folded(name) for name in key]
    found = [name for name in header if folded(name) in wanted]
    found = [name for name in found if folded(name) == wanted[0]] or found
    if not found:
        raise _no_header(source, key)
    if len(found) > 1:
        raise InputError(
            f"{source} has several columns that could name its rows ({', '.join(found)}). "
            f"Call the right one {key[0]!r}, and no other."
        )
    return found[0]


def _no_header(source: str, key: Sequence[str]) -> NoHeader:
    return NoHeader(
        f"{source} has no header with a column named {' or '.join(map(repr, key[:3]))} and at least one other column "
        f"in its first {HEADER_WITHIN_ROWS} rows. Give that name to the column of ids."
    )


def _check_shape(source: str, rows: int, columns: int, max_cells: int) -> None:
    _within(source, rows, MAX_ROWS, "rows")
    _within(source, columns, MAX_COLUMNS, "columns")
    _within(source, rows * columns, max_cells, "cells")


def _within(source: str, found: int, limit: int, unit: str) -> None:
    if found > limit:
        raise InputError(f"{source} has more than the limit of {limit:,} {unit}. Remove what is not needed.")
