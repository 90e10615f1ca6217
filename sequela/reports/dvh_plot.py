"""A DVH plot as a file of its own."""

from collections.abc import Mapping
from pathlib import Path

from sequela.engine.assessment import Curve
from sequela.engine.errors import InputError
from sequela.reports.figures.dvh import dvh_figure_with_legend
from sequela.reports.figures.style import figure_style

_SUFFIXES = (".png", ".svg", ".pdf")


def save_dvh_plot(curves: Mapping[str, Curve], path: Path, *, title: str = "", dose_label: str = "Dose (Gy)") -> None:
    """Curves are cumulative, as (dose, % of the volume). The file's suffix gives its format."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot draw {path}: the name must end in .png, .svg or .pdf.")
    with figure_style():
        figure = dvh_figure_with_legend(curves, title, dose_label)
        try:
            figure.savefig(path, dpi=200, bbox_inches="tight", pad_inches=0.15)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
