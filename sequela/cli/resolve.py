"""`sequela resolve`."""

import shlex
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sequela.cli.node.options import By, Config, PlanNumber, aligned, open_node, plain, tell, when, who
from sequela.cli.status import plan_lines
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.workflow.node import Node

app = typer.Typer()

# How each field of Choices is given on the command line.
OPTIONS = {
    "plan_uid": ("--plan", "UID"),
    "dose_uids": ("--dose", "UID"),
    "structure_set_uid": ("--structure-set", "UID"),
    "ct_series_uid": ("--ct-series", "UID"),
    "without_ct": ("--without-ct", None),
    "fractions": ("--fractions", "NUMBER"),
    "dose_scale_gy": ("--dose-scale", "GY"),
    "dose_confirmed": ("--dose-confirmed", None),
    "rois": ("--roi", "ROI"),
    "pneumonectomy": ("--pneumonectomy", None),
}


def _option(field: str, text: str) -> Any:
    name, metavar = OPTIONS[field]
    return typer.Option(name, metavar=metavar, help=text)


@app.command()
def resolve(
    plan: PlanNumber,
    roi: Annotated[
        list[str] | None,
        typer.Option(metavar="ORGAN=ROI", help="An organ's ROI; repeat it to join several. ORGAN= means not drawn."),
    ] = None,
    keep_alias: Annotated[bool, typer.Option("--keep-alias", help="Use these ROI names for later plans too.")] = False,
    structure_set: Annotated[str | None, _option("structure_set_uid", "The structure set to use.")] = None,
    plan_uid: Annotated[str | None, _option("plan_uid", "The dose's RTPLAN, or `none`.")] = None,
    dose: Annotated[list[str] | None, _option("dose_uids", "An RTDOSE to use; repeatable.")] = None,
    ct_series: Annotated[str | None, _option("ct_series_uid", "The CT series to use.")] = None,
    without_ct: Annotated[bool, _option("without_ct", "Go on without the CT.")] = False,
    fractions: Annotated[int | None, _option("fractions", "The number of fractions.")] = None,
    dose_scale: Annotated[float | None, _option("dose_scale_gy", "What a relative dose of 1 stands for.")] = None,
    dose_confirmed: Annotated[bool, _option("dose_confirmed", "The dose is right despite the prescription.")] = False,
    pneumonectomy: Annotated[bool, _option("pneumonectomy", "The patient has one lung.")] = False,
    confirm: Annotated[bool, typer.Option("--confirm", help="Accept and send a report that was kept back.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Assess the same inputs again.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Set the plan aside until --again.")] = False,
    reset: Annotated[bool, typer.Option("--reset", help="Withdraw the earlier choices.")] = False,
    by: By = None,
    config: Config = None,
) -> None:
    """Decide what a plan's files leave open. With no choice, show its questions and candidates."""
    from sequela.workflow import interventions, resolving

    given = {
        "plan_uid": plan_uid,
        "dose_uids": dose,
        "structure_set_uid": structure_set,
        "ct_series_uid": ct_series,
        "without_ct": without_ct,
        "fractions": fractions,
        "dose_scale_gy": dose_scale,
        "dose_confirmed": dose_confirmed,
        "rois": _rois(roi) if roi else None,
        "pneumonectomy": pneumonectomy,
    }
    changes = {field: value for field, value in given.items() if value is not None and value is not False}
    chooses = bool(changes) or reset or keep_alias
    if chooses + confirm + again + cancel > 1:
        raise InputError("--confirm, --again and --cancel each stand alone. Give them in a call of their own")
    node = open_node(config)
    if chooses:
        resolving.resolve(node, plan, changes, who(by), afresh=reset, keep_aliases=keep_alias)
    elif confirm:
        resolving.confirm(node, plan, who(by))
    elif again:
        interventions.retry(node, plan, who(by))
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


def _rois(pairs: list[str]) -> dict[str, list[str]]:
    rois: dict[str, list[str]] = {}
    for pair in pairs:
        organ, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f"--roi takes ORGAN=ROI, as in --roi 'Lung_L=Poumon G', but got {pair!r}")
        rois.setdefault(organ.strip(), []).extend([name] if name else [])
    return rois


def _show(node: "Node", plan_id: int) -> None:
    from sequela.workflow import queue, resolving

    plan = queue.plan_status(node, plan_id)
    lines = plan_lines([plan], next_steps=False)
    if decisions := resolving.decisions(node, plan_id):
        lines += [
            "",
            "Decided:",
            *(plain(f"  {each.text} ({each.made_by}, {when(each.made_at)})") for each in decisions),
        ]
    answers = [answer for question in plan.questions for answer in _answers(question)]
    if plan.state == "unconfirmed":
        answers.insert(0, ("--confirm", "accept the structure set and send the report"))
    if answers:
        lines += ["", f"Answer with `sequela resolve {plan_id}` and:", *(f"  {line}" for line in aligned(answers))]
    print("\n".join(lines))


def _answers(question: dict[str, Any]) -> list[tuple[str, str]]:
    option, placeholder = OPTIONS[question["choice"]]
    organ = f"{question['organ']}=" if question["organ"] else ""
    if placeholder is None:
        return [(option, "")]
    return [
        (f"{option} {shlex.quote(organ + each['value'])}", "" if each["label"] == each["value"] else each["label"])
        for each in question["candidates"]
    ] or [(f"{option} {organ}{placeholder}", "")]
