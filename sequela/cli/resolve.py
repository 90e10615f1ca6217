"""`sequela resolve`."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from sequela.cli import choices
from sequela.cli.node.options import By, Config, PlanNumber, open_node, who
from sequela.cli.status import plan_lines
from sequela.cli.terminal.output import aligned, plain, tell, when
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.workflow.node import Node

app = typer.Typer()


@app.command()
def resolve(
    context: typer.Context,
    plan: PlanNumber,
    rois: choices.Rois = None,
    keep_alias: Annotated[bool, typer.Option("--keep-alias", help="Use these ROI names for later plans too.")] = False,
    structure_set_uid: choices.StructureSet = None,
    plan_uid: choices.RtPlan = None,
    dose_uids: choices.Doses = None,
    ct_series_uid: choices.CtSeries = None,
    without_ct: choices.WithoutCt = False,
    fractions: choices.Fractions = None,
    dose_scale_gy: choices.DoseScale = None,
    dose_confirmed: choices.DoseConfirmed = False,
    pneumonectomy: choices.Pneumonectomy = False,
    confirm: Annotated[bool, typer.Option("--confirm", help="Accept and send a report that was kept back.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Assess the same inputs again.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Set the plan aside until --again.")] = False,
    reset: Annotated[bool, typer.Option("--reset", help="Withdraw the earlier choices.")] = False,
    by: By = None,
    config: Config = None,
) -> None:
    """Decide what a plan's files leave open. With no choice, show its questions and candidates."""
    from sequela.workflow import interventions, plans, queue, resolving

    changes = choices.given_choices(context)
    chooses = bool(changes) or reset or keep_alias
    if chooses + confirm + again + cancel > 1:
        raise InputError("--confirm, --again and --cancel each stand alone. Give them in a call of their own")
    node = open_node(config)
    if chooses:
        resolving.resolve(node, plan, changes, who(by), afresh=reset, keep_aliases=keep_alias)
    elif confirm:
        resolving.confirm(node, plan, who(by))
    elif again:
        is_cancelled = plans.is_cancelled(queue.plan_status(node, plan).reasons)
        (interventions.retry if is_cancelled else resolving.assess_again)(node, plan, who(by))
    elif cancel:
        interventions.cancel(node, plan, who(by))
    _show(node, plan)


@app.command()
def aliases(
    forget: Annotated[str | None, typer.Option(metavar="ROI", help="Drop a name kept with --keep-alias.")] = None,
    by: By = None,
    config: Config = None,
) -> None:
    """List the site's own ROI names."""
    from sequela.workflow import aliases as site

    node = open_node(config)
    if forget is not None:
        site.forget(node, forget, who(by))
        tell(f"Forgot {forget!r}. Reports that used it stay as they are.")
    rows = [(organ, roi, "the settings") for organ, rois in node.settings.aliases.items() for roi in rois]
    rows += [(kept.organ, kept.roi, f"{kept.set_by}, {when(kept.set_at)}") for kept in site.kept_aliases(node)]
    print("\n".join(aligned([("Organ", "ROI", "From"), *rows])) if rows else "No aliases.")


def _show(node: Node, plan_id: int) -> None:
    from sequela.workflow import queue, resolving

    plan = queue.plan_status(node, plan_id)
    lines = plan_lines([plan], next_steps=False)
    if decisions := resolving.decisions(node, plan_id):
        lines += [
            "",
            "Decided:",
            *(plain(f"  {each.text} ({each.made_by}, {when(each.made_at)})") for each in decisions),
        ]
    answers = [answer for question in plan.questions for answer in choices.answers(question)]
    if plan.state == "unconfirmed":
        answers.insert(0, ("--confirm", "accept the structure set and send the report"))
    if answers:
        lines += ["", f"Answer with `sequela resolve {plan_id}` and only those options that fit this plan:"]
        lines += [f"  {line}" for line in aligned(answers)]
    if any(question["choice"] == "rois" for question in plan.questions):
        lines += ["", plain(f"Its ROIs: {', '.join(map(shlex.quote, resolving.roi_names(node, plan_id)))}")]
    print("\n".join(lines))
