"""What happened to the patients. Outcomes serve training alone, so entering one never changes a report."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sqlalchemy import delete, select

from sequela.engine.errors import InputError
from sequela.engine.tables import PATIENT_ID_NAMES, Table, cells, folded, read_table
from sequela.engine.training.cohort import loose_id
from sequela.engine.training.outcomes import extra_headers
from sequela.store import audit
from sequela.store.patients import BATCH, lock_patients
from sequela.store.tables import PlanRow
from sequela.store.tables.cohort import OutcomeRow
from sequela.workflow.errors import NotFound
from sequela.workflow.node import Node
from sequela.workflow.outcome_values import SUGGESTED, looks_like_outcome, outcome_name, reader_for


@dataclass(frozen=True)
class Problem:
    """A row that was not stored."""

    line: int
    patient_id: str
    kind: Literal["unmatched", "repeated", "ambiguous"]
    message: str


@dataclass(frozen=True)
class Imported:
    patients: int  # whose rows were stored
    changed: int
    columns: dict[str, str]  # header -> the name that it is stored under
    other_columns: tuple[str, ...]
    problems: tuple[Problem, ...]


def import_outcomes(
    node: Node,
    path: Path,
    who: str,
    columns: Sequence[str] = (),
    id_column: str | None = None,
    name: str | None = None,
) -> Imported:
    """Only columns that look like outcomes are read, and those in `columns`, so names and notes stay out of the node.

    An empty cell leaves a stored value as it is. `name` stands for the file in messages.
    """
    table = read_table(path, (id_column,) if id_column else PATIENT_ID_NAMES, name=name)
    names = _outcome_columns(table, columns, stored_names(node))
    rows, by_patient = _read_rows(table, names), defaultdict(list)
    for index, patient in enumerate(table.texts(table.key)):
        if rows[index]:
            by_patient[patient].append(index)
    with node.store.reading() as session:
        planned = set(session.scalars(select(PlanRow.patient_id)))
    alike = defaultdict(set)
    for patient in planned:
        alike[loose_id(patient)].add(patient)

    accepted, problems = {}, []
    for patient, indices in by_patient.items():
        lines, first = [table.lines[index] for index in indices], rows[indices[0]]
        unclear = next((row for index in indices if isinstance(row := rows[index], str)), None)
        if others := sorted(alike[loose_id(patient)] - by_patient.keys()):
            why = f"The node has {others[0]!r}. Write the id exactly so; format the column as text to keep zeros."
            problems += [Problem(line, patient, "ambiguous", why) for line in lines]
        elif patient not in planned:
            why = "The node has no plan under this id." if patient else "The row has no patient id."
            problems += [Problem(line, patient, "unmatched", why) for line in lines]
        elif unclear:
            problems += [Problem(line, patient, "ambiguous", unclear) for line in lines]
        elif any(rows[index] != first for index in indices):
            why = f"Lines {', '.join(map(str, lines[:10]))} disagree, so none was stored. Keep one."
            problems += [Problem(line, patient, "repeated", why) for line in lines]
        else:
            assert isinstance(first, dict)
            accepted[patient] = first
            problems += [Problem(line, patient, "repeated", f"It repeats line {lines[0]}.") for line in lines[1:]]

    ids = sorted(accepted)
    batches = (ids[start : start + BATCH] for start in range(0, len(ids), BATCH))
    changed = sum(_store(node, {patient: accepted[patient] for patient in batch}, who) for batch in batches)
    unread = tuple(header for header in table.columns if header not in names and header != table.key)
    return Imported(len(accepted), changed, names, unread, tuple(sorted(problems, key=lambda one: one.line)))


def set_outcome(node: Node, patient_id: str, name: str, text: str, who: str) -> None:
    name = outcome_name(name, stored_names(node))
    if cells.is_missing(text):
        raise InputError(f"{text!r} gives no value for {name}. To remove the value, clear it")
    try:
        value = reader_for(name, [text])(text)
    except cells.Unclear as problem:
        raise InputError(f"{name}: {text[:60]!r} {problem}") from None
    with node.store.reading() as session:
        if session.scalar(select(PlanRow.id).filter_by(patient_id=patient_id).limit(1)) is None:
            raise NotFound(f"The node has no plan of patient {patient_id!r}. Give the id as `sequela status` shows it")
    _store(node, {patient_id: {name: value}}, who)


def clear_outcome(node: Node, patient_id: str, name: str, who: str) -> None:
    entered = [row.name for row in outcomes_of(node, patient_id)]
    if (stored := outcome_name(name, entered)) not in entered:
        raise NotFound(f"Patient {patient_id!r} has no outcome {name!r}. Entered: {', '.join(entered) or 'none'}")
    with node.store.writing() as session:
        session.execute(delete(OutcomeRow).filter_by(patient_id=patient_id, name=stored))
        audit.add(session, who, "change", f"Cleared the outcome {stored}", patient_id=patient_id)


def outcomes_of(node: Node, patient_id: str) -> list[OutcomeRow]:
    with node.store.reading() as session:
        return list(session.scalars(select(OutcomeRow).filter_by(patient_id=patient_id).order_by(OutcomeRow.name)))


def stored_names(node: Node) -> list[str]:
    with node.store.reading() as session:
        return list(session.scalars(select(OutcomeRow.name).distinct().order_by(OutcomeRow.name)))


def suggested_names(node: Node) -> list[str]:
    """Those that this site uses come first."""
    return list(dict.fromkeys((*stored_names(node), *SUGGESTED)))


def _outcome_columns(table: Table, asked: Sequence[str], known: Collection[str]) -> dict[str, str]:
    if absent := [header for header in asked if not table.find(header)]:
        raise InputError(f"{table.source} has no column {absent[0]!r}. It has {', '.join(table.columns[:30])}")
    extras = {header: name for name, header in extra_headers(table).items()}
    wanted = {*map(folded, asked), *map(folded, known), *map(folded, extras)}
    names: dict[str, str] = {}
    for header in table.columns:
        if header != table.key and (folded(header) in wanted or looks_like_outcome(header, table.texts(header))):
            name = extras.get(header) or outcome_name(header, [*known, *names.values()])
            if name in names.values():
                raise InputError(f"{table.source} has two columns for {name}. Rename or remove one")
            names[header] = name
    if not names:
        raise InputError(
            f"No column of {table.source} looks like an outcome: it has {', '.join(table.columns[:30])}. "
            f"Call one {SUGGESTED[0]}, say, or name it with --column"
        )
    return names


def _read_rows(table: Table, names: Mapping[str, str]) -> list[dict[str, str] | str]:
    """Each row's values by name, or what is unclear about it."""
    values: list[dict[str, str]] = [{} for _ in range(len(table))]
    unclear: dict[int, str] = {}
    for header, name in names.items():
        texts = table.texts(header)
        read = reader_for(name, texts)
        written = {index: text for index, text in enumerate(texts) if not cells.is_missing(text)}
        problems = {}
        for index, text in written.items():
            try:
                values[index][name] = read(text)
            except cells.Unclear as problem:
                problems[index] = f"{table.where(index, header)}: {text[:60]!r} {problem}."
        unclear = problems | unclear
    return [unclear.get(index, row) for index, row in enumerate(values)]


def _store(node: Node, table: Mapping[str, Mapping[str, str]], who: str) -> int:
    """Returns how many patients' outcomes changed."""
    now, changed = time.time(), 0
    with node.store.writing() as session:
        patients = lock_patients(session, table)
        rows = session.scalars(select(OutcomeRow).where(OutcomeRow.patient_id.in_(table)))
        stored = {(row.patient_id, row.name): row for row in rows}
        for patient in patients:
            news = []
            for name, value in table[patient].items():
                row = stored.get((patient, name)) or OutcomeRow(patient_id=patient, name=name)
                if row.value != value:
                    row.value, row.set_by, row.set_at = value, who, now
                    session.add(row)
                    news.append(name)
            if news:
                changed += 1
                audit.add(session, who, "change", f"Set the outcome {', '.join(news)}", patient_id=patient)
    return changed
