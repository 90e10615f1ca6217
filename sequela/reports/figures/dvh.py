"""Cumulative dose-volume histograms."""

import textwrap
from collections.abc import Mapping
from typing import Final

import numpy as np
from matplotlib.figure import Figure

from sequela.engine.assessment import Curve
from sequela.reports.figures.style import PALETTE, figure_style, new_axes, structure_colours
from sequela.reports.fonts import printable

_DASHES: Final = ("solid", "dashed", "dotted", "dashdot")
_LEGEND_ROWS = 24


@figure_style()
def dvh_figure(
    curves: Mapping[str, Curve], colours: Mapping[str, str], dose_label: str, size_mm: tuple[float, float]
) -> Figure:
    """With no legend, for pages on which the slice picture shares one."""
    figure, axes = new_axes(size_mm)
    for name, curve in curves.items():
        dose, volume = np.reshape(curve, (-1, 2)).T
        axes.plot(dose, volume, color=colours[name])
    highest = max((curve[-1][0] for curve in curves.values() if curve), default=0)
    axes.set(xlim=(0, 1.03 * highest or 1), ylim=(0, 101), xlabel=printable(dose_label), ylabel="Volume (%)")
    return figure


@figure_style()
def dvh_figure_with_legend(curves: Mapping[str, Curve], title: str, dose_label: str) -> Figure:
    """The legend lies beside the figure: save with `bbox_inches="tight"`."""
    figure = dvh_figure(curves, structure_colours(curves), dose_label, size_mm=(170, 110))
    [axes] = figure.axes
    axes.set_title(printable(title))
    for index, line in enumerate(axes.lines):  # colours come round again, dashed differently
        line.set_linestyle(_DASHES[index // len(PALETTE) % len(_DASHES)])
    names = [textwrap.fill(printable(name), 40) for name in curves]
    columns = 1 + (len(names) - 1) // _LEGEND_ROWS
    if names:
        axes.legend(axes.lines, names, loc="upper left", bbox_to_anchor=(1.02, 1), borderaxespad=0, ncols=columns)
    return figure
