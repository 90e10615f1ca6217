"""Write a table as CSV or Parquet, whole or not at all."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from sequela.engine.errors import InputError

Cell = str | float | bool | None


def spreadsheet_safe(text: str) -> str:
    """Text that no spreadsheet runs as a formula. `read_table` takes the apostrophe off again."""
    text = text.strip()
    return "'" + text if text.startswith(("=", "+", "-", "@", "'")) else text


def write_table(
    path: Path,
    columns: Mapping[str, Sequence[Cell]],
    names: Sequence[str] = (),
    values: NDArray[np.float64] | None = None,
) -> None:
    """Write `columns` of any kind, then the numbers in `values` (rows × `names`). NaN and None are left empty."""
    write = {".csv": _write_csv, ".parquet": _write_parquet}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"{path.name} must end in .csv or .parquet.")
    partial = path.with_name(f".{path.name}.partial")
    try:
        write(partial, columns, names, np.empty((len(next(iter(columns.values()))), 0)) if values is None else values)
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"{path} cannot be written: {error.strerror or error}") from None


def _write_csv(path: Path, columns: Mapping[str, Sequence[Cell]], names: Sequence[str], values: NDArray) -> None:
    with path.open("wb") as file:
        file.write(_csv_cells([*columns, *names]) + b"\n")
        for cells, numbers in zip(zip(*columns.values(), strict=True), values, strict=True):
            file.write(_csv_cells(cells))
            if len(numbers):
                texts = pa.array(numbers, mask=~np.isfinite(numbers)).cast(pa.string()).fill_null("")
                file.write(b",")
                file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), ",")[0].as_buffer())
            file.write(b"\n")


def _csv_cells(cells: Iterable[Cell]) -> bytes:
    line = io.StringIO()
    # Quoted, so that a spreadsheet set to semicolons cannot start a new cell inside a text.
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_csv_cell, cells))
    return line.getvalue().removesuffix("\r\n").encode()


def _csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, str):
        return spreadsheet_safe(cell)
    return cell if cell is not None and math.isfinite(cell) else ""


def _write_parquet(path: Path, columns: Mapping[str, Sequence[Cell]], names: Sequence[str], values: NDArray) -> None:
    arrays = [*(pa.array(cells) for cells in columns.values()), *map(pa.array, np.ascontiguousarray(values.T))]
    table = pa.Table.from_arrays(arrays, names=[*columns, *names])
    pq.write_table(table, path, use_dictionary=False, write_statistics=False, store_schema=False)
