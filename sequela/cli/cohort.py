"""`sequela cohort`."""

import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sequela.cli.node.options import AsJson, By, Config, PlanNumber, open_node, who
from sequela.cli.terminal.output import aligned, print_json, tell
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.workflow.cohort import Summary
    from sequela.workflow.node import Node

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="The node's features and outcomes, one plan for each patient.")
app.add_typer(group, name="cohort")

_POLL_S = 1
_PATIENCE_WITHOUT_WORKER_S = 120


@group.command()
def show(
    wait: Annotated[bool, typer.Option("--wait", help="First wait until no plan is being worked on.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Count the plans, features and outcomes, and say why plans are left out."""
    from sequela.workflow.cohort import summary

    node = open_node(config)
    if wait:
        _wait_for_features(node)
    found = summary(node)
    if as_json:
        print_json(asdict(found))
        return
    rows = [
        ("Plans", found.plans),
        ("  with features", found.with_features),
        ("  waiting for features", found.waiting),
        ("  marked as treated", found.treated),
        ("Patients in the cohort", found.patients),
        *((f"  with {name}", count) for name, count in found.outcomes.items()),
    ]
    print("\n".join([*aligned(rows), *_left_out(found)]))


@group.command()
def export(
    out: Annotated[Path, typer.Argument(metavar="TABLE", help="A .csv or .parquet file to write.")],
    sets: Annotated[list[str] | None, typer.Option("--set", metavar="NAME", help="Only this set; repeatable.")] = None,
    by: By = None,
    config: Config = None,
) -> None:
    """Write one row for each patient, with features and outcomes. The plans left out are listed beside it."""
    from sequela.engine.tables import write_table
    from sequela.workflow.cohort import export_cohort

    found = export_cohort(open_node(config), out, who(by), sets or ())
    listing = out.with_name(f"{out.stem}-left-out.csv")
    columns: dict[str, list[str | float]] = {
        "patient_id": [one.patient_id for one in found.left_out],
        "plan_number": [one.plan_id for one in found.left_out],
        "left_out_because": [one.reason for one in found.left_out],
    }
    write_table(listing, columns)
    print(f"{out}: {found.patients} patients", f"{listing}: {len(found.left_out)} plans", sep="\n")


@group.command()
def features(
    plan: PlanNumber,
    out: Annotated[Path | None, typer.Option(metavar="TABLE", help="Save them as .csv or .parquet.")] = None,
    by: By = None,
    config: Config = None,
) -> None:
    """Show which features one plan has and why any are missing, or save them."""
    from sequela.workflow.features import export_features, features_of

    node = open_node(config)
    if out:
        export_features(node, plan, out, who(by))
        print(out)
        return
    found = features_of(node, plan)
    rows = [
        (one.name, one.values, " ".join(f"{count:,}: {reason}" for reason, count in one.missing.items()))
        for one in found.sets
    ]
    print(found.reason or "\n".join(aligned([("Set", "Values", "Missing"), *rows])))


@group.command()
def treated(
    plans: Annotated[list[int], typer.Argument(metavar="PLAN...", help="Numbers, as `sequela status` shows them.")],
    undo: Annotated[bool, typer.Option("--undo", help="Take the mark off.")] = False,
    by: By = None,
    config: Config = None,
) -> None:
    """Mark the plan or course that was delivered. A patient with one plan needs no mark."""
    from sequela.workflow.cohort import mark_treated, summary

    node = open_node(config)
    for plan in plans:
        mark_treated(node, plan, not undo, who(by))
        print(f"Plan {plan} is {'not ' * undo}marked as treated.")
    for one in summary(node).left_out:
        if one.plan_id in plans and not undo:
            tell(f"Plan {one.plan_id} is still left out of the cohort: {one.reason}.")


@group.command()
def extract(by: By = None, config: Config = None) -> None:
    """Queue the plans whose features are missing, or from other settings or an older version."""
    from sequela.workflow.extraction import queue_missing

    print(f"Plans queued: {queue_missing(open_node(config), who(by))}. `sequela cohort show --wait` waits for them.")


def _wait_for_features(node: Node) -> None:
    from rich.console import Console

    from sequela.workflow.grouping import has_patients_to_group
    from sequela.workflow.queue import overview

    served_at = time.monotonic()
    with Console(stderr=True).status("Waiting") as status:
        while True:
            # Grouping is read first: it ends in the transaction that makes its jobs.
            is_grouping, now = has_patients_to_group(node), overview(node)
            backlog = [one for one in now.backlog if one.queue in ("reports", "features")]
            if not (needed := {one.queue for one in backlog} | ({"scheduler"} if is_grouping else set())):
                return
            if not (absent := (needed | {"scheduler"}) - now.running.keys()):
                served_at = time.monotonic()
            elif not now.running or time.monotonic() > served_at + _PATIENCE_WITHOUT_WORKER_S:
                raise InputError(f"Plans are waiting, but no {min(absent)} process runs. Start `sequela serve`")
            status.update(f"Waiting for {sum(one.jobs for one in backlog)} jobs")
            time.sleep(_POLL_S)


def _left_out(found: Summary) -> list[str]:
    counts = Counter(one.reason for one in found.left_out)
    return [f"Left out: {count} × {reason}" for reason, count in counts.most_common()]
