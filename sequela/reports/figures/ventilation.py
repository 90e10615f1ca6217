"""A ventilation map on the CT, with the 20 Gy line. The patient's right is on the left."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sequela.engine.features.ventilation.record import DISPLAY_RANGE, Section
from sequela.reports.figures.axial import WINDOW_HU, letter_edges
from sequela.reports.figures.style import MM_PER_INCH, MUTED, figure_style

_LINE_GY, _LINE_COLOUR = 20, "#ff4d3d"
_EDGES = {"axial": "RLAP", "coronal": "RLHF"}
_BAR_MM, _GAP_MM = 10, 2


@figure_style()
def ventilation_figure(sections: Sequence[Section], size_mm: tuple[float, float]) -> Figure:
    width, height = size_mm
    figure = Figure(figsize=(width / MM_PER_INCH, height / MM_PER_INCH))
    colours = ScalarMappable(Normalize(*DISPLAY_RANGE), "viridis")
    each, below = (width + _GAP_MM) / len(sections), _BAR_MM / height
    aspect = (each - _GAP_MM) / (height - _BAR_MM)
    view_mm = max(max(section.size_mm[0], section.size_mm[1] * aspect) for section in sections)
    for place, section in enumerate(sections):
        axes = figure.add_axes((place * each / width, below, (each - _GAP_MM) / width, 1 - below))
        _draw(axes, section, colours)
        axes.set(xlim=(-view_mm / 2, view_mm / 2), ylim=(view_mm / aspect / 2, -view_mm / aspect / 2))
    bar = figure.colorbar(colours, figure.add_axes((0.18, 0.56 * below, 0.3, 0.24 * below)), orientation="horizontal")
    bar.ax.spines[:].set_visible(False)
    figure.text(0, 0.68 * below, "Ventilation (no unit)", color=MUTED, va="center")
    line = Line2D([], [], color=_LINE_COLOUR, linewidth=1, label=f"{_LINE_GY} Gy")
    figure.legend(handles=[line], loc="center right", bbox_to_anchor=(1, 0.68 * below), labelcolor=MUTED)
    return figure


def _draw(axes: Axes, section: Section, colours: ScalarMappable) -> None:
    half_width, half_height = section.size_mm[0] / 2, section.size_mm[1] / 2
    extent = (-half_width, half_width, half_height, -half_height)
    axes.set(facecolor="black", xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    axes.imshow(section.ct_hu, "gray", Normalize(*WINDOW_HU), extent=extent, aspect="auto")
    axes.imshow(
        section.ventilation.astype(float), colours.cmap, Normalize(*DISPLAY_RANGE), extent=extent, aspect="auto"
    )
    dose_gy = section.dose_gy.astype(float)
    if (dose_gy > _LINE_GY).any() and (dose_gy < _LINE_GY).any():
        axes.contour(dose_gy, [_LINE_GY], colors=_LINE_COLOUR, linewidths=1, extent=extent, origin="upper")
    letter_edges(axes, _EDGES[section.plane])
