"""A store of many patients, made by copying the rows of its first and linking to that patient's files."""

import os
from pathlib import Path

from sqlalchemy import select

from sequela.store.database import Store
from sequela.store.layout import revision_folder
from sequela.store.tables import Row

TABLES = (
    *("patients", "instances", "plans", "revisions", "jobs", "report_objects"),
    *("extractions", "feature_sets", "outcomes", "audit"),
)
NUMBERED = ("plan_id", "revision_id")


def copy_patient(store: Store, patient_id: str, copy_ids: list[str]) -> None:
    """The store must hold that patient alone, with one plan in its first revision."""
    with store.writing() as session:
        for table in (Row.metadata.tables[name] for name in TABLES):
            originals = session.execute(select(table)).mappings().all()
            rows = [
                _copied(dict(row), table.name, number, patient_id, copy_id)
                for number, copy_id in enumerate(copy_ids, 2)
                for row in originals
            ]
            session.connection().execute(table.insert(), rows)
            for row in rows if table.name == "instances" else ():
                copy = f"{store.root}/{row['location']}"
                os.link(copy.rpartition(".")[0], copy)
    source = store.root / revision_folder(1, 1)
    files = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
    for number in range(2, len(copy_ids) + 2):
        for file in files:
            target: Path = store.root / revision_folder(number, number) / file
            target.parent.mkdir(parents=True, exist_ok=True)
            os.link(source / file, target)


def _copied(row: dict, table: str, number: int, patient_id: str, copy_id: str) -> dict:
    for name, value in row.items():
        if name in NUMBERED or (name == "id" and table in ("plans", "revisions")):
            row[name] = value and number
        elif name == "location" and value:
            own_folder = value.replace(revision_folder(1, 1), revision_folder(number, number))
            row[name] = f"{value}.{number}" if table == "instances" else own_folder
        elif name.endswith("uid") and name != "sop_class_uid":
            row[name] = f"{value}.{number}"
        elif isinstance(value, str):
            row[name] = value.replace(patient_id, copy_id).replace(patient_id.lower(), copy_id.lower())
    if table in ("instances", "jobs", "audit"):
        del row["id"]
    return row
