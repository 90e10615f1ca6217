"""`sequela phantoms`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sequela.cli.node.options import Config
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from pydicom import Dataset

    from sequela.config import Settings

app = typer.Typer()


class Kind(StrEnum):
    LUNG = "lung"
    NECK = "neck"


@app.command()
def phantoms(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the DICOM files and the two tables.")],
    kind: Annotated[Kind, typer.Option(help="Lung plans, or neck plans with a repeat CT.")] = Kind.LUNG,
    patients: Annotated[int, typer.Option(min=1, max=5000, metavar="N", help="How many.")] = 48,
    first: Annotated[int, typer.Option(min=1, metavar="N", help="The first one's number, which decides all else.")] = 1,
    push: Annotated[bool, typer.Option("--push", help="Also send them to the node of the settings file.")] = False,
    config: Config = None,
) -> None:
    """Make a cohort of made-up patients with a planted effect, to try training on."""
    from rich.console import Console
    from rich.progress import track

    from sequela.config import load_settings
    from sequela.engine.phantoms import cohort, write
    from sequela.engine.tables import write_table

    settings = load_settings(config) if push else None
    make = cohort.lung_patient if kind is Kind.LUNG else cohort.neck_patient
    members = [make(number) for number in range(first, first + patients)]
    tables = {
        out / "clinical.csv": [member.factors for member in members],
        out / "outcomes.csv": [member.factors | member.outcomes for member in members],
    }
    try:
        if any(path.exists() for path in tables):
            raise InputError(f"{out} already has tables, which would be overwritten. Name a new folder")
        for member in track(members, "Making phantoms", console=Console(stderr=True), transient=True):
            datasets = (*member.plan(), *member.repeat_scan())
            write(datasets, out / member.id)
            if settings:
                _push(datasets, settings)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}") from error
    for path, rows in tables.items():
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        write_table(path, {"patient_id": [member.id for member in members], **columns})
    print(f"{members[0].id} to {members[-1].id} are in {out}{', and pushed' * push}.", *tables, sep="\n")


def _push(datasets: Sequence[Dataset], settings: Settings) -> None:
    from sequela.config import Destination
    from sequela.scp.sender import PassingFailure, PermanentFailure, send

    dicom = settings.dicom
    try:
        send(datasets, Destination(name="node", ae_title=dicom.ae_title, host=dicom.host, port=dicom.port), "PHANTOMS")
    except (PassingFailure, PermanentFailure) as error:
        raise InputError(f"The node did not take the phantoms: {error}. Check that `sequela serve` runs") from error
