"""The command's entry point: the list of commands, and how errors end a run."""

import importlib
import io
import pkgutil
import sys
from typing import Annotated

import typer

import sequela.cli
from sequela import __version__
from sequela.engine.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for found in pkgutil.iter_modules(sequela.cli.__path__):
    if found.name != "app" and hasattr(module := importlib.import_module(f"sequela.cli.{found.name}"), "app"):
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
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except RuntimeError as error:
        if "no locator available" not in str(error):  # Numba's words, and it has no error type for this
            raise
        print("Error: No folder for compiled code can be written. Set NUMBA_CACHE_DIR to one.", file=sys.stderr)
        sys.exit(2)
