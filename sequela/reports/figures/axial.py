"""An axial slice with dose and contours, seen from the feet: the patient's right is on the left."""

from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sequela.engine.assessment import Raster, SlicePicture
from sequela.reports.figures.style import figure_style, new_axes

WINDOW_HU = (-1050, 650)  # wide enough to show lung beside soft tissue
_BODY_HU = -400
_WASH_OPACITY = (0.35, 0.65)  # of the lowest band and the highest
_BAR_MM = 9


@figure_style()
def slice_figure(
    picture: SlicePicture, colours: Mapping[str, str], dose_label: str, size_mm: tuple[float, float]
) -> Figure:
    """Outlines are drawn for the structures that `colours` names."""
    figure, axes = slice_axes(picture, size_mm)
    _draw_dose(figure, axes, picture.dose_gy, dose_label)
    axes.add_collection(PolyCollection(picture.body_mm, facecolors="none", edgecolors="#c4ccd4", linewidths=0.7))
    for name, colour in colours.items():
        if polygons := picture.outlines_mm.get(name):
            # A pale edge keeps each colour visible on the wash.
            axes.add_collection(PolyCollection(polygons, facecolors="none", edgecolors="#ffffffb0", linewidths=1.5))
            axes.add_collection(PolyCollection(polygons, facecolors="none", edgecolors=colour, linewidths=0.9))
    return figure


def slice_axes(picture: SlicePicture, size_mm: tuple[float, float]) -> tuple[Figure, Axes]:
    """The CT with its orientation letters, in patient millimetres, and room below for a colour bar."""
    width, height = size_mm
    figure, axes = new_axes(size_mm)
    axes.set_position((0, _BAR_MM / height, 1, 1 - _BAR_MM / height))
    axes.set(facecolor="black" if picture.ct_hu else "#39434d", xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    left, right, front, back = _view_mm(picture, width / (height - _BAR_MM))
    axes.set(xlim=(left, right), ylim=(back, front), autoscale_on=False)
    if picture.ct_hu:
        low, high = WINDOW_HU
        axes.imshow(
            picture.ct_hu.values, cmap="gray", vmin=low, vmax=high, extent=_extent(picture.ct_hu), aspect="auto"
        )
    letter_edges(axes, "RLAP")
    return figure, axes


def letter_edges(axes: Axes, letters: str) -> None:
    """At the left, right, top and bottom."""
    plate = {"facecolor": "black", "alpha": 0.55, "linewidth": 0, "pad": 1.2}
    for letter, (x, y) in zip(letters, ((0.03, 0.5), (0.97, 0.5), (0.5, 0.955), (0.5, 0.04)), strict=True):
        axes.text(x, y, letter, transform=axes.transAxes, color="white", size=9, ha="center", va="center", bbox=plate)


def _extent(raster: Raster) -> tuple[float, float, float, float]:
    least_x, greatest_x, least_y, greatest_y = raster.extent_mm
    return least_x, greatest_x, greatest_y, least_y


def _view_mm(picture: SlicePicture, aspect: float) -> tuple[float, float, float, float]:
    """A box of the given aspect around the body, or without a CT around the dose and the outlines."""
    corners = [polygon for polygons in (picture.body_mm, *picture.outlines_mm.values()) for polygon in polygons]
    if picture.ct_hu:
        corners.append(_corners(picture.ct_hu, picture.ct_hu.values > _BODY_HU))
    else:
        corners.append(_corners(picture.dose_gy, picture.dose_gy.values > 0))
    points = np.concatenate(corners)
    x, y = (points.min(axis=0) + points.max(axis=0)) / 2
    width, height = np.ptp(points, axis=0)
    half_width = 0.58 * max(width, height * aspect)
    return x - half_width, x + half_width, y - half_width / aspect, y + half_width / aspect


def _corners(raster: Raster, inside: np.ndarray) -> np.ndarray:
    """Two corners of the bulk of `inside`, which leaves out a couch's thin shell; of the raster if it is empty."""
    ends = []
    for axis, edges in enumerate((raster.extent_mm[:2], raster.extent_mm[2:])):
        depth = inside.sum(axis=axis)
        bulk = np.flatnonzero(depth >= 0.08 * depth.max())
        ends.append(np.interp([bulk[0], bulk[-1] + 1], [0, depth.size], edges))
    return np.transpose(ends)


def _draw_dose(figure: Figure, axes: Axes, dose: Raster, label: str) -> None:
    """A wash in bands of round dose values, clear below the lowest."""
    greatest = float(np.nanmax(dose.values, initial=0))
    if greatest <= 0:
        return
    levels = np.array(MaxNLocator(nbins=8, steps=(1, 2, 5, 10)).tick_values(0, greatest))
    levels[0] = levels[1] / 2
    count = len(levels) - 1
    colours = matplotlib.colormaps["turbo"](np.linspace(0.12, 0.85, count), alpha=np.linspace(*_WASH_OPACITY, count))
    bands = ListedColormap(colours)
    norm = BoundaryNorm(levels, count)
    axes.imshow(
        dose.values,
        cmap=bands.with_extremes(under="none", bad="none"),
        norm=norm,
        extent=_extent(dose),
        aspect="auto",
        interpolation="bilinear",
        interpolation_stage="data",
    )
    below = axes.get_position().y0
    bar_axes = figure.add_axes((0.3, 0.56 * below, 0.67, 0.24 * below))
    bar_axes.set_facecolor("0.6")  # the bands as they look over soft tissue
    bar_axes.pcolormesh(np.arange(len(levels)), [0, 1], [levels[:-1]], cmap=bands, norm=norm)
    bar_axes.set_xticks(range(len(levels)), [f"{level:g}" for level in levels])
    bar_axes.set_yticks([0.5], [label])
    bar_axes.grid(visible=False)
    bar_axes.spines[:].set_visible(False)
