"""`sequela verify`: check the installed copy against known answers, and write a commissioning record."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from sequela.engine.errors import InputError

app = typer.Typer()


@app.command()
def verify(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the record, a PDF and a JSON file.")] = Path(),
) -> None:
    """Check this installation against known answers, and write a commissioning record.

    Runs an analytic phantom in each form that clinics export, and the published models' check values.
    The exit status is 1 if any check fails.
    """
    _require_writable(out)

    from rich.console import Console
    from rich.progress import track
    from rich.table import Column, Table

    from sequela.engine.commissioning import TRIAL_COUNT, Commissioning, run_trials
    from sequela.reports.commissioning import failures, summary, write_record

    progress = Console(stderr=True)
    trials = track(run_trials(), "Checking", TRIAL_COUNT, console=progress, transient=True)
    record = Commissioning.of(trials)

    figures = (Column(name, justify="right") for name in ("Cases", "Checks", "Largest error / tolerance", "Result"))
    table = Table("Topic", *figures, box=None, pad_edge=False)
    for row in summary(record):
        table.add_row(*row)
    Console().print(table)
    for failure in failures(record):
        print("FAIL {case}: {quantity} is {measured}; expected {expected} ({tolerance})".format(**failure))
    print("\nAll checks passed." if record.passed else "\nSome checks failed. Do not rely on this installation.")
    print("Record:", *write_record(record, out), sep="\n  ")
    sys.exit(0 if record.passed else 1)


def _require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"The record cannot be written to {folder.absolute()}: {error.strerror}. "
            "Give --out a folder that you can write to."
        ) from error
