"""Alternative plans of one patient side by side. Every figure comes from the plans' own assessments."""

from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import Any, Literal

from sequela.engine.assessment import METRIC_FIELDS, Assessment, Patient, PlanSummary, Prediction, Study
from sequela.engine.errors import InputError, Reason
from sequela.engine.models.equations import logistic, logit
from sequela.engine.record import Record

MOST_PLANS = 4
FUNCTIONAL_MEAN, FUNCTIONAL_V20 = "fDmean", "fV20Gy"
_SAME_DOSE_SHARE = 0.03
_SAME_LOGIT = 1e-6

Unit = Literal["Gy", "%"]


class ComparedPlan(Record):
    letter: str  # A is the reference
    plan: PlanSummary
    revision: int


class Figure(Record):
    """One plan's entry in a row. A change is from the reference; `reason` says why there is no value or no change."""

    value: float | None = None
    range: tuple[float, float] | None = None
    change: float | None = None  # in the value's unit; for a probability, in percentage points
    change_range: tuple[float, float] | None = None  # over the unknown factors, which are the same for both plans
    condition: str | None = None  # on the value
    change_condition: str | None = None
    reason: str | None = None


class MetricRow(Record):
    structure: str
    is_target: bool
    metric: str
    unit: Unit
    plans: tuple[Figure, ...]


class RiskRow(Record):
    model: str
    title: str
    endpoint: str
    outcome: str
    organ: str | None
    kind: Literal["probability", "score", "quantity"]
    unit: str | None
    leading: bool  # on page one of any of the plans
    unknown_factors: tuple[str, ...]
    plans: tuple[Figure, ...]

    @property
    def has_result(self) -> bool:
        return any(figure.value is not None or figure.range for figure in self.plans)


class Comparison(Record):
    patient: Patient
    study: Study
    plans: tuple[ComparedPlan, ...]
    cautions: tuple[Reason, ...]
    risks: tuple[RiskRow, ...]
    metrics: tuple[MetricRow, ...]
    assessments: tuple[Assessment, ...]

    def public(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"assessments"})


def compare(assessments: Sequence[Assessment]) -> Comparison:
    """The first is the reference."""
    check_count(len(assessments))
    _check(assessments)
    return Comparison(
        patient=assessments[0].patient,
        study=assessments[0].study,
        plans=tuple(
            ComparedPlan(letter=letter, plan=one.plan, revision=one.revision) for letter, one in _lettered(assessments)
        ),
        cautions=(*_unlike_plans(assessments), *_own_cautions(assessments)),
        risks=tuple(sorted(_risks(assessments), key=lambda row: not row.leading)),
        metrics=tuple(_metrics(assessments)),
        assessments=tuple(assessments),
    )


def check_count(count: int) -> None:
    if not 2 <= count <= MOST_PLANS:
        raise InputError(f"A comparison takes 2 to {MOST_PLANS} plans, not {count}. Choose the alternatives.")


def _check(assessments: Sequence[Assessment]) -> None:
    if len(ids := {one.patient.id for one in assessments}) > 1:
        raise InputError(f"The plans have {len(ids)} different patient ids. Only one patient's plans can be compared.")
    if len({(one.plan.key, one.inputs) for one in assessments}) < len(assessments):
        raise InputError("The same plan is named twice. Choose different plans.")
    for one in assessments:
        if not one.has_report:
            why = " ".join(reason.message for reason in one.reasons)
            raise InputError(f"Plan '{one.plan.label}' is {one.status}, so it has no figures to compare. {why}")


def _lettered(assessments: Sequence[Assessment]) -> Iterator[tuple[str, Assessment]]:
    return zip(ascii_uppercase, assessments, strict=False)


def _unlike_plans(assessments: Sequence[Assessment]) -> Iterator[Reason]:
    """What else than the dose distribution a change may come from."""
    (_, reference), *others = _lettered(assessments)
    for letter, other in others:
        if _structure_set(other) != _structure_set(reference):
            yield Reason(
                "contours_differ",
                f"Plans A and {letter} have different structure sets, so a change may come from the contours or the "
                "scan as well as from the dose.",
            )
        elif any(_rois(other, name) != _rois(reference, name) for name in {*reference.organs, *other.organs}):
            yield Reason("contours_differ", f"Different ROIs were chosen for an organ in plans A and {letter}.")
        ours_gy, theirs_gy = reference.plan.course_dose_gy or 0, other.plan.course_dose_gy or 0
        numbers = {reference.plan.fractions, other.plan.fractions} - {None}
        if _is_effective(other) != _is_effective(reference):
            yield Reason(
                "dose_types_differ",
                f"Of plans A and {letter}, one has an effective dose and the other a physical dose. Their doses are "
                "shown, but not subtracted.",
            )
        elif len(numbers) > 1 or abs(theirs_gy - ours_gy) > _SAME_DOSE_SHARE * ours_gy:
            yield Reason(
                "schedules_differ",
                f"Plans A and {letter} differ in course dose or fractions, so they may not control the tumour alike, "
                "and the same physical dose need not have the same effect.",
            )


def _own_cautions(assessments: Sequence[Assessment]) -> Iterator[Reason]:
    letters: dict[Reason, list[str]] = {}
    for letter, one in _lettered(assessments):
        for reason in one.reasons:
            letters.setdefault(reason, []).append(letter)
    for reason, own in letters.items():
        yield Reason(reason.code, f"Plan{'s' * (len(own) > 1)} {', '.join(own)}: {reason.message}")


def _structure_set(assessment: Assessment) -> list[str]:
    return [item.sop_instance_uid for item in assessment.inputs if item.modality == "RTSTRUCT"]


