"""The plots of a validation. Each stands alone, with its title and legend."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from sequela.engine.training.results import QuantityCurves, Recalibration, RiskCurves, Validation
from sequela.reports.figures.style import ACCENT, MUTED, PALETTE, as_svg, figure_style, new_axes
from sequela.reports.typeset import Svg

_SIZE_MM = (58, 62)
_OTHER = PALETTE[1]


class _Line(NamedTuple):
    label: str
    colour: str
    curves: RiskCurves


@figure_style()
def plots(result: Validation | Recalibration) -> dict[str, Svg]:
    """`roc`, `calibration` and `decision` for a risk; `agreement` and `errors` for an amount."""
    curves = result.curves
    if isinstance(curves, QuantityCurves):
        figures = {"agreement": _agreement(curves), "errors": _errors(curves)}
    elif isinstance(result, Recalibration):
        both = [_Line("Recalibrated", ACCENT, result.update.curves), _Line("As published", _OTHER, curves)]
        roc = _roc([_Line("Both", ACCENT, curves)])
        figures = {"roc": roc, "calibration": _calibration(both), "decision": _decision(both)}
    else:
        own, baseline = [_Line("This model", ACCENT, curves)], result.mean_dose.curves
        both = [*own, _Line("Mean dose", _OTHER, baseline)] if isinstance(baseline, RiskCurves) else own
        figures = {"roc": _roc(both), "calibration": _calibration(own), "decision": _decision(both)}
    return {name: as_svg(figure) for name, figure in figures.items()}


def _square(title: str, x_label: str, y_label: str, width_mm: float = _SIZE_MM[0]) -> tuple[Figure, Axes]:
    figure, axes = new_axes((width_mm, _SIZE_MM[1]), left_mm=12)
    box = axes.get_position()
    axes.set_position((box.x0, box.y0, box.width - 1.5 / width_mm, box.height - 5 / _SIZE_MM[1]))
    axes.set(title=title, xlabel=x_label, ylabel=y_label)
    return figure, axes


def _in_percent(axes: Axes, which: str, top: float) -> None:
    axis = axes.xaxis if which == "x" else axes.yaxis
    axes.set(**{f"{which}lim": (0, top)})
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _diagonal(axes: Axes) -> None:
    axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.6, linestyle=":")


def _legend(axes: Axes, place: Literal["lower right", "upper right"]) -> None:
    axes.legend(loc=place, handlelength=1.2, labelspacing=0.2, borderaxespad=0.2, fontsize=7.5)


def _roc(lines: Sequence[_Line]) -> Figure:
    figure, axes = _square("ROC curve", "1 − specificity", "Sensitivity")
    _diagonal(axes)
    for order, (label, colour, curves) in enumerate(lines):
        rates = np.linspace(0, 1, len(curves.roc))
        axes.plot([0, *rates], [0, *curves.roc], color=colour, label=label, clip_on=False, zorder=5 - order)
    for which in "xy":
        _in_percent(axes, which, 1)
    if len(lines) > 1:
        _legend(axes, "lower right")
    return figure


def _calibration(lines: Sequence[_Line]) -> Figure:
    figure, axes = _square("Calibration", "Predicted risk", "Observed rate")
    _diagonal(axes)
    for label, colour, curves in lines:
        predicted, observed, low, high = np.array(
            [(b.predicted, b.observed, *b.interval) for b in curves.calibration]
        ).T
        axes.vlines(predicted, low, high, color=colour, linewidth=0.7)
        axes.plot(predicted, observed, "o-", color=colour, markersize=3, linewidth=0.8, label=label, clip_on=False)
    highest = max(max(b.predicted, b.interval[1]) for line in lines for b in line.curves.calibration)
    for which in "xy":
        _in_percent(axes, which, min(1, np.ceil(highest * 10.5) / 10))
    if len(lines) > 1:
        _legend(axes, "lower right")
    return figure


def _decision(lines: Sequence[_Line]) -> Figure:
    figure, axes = _square("Decision curve", "Risk at which one would act", "Net benefit per 100 patients")
    for order, (label, colour, curves) in enumerate(lines):
        benefit = 100 * np.array(curves.decision.model)
        axes.plot(curves.decision.thresholds, benefit, color=colour, label=label, zorder=5 - order)
    shared = lines[0].curves.decision
    everyone = 100 * np.array(shared.act_on_all)
    axes.plot(shared.thresholds, everyone, color=MUTED, linewidth=0.7, linestyle="--", label="Act on all")
    axes.axhline(0, color=MUTED, linewidth=0.7, label="Act on none")
    _in_percent(axes, "x", shared.thresholds[-1])
    axes.set_ylim(-0.2 * everyone[0], 1.25 * everyone[0])
    _legend(axes, "upper right")
    return figure


def _agreement(curves: QuantityCurves) -> Figure:
    figure, axes = _square("Predicted against observed", "Observed", "Predicted", width_mm=88)
    axes.plot(curves.observed, curves.predicted, "o", color=ACCENT, markersize=3, alpha=0.7)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    _diagonal(axes)
    axes.set(xlim=(span := (min(left, bottom), max(right, top))), ylim=span)
    return figure


def _errors(curves: QuantityCurves) -> Figure:
    figure, axes = _square("Errors", "Predicted minus observed", "Patients", width_mm=88)
    axes.hist(np.subtract(curves.predicted, curves.observed), bins="sturges", color=ACCENT, rwidth=0.94)
    axes.axvline(0, color=MUTED, linewidth=0.7)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure
