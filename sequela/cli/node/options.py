"""What the commands that work on a node share."""

import atexit
import gc
import getpass
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sequela.cli.node.parts import ROLES
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.workflow.node import Node


def _plan_number(text: str) -> int:
    if not text.isdecimal():
        raise InputError(f"PLAN is a plan's number, not {text!r}. `sequela status {shlex.quote(text)}` finds it")
    return int(text)


Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The settings file. Default: $SEQUELA_CONFIG, else ./sequela.toml."),
]
PlanNumber = Annotated[
    int, typer.Argument(metavar="PLAN", parser=_plan_number, help="The plan's number, as `sequela status` shows it.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
By = Annotated[str | None, typer.Option("--by", metavar="NAME", help="Who decides. Default: your login name.")]
Roles = Annotated[
    list[str] | None, typer.Option("--role", metavar="|".join(ROLES), help="Only this role; repeatable. Default: all.")
]


def chosen_roles(given: list[str] | None) -> list[str]:
    roles = list(dict.fromkeys(name.lower() for name in given or ROLES))
    if unknown := set(roles) - set(ROLES):
        raise InputError(f"There is no role {min(unknown)!r}. The roles are {', '.join(ROLES)}")
    return roles


def open_node(config: Path | None, *, create: bool = False) -> Node:
    from sequela.config import load_settings
    from sequela.workflow.node import Node

    node = Node.open(load_settings(config), create=create)
    atexit.register(gc.freeze)  # collecting SQLAlchemy's classes at exit would take a fifth of a command's time
    atexit.register(node.store.close)
    return node


def who(by: str | None) -> str:
    try:
        return by or os.environ.get("SUDO_USER") or getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        return f"user {os.getuid()}"
