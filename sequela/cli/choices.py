"""A person's choices about a plan, as options. `assess` and `resolve` take the same ones."""

import shlex
from typing import Annotated, Any

import typer

from sequela.engine.errors import InputError

# Field of Choices -> its option, and what follows it.
_OPTIONS = {
    "plan_uid": ("--plan", "UID"),
    "dose_uids": ("--dose", "UID"),
    "structure_set_uid": ("--structure-set", "UID"),
    "ct_series_uid": ("--ct-series", "UID"),
    "without_ct": ("--without-ct", None),
    "fractions": ("--fractions", "NUMBER"),
    "dose_scale_gy": ("--dose-scale", "GY"),
    "dose_confirmed": ("--dose-confirmed", None),
    "rois": ("--roi", "ORGAN=ROI"),
    "pneumonectomy": ("--pneumonectomy", None),
}


def _option(field: str, text: str) -> Any:
    name, metavar = _OPTIONS[field]
    return typer.Option(name, metavar=metavar, help=text)


Rois = Annotated[list[str] | None, _option("rois", "An organ's ROI; repeat it to join several. ORGAN= is not drawn.")]
StructureSet = Annotated[str | None, _option("structure_set_uid", "The structure set to use.")]
RtPlan = Annotated[str | None, _option("plan_uid", "The dose's RTPLAN, or `none`.")]
Doses = Annotated[list[str] | None, _option("dose_uids", "An RTDOSE to use; repeatable.")]
CtSeries = Annotated[str | None, _option("ct_series_uid", "The CT series to use.")]
WithoutCt = Annotated[bool, _option("without_ct", "Go on without the CT.")]
Fractions = Annotated[int | None, _option("fractions", "The number of fractions.")]
DoseScale = Annotated[float | None, _option("dose_scale_gy", "What a relative dose of 1 stands for.")]
DoseConfirmed = Annotated[bool, _option("dose_confirmed", "The dose is right, although it is not what was expected.")]
Pneumonectomy = Annotated[bool, _option("pneumonectomy", "The patient has one lung.")]


def given_choices(context: typer.Context) -> dict[str, Any]:
    """The choices on this command line. The command names each parameter after its field of Choices."""
    values = {field: context.params[field] for field in _OPTIONS}
    values["rois"] = _rois(values["rois"] or ())
    return {field: value for field, value in values.items() if value is not False and (value or value == 0)}


def answers(question: dict[str, Any]) -> list[tuple[str, str]]:
    """Each option that would answer a question, with a word on what it picks."""
    option, placeholder = _OPTIONS[question["choice"]]
    organ = f"{question['organ']}=" if question["organ"] else ""
    if placeholder is None:
        return [(option, "")]
    return [
        (f"{option} {shlex.quote(organ + each['value'])}", "" if each["label"] == each["value"] else each["label"])
        for each in question["candidates"]
    ] or [(f"{option} {organ + 'ROI' if organ else placeholder}", "")]


def _rois(pairs: list[str] | tuple[str, ...]) -> dict[str, list[str]]:
    rois: dict[str, list[str]] = {}
    for pair in pairs:
        organ, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f"--roi takes ORGAN=ROI, as in --roi 'Lung_L=Poumon G', but got {pair!r}")
        rois.setdefault(organ.strip(), []).extend([name] if name else [])
    return rois
