"""The folder that a training leaves. It appears whole or not at all, and is never overwritten."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sequela.engine.errors import InputError
from sequela.engine.models.definition import Definition
from sequela.engine.models.trained import MODEL_FILE
from sequela.engine.tables import write_table
from sequela.engine.tables.writing import Cell
from sequela.engine.training.cohort import Cohort
from sequela.engine.training.results import Recalibration, Validation
from sequela.engine.training.site_definition import recalibrated_file
from sequela.engine.training.train import Training

VALIDATION_FILE = "validation.json"
REPORT_FILE = "validation.pdf"
COHORT_FILE = "cohort.csv"
RECALIBRATED_FILE = "model.toml"


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A private folder that becomes `folder` on success. Enter it before training, to fail early."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} already exists, and a model is never overwritten. Give a new or empty folder.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=f".{folder.name}-", dir=folder.resolve().parent))
        try:
            yield staging
            staging.replace(folder.resolve())
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror or error}") from None


def _write_results(folder: Path, result: Validation | Recalibration, cohort: Cohort) -> None:
    """The figures, and the list of who was used and who was left out."""
    (folder / VALIDATION_FILE).write_text(result.to_json(), encoding="utf-8")
    used, lost = cohort.rows, cohort.left_out
    columns: dict[str, Sequence[Cell]] = {
        "patient_id": [row.patient_id for row in used] + [entry.patient_id for entry in lost],
        "plan": [row.plan for row in used] + [""] * len(lost),
        "outcome": [*cohort.y.tolist(), *[None] * len(lost)],
        "left_out_because": [""] * len(used) + [entry.reason for entry in lost],
    }
    write_table(folder / COHORT_FILE, columns)


def write_training(folder: Path, training: Training) -> None:
    (folder / MODEL_FILE).write_text(training.model.to_json(), encoding="utf-8")
    _write_results(folder, training.validation, training.cohort)


def write_recalibration(folder: Path, original: Definition, result: Recalibration, cohort: Cohort) -> None:
    if not cohort.population.phantom:
        (folder / RECALIBRATED_FILE).write_text(recalibrated_file(original, result), encoding="utf-8")
    _write_results(folder, result, cohort)
