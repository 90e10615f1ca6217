"""An assessment as lines for a terminal."""

from sequela.cli.choices import answers
from sequela.cli.terminal.output import aligned, plain
from sequela.engine.assessment import Assessment, Prediction
from sequela.reports import wording


def summary_lines(assessment: Assessment) -> list[str]:
    plan = assessment.plan
    title = f"{assessment.patient.id or 'No patient id'}, plan '{plan.label}': {assessment.status}"
    if plan.course_dose_gy is not None:
        title += f", {wording.schedule(plan, wording.is_effective(plan))}"
    remarks = ["Caution: " * assessment.has_report + reason.message for reason in assessment.reasons]
    remarks += [f"Note: {note}" for note in assessment.notes]
    options = [option for question in assessment.questions for option in answers(question.model_dump())]
    if options:
        remarks += ["To answer, add:", *(f"  {line}" for line in aligned(options))]
    if any(question.choice == "rois" and not question.candidates for question in assessment.questions):
        remarks.append(f"The ROIs are: {', '.join(assessment.roi_names)}")
    blocks = [wording.parts(plan), remarks, _organs(assessment), _risks(assessment), _sparing(assessment)]
    body = [line for block in blocks if block for line in (*block, "")][:-1]
    return [plain(title), *(plain(f"  {line}").rstrip() for line in body)]


def _organs(assessment: Assessment) -> list[str]:
    rows = [
        (
            name,
            wording.volume_cc(organ.volume_cc),
            *map(wording.decimal, (organ.mean_gy, organ.v5_pct, organ.v20_pct)),
            wording.coverage(organ.coverage),
            wording.made_from(organ),
        )
        for name, organ in assessment.organs.items()
    ]
    return aligned([("Organ", "cc", "Mean Gy", "V5 %", "V20 %", "In grid", "From"), *rows]) if rows else []


def _risks(assessment: Assessment) -> list[str]:
    """Models for another part of the body are left to the JSON, unless nothing else explains an empty result."""
    expected = {prediction.endpoint for prediction in assessment.predictions if prediction.leading}
    rows = [
        (
            prediction.endpoint + (f", {prediction.organ}" if prediction.organ else ""),
            wording.model_title(assessment, prediction.model) + " *" * (prediction.leading and prediction.has_result),
            _result(prediction),
        )
        for prediction in assessment.predictions
        if not expected or prediction.endpoint in expected or prediction.has_result
    ]
    return aligned([("Endpoint", "Model (* leads)", "Result"), *rows]) if rows else []


def _sparing(assessment: Assessment) -> list[str]:
    return [
        wording.sparing(prediction.sparing, prediction.endpoint)
        for prediction in assessment.predictions
        if prediction.leading and prediction.sparing
    ]


def _result(prediction: Prediction) -> str:
    if not prediction.has_result:
        return f"None. {prediction.reason}"
    parts = [wording.result(prediction), prediction.condition]
    if prediction.interval:
        parts.append(f"(95% interval {wording.span(prediction, *prediction.interval)})")
    if prediction.unknown_factors:
        parts.append(f"(unknown: {', '.join(prediction.unknown_factors)})")
    return " ".join(filter(None, (*parts, *prediction.assumptions)))
