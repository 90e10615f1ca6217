"""What page one says: the data of templates/first_page.typ."""

from collections.abc import Sequence
from typing import Any

from sequela.engine.assessment import Assessment, Guidance, Patient, PlanSummary, Prediction, StructureDose
from sequela.reports import wording
from sequela.reports.figures.axial import slice_figure
from sequela.reports.figures.dvh import dvh_figure
from sequela.reports.figures.risk import risk_figure
from sequela.reports.figures.style import as_svg, structure_colours
from sequela.reports.identity import ReportIdentity

_MOST_TARGETS = 3
_MOST_DRIVERS = 3
_CURVE_MM = {1: (88, 50), 2: (81, 35), 3: (51, 33)}  # by the number of cards in a row
_PICTURE_MM = (86, 72)
_SEXES = {"F": "female", "M": "male"}
_KINDS = {"probability": "estimated risk", "score": "score, not a probability", "quantity": "predicted amount"}
_METRICS = {"Dmean": "Mean dose"}


def first_page(assessment: Assessment, identity: ReportIdentity) -> dict[str, Any]:
    words = in_words(assessment)
    for card in words["cards"]:
        on_curve = card.pop("on_curve")
        card["curve"] = as_svg(risk_figure(on_curve, _CURVE_MM[min(len(words["cards"]), 3)])) if on_curve else None
    return {
        "created": wording.moment(identity.created_at),
        "revision": wording.revision(identity),
        **words,
        **_pictures(assessment),
    }


def in_words(assessment: Assessment) -> dict[str, Any]:
    """All but the drawings, so that the console says what page one says."""
    cards = _cards(assessment)
    has_result = any(prediction.has_result for prediction in assessment.predictions)
    return {
        "patient": patient_words(assessment.patient),
        "plan": plan_words(assessment.plan),
        "unconfirmed": wording.UNCONFIRMED if assessment.needs_confirmation else None,
        "cards": cards,
        "without_cards": "See page 2 for the models' results" if has_result else "No risk estimate for this plan",
        "no_estimate": _no_estimate(assessment, explain_all=not cards),
        "guidance": [_guidance(row) for row in assessment.guidance],
        "organs": [_organ(name, organ) for name, organ in assessment.organs.items()],
        "dose_name": wording.dose_name(assessment.plan),
    }


def patient_words(patient: Patient) -> dict[str, Any]:
    born = wording.calendar_date(patient.birth_date)
    details = [
        f"ID {patient.id}" if patient.id else "No patient ID",
        born and f"born {wording.day(born)}",
        patient.age_years is not None and f"{patient.age_years} years",
        _SEXES.get(patient.sex.upper()),
        patient.is_phantom and "phantom, not a real patient",
    ]
    return {
        "name": wording.person_name(patient.name) or "No name given",
        "details": " · ".join(map(str, filter(None, details))),
    }


def plan_words(plan: PlanSummary) -> dict[str, Any]:
    details = [
        wording.approval(plan),
        plan.dose_per_fraction_gy and f"{round(plan.dose_per_fraction_gy, 2):g} Gy per fraction",
        plan.radiation and plan.radiation.lower(),
        plan.course_dose_source not in (None, "prescription") and f"dose is the {plan.course_dose_source}",
    ]
    return {
        "label": plan.label,
        "dose": wording.schedule(plan, wording.is_effective(plan)),
        "details": " · ".join(map(str, filter(None, details))),
        "parts": wording.parts(plan),
    }


def _cards(assessment: Assessment) -> list[dict[str, Any]]:
    """One for each endpoint's leading model that gave a result."""
    by_model: dict[str, list[Prediction]] = {}
    for prediction in assessment.predictions:
        if prediction.leading:
            by_model.setdefault(prediction.model, []).append(prediction)
    shown = [group for group in by_model.values() if any(prediction.has_result for prediction in group)]
    return [_card(assessment, group) for group in shown]


