"""Where the lines of a chart run, in percent of its width and height from the top left. charts.html draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.ticker import MaxNLocator

from sequela.engine.assessment import Assessment, Curve, Prediction, StructureDose
from sequela.reports.figures.style import structure_colours
from sequela.reports.first_page import drawn_targets


@dataclass(frozen=True)
class DoseAxis:
    most_gy: float
    label: str

    def x(self, dose_gy: float) -> float:
        return round(100 * dose_gy / self.most_gy, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        rounds = MaxNLocator(nbins=7, steps=(1, 2, 5, 10)).tick_values(0, self.most_gy)
        return [(self.x(gy), f"{gy:g}") for gy in rounds if gy <= self.most_gy]

    def line(self, curve: Curve, top: float) -> str:
        return " ".join(f"{self.x(gy)},{100 - 100 * value / top:.2f}" for gy, value in curve)


def risk_chart(predictions: Sequence[Prediction]) -> dict[str, Any]:
    """One model's curve, as a band while a factor is unknown, with a mark for each of its results."""
    responses = [(each, each.dose_response) for each in predictions if each.dose_response]
    names = {response.axis for _, response in responses}
    most_gy = max(max(response.lowest[-1][0], response.plan_gy) for _, response in responses)
    axis = DoseAxis(most_gy, f"{names.pop() if len(names) == 1 else 'Mean dose of each gland'} (Gy)")
    return {
        "axis": axis,
        "bands": {axis.line((*each.lowest, *reversed(each.highest)), top=1) for _, each in responses},
        "lines": {axis.line(curve, top=1) for _, each in responses for curve in (each.lowest, each.highest)},
        "marks": [
            {
                "x": axis.x(response.plan_gy),
                "ys": [round(100 - 100 * end, 2) for end in each.range or (each.value or 0,)],
                "label": f"{each.organ or 'This plan'}, {response.plan_gy:.1f} Gy",
            }
            for each, response in sorted(responses, key=lambda pair: pair[1].plan_gy)
        ],
    }


def dvh_chart(assessment: Assessment, label: str) -> dict[str, Any]:
    """Every structure, in the report's colours. Those that the report draws start switched on."""
    drawn = drawn_targets(assessment)
    structures: dict[str, StructureDose] = drawn | assessment.targets | assessment.organs
    colours = structure_colours(assessment.organs, [name for name in structures if name not in assessment.organs])
    axis = DoseAxis(1.03 * max((each.dvh[-1][0] for each in structures.values() if each.dvh), default=0) or 1, label)
    return {
        "axis": axis,
        "structures": [
            {
                "name": name,
                "colour": colours[name],
                "line": axis.line(structure.dvh, top=100),
                "curve": structure.dvh,
                "mean_gy": structure.mean_gy,
                "is_on": name in drawn or name in assessment.organs,
            }
            for name, structure in structures.items()
        ],
    }
