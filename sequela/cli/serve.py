"""`sequela serve`."""

import logging

import typer

from sequela.cli.node.options import Config, Roles, chosen_roles, open_node

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def serve(config: Config = None, role: Roles = None) -> None:
    """Run the node: receive plans, assess them, send the reports and serve the console."""
    from sequela.cli.node.logs import start_logging
    from sequela.cli.node.supervisor import supervising

    roles, node = chosen_roles(role), open_node(config, create=True)
    start_logging("node")
    with supervising(node, roles) as supervisor:
        log.info("Starting %s, with data in %s", ", ".join(roles), node.store.root)
        if supervisor.watch(until=supervisor.is_ready):
            names = ", ".join(destination.name for destination in node.settings.destinations)
            where = f"Reports go to {names}; `sequela echo` tests that"
            log.info("Ready. %s", where if names else "No destination is set, so reports are only kept")
            supervisor.watch()
    log.info("Stopped")
