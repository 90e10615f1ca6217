"""`sequela sum`."""

from typing import Annotated

import typer

from sequela.cli.node.options import By, Config, open_node, who
from sequela.cli.terminal.output import tell
from sequela.engine.errors import InputError

app = typer.Typer()


@app.command("sum")
def add_up(
    plans: Annotated[
        list[int], typer.Argument(metavar="PLAN...", help="Plan numbers, as `sequela status` shows them.")
    ],
    undo: Annotated[bool, typer.Option("--undo", help="Undo the course with this number.")] = False,
    by: By = None,
    config: Config = None,
) -> None:
    """Add up plans in the node, such as a primary plan and its boost. Prints the course's plan number."""
    from sequela.workflow import courses

    if undo and len(plans) > 1:
        raise InputError("--undo takes one number: the course's own, as `sequela status` shows it")
    node = open_node(config)
    if undo:
        courses.undo(node, plans[0], who(by))
        tell(f"Plan {plans[0]} is undone. A report that has already been sent stays where it went.")
    else:
        course = courses.add_up(node, plans, who(by))
        tell(f"The course is plan {course}. The node assesses it, and sends its report.")
        print(course)
