"""`sequela report`."""

from pathlib import Path
from typing import Annotated

import typer

from sequela.cli.node.options import AsJson, By, Config, PlanNumber, open_node, who
from sequela.cli.terminal.output import aligned, print_json, tell, when
from sequela.engine.errors import InputError

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="List, fetch and resend the node's reports.")
app.add_typer(group, name="report")


@group.command("list")
def list_(
    plan: Annotated[int | None, typer.Argument(help="Only this plan's reports.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="Show at most this many.")] = 30,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List reports, newest first."""
    from sequela.workflow.reports import list_reports

    reports = list_reports(open_node(config), plan, limit)
    if as_json:
        fields = ("plan_id", "patient_id", "label", "revision", "state", "is_current", "finished_at")
        print_json([{field: getattr(report, field) for field in fields} for report in reports])
        return
    rows = [
        (
            each.plan_id,
            each.revision,
            each.patient_id,
            each.label,
            each.state if each.is_current else "out of date",
            when(each.finished_at),
        )
        for each in reports
    ]
    print(
        "\n".join(aligned([("Plan", "Revision", "Patient", "Label", "State", "Made"), *rows]))
        if rows
        else "No reports."
    )


@group.command()
def fetch(
    plan: PlanNumber,
    revision: Annotated[int | None, typer.Option(help="An earlier revision. Default: the current one.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the PDF and the SR.")] = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print the assessment instead of saving files.")] = False,
    by: By = None,
    config: Config = None,
) -> None:
    """Save a plan's PDF and SR, and print their paths."""
    from sequela.store import audit
    from sequela.store.files import write_durably
    from sequela.workflow.reports import get_report

    node = open_node(config)
    report = get_report(node, plan, revision)
    audit.record(node.store, who(by), "download", f"Fetched revision {report.revision}", plan_id=plan)
    if not report.is_current:
        tell(f"Revision {report.revision} is out of date.")
    elif report.state == "unconfirmed":
        tell(f"Nobody has confirmed this report's structure set yet: sequela resolve {plan} --confirm")
    if not report.path("assessment.json").exists():
        raise InputError(f"The report's files are missing from {report.folder}. Restore them, or assess the plan again")
    if as_json:
        print_json(report.assessment().public())
        return
    try:
        out.mkdir(parents=True, exist_ok=True)
        stem = report.file_stem
        for source, target in ((report.path("report.pdf"), f"{stem}.pdf"), (report.path("sr.dcm"), f"{stem}.sr.dcm")):
            write_durably(out / target, source.read_bytes())
            print(out / target)
    except OSError as error:
        raise InputError(f"The report cannot be saved in {out}: {error.strerror} ({error.filename})") from error


@group.command()
def resend(
    plan: PlanNumber,
    to: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A destination; repeatable. Default: all.")
    ] = None,
    by: By = None,
    config: Config = None,
) -> None:
    """Send a plan's current report again, under the same UIDs."""
    from sequela.workflow import reports

    names = reports.resend(open_node(config), plan, to or (), who(by))
    tell(f"The report of plan {plan} is queued for {', '.join(names)}. `sequela status` shows when it has gone.")