def _card(assessment: Assessment, group: Sequence[Prediction]) -> dict[str, Any]:
    results = [prediction for prediction in group if prediction.has_result]
    first = results[0]
    card = wording.model_card(assessment, first.model)
    return {
        "endpoint": first.endpoint,
        "outcome": card.outcome if card else None,
        "model": wording.model_title(assessment, first.model),
        "is_site_model": card is not None and card.origin == "site",
        "kind": first.kind,
        "kind_words": _KINDS[first.kind],
        "condition": first.condition,
        "results": [{"organ": prediction.organ, "number": wording.result(prediction)} for prediction in results],
        "remarks": [*_remarks(group), *filter(None, [wording.performance(card)]), *_with_factors(assessment, first)],
        "sparing": [wording.sparing(each.sparing) for each in results if each.sparing],
        "on_curve": [prediction for prediction in results if prediction.dose_response],
        "drivers": [driver.model_dump() for driver in first.drivers[:_MOST_DRIVERS]],
    }


def _remarks(group: Sequence[Prediction]) -> list[str]:
    remarks = []
    for prediction in group:
        if prediction.interval:
            remarks.append(f"95% interval {wording.span(prediction, *prediction.interval)}.")
        if prediction.range and prediction.unknown_factors:
            remarks.append(f"A range until this is entered: {', '.join(prediction.unknown_factors)}.")
        remarks += prediction.assumptions
        if not prediction.has_result:
            remarks.append(f"{prediction.organ or 'No estimate'}: {prediction.reason}")
    return list(dict.fromkeys(remarks))


def _with_factors(assessment: Assessment, leader: Prediction) -> list[str]:
    """A single figure would hide how far the patient's own factors can move the same outcome."""
    outcomes = {card.id: card.outcome for card in assessment.models}
    return [
        f"With clinical factors it is {wording.result(other)} ({wording.model_title(assessment, other.model)}). "
        f"To narrow that, enter: {', '.join(other.unknown_factors)}."
        for other in assessment.predictions
        if other.range and leader.value is not None and outcomes.get(other.model, "") == outcomes.get(leader.model)
        if other.model != leader.model
    ]


def _no_estimate(assessment: Assessment, explain_all: bool) -> list[dict[str, Any]]:
    """The endpoints that a reader would expect and does not get, gathered by reason."""
    answered = {p.endpoint for p in assessment.predictions if p.has_result and p.leading}
    withheld = [p for p in assessment.predictions if p.endpoint not in answered and not p.has_result]
    expected = [p for p in withheld if p.leading] or (withheld if explain_all else [])
    reason_of: dict[str, str] = {}
    for prediction in expected:
        reason_of.setdefault(prediction.endpoint, prediction.reason or "")
    return [
        {"endpoints": ", ".join(name for name in reason_of if reason_of[name] == reason), "reason": reason}
        for reason in dict.fromkeys(reason_of.values())
    ]


def _guidance(row: Guidance) -> dict[str, Any]:
    return row.model_dump() | {
        "metric": _METRICS.get(row.metric, row.metric),
        "value": wording.decimal(row.value, row.unit),
    }


def _organ(name: str, organ: StructureDose) -> list[str]:
    doses = [wording.decimal(dose, "Gy") for dose in (organ.mean_gy, organ.max_gy)]
    return [name, *doses, *(wording.decimal(volume, "%") for volume in (organ.v5_pct, organ.v20_pct))]


def _pictures(assessment: Assessment) -> dict[str, Any]:
    structures = drawn_targets(assessment) | assessment.organs
    colours = structure_colours(assessment.organs, [name for name in structures if name not in assessment.organs])
    curves = {name: structure.dvh for name, structure in structures.items() if structure.dvh}
    label = f"{wording.dose_name(assessment.plan)} (Gy)"
    picture = assessment.picture
    return {
        "dvh": as_svg(dvh_figure(curves, colours, label, _PICTURE_MM)) if curves else None,
        "slice": picture and as_svg(slice_figure(picture, colours, label, _PICTURE_MM)),
        "slice_title": picture and f"Axial slice at z = {picture.z_mm:z.0f} mm".replace("-", "−"),
        "has_ct": bool(picture and picture.ct_hu),
        "legend": [
            {"name": name, "colour": colours[name], "mean": _mean(structure)} for name, structure in structures.items()
        ],
    }


def _mean(structure: StructureDose) -> str:
    return "withheld" if structure.mean_gy is None else wording.decimal(structure.mean_gy, "Gy")


def drawn_targets(assessment: Assessment) -> dict[str, StructureDose]:
    """A few are enough to place the dose: planning volumes first, then the hottest. Page two lists them all."""
    ranked = sorted(
        assessment.targets.items(), key=lambda item: (not item[0].upper().startswith("PTV"), -(item[1].mean_gy or 0))
    )
    return dict(ranked[:_MOST_TARGETS])
