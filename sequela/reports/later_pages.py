"""What the pages after the first say: the data of templates/later_pages.typ."""

from typing import Any

from sequela.engine.assessment import Assessment, Input, ModelCard, PlanningSystemDvh, Prediction, StructureDose
from sequela.engine.features.ventilation.record import FOUR_D_AVERAGE
from sequela.reports import wording
from sequela.reports.figures.style import as_svg
from sequela.reports.figures.ventilation import ventilation_figure
from sequela.reports.identity import ReportIdentity

_VENTILATION_MM = (178, 80)


def later_pages(assessment: Assessment, identity: ReportIdentity) -> dict[str, Any]:
    results = [prediction for prediction in assessment.predictions if prediction.has_result]
    used = {prediction.model for prediction in results}
    structures = [*assessment.targets.items(), *assessment.organs.items()]
    return {
        "results": [_result(assessment, prediction) for prediction in results],
        "withheld": _withheld(assessment),
        "structures": [_structure(name, structure) for name, structure in structures],
        "cross_check": [_cross_check(dvh) for dvh in assessment.planning_system_dvhs],
        "ventilation": _ventilation(assessment),
        "choices": assessment.choices,
        "notes": assessment.notes,
        "cards": [_model_card(card) for card in assessment.models if card.id in used],
        "inputs": _inputs(assessment.inputs),
        "record": _record(assessment, identity),
    }


def _result(assessment: Assessment, prediction: Prediction) -> dict[str, Any]:
    remarks = [f"{name}: {value}" for name, value in prediction.inputs.items()]
    if prediction.unknown_factors:
        remarks.append(f"Unknown: {', '.join(prediction.unknown_factors)}")
    return {
        "endpoint": prediction.endpoint,
        "organ": prediction.organ,
        "model": wording.model_title(assessment, prediction.model),
        "leading": prediction.leading,
        "kind": prediction.kind,
        "number": wording.result(prediction),
        "condition": prediction.condition,
        "interval": prediction.interval and wording.span(prediction, *prediction.interval),
        "inputs": remarks,
        "notes": (*prediction.assumptions, *prediction.notes),
        "drivers": [
            driver.model_dump() | {"value": wording.significant(driver.value).replace("-", "−")}
            for driver in prediction.drivers
        ],
    }


def _withheld(assessment: Assessment) -> list[dict[str, Any]]:
    """Models that share a reason share a row."""
    models: dict[str, dict[str, None]] = {}
    for prediction in assessment.predictions:
        if not prediction.has_result:
            name = f"{prediction.endpoint}, {wording.model_title(assessment, prediction.model)}"
            models.setdefault(prediction.reason or "", {})[name] = None
    return [{"models": list(names), "reason": reason} for reason, names in models.items()]


def _structure(name: str, structure: StructureDose) -> dict[str, Any]:
    made_from = wording.made_from(structure)
    metrics = (structure.mean_gy, structure.max_gy, structure.d95_gy, structure.v5_pct, structure.v20_pct)
    return {
        "name": name,
        "made_from": None if made_from == name else made_from,
        "reason": structure.reason,
        "numbers": [
            wording.volume_cc(structure.volume_cc),
            wording.coverage(structure.coverage),
            *map(wording.decimal, metrics),
        ],
    }


def _cross_check(dvh: PlanningSystemDvh) -> list[str]:
    return [
        dvh.roi,
        wording.volume_cc(dvh.volume_cc),
        wording.volume_cc(dvh.their_volume_cc),
        wording.NO_VALUE if dvh.mean_gy is None else f"{dvh.mean_gy:.2f}",
        f"{dvh.their_mean_gy:.2f}",
    ]


def _ventilation(assessment: Assessment) -> dict[str, Any] | None:
    if not (ventilation := assessment.ventilation):
        return None
    plain = assessment.organs[ventilation.organ]
    rows = [
        ("Mean dose (Gy)", plain.mean_gy, ventilation.functional_mean_gy),
        ("V20 and fV20 (%)", plain.v20_pct, ventilation.fv20_pct),
    ]
    return {
        "organ": ventilation.organ,
        "ct_kind": ventilation.ct_kind,
        "is_average": ventilation.ct_kind == FOUR_D_AVERAGE,
        "reason": ventilation.reason,
        "figure": as_svg(ventilation_figure(ventilation.picture, _VENTILATION_MM)) if ventilation.picture else None,
        "rows": [(label, *map(wording.decimal, values)) for label, *values in rows],
    }


def _model_card(card: ModelCard) -> dict[str, Any]:
    facts = [
        ("Predicts", card.outcome),
        ("Equation", card.equation),
        ("Applies to", card.population),
        ("Validation" if card.origin == "site" else "Basis", card.basis),
        ("Source", card.citation),
        ("Notes", " ".join(card.notes)),
    ]
    origin = "this site's model" if card.origin == "site" else "published"
    return {
        "title": f"{card.endpoint}: {card.title}",
        "identity": f"{card.id} · version {card.version} · {origin}",
        "facts": [fact for fact in facts if fact[1]],
    }


def _inputs(inputs: tuple[Input, ...]) -> list[tuple[str, str]]:
    """A CT is named by its series; the SR lists every slice."""
    slices = [item.series_uid for item in inputs if item.modality == "CT"]
    others = [(item.modality, item.sop_instance_uid) for item in inputs if item.modality != "CT"]
    return others + [("CT series", f"{uid} ({slices.count(uid)} slices)") for uid in dict.fromkeys(slices)]


def _record(assessment: Assessment, identity: ReportIdentity) -> list[tuple[str, str]]:
    plan = assessment.plan
    dose = [
        plan.dose_type and plan.dose_type.capitalize(),
        plan.dose_summation and f"summation type {plan.dose_summation}",
        plan.max_dose_gy is not None and f"maximum {wording.decimal(plan.max_dose_gy, 'Gy')}",
        plan.course_dose_source and f"course dose from the {plan.course_dose_source}",
    ]
    rows = [
        ("Dose", ", ".join(map(str, filter(None, dose)))),
        ("Study", assessment.study.uid),
        ("This report's SR", identity.sr.instance_uid),
        ("Replaced SR", identity.replaces.sr.instance_uid if identity.replaces else ""),
        ("Software", ", ".join(f"{name} {version}" for name, version in assessment.versions.items())),
    ]
    return [row for row in rows if row[1]]
