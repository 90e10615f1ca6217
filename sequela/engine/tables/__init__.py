"""Tables as clinics save them: CSV, TSV, Excel and Parquet."""

from sequela.engine.tables.cells import folded, is_missing
from sequela.engine.tables.reading import PATIENT_ID_NAMES, NoHeader, read_table, table_of
from sequela.engine.tables.table import Table
from sequela.engine.tables.writing import spreadsheet_safe, write_table

__all__ = [
    "PATIENT_ID_NAMES",
    "NoHeader",
    "Table",
    "folded",
    "is_missing",
    "read_table",
    "spreadsheet_safe",
    "table_of",
    "write_table",
]
