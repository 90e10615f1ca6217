"""`sequela outcomes`."""

from pathlib import Path
from typing import Annotated

import typer

from sequela.cli.clinical import PatientId
from sequela.cli.node.options import By, Config, open_node, who
from sequela.cli.terminal.output import aligned, tell, when
from sequela.engine.errors import InputError

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Enter what happened to the patients, to train models on.")
app.add_typer(group, name="outcomes")


@group.command("import")
def import_(
    table: Annotated[Path, typer.Argument(help="CSV or Excel: a row for each patient.")],
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also read this column as an outcome; repeatable.")
    ] = None,
    id_column: Annotated[
        str | None, typer.Option("--id", metavar="COLUMN", help="The column of patient ids, if not found.")
    ] = None,
    by: By = None,
    config: Config = None,
) -> None:
    """Import grades, dates, follow-up and amounts. Each row that is not stored is listed with its reason."""
    from sequela.workflow.outcomes import import_outcomes

    result = import_outcomes(open_node(config), table, who(by), column or (), id_column)
    if result.problems:
        rows = [(one.line, one.patient_id, one.kind, one.message) for one in result.problems]
        print("\n".join(aligned([("Line", "Patient", "Not stored", "Why"), *rows])))
    if result.other_columns:
        tell(f"Not read: {', '.join(result.other_columns[:30])}. If one is an outcome, name it with --column.")
    if not result.patients:
        raise InputError(f"No row of {table.name} could be stored")
    print(f"Outcomes: {', '.join(result.columns.values())}")
    print(f"Patients stored: {result.patients}. Changed: {result.changed}. Rows not stored: {len(result.problems)}.")


@group.command("set")
def set_(patient: PatientId, outcome: str, value: str, by: By = None, config: Config = None) -> None:
    """Set one outcome, such as pneumonitis_grade 2 or follow_up_months 14."""
    from sequela.workflow.outcomes import set_outcome

    set_outcome(open_node(config), patient, outcome, value, who(by))
    show(patient, config)


@group.command()
def clear(patient: PatientId, outcome: str, by: By = None, config: Config = None) -> None:
    """Remove one outcome."""
    from sequela.workflow.outcomes import clear_outcome

    clear_outcome(open_node(config), patient, outcome, who(by))
    show(patient, config)


@group.command()
def show(patient: PatientId, config: Config = None) -> None:
    """Show what was entered for a patient."""
    from sequela.workflow.outcomes import outcomes_of

    rows = [(row.name, row.value, row.set_by, when(row.set_at)) for row in outcomes_of(open_node(config), patient)]
    print("\n".join(aligned([("Outcome", "Value", "By", "When"), *rows])) if rows else "No outcomes are entered.")
