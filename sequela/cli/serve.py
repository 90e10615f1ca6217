"""`sequela serve`."""

import logging
from typing import Annotated

import typer

from sequela.cli.node.options import Config, open_node
from sequela.cli.node.parts import ROLES
from sequela.engine.errors import InputError

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def serve(
    config: Config = None,
    role: Annotated[
        list[str] | None, typer.Option(metavar="|".join(ROLES), help="Run only this role; repeatable. Default: all.")
    ] = None,
) -> None:
    """Run the node: receive plans, assess them and send the reports."""
    from sequela.cli.node.logs import start_logging
    from sequela.cli.node.supervisor import supervising

    roles = list(dict.fromkeys(name.lower() for name in role or ROLES))
    if unknown := set(roles) - set(ROLES):
        raise InputError(f"There is no role {min(unknown)!r}. The roles are {', '.join(ROLES)}")
    node = open_node(config, create=True)
    start_logging("node")
    with supervising(node, roles) as supervisor:
        log.info("Starting %s, with data in %s", " and ".join(roles), node.store.root)
        if supervisor.watch(until=supervisor.is_ready):
            names = ", ".join(destination.name for destination in node.settings.destinations)
            log.info(
                "Ready. %s", f"Reports go to {names}" if names else "No destination is set, so reports are only kept"
            )
            supervisor.watch()
    log.info("Stopped")
