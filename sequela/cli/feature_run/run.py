"""Sort the files by patient, extract each patient, and write the table."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import typer
from joblib import cpu_count
from rich.console import Console
from rich.progress import MofNCompleteColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from sequela.cli.feature_run.marks import with_earlier_marks
from sequela.cli.feature_run.patient import Job, Outcome, extract
from sequela.cli.feature_run.progress import Progress, opened
from sequela.cli.feature_run.workers import Failure, each_apart, usual_workers
from sequela.cli.offline import clinical_factors
from sequela.cli.terminal.output import tell
from sequela.engine.dicom.files import DamagedFile
from sequela.engine.dicom.folders import files_in, looks_like_dicom, scan
from sequela.engine.dicom.reading import read_patient_id
from sequela.engine.errors import InputError
from sequela.engine.features.sets.row import with_dvh
from sequela.engine.models.registry import published_models
from sequela.engine.tables import write_table

_MOST_THREADS = 4  # for one patient, when there are fewer patients than cores
_ROWS_AT_ONCE = 64
_HOW_TO_MEND = (
    "Mend the files, or list your ROI names under [aliases] in a settings file (--config), and run this again. "
    "Any other choice needs the node: `sequela resolve`, then `sequela cohort export`."
)


def make_table(paths: list[Path], shared: Job, clinical_table: Path | None, out: Path, cores: int | None) -> bool:
    """Whether every plan got its row. `shared` is what all the patients' jobs share."""
    if absent := [path for path in paths if not path.exists()]:
        raise InputError(f"{absent[0]} does not exist.")
    console = Console(stderr=True)
    bar = Bar(
        *Bar.get_default_columns(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        disable=not console.is_terminal,
    )
    with opened(out.with_name(f"{out.name}.progress")) as progress:
        with bar:
            listing = bar.add_task("Files", total=None)
            patients = progress.list_files(bar.track(_files(paths), task_id=listing))
            bar.remove_task(listing)
            if not patients:
                raise InputError(f"No DICOM file was found in {', '.join(map(str, paths))}.")
            clinical = clinical_factors(clinical_table, published_models(), patients)
            _extract(progress, patients, shared, clinical, cores or min(cpu_count(), usual_workers()), bar)
        lacking = 0
        for patient, left_out, remarks in progress.messages():
            lacking += bool(left_out)
            for message in *left_out, *remarks:
                tell(f"{patient or '(no patient id)'}: {message}")
        if lacking:
            tell(_HOW_TO_MEND)
        rows = _write(progress, [name for one in with_dvh(shared.sets) for name in one.columns], out)
    tell(f"Patients: {len(patients)}. Rows: {rows}. Patients with a plan left out: {lacking}.")
    return not lacking


def _files(paths: list[Path]) -> Iterator[tuple[str, Path, int, int]]:
    unreadable: list[str] = []
    for path in files_in(paths, unreadable):
        try:
            if looks_like_dicom(path):
                facts = path.stat()
                yield read_patient_id(path), path, facts.st_size, facts.st_mtime_ns
            else:
                unreadable += scan([path]).unreadable
        except DamagedFile as error:
            unreadable.append(f"{path}: {error}")
        except OSError as error:
            unreadable.append(f"{path}: {error.strerror}.")
    for message in unreadable:
        tell(f"Skipped {message}")


def _extract(
    progress: Progress,
    patients: list[str],
    shared: Job,
    clinical: Mapping[str, Mapping[str, str]],
    cores: int,
    bar: Bar,
) -> None:
    def job(patient: str, threads: int = 1) -> Job:
        files, factors = progress.files_of(patient), clinical.get(patient, {})
        return replace(shared, patient_id=patient, files=files, clinical=factors, threads=threads)

    due = [patient for patient in patients if not progress.is_done(job(patient))]
    if done := len(patients) - len(due):
        tell(f"Patients kept from an earlier run: {done}.")
    threads = min(max(cores // max(len(due), 1), 1), _MOST_THREADS)
    task = bar.add_task("Patients", total=len(patients), completed=done)
    for finished, result in each_apart(extract, (job(patient, threads) for patient in due), cores):
        progress.keep(finished, Outcome(left_out=[result.message]) if isinstance(result, Failure) else result)
        bar.advance(task)


def _write(progress: Progress, names: list[str], out: Path) -> int:
    """The values pass through a file laid out as the format reads them: by column for Parquet, by row for CSV."""
    if not (rows := progress.cells()):
        tell("No plan gave a row, so no table was written.")
        raise typer.Exit(3)
    rows = with_earlier_marks(rows, out)
    columns = {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}
    with tempfile.TemporaryFile(dir=out.parent) as file:
        by_column = out.suffix.lower() == ".parquet"
        values = np.memmap(file, float, "w+", shape=(len(rows), len(names)), order="F" if by_column else "C")
        stored = progress.values()
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            values[start : start + _ROWS_AT_ONCE] = list(islice(stored, _ROWS_AT_ONCE))
        write_table(out, columns, names, values)
    return len(rows)
