"""The comparison as a TID 1500 Structured Report: a group for each plan, and for each of its risks and structures."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from sequela.engine.comparison import Comparison, Figure, MetricRow, RiskRow
from sequela.reports import codes, wording
from sequela.reports.identity import ReportIdentity
from sequela.reports.sr import plan_items
from sequela.reports.sr_items import Group, group, measurement_report, number, plain, texts
from sequela.reports.subject import clipped, one_line

_SERIES_NUMBER = 9004


def comparison_sr(comparison: Comparison, identity: ReportIdentity) -> Dataset:
    inputs = dict.fromkeys(item for one in comparison.assessments for item in one.inputs)
    groups = [each for place in range(len(comparison.plans)) for each in _PlanGroups(comparison, place).all()]
    report = measurement_report(comparison.assessments[0], identity, codes.PLAN_COMPARISON, groups, inputs)
    labels = ", ".join(each.plan.label for each in comparison.plans)
    report.SeriesNumber = _SERIES_NUMBER
    report.SeriesDescription = clipped(f"Sequela plan comparison: {one_line(labels)}", 64)
    return report


class _PlanGroups:
    def __init__(self, comparison: Comparison, place: int) -> None:
        self._comparison, self._place = comparison, place
        self._assessment, self._letter = comparison.assessments[place], comparison.plans[place].letter

    def all(self) -> Iterator[Group]:
        yield self._plan()
        yield from map(self._risk, self._comparison.risks)
        for (name, is_target), rows in groupby(self._comparison.metrics, lambda row: (row.structure, row.is_target)):
            yield self._structure(name, is_target, list(rows))

    def _plan(self) -> Group:
        """The cautions are in every plan's group, so that none can be read without them."""
        plan = self._assessment.plan
        items = [
            *plan_items(plan),
            *texts(codes.REVISION, f"Revision {self._assessment.revision}"),
            *texts(codes.CAUTION, *(reason.message for reason in self._comparison.cautions)),
            *texts(codes.COMMENT, *(f"Part: {line}" for line in wording.parts(plan)), wording.RESEARCH_USE),
        ]
        return self._group(codes.COMPARED_PLAN, plan.label, plan.label, items)

    def _risk(self, row: RiskRow) -> Group:
        figure = row.plans[self._place]
        scale, unit = (100, codes.PERCENT) if row.kind == "probability" else (1, codes.unit(row.unit))
        values = _ends(codes.RESULT[row.kind], figure.value, codes.RANGE[row.kind], figure.range)
        changes = _ends(codes.CHANGE[row.kind], figure.change, codes.CHANGE_RANGE, figure.change_range)
        items = [
            *(number(concept, value and scale * value, unit, figure.condition) for concept, value in values),
            *(number(concept, change, unit, figure.change_condition) for concept, change in changes if self._place),
            *texts(codes.ENDPOINT, row.endpoint),
            *texts(codes.OUTCOME, row.outcome),
            *texts(codes.WITHHELD, figure.reason),
            *texts(codes.UNKNOWN_FACTOR, *row.unknown_factors),
        ]
        card = wording.model_card(self._assessment, row.model)
        algorithm = sr.AlgorithmIdentification(name=plain(row.model), version=plain(card.version if card else ""))
        label = ", ".join(filter(None, (row.endpoint, row.organ, row.title, figure.condition)))
        return self._group(codes.COMPARED_RISK, f"{row.model} {row.organ}", label, items, row.organ, algorithm)

    def _structure(self, name: str, is_target: bool, rows: list[MetricRow]) -> Group:
        figures = {row.metric: row.plans[self._place] for row in rows}
        items = [item for metric, figure in figures.items() for item in self._metric(metric, figure)]
        items += texts(codes.WITHHELD, *dict.fromkeys(figure.reason for figure in figures.values()))
        kind = codes.COMPARED_TARGET if is_target else codes.COMPARED_ORGAN
        return self._group(kind, name, name, items, None if is_target else name)

    def _metric(self, name: str, figure: Figure) -> Iterator[sr.ContentItem]:
        is_effective, unit = wording.is_effective(self._assessment.plan), codes.unit_of(name)
        yield number(codes.metric(name, is_effective), figure.value, unit)
        if self._place:
            yield number(codes.metric_change(name, is_effective), figure.change, unit)

    def _group(
        self,
        kind: Code,
        key: str,
        label: str,
        items: Sequence[sr.ContentItem],
        organ: str | None = None,
        algorithm: sr.AlgorithmIdentification | None = None,
    ) -> Group:
        lettered = [*texts(codes.PLAN_LETTER, self._letter), *items]
        return group(self._assessment, kind, key, f"{self._letter}: {label}", lettered, organ, algorithm)


def _ends(
    single: Code, value: float | None, pair: tuple[Code, Code], ends: tuple[float, float] | None
) -> list[tuple[Code, float | None]]:
    return list(zip(pair, ends, strict=True)) if ends else [(single, value)]
