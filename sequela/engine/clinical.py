"""Clinical factors by patient, from a table or one at a time."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

from sequela.engine.errors import InputError
from sequela.engine.factors import BUILT_IN, Factor
from sequela.engine.models.model import Model
from sequela.engine.tables import PATIENT_ID_NAMES, Table, cells, read_table

_MISSPELT = 0.88
_COLUMNS_NAMED = 12


def factors(models: Iterable[Model]) -> dict[str, Factor]:
    """All that can be entered: the built-in factors, and those that a site's models add."""
    return {factor.name: factor for factor in (*BUILT_IN, *(one for model in models for one in model.factors))}


def check_factor(name: str, text: str, models: Sequence[Model]) -> tuple[str, str]:
    """The factor's own name and the stored form of its value."""
    known = factors(models)
    if not (factor := _by_header(known.values()).get(cells.folded(name))):
        raise InputError(f"{name!r} is not a clinical factor. Choose from {', '.join(known)}.")
    try:
        value = factor.read(text)
    except cells.Unclear as problem:
        raise InputError(f"{text[:60]!r} {problem}.") from None
    if value is None:
        raise InputError(f"{text!r} gives no value for {factor.name}. To make it unknown again, clear it.")
    return factor.name, value


def read_clinical_table(
    path: Path, models: Sequence[Model], tell: Callable[[str], object] | None = None
) -> dict[str, dict[str, str]]:
    """Patient id -> factor -> value. An empty cell is unknown. Columns that are no factor are named to `tell`."""
    table = read_table(path, PATIENT_ID_NAMES)
    ids = table.texts(table.key)
    patients: dict[str, dict[str, str]] = {patient: {} for patient in ids if patient}
    columns = _factor_columns(table, factors(models))
    if tell and (unread := [repr(column) for column in table.columns if column not in (*columns, table.key)]):
        read = ", ".join(factor.name for factor in columns.values())
        named = ", ".join(unread[:_COLUMNS_NAMED]) + " and more" * (len(unread) > _COLUMNS_NAMED)
        tell(f"Read from {path.name}: {read}. Not read, as no factor is so called: {named}.")
    for column, factor in columns.items():
        texts = table.texts(column)
        distinct = tuple(set(texts))
        readings: dict[str, str | None] = {}
        for row, (patient, text) in enumerate(zip(ids, texts, strict=True)):
            try:
                value = readings[text] = readings[text] if text in readings else factor.read(text, distinct)
            except cells.Unclear as problem:
                raise InputError(f"{table.where(row, column)}: {text[:60]!r} {problem}.") from None
            if value is None:
                continue
            if not patient:
                raise InputError(f"{table.where(row, table.key)}: the row has factors but no patient id.")
            if (earlier := patients[patient].setdefault(factor.name, value)) != value:
                raise InputError(
                    f"{table.where(row, column)}: this patient already has {factor.name} = {earlier}. Keep one value."
                )
    return patients


def _factor_columns(table: Table, known: dict[str, Factor]) -> dict[str, Factor]:
    by_header = _by_header(known.values())
    found = {column: by_header[cells.folded(column)] for column in table.columns if cells.folded(column) in by_header}
    absent = [header for header, factor in by_header.items() if factor not in found.values()]
    for column in table.columns:
        if column not in found and (near := get_close_matches(cells.folded(column), absent, 1, _MISSPELT)):
            raise InputError(
                f"{table.source} has a column {column!r}. If it is {by_header[near[0]].name}, spell it so; "
                "if not, give it a name that cannot be mistaken for it."
            )
    if not found:
        raise InputError(f"{table.source} has no column of clinical factors. Name them {', '.join(known)}.")
    return found


def _by_header(known: Iterable[Factor]) -> dict[str, Factor]:
    return {cells.folded(header): factor for factor in known for header in (factor.name, *factor.headers)}