def _rois(assessment: Assessment, organ: str) -> object:
    found = assessment.organs.get(organ)
    return found and (found.rois, found.subtracted_rois)


def _is_effective(assessment: Assessment) -> bool:
    return assessment.plan.dose_type == "EFFECTIVE"


def _metrics(assessments: Sequence[Assessment]) -> Iterator[MetricRow]:
    measured = [_measured(one) for one in assessments]
    keys = dict.fromkeys(key for own in measured for key in own)
    structures = list(dict.fromkeys(key[:2] for key in keys))
    for key in sorted(keys, key=lambda key: (key[0], structures.index(key[:2]))):
        is_target, structure, metric = key
        reference, *others = (own.get(key, Figure(reason="This plan's report has no such figure.")) for own in measured)
        changed = [
            _subtracted(reference, figure)
            if _is_effective(one) == _is_effective(assessments[0])
            else figure.model_copy(
                update={"reason": figure.reason or "An effective and a physical dose do not compare."}
            )
            for figure, one in zip(others, assessments[1:], strict=True)
        ]
        unit: Unit = "%" if "V" in metric else "Gy"
        yield MetricRow(structure=structure, is_target=is_target, metric=metric, unit=unit, plans=(reference, *changed))


def _measured(assessment: Assessment) -> dict[tuple[bool, str, str], Figure]:
    """By whether it is a target, the structure and the metric."""

    def figure(value: float | None, reason: str | None) -> Figure:
        return Figure(value=value, reason=reason if value is None else None)

    figures = {
        (is_target, name, metric): figure(getattr(structure, field), structure.reason)
        for is_target, structures in ((False, assessment.organs), (True, assessment.targets))
        for name, structure in structures.items()
        for metric, field in METRIC_FIELDS.items()
    }
    figures |= {(False, row.organ, row.metric): Figure(value=row.value) for row in assessment.guidance}
    if lung := assessment.ventilation:
        figures[False, lung.organ, FUNCTIONAL_MEAN] = figure(lung.functional_mean_gy, lung.reason)
        figures[False, lung.organ, FUNCTIONAL_V20] = figure(lung.fv20_pct, lung.reason)
    return figures


def _subtracted(reference: Figure, figure: Figure, scale: float = 1) -> Figure:
    if figure.value is None:
        return figure
    if reference.value is None:
        return figure.model_copy(update={"reason": "Plan A has no value to compare with."})
    return figure.model_copy(update={"change": scale * (figure.value - reference.value)})


def _risks(assessments: Sequence[Assessment]) -> Iterator[RiskRow]:
    """Model by model: two plans may be led by different models, and those are never subtracted."""
    by_plan = [{(each.model, each.organ): each for each in one.predictions} for one in assessments]
    keys = dict.fromkeys(key for own in by_plan for key in own)
    for model, organ in keys:
        if organ is None and any(other == model and gland for other, gland in keys):
            continue  # a refusal of all glands at once, which goes in each gland's row
        found = [own.get((model, organ)) or own.get((model, None)) for own in by_plan]
        cards = [next((card for card in one.models if card.id == model), None) for one in assessments]
        present = [prediction for prediction in found if prediction]
        reference, *others = map(_risk_figure, found)
        changed = [
            _changed_risk(reference, figure, present[0].kind)
            if figure.reason or reference.reason or card == cards[0]
            else figure.model_copy(update={"reason": "The model has changed. Assess both plans again."})
            for figure, card in zip(others, cards[1:], strict=True)
        ]
        yield RiskRow(
            model=model,
            title=next((card.title for card in cards if card), model),
            endpoint=present[0].endpoint,
            outcome=next((card.outcome for card in cards if card), ""),
            organ=organ,
            kind=present[0].kind,
            unit=next((prediction.unit for prediction in present if prediction.unit), None),
            leading=any(prediction.leading for prediction in present),
            unknown_factors=tuple(dict.fromkeys(name for each in present for name in each.unknown_factors)),
            plans=(reference, *changed),
        )


def _risk_figure(prediction: Prediction | None) -> Figure:
    if prediction is None:
        return Figure(reason="The model was not in use when this plan was assessed. Assess the plan again.")
    return Figure.model_validate(prediction.model_dump(include={"value", "range", "condition", "reason"}))


def _changed_risk(reference: Figure, figure: Figure, kind: str) -> Figure:
    if figure.reason or reference.reason:
        return figure if figure.reason else figure.model_copy(update={"reason": "Plan A has no value to compare with."})
    figure = figure.model_copy(update={"change_condition": figure.condition or reference.condition})
    if figure.value is not None and reference.value is not None:
        return _subtracted(reference, figure, scale=100 if kind == "probability" else 1)
    if (
        kind == "probability"
        and reference.range
        and figure.range
        and (points := _paired(reference.range, figure.range))
    ):
        return figure.model_copy(update={"change_range": points})
    reason = "The plans were assessed with different clinical factors. Enter them, so that both are assessed alike."
    return figure.model_copy(update={"change_condition": None, "reason": reason})


def _paired(before: tuple[float, float], after: tuple[float, float]) -> tuple[float, float] | None:
    """The change in points over the unknown factors. None if the two ranges are not over the same factors.

    The patient is the same in both plans, so the dose shifts the logit by one amount wherever in the range they are.
    That shift changes the risk most where the two risks lie either side of one half.
    """
    shift = logit(after[0]) - logit(before[0])
    if abs(logit(after[1]) - logit(before[1]) - shift) > _SAME_LOGIT:
        return None
    low, high = map(logit, before)
    changes = [
        100 * (logistic(start + shift) - logistic(start)) for start in (low, high, min(max(-shift / 2, low), high))
    ]
    return min(changes), max(changes)
