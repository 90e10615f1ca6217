"""`sequela health` and `sequela echo`."""

import typer

from sequela.cli.node.options import Config, Roles, chosen_roles, open_node
from sequela.cli.node.parts import ROLES
from sequela.engine.errors import InputError

app = typer.Typer()


@app.command()
def health(config: Config = None, role: Roles = None) -> None:
    """Exit with 0 if the roles' processes are alive on this machine, and with 1 if any is not."""
    from sequela.store import processes

    roles, node = chosen_roles(role), open_node(config)
    with node.store.reading() as session:
        alive = processes.alive(session)
    # One scheduler leads, and it may be on another receiver's machine.
    here = {each.part for each in alive if processes.is_local(each) or each.part == "scheduler"}
    if absent := sorted({part for name in roles for part in ROLES[name](node.settings)} - here):
        print(f"Not running: {', '.join(absent)}")
        raise typer.Exit(1)
    print("Healthy")


@app.command()
def echo(config: Config = None) -> None:
    """Test each destination without sending a report. Exit status 1: one of them would not take reports."""
    from sequela.config import load_settings
    from sequela.scp.sender import PassingFailure, PermanentFailure
    from sequela.workflow.delivery import check

    settings, has_failed = load_settings(config), False
    if not settings.destinations:
        raise InputError("The settings name no destination. Add one under [[destinations]]")
    for destination in settings.destinations:
        try:
            check(destination, settings.dicom.ae_title)
            print(f"{destination.name}: takes reports")
        except (PassingFailure, PermanentFailure) as failure:
            print(f"{destination.name}: {failure}")
            has_failed = True
    raise typer.Exit(has_failed)
