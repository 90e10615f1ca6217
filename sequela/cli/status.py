"""`sequela status`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from sequela.cli.node.options import AsJson, Config, open_node
from sequela.cli.terminal.output import aligned, plain, print_json, when
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.workflow.queue import Delivery, Overview, PlanStatus

app = typer.Typer()

_NEXT_STEP = {
    "held": "To decide: sequela resolve {id}",
    "unconfirmed": "The report is kept but not sent. To send it: sequela resolve {id} --confirm",
}


@app.command()
def status(
    search: Annotated[str, typer.Argument(help="Words from a patient's id or name, or a plan's label.")] = "",
    state: Annotated[list[str] | None, typer.Option(help="Only plans in this state; repeatable.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="Show at most this many plans.")] = 30,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show each plan, its state and what it waits for. Exit status 3: a plan that is shown needs attention."""
    from sequela.store.tables import PlanState
    from sequela.workflow import queue

    states = [name.lower() for name in state or ()]
    if unknown := set(states) - set(get_args(PlanState)):
        raise InputError(f"There is no state {min(unknown)!r}. The states are {', '.join(get_args(PlanState))}")
    node = open_node(config)
    overview, plans = queue.overview(node), queue.find_plans(node, search=search, states=states, limit=limit)
    if search or states:
        words = search.casefold().split()
        sought = [one for one in overview.unplaced if all(word in one.patient_id.casefold() for word in words)]
        overview = replace(overview, unplaced=() if states else tuple(sought))
    if as_json:
        print_json({**asdict(overview), "plans": [asdict(plan) for plan in plans]})
    else:
        print("\n".join([*_summary(overview), "", *plan_lines(plans), *_unplaced(overview)]))
    if any(plan.needs_rois or plan.state in ("waiting", "held", "unconfirmed", "failed") for plan in plans):
        raise typer.Exit(3)


def plan_lines(plans: list[PlanStatus], *, next_steps: bool = True) -> list[str]:
    if not plans:
        return ["No plans."]
    rows = [
        (
            plan.id,
            plan.patient_id,
            plan.patient_name,
            plan.label,
            plan.state,
            plan.revision or "",
            when(plan.updated_at),
        )
        for plan in plans
    ]
    heading, *table = aligned([("Plan", "Patient", "Name", "Label", "State", "Revision", "Changed"), *rows])
    lines = [heading]
    for plan, row in zip(plans, table, strict=True):
        details = [reason["message"] for reason in plan.reasons] + [_delivery(each) for each in plan.deliveries]
        if next_steps and (step := _NEXT_STEP.get("held" if plan.needs_rois else plan.state)):
            details.append(step.format(id=plan.id))
        lines += [row, *(f"      {plain(detail)}" for detail in details)]
    return lines


def _delivery(delivery: Delivery) -> str:
    name, at = delivery.destination, when(delivery.at)
    if delivery.state == "done":
        return f"Sent to {name} at {at}"
    if delivery.state in ("failed", "cancelled"):
        return f"Not sent to {name}: {delivery.error}"
    if delivery.error:
        return f"Not yet sent to {name}: {delivery.error}. Try {delivery.tries + 1} is due at {at}"
    return f"On its way to {name}"


def _summary(overview: Overview) -> list[str]:
    running = ", ".join(part if n == 1 else f"{part} ({n})" for part, n in overview.running.items())
    lines = [f"Running: {running or 'nothing. Start the node with `sequela serve`'}"]
    if overview.plans_by_state:
        lines.append("Plans:   " + ", ".join(f"{n} {state}" for state, n in overview.plans_by_state.items()))
    for each in overview.backlog:
        idle = "" if each.queue in overview.running else "; no worker serves this queue"
        lines.append(
            f"Jobs:    {each.jobs} {each.state} in {each.queue}, the oldest {each.oldest_age_s:.0f} s old{idle}"
        )
    return lines


def _unplaced(overview: Overview) -> list[str]:
    rows = [
        (
            each.patient_id,
            ", ".join(f"{n} {modality}" for modality, n in each.objects.items()),
            when(each.last_received_at),
        )
        for each in overview.unplaced
    ]
    title = "Received, but in no plan yet (a plan starts with its RTDOSE):"
    return ["", title, *aligned([("Patient", "Objects", "Last received"), *rows])] if rows else []
