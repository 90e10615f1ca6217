"""`sequela dvh`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sequela.cli import choices
from sequela.cli.node.options import AsJson
from sequela.cli.terminal.output import aligned, plain, print_json, tell
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.engine.dicom.pair import DosePair, RoiDose
    from sequela.engine.features.metrics import Metric

app = typer.Typer()

_METRICS_HELP = "Dmean, Dmin, Dmax, Dmedian, D95, D0.03cc, V20Gy, V20Gy_cc, gEUD(4), EQD2, or such as EQD2_D2cc."


@app.command()
def dvh(
    rtstruct: Path,
    rtdose: Path,
    roi: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this ROI; repeatable.")] = None,
    metrics: Annotated[str, typer.Option(metavar="A,B", help=_METRICS_HELP)] = "Dmean,Dmin,Dmax,D95,D0.03cc,V5Gy,V20Gy",
    as_json: AsJson = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the DVHs: .png, .svg or .pdf.")] = None,
    fractions: Annotated[int | None, typer.Option(min=1, max=200, help="The fractions in this file, for EQD2.")] = None,
    alpha_beta: Annotated[float, typer.Option(metavar="GY", min=0.1, max=100, help="α/β for EQD2.")] = 3,
    dose_scale: choices.DoseScale = None,
) -> None:
    """Give dose-volume metrics from one structure set and one dose file, as that file stands."""
    from sequela.engine.choices import checked_choices
    from sequela.engine.dicom.pair import DosePair
    from sequela.engine.features.metrics import parse_metrics

    wanted = parse_metrics(metrics)
    if not fractions and any(metric.is_eqd2 for metric in wanted):
        raise InputError("EQD2 needs the number of fractions in the dose file. Give it with --fractions.")
    pair = DosePair(rtstruct, rtdose, fractions, checked_choices({"dose_scale_gy": dose_scale}).dose_scale_gy)
    if plot and not pair.is_in_gray:
        raise InputError(f"{rtdose} is not in Gy, so its DVHs cannot be drawn. Give its scale with --dose-scale.")
    if len(set(pair.patient_ids)) > 1:
        tell("Caution: the two files share a frame of reference, but have different patient ids.")
    results = [pair.measure(name, wanted, alpha_beta) for name in pair.roi_names(roi or ())]
    if as_json:
        print_json([_record(pair, result) for result in results])
    else:
        print("\n".join(_table(pair, results, wanted)))
    if plot:
        _plot(pair, results, plot)


def _record(pair: DosePair, result: RoiDose) -> dict[str, Any]:
    return {
        "roi": result.roi,
        "volume_cc": result.structure and result.structure.volume_cc,
        "coverage": result.coverage,
        **{name: measured.value for name, measured in result.measured.items()},
        "reasons": {name: measured.reason for name, measured in result.measured.items() if measured.reason},
        "caution": result.caution,
        "dose_summation": pair.summation,
        "dose_units": pair.units,
        "dose_type": pair.dose_type,
    }


def _table(pair: DosePair, results: list[RoiDose], metrics: list[Metric]) -> list[str]:
    def cell(value: float | None) -> str:
        return "–" if value is None else f"{value:.2f}"

    rows = [
        (
            result.roi,
            cell(result.structure.volume_cc if result.structure else None),
            cell(result.coverage and 100 * result.coverage),
            *(cell(result.measured[metric.name].value) for metric in metrics),
        )
        for result in results
    ]
    header = ("ROI", "Volume (cc)", "In grid (%)", *(f"{metric.name} ({metric.unit})" for metric in metrics))
    remarks: dict[str, list[str]] = {}
    for result in results:
        reason = next((measured.reason for measured in result.measured.values() if measured.reason), None)
        for remark in filter(None, (reason, result.caution)):
            remarks.setdefault(remark, []).append(result.roi)
    return [
        plain(f"Dose file: {_described(pair)}"),
        *aligned([header, *rows]),
        *(plain(f"{', '.join(rois)}: {remark}") for remark, rois in remarks.items()),
    ]


def _described(pair: DosePair) -> str:
    return f"summation {pair.summation}, units {pair.units}, type {pair.dose_type}"


def _plot(pair: DosePair, results: list[RoiDose], path: Path) -> None:
    from sequela.engine.features.metrics import measure
    from sequela.reports.dvh_plot import save_dvh_plot

    dvhs = {result.roi: pair.dvhs.of(result.structure) for result in results if result.structure}
    curves = {roi: found.least.curve() for roi, found in dvhs.items() if measure("Dmean", found).value is not None}
    if left_out := [result.roi for result in results if result.roi not in curves]:
        tell(f"Left out of the plot, since too much of their dose is unknown: {', '.join(left_out)}.")
    label = "Effective dose (Gy)" if pair.dose_type == "EFFECTIVE" else "Dose (Gy)"
    save_dvh_plot(curves, path, title=f"Dose file: {_described(pair)}", dose_label=label)
    tell(f"Wrote {path}")
