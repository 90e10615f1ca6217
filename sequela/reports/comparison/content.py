"""What a comparison says. The PDF, the console and the terminal share these words."""

from collections.abc import Callable, Sequence
from typing import Any

from sequela.engine.assessment import Prediction
from sequela.engine.comparison import FUNCTIONAL_MEAN, FUNCTIONAL_V20, Comparison, Figure, MetricRow, RiskRow
from sequela.reports import wording

TITLE = "Plan comparison"
_METRICS = {
    "Dmean": "Mean dose",
    "Dmax": "Maximum dose",
    FUNCTIONAL_MEAN: "Functional mean dose",
    FUNCTIONAL_V20: "Functional V20Gy",
}
_ROUNDING = "Changes are worked out before rounding. A point is one percentage point."
_RANGES = (
    "A range runs over the values of the unknown factors. They are the same for every plan, so the change is better "
    "known than either risk."
)
_UNCERTAINTY = "A change is the model's own: it has no confidence interval, and leaves out the model's uncertainty."
_FUNCTIONAL = "Functional metrics weight the lung by a ventilation surrogate, made from each plan's CT."


class _Footnotes:
    def __init__(self) -> None:
        self.texts: list[str] = []

    def marks(self, *texts: str | None) -> list[int]:
        self.texts += [text for text in dict.fromkeys(texts) if text and text not in self.texts]
        return [self.texts.index(text) + 1 for text in dict.fromkeys(texts) if text]


def in_words(comparison: Comparison) -> dict[str, Any]:
    """Each table has `rows` of `cells` under `columns`, and `footnotes` that the cells' `marks` count from 1."""
    letters = [plan.letter for plan in comparison.plans]
    return {
        "plans": [
            {
                "letter": each.letter,
                "label": each.plan.label,
                "dose": wording.schedule(each.plan, wording.is_effective(each.plan)),
                "details": f"{wording.approval(each.plan)} · revision {each.revision}",
                "parts": wording.parts(each.plan),
            }
            for each in comparison.plans
        ],
        "cautions": [reason.message for reason in comparison.cautions],
        "columns": ["A", *(column for letter in letters[1:] for column in (letter, f"{letter} − A"))],
        "risks": _risks(comparison.risks),
        "metrics": _metrics(comparison.metrics),
    }


def _risks(rows: Sequence[RiskRow]) -> dict[str, Any]:
    """Models for another part of the body are left out, unless nothing else explains an empty table."""
    shown = [row for row in rows if row.has_result or row.leading] or rows
    footnotes = _Footnotes()
    lines = [
        {
            "name": row.endpoint + (f", {row.organ}" if row.organ else ""),
            "detail": row.title + ", a score and no probability" * (row.kind == "score"),
            "outcome": row.outcome,
            "marks": footnotes.marks(f"Unknown: {', '.join(row.unknown_factors)}." if row.unknown_factors else None),
            "is_key": row.leading and row.has_result,
            "cells": _risk_cells(row, footnotes),
        }
        for row in shown
    ]
    remarks = [_ROUNDING, _UNCERTAINTY] if any(row.has_result for row in shown) else []
    remarks += [_RANGES] * any(figure.change_range for row in shown for figure in row.plans)
    return {"rows": lines, "footnotes": footnotes.texts, "remarks": remarks}


def _risk_cells(row: RiskRow, footnotes: _Footnotes) -> list[dict[str, Any]]:
    like = Prediction(model=row.model, kind=row.kind, endpoint=row.endpoint, unit=row.unit)
    places, unit = {"probability": (1, "points"), "score": (2, ""), "quantity": (2, row.unit or "")}[row.kind]

    def value(figure: Figure) -> str:
        return wording.result(like.model_copy(update={"value": figure.value, "range": figure.range}))

    return _cells(row.plans, value, places, unit, footnotes)


def _metrics(rows: Sequence[MetricRow]) -> dict[str, Any]:
    """An organ's D95 and a target's low-dose volumes decide nothing, so they stay in the JSON and the SR."""
    rows = [row for row in rows if row.metric not in (("V5Gy", "V20Gy") if row.is_target else ("D95",))]
    footnotes = _Footnotes()
    lines = [
        {
            "name": row.structure if not place or rows[place - 1].structure != row.structure else "",
            "structure": row.structure,
            "detail": _METRICS.get(row.metric, row.metric),
            "marks": [],
            "is_key": False,
            "cells": _metric_cells(row, footnotes),
        }
        for place, row in enumerate(rows)
    ]
    remarks = [_FUNCTIONAL] * any(row.metric == FUNCTIONAL_MEAN for row in rows)
    return {"rows": lines, "footnotes": footnotes.texts, "remarks": remarks}


def _metric_cells(row: MetricRow, footnotes: _Footnotes) -> list[dict[str, Any]]:
    unit = "points" if row.unit == "%" else row.unit
    return _cells(row.plans, lambda figure: wording.decimal(figure.value, row.unit), 1, unit, footnotes)


def _cells(
    figures: Sequence[Figure], value: Callable[[Figure], str], places: int, unit: str, footnotes: _Footnotes
) -> list[dict[str, Any]]:
    """A condition stands in the cell, since a number must not be read without it."""

    def cell(text: str, condition: str | None, reason: str | None, is_change: bool) -> dict[str, Any]:
        marks = footnotes.marks(reason)
        return {"text": text or wording.NO_VALUE, "condition": condition, "marks": marks, "is_change": is_change}

    cells = []
    for place, figure in enumerate(figures):
        has_value = figure.value is not None or figure.range is not None
        cells.append(cell(value(figure), figure.condition, None if has_value else figure.reason, False))
        if place:
            reason = figure.reason if has_value else None
            cells.append(cell(_change(figure, places, unit), figure.change_condition, reason, True))
    return cells


def _change(figure: Figure, places: int, unit: str) -> str:
    ends = figure.change_range or (() if figure.change is None else (figure.change,))
    signed = (f"{end:+.{places}f}".replace("-", "−") if round(end, places) else f"{0:.{places}f}" for end in ends)
    return f"{' to '.join(dict.fromkeys(signed))}\xa0{unit}".rstrip() if ends else ""
