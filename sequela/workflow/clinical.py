"""Patients' clinical factors. A changed factor gives each of the patient's plans a new revision."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import exists, select

from sequela.engine.clinical import check_factor, factors, read_clinical_table
from sequela.engine.errors import InputError
from sequela.engine.factors import Factor
from sequela.store import audit
from sequela.store.patients import BATCH, lock_patients, request_grouping
from sequela.store.tables import FactorRow, PatientRow, PlanRow
from sequela.workflow.grouping import regroup
from sequela.workflow.models import active_models
from sequela.workflow.node import Node


@dataclass(frozen=True)
class Imported:
    patients: int
    changed: tuple[str, ...]  # patient ids
    without_plan: tuple[str, ...]  # their factors are kept for when a plan comes
    notes: tuple[str, ...] = ()  # on columns that were not read


def import_table(node: Node, path: Path, who: str) -> Imported:
    """The whole table is checked before any of it is stored. An empty cell leaves a stored value as it is."""
    notes: list[str] = []
    table = read_clinical_table(path, active_models(node), notes.append)
    ids, changed, without_plan = sorted(table), list[str](), list[str]()
    for start in range(0, len(ids), BATCH):
        batch = _store(node, {patient: table[patient] for patient in ids[start : start + BATCH]}, who)
        changed += batch.changed
        without_plan += batch.without_plan
    return Imported(len(table), tuple(changed), tuple(without_plan), tuple(notes))


def known_factors(node: Node) -> dict[str, Factor]:
    return factors(active_models(node))


def set_factors(node: Node, patient_id: str, texts: Mapping[str, str | None], who: str) -> Imported:
    """All of them or none, in one new revision. None makes a factor unknown again."""
    models = active_models(node)
    entered = {row.name.casefold(): row.name for row in factors_of(node, patient_id)}
    values: dict[str, str | None] = {}
    for factor, text in texts.items():
        if text is not None:
            name, value = check_factor(factor, text, models)
            values[name] = value
        elif factor.casefold() in entered:
            values[entered[factor.casefold()]] = None
        else:
            raise InputError(f"The patient has no factor {factor!r} to clear. Entered: {', '.join(entered) or 'none'}")
    result = _store(node, {patient_id: values}, who)
    regroup(node, patient_id)
    return result


def set_factor(node: Node, patient_id: str, factor: str, text: str, who: str) -> Imported:
    return set_factors(node, patient_id, {factor: text}, who)


def clear_factor(node: Node, patient_id: str, factor: str, who: str) -> None:
    set_factors(node, patient_id, {factor: None}, who)


def factors_of(node: Node, patient_id: str) -> list[FactorRow]:
    with node.store.reading() as session:
        return list(session.scalars(select(FactorRow).filter_by(patient_id=patient_id).order_by(FactorRow.name)))


def _store(node: Node, table: Mapping[str, Mapping[str, str | None]], who: str) -> Imported:
    now, changed = time.time(), set()
    with node.store.writing() as session:
        session.execute(node.store.upsert(PatientRow).on_conflict_do_nothing(), [{"id": patient} for patient in table])
        lock_patients(session, table)
        rows = session.scalars(select(FactorRow).where(FactorRow.patient_id.in_(table)))
        stored = {(row.patient_id, row.name): row for row in rows}
        for patient, values in table.items():
            for name, value in values.items():
                row = stored.get((patient, name)) or FactorRow(patient_id=patient, name=name)
                if row.value == value:
                    continue
                if value is None:
                    session.delete(row)
                else:
                    row.value, row.set_by, row.set_at = value, who, now
                    session.add(row)
                changed.add(patient)
                what = f"Cleared the factor {name}" if value is None else f"Set the factor {name}"
                audit.add(session, who, "change", what, patient_id=patient)
        request_grouping(session, changed, now)
        has_plan = exists().where(PlanRow.patient_id == PatientRow.id)
        without_plan = session.scalars(select(PatientRow.id).where(PatientRow.id.in_(table), ~has_plan)).all()
    return Imported(len(table), tuple(sorted(changed)), tuple(sorted(without_plan)))
