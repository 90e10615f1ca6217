"""`sequela features`: many patients' plans as one table."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sequela.cli.node.options import Config
from sequela.cli.offline import ClinicalTable, Paths, site_setup
from sequela.cli.terminal.output import tell
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.engine.features.sets import FeatureSet

app = typer.Typer()

_SETS = "ventilation, dose-thresholds, betti, subregions, parotids or dvh"


@app.command()
def features(
    paths: Paths,
    names: Annotated[list[str], typer.Option("--set", metavar="NAME", help=f"{_SETS}; repeatable.")],
    out: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A .csv or .parquet file. Default: CSV on standard output.")
    ] = None,
    clinical: ClinicalTable = None,
    settings: Annotated[
        list[str] | None, typer.Option("--setting", metavar="SET.KEY=VALUE", help="Such as betti.window=7; repeatable.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Cores to use. Default: all that memory allows.")
    ] = None,
    config: Config = None,
) -> None:
    """Extract feature sets into one table, with a row for each plan.

    Run the same command again to resume, or to add new patients. It exits with 3 if a plan was left out.
    """
    if out and out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{out.name} must end in .csv or .parquet.")
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise InputError(f"{out} cannot be written. Name a file in a folder that exists.")

    from sequela.cli.feature_run.workers import load_ahead

    load_ahead("sequela.cli.feature_run.patient")

    from sequela.cli.feature_run.patient import Job
    from sequela.cli.feature_run.run import make_table

    _, aliases = site_setup(config, ())
    shared = Job(_chosen_sets(names, settings or []), {organ: tuple(rois) for organ, rois in aliases.items()})
    if out:
        is_complete = make_table(paths, shared, clinical, out, jobs)
        tell(f"Wrote {out}. {out.name}.progress lets a later run resume; it can be deleted.")
    else:
        with tempfile.TemporaryDirectory() as folder:
            is_complete = make_table(paths, shared, clinical, table := Path(folder) / "features.csv", jobs)
            with table.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
    raise typer.Exit(0 if is_complete else 3)


def _chosen_sets(names: list[str], settings: list[str]) -> list[FeatureSet]:
    from sequela.engine.features.sets import feature_set

    given: dict[str, dict[str, str]] = {name.strip().lower(): {} for listed in names for name in listed.split(",")}
    for setting in settings:
        path, equals, value = setting.partition("=")
        name, _, key = path.partition(".")
        if name not in given or not (key and equals):
            raise InputError(f"--setting {setting!r} is not SET.KEY=VALUE for a chosen set ({', '.join(given)}).")
        given[name][key] = value
    return [feature_set(name, values) for name, values in given.items()]
