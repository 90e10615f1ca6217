"""A model's dose-response curve, with this plan marked on it."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sequela.engine.assessment import Prediction
from sequela.reports.figures.style import ACCENT, INK, figure_style, new_axes
from sequela.reports.fonts import printable

_LETTER_MM = 1.3


@figure_style()
def risk_figure(predictions: Sequence[Prediction], size_mm: tuple[float, float]) -> Figure:
    """One model's results, each with a `dose_response`: several where the model gives one for each gland."""
    responses = [prediction.dose_response for prediction in predictions if prediction.dose_response]
    axis = responses[0].axis
    if len({response.axis for response in responses}) > 1:
        axis = f"{axis.partition(' of ')[0]} of each gland"
    label_lines = textwrap.wrap(printable(f"{axis} (Gy)"), int((size_mm[0] - 8.5) / _LETTER_MM))
    figure, axes = new_axes(size_mm, left_mm=8.5, bottom_mm=5.5 + 3 * len(label_lines))
    for lowest, highest in {(response.lowest, response.highest): None for response in responses}:
        dose, low = np.transpose(lowest)
        high = np.interp(dose, *np.transpose(highest))
        if lowest == highest:
            axes.plot(dose, 100 * low, color=ACCENT)
        else:
            axes.fill_between(dose, 100 * low, 100 * high, color=ACCENT, alpha=0.13, linewidth=0)
            axes.plot(dose, 100 * low, dose, 100 * high, color=ACCENT, linewidth=0.7)
    greatest_gy = max(max(response.lowest[-1][0], response.plan_gy) for response in responses)
    axes.set(xlim=(0, greatest_gy), ylim=(0, 100), xlabel="\n".join(label_lines))
    axes.set_yticks((0, 25, 50, 75, 100), ("0", "", "50%", "", "100%"))
    axes.locator_params(axis="x", nbins=5, steps=(1, 2, 5, 10))
    axes.grid(axis="x", visible=False)
    marked = sorted((p.dose_response.plan_gy, index) for index, p in enumerate(predictions) if p.dose_response)
    if _has_room_on_left(marked[-1][0], greatest_gy):
        marked.reverse()  # the upper label passes over the other mark's shorter line
    for rank, (plan_gy, index) in enumerate(marked):
        _mark(axes, predictions[index], plan_gy, rank, greatest_gy)
    return figure


def _has_room_on_left(plan_gy: float, greatest_gy: float) -> bool:
    return plan_gy > 0.4 * greatest_gy


def _mark(axes: Axes, prediction: Prediction, plan_gy: float, rank: int, greatest_gy: float) -> None:
    ends = [100 * end for end in prediction.range or (prediction.value or 0,)]
    axes.plot([plan_gy] * len(ends), ends, color=INK, marker="o", markersize=4.5, linewidth=1.6, clip_on=False)
    # The labels stand in rows at the top, on the side that has room, so that two close marks stay legible.
    top = 96 - 15 * rank
    axes.plot([plan_gy, plan_gy], [0, max(top, *ends)], color=INK, linewidth=0.5, linestyle=(0, (2, 2)))
    on_left = _has_room_on_left(plan_gy, greatest_gy)
    axes.annotate(
        printable(f"{prediction.organ or 'This plan'}, {plan_gy:.1f} Gy"),
        (plan_gy, top),
        xytext=(-3 if on_left else 3, 0),
        textcoords="offset points",
        horizontalalignment="right" if on_left else "left",
        verticalalignment="top",
        fontsize=7.5,
    )
