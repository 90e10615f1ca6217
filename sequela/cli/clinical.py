"""`sequela clinical`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sequela.cli.node.options import By, Config, open_node, who
from sequela.cli.terminal.output import aligned, tell, when

if TYPE_CHECKING:
    from sequela.workflow.clinical import Imported

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Enter the clinical factors that narrow a patient's risk.")
app.add_typer(group, name="clinical")

PatientId = Annotated[str, typer.Argument(metavar="PATIENT", help="The DICOM Patient ID.")]
_IDS_SHOWN = 10


@group.command("import")
def import_(
    table: Annotated[Path, typer.Argument(help="CSV or Excel: a row for each patient, a column for each factor.")],
    by: By = None,
    config: Config = None,
) -> None:
    """Import a table. Plans whose factors change get a new revision."""
    from sequela.workflow.clinical import import_table

    _summarise(import_table(open_node(config), table, who(by)))


@group.command("set")
def set_(patient: PatientId, factor: str, value: str, by: By = None, config: Config = None) -> None:
    """Set one factor."""
    from sequela.workflow.clinical import set_factor

    _summarise(set_factor(open_node(config), patient, factor, value, who(by)))


@group.command()
def clear(patient: PatientId, factor: str, by: By = None, config: Config = None) -> None:
    """Make a factor unknown again."""
    from sequela.workflow.clinical import clear_factor

    clear_factor(open_node(config), patient, factor, who(by))
    tell(f"{factor} is unknown again. The patient's plans get a new revision.")


@group.command()
def show(patient: PatientId, config: Config = None) -> None:
    """Show what was entered for a patient."""
    from sequela.workflow.clinical import factors_of

    rows = [(row.name, row.value, row.set_by, when(row.set_at)) for row in factors_of(open_node(config), patient)]
    print("\n".join(aligned([("Factor", "Value", "By", "When"), *rows])) if rows else "No factors were entered.")


def _summarise(result: Imported) -> None:
    revised = set(result.changed) - set(result.without_plan)
    print(f"Patients read: {result.patients}. Changed: {len(result.changed)}. With plans to revise: {len(revised)}.")
    for note in result.notes:
        tell(note)
    if absent := result.without_plan:
        ids = ", ".join(absent[:_IDS_SHOWN]) + (f" and {len(absent) - _IDS_SHOWN} more" if absent[_IDS_SHOWN:] else "")
        tell(f"No plan has come yet for {ids}. Their factors are kept; check the ids if you expected a match.")
