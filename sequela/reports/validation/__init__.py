"""The validation report of a trained or a recalibrated model: a PDF, and its plots as SVG files."""

from datetime import UTC, datetime
from pathlib import Path

from sequela.engine.training.folder import REPORT_FILE
from sequela.engine.training.results import Recalibration, Validation
from sequela.reports.typeset import typeset_pdf
from sequela.reports.validation.content import page_data
from sequela.reports.validation.plots import plots

__all__ = ["plots", "write_report"]


def write_report(folder: Path, result: Validation | Recalibration) -> None:
    """`validation.pdf`, and `NAME.svg` for each of `plots`."""
    drawn, now = plots(result), datetime.now(UTC).astimezone()
    for name, source in drawn.items():
        (folder / f"{name}.svg").write_text(source, encoding="utf-8")
    data = page_data(result) | {"plots": drawn, "date": f"{now:%Y-%m-%d %H:%M %Z}"}
    (folder / REPORT_FILE).write_bytes(typeset_pdf("validation/report.typ", data, now))
