"""`sequela models`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sequela.cli.node.options import AsJson, By, Config, open_node, who
from sequela.cli.terminal.output import aligned, print_json, tell, when

if TYPE_CHECKING:
    from sequela.workflow.models import Entry
    from sequela.workflow.node import Node

app = typer.Typer()
group = typer.Typer(help="List the models, and choose which of the site's own reach its reports.")
app.add_typer(group, name="models")

ModelId = Annotated[str, typer.Argument(metavar="MODEL", help="Its id, or the start of it.")]


@group.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False, config: Config = None) -> None:
    if context.invoked_subcommand is None:
        list_(as_json, config)
    else:
        context.default_map = {context.invoked_subcommand: {"as_json": as_json, "config": config}}


@group.command("list")
def list_(as_json: AsJson = False, config: Config = None) -> None:
    """List the built-in models and the site's own."""
    from sequela.workflow.models import list_models

    entries = list_models(_node_if_any(config))
    if as_json:
        print_json([_public(entry) for entry in entries])
        return
    rows = [(entry.id, entry.card.endpoint, _state(entry), entry.card.performance) for entry in entries]
    print("\n".join(aligned([("Model", "Endpoint", "State", "Validated here"), *rows])))


@group.command()
def show(model: ModelId, as_json: AsJson = False, config: Config = None) -> None:
    """Show a model's card, and who promoted it."""
    from sequela.workflow.models import get_model, validation_files

    node = _node_if_any(config)
    entry = get_model(node, model)
    if as_json:
        print_json(_public(entry))
        return
    card = entry.card
    rows = [
        ("Model", f"{card.title} ({card.id})"),
        ("State", _state(entry)),
        ("Predicts", card.outcome),
        ("Equation", card.equation),
        ("Applies to", card.population),
        ("Basis", card.basis),
        ("Source", card.citation),
        *(("Note", note) for note in card.notes),
        *((step.what, f"{when(step.at)} by {step.by}") for step in entry.history),
        ("Report", validation_files(node, entry.id).get("validation.pdf") if node else None),
    ]
    print("\n".join(aligned(row for row in rows if row[1])))


@group.command()
def add(
    path: Annotated[Path, typer.Argument(help="A folder that `train` or `recalibrate` wrote, or a .toml model file.")],
    by: By = None,
    config: Config = None,
) -> None:
    """Copy a model into the node, and print its id. It reaches no report until it is promoted."""
    from sequela.workflow.models import add_model

    entry = add_model(open_node(config), path, who(by))
    print(entry.id)
    if entry.state != "promoted":
        tell(f"It is in no report yet. Read its validation, then run: sequela models promote {entry.id}")


@group.command()
def promote(
    model: ModelId,
    lead: Annotated[bool, typer.Option("--lead", help="Put it on page one, in the published model's place.")] = False,
    by: By = None,
    config: Config = None,
) -> None:
    """Put a model's result in the reports that are made from now on."""
    from sequela.workflow import models

    entry = models.promote(open_node(config), model, lead, who(by))
    for caution in entry.card.notes:
        tell(f"Note: {caution}")
    print(f"{entry.id} is promoted: new reports have it {'on page one' if lead else 'among the other models'}.")


@group.command()
def retire(model: ModelId, by: By = None, config: Config = None) -> None:
    """Keep a model out of the reports that are made from now on."""
    from sequela.workflow import models

    print(f"{models.retire(open_node(config), model, who(by)).id} is retired. The reports that it is in stay.")


def _node_if_any(config: Path | None) -> Node | None:
    """The built-in models can be read before any node has been started."""
    from sequela.config import load_settings
    from sequela.store.database import store_exists

    return open_node(config) if config or store_exists(load_settings(config)) else None


def _state(entry: Entry) -> str:
    return entry.state + ", leading" * entry.leading


def _public(entry: Entry) -> dict[str, Any]:
    return asdict(entry) | {"card": entry.card.model_dump(mode="json")}
