"""What a person wrote under `treated` outlives the next run, which replaces their table."""

from pathlib import Path

from sequela.cli.feature_run.patient import Cells
from sequela.engine.errors import InputError
from sequela.engine.features.columns import PATIENT_ID, PLAN, TREATED
from sequela.engine.tables import NoHeader, read_table

_BOOKKEEPING_WITHIN = 50  # columns; the features after them can be larger than memory


def with_earlier_marks(rows: list[Cells], earlier: Path) -> list[Cells]:
    """Matched by plan alone, since a spreadsheet may have dropped the leading zeros of a patient's id."""
    if not earlier.exists():
        return rows
    try:
        table = read_table(earlier, (PATIENT_ID,), first=_BOOKKEEPING_WITHIN)
        if not (table.find(PLAN) and table.find(TREATED)):
            return rows
        marks = dict(zip(table.texts(PLAN), table.flags(TREATED), strict=True))
    except NoHeader:
        return rows
    except InputError as error:
        raise InputError(f"{error}\nMend or remove {earlier}, so that no `treated` mark in it is lost.") from None
    return [row | {TREATED: marks.get(str(row[PLAN]))} for row in rows]
