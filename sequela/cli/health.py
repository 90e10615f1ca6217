"""`sequela health`."""

import typer

from sequela.cli.node.options import Config, Roles, chosen_roles, open_node
from sequela.cli.node.parts import ROLES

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
