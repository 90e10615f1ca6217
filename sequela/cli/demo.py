"""`sequela demo`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Stop when the reports have come.")] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the stand-in PACS saves them.")] = Path(
        "sequela-demo"
    ),
) -> None:
    """Run a whole node on loopback, push two phantom plans to it over DICOM, and collect their reports."""
    from sequela.cli.node.demo import run_demo

    run_demo(out.absolute(), once=once)
