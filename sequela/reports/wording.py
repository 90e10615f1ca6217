"""How values read in a report. The PDF and the SR share these words."""

from datetime import date, datetime

from sequela.engine.assessment import Assessment, CoursePart, ModelCard, PlanSummary, Prediction, Sparing, StructureDose
from sequela.reports.identity import ReportIdentity

TITLE = "Toxicity risk report"
RESEARCH_USE = "For research use only. Sequela is not cleared or CE-marked as a medical device."
UNCONFIRMED = "A person must confirm the inputs before this report is used."
NO_VALUE = "–"


def person_name(dicom_name: str) -> str:
    """`Family, Given`, with each further script after a dot."""
    scripts = []
    for script in dicom_name.split("="):
        family, given, middle, prefix, suffix, *_ = (*(part.strip() for part in script.split("^")), "", "", "", "")
        others = " ".join(filter(None, (prefix, given, middle, suffix)))
        is_east_asian = any("\u3000" <= letter <= "\uffdc" for letter in family)
        scripts.append((" " if is_east_asian else ", ").join(filter(None, (family, others))))
    return " · ".join(filter(None, scripts))


def calendar_date(text: str) -> date | None:
    """A DICOM date, also with the dots or dashes of old and de-identified exports."""
    try:
        return date.fromisoformat(text.strip().replace(".", "-").replace("/", "-"))
    except ValueError:
        return None


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def moment(when: datetime) -> str:
    return f"{day(when)}, {when:%H:%M}"


def revision(identity: ReportIdentity) -> str:
    if earlier := identity.replaces:
        return f"Revision {identity.revision}, replacing revision {earlier.revision} of {moment(earlier.created_at)}"
    return f"Revision {identity.revision}"


def is_effective(plan: PlanSummary) -> bool:
    return plan.dose_type == "EFFECTIVE"


def dose_name(plan: PlanSummary) -> str:
    return "Effective dose" if is_effective(plan) else "Dose"


def schedule(plan: PlanSummary | CoursePart, is_effective: bool) -> str:
    """`60 Gy in 30 fractions`."""
    dose = "Dose unknown" if plan.course_dose_gy is None else f"{round(plan.course_dose_gy, 1):g} Gy"
    fractions = (
        f" in {plan.fractions} fraction{'s' * (plan.fractions != 1)}" if plan.fractions else ", fractions unknown"
    )
    return dose + " (effective)" * is_effective + fractions


def parts(plan: PlanSummary) -> list[str]:
    """A line for each plan of a course."""
    return [f"{part.label}: {schedule(part, is_effective(plan))}" for part in plan.parts]


def approval(plan: PlanSummary | CoursePart) -> str:
    return plan.approval.capitalize() if plan.approval else "Approval unknown"


def decimal(value: float | None, unit: str = "") -> str:
    space = "" if unit in ("", "%") else "\xa0"
    return NO_VALUE if value is None else f"{value:.1f}{space}{unit}"


def volume_cc(value: float | None) -> str:
    if value is None:
        return NO_VALUE
    return f"{value:.{0 if value >= 100 else 1 if value >= 1 else 2}f}"


def coverage(share: float) -> str:
    """Rounded so that only a structure wholly inside the dose grid reads 100%."""
    return "100%" if share > 0.9995 else f"{min(100 * share, 99.9):.1f}%"


def made_from(structure: StructureDose) -> str:
    less = f", less {' + '.join(structure.subtracted_rois)}" if structure.subtracted_rois else ""
    return " + ".join(structure.rois) + less


def model_card(assessment: Assessment, model_id: str) -> ModelCard | None:
    return next((card for card in assessment.models if card.id == model_id), None)


def model_title(assessment: Assessment, model_id: str) -> str:
    card = model_card(assessment, model_id)
    return card.title if card else model_id


def performance(card: ModelCard | None) -> str | None:
    return f"Validated here: {card.performance}." if card and card.performance else None


def sparing(found: Sparing, endpoint: str | None = None) -> str:
    """A reading of the model's curve. Whether a plan can or should get there is not for a report to say."""
    dose = found.axis[0].lower() + found.axis[1:] if found.axis.startswith("Mean") else found.axis
    dose, comma, others = dose.partition(", ")
    lower = f"{found.points:g} points lower"
    if found.less_gy is not None:
        at_gy = max(round(found.plan_gy, 1) - round(found.less_gy, 1), 0)  # so that the printed figures add up
        words = (
            f"The risk would be {'at least ' * found.depends_on_factors}{lower} with the {dose} at "
            f"{decimal(at_gy, 'Gy')} ({decimal(found.less_gy, 'Gy')} less{comma}{others})."
        )
    elif found.depends_on_factors:
        words = f"Whether any {dose} makes the risk {lower} depends on the unknown factors."
    else:
        words = f"No {dose}, not even 0\xa0Gy, makes the risk {lower}."
    return f"{endpoint}: {words}" if endpoint else words


def result(prediction: Prediction) -> str:
    """The value or the range, in the manner of its kind; empty where there is neither."""
    if prediction.value is not None:
        return span(prediction, prediction.value, prediction.value)
    return span(prediction, *prediction.range) if prediction.range else ""


def span(prediction: Prediction, low: float, high: float) -> str:
    """`8–21%` for a probability, `0.40–0.62` for a score and `1.2–3.4 ml` for a quantity. Equal ends read as one."""
    if prediction.kind == "probability":
        ends, unit = [_whole_percent(low), _whole_percent(high)], "%"
    elif prediction.kind == "score":
        ends, unit = [f"{low:.2f}", f"{high:.2f}"], ""
    else:
        ends, unit = [significant(low), significant(high)], f"\xa0{prediction.unit}" if prediction.unit else ""
    dash = "–" if all(end[0].isdigit() for end in ends) else " to "
    return dash.join(dict.fromkeys(ends)).replace("-", "−") + unit


def significant(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def _whole_percent(probability: float) -> str:
    """No model is sure enough for 0% or 100%."""
    percent = round(100 * probability)
    return "<1" if percent < 1 else ">99" if percent > 99 else str(percent)
