"""`sequela erase`."""

from typing import Annotated

import typer

from sequela.cli.node.options import By, Config, open_node, who
from sequela.cli.terminal.output import plain, tell
from sequela.engine.errors import InputError

app = typer.Typer()


@app.command()
def erase(
    patient: Annotated[str, typer.Argument(metavar="PATIENT", help="The DICOM Patient ID.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    by: By = None,
    config: Config = None,
) -> None:
    """Delete everything that the node holds about one patient. It cannot be undone."""
    from sequela.store import erasure

    store = open_node(config).store
    with store.reading() as session:
        held = erasure.holdings(session, patient)
    names = f" ({', '.join(held.names)})" if any(held.names) else ""
    question = f"Erase patient {patient}{names}, with {len(held.plan_ids)} plan(s) and {held.objects} object(s)?"
    if not yes:
        typer.confirm(plain(question), abort=True, err=True)
    try:
        held = erasure.erase_patient(store, patient, who(by))
    except OSError as error:
        raise InputError(f"The erasure is unfinished: {error.strerror} ({error.filename}). Run it again") from error
    print(f"Erased {len(held.plan_ids)} plan(s) and {held.objects} object(s), with their reports and features.")
    tell("Reports that were sent stay at their destinations. A backup loses the patient when it is next updated.")
