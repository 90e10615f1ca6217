"""The command's entry point: the list of commands, and how errors end a run."""

import io
import sys
from typing import Annotated

import typer

from sequela import __version__
from sequela.cli import (
    assess,
    backup,
    clinical,
    cohort,
    compare,
    demo,
    dvh,
    erase,
    features,
    health,
    models,
    outcomes,
    phantoms,
    radiomics,
    report,
    resolve,
    serve,
    status,
    train,
    users,
    ventilation,
    verify,
)
from sequela.cli import sum as sum_
from sequela.engine.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

# In the order of `--help`. Each module imports its heavy libraries only when its command runs.
for module in (
    *(demo, serve, status, resolve, report, sum_, assess, dvh, compare, verify),
    *(features, radiomics, ventilation, phantoms, train, clinical, outcomes, cohort, models),
    *(users, health, backup, erase),
):
    app.add_typer(module.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sequela {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Turn radiotherapy plans into toxicity risk reports. For research use; not cleared or CE-marked."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name must not end a run in an ASCII terminal
    try:
        app(prog_name="sequela")
    except Exception as error:
        if (cause := _cause(error)) is None:
            raise
        print(f"Error: {cause}", file=sys.stderr)
        sys.exit(2)


def _cause(error: Exception) -> str | None:
    """What a user can mend. Any other error is a fault of ours, and keeps its traceback."""
    if isinstance(error, InputError):
        return str(error)
    if "no locator available" in str(error):  # Numba's words, and it has no error type for this
        return "No folder for compiled code can be written. Set NUMBA_CACHE_DIR to one."
    from sequela.store.database import Unavailable

    if isinstance(error, Unavailable):
        return f"The database failed: {str(error.orig).splitlines()[0]}. Check that it is up and has room."
    return None
