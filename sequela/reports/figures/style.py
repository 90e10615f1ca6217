"""One look for every figure, and its export as SVG."""

import io
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler

from sequela.reports import fonts
from sequela.reports.typeset import Svg

# templates/base.typ has the same colours.
INK = "#1c2833"
MUTED = "#5d6b78"
RULE = "#d9dfe5"
ACCENT = "#14587f"
CAUTION = "#a35c00"

PALETTE = ("#1f78c1", "#e08a00", "#1a9e77", "#8e5bc4", "#22b8cf", "#8c6239", "#9aad1e", "#d667b0", "#66788a", "#233c8c")
_TARGET_COLOURS = ("#d62839", "#5a0b2c", "#ff9bb3")

MM_PER_INCH = 25.4

_STYLE: dict[Any, Any] = {
    "font.family": list(fonts.FAMILIES),
    "font.size": 8,
    "text.color": INK,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.labelpad": 2.5,
    "axes.linewidth": 0.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.facecolor": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler("color", PALETTE),
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "grid.color": RULE,
    "grid.linewidth": 0.4,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "svg.hashsalt": "sequela",  # the same figure gives the same bytes
    **{f"{axis}tick.color": MUTED for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.major.pad": 3 for axis in "xy"},
}
_lock = threading.RLock()


@contextmanager
def figure_style() -> Iterator[None]:
    """Build and save figures inside this, as a `with` block or a decorator. Matplotlib's settings are global."""
    with _lock, matplotlib.rc_context(_STYLE):
        _register_fonts()
        yield


@cache
def _register_fonts() -> None:
    for path in fonts.FAMILIES.values():
        fontManager.addfont(path)


def new_axes(size_mm: tuple[float, float], left_mm: float = 11, bottom_mm: float = 9) -> tuple[Figure, Axes]:
    """One plot with fixed margins, which costs half the time of a layout engine."""
    width, height = size_mm
    figure = Figure(figsize=(width / MM_PER_INCH, height / MM_PER_INCH))
    box = (left_mm / width, bottom_mm / height, 1 - (left_mm + 2) / width, 1 - (bottom_mm + 2) / height)
    return figure, figure.add_axes(box)


@figure_style()
def as_svg(figure: Figure) -> Svg:
    """Self-contained: letters are outlines, and images are embedded."""
    source = io.StringIO()
    figure.savefig(source, format="svg", dpi=200, facecolor="none", metadata={"Date": None, "Creator": None})
    return Svg(source.getvalue())


def structure_colours(organs: Iterable[str], targets: Iterable[str] = ()) -> dict[str, str]:
    """Reds are kept for targets."""
    return dict(zip(organs, cycle(PALETTE))) | dict(zip(targets, cycle(_TARGET_COLOURS)))
