"""A small DVH plot for each structure, with every plan's curve on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sequela.engine.assessment import Curve
from sequela.engine.comparison import Comparison
from sequela.reports import wording
from sequela.reports.figures.style import INK, PALETTE, as_svg, figure_style, new_axes
from sequela.reports.first_page import drawn_targets

# Colour and dashes both tell the plans apart, for a page that is printed in grey.
COLOURS = (INK, PALETTE[0], PALETTE[1], PALETTE[2])
DASHES = ((), (4, 1.6), (5, 1.5, 1, 1.5), (1, 1.5))  # lengths on and off, in line widths
_SIZE_MM = (57, 40)


@dataclass(frozen=True)
class Overlay:
    curves: dict[str, list[Curve]]  # by structure, one for each plan; empty where a plan has none
    most_gy: float  # of the dose axis, which all share
    dose_label: str


def overlay(comparison: Comparison) -> Overlay:
    """The organs, then a few targets."""
    plans = comparison.assessments
    by_name = {name: [one.organs.get(name) for one in plans] for each in plans for name in each.organs}
    by_name |= {name: [one.targets.get(name) for one in plans] for each in plans for name in drawn_targets(each)}
    curves = {name: [structure.dvh if structure else () for structure in found] for name, found in by_name.items()}
    highest_gy = max((curve[-1][0] for own in curves.values() for curve in own if curve), default=0)
    names = {wording.dose_name(one.plan) for one in plans}
    return Overlay(
        curves={name: own for name, own in curves.items() if any(own)},
        most_gy=1.03 * highest_gy or 1,
        dose_label=f"{names.pop() if len(names) == 1 else 'Physical or effective dose'} (Gy)",
    )


def overlaid_dvhs(comparison: Comparison) -> list[dict[str, Any]]:
    drawn = overlay(comparison)
    return [{"name": name, "svg": as_svg(_plot(own, drawn))} for name, own in drawn.curves.items()]


@figure_style()
def _plot(curves: list[Curve], drawn: Overlay) -> Figure:
    figure, axes = new_axes(_SIZE_MM, left_mm=10, bottom_mm=8.5)
    for curve, colour, dashes in zip(curves, COLOURS, DASHES, strict=False):
        axes.plot(*np.reshape(curve, (-1, 2)).T, color=colour, dashes=dashes)
    axes.set(xlim=(0, drawn.most_gy), ylim=(0, 102), xlabel=drawn.dose_label, ylabel="Volume (%)")
    axes.set_yticks((0, 50, 100))
    axes.locator_params(axis="x", nbins=4, steps=(1, 2, 5, 10))
    return figure
