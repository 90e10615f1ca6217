"""The report as a TID 1500 Structured Report: a measurement group for the plan, each structure and each prediction."""

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from sequela.engine.assessment import METRIC_FIELDS, Assessment, CoursePart, PlanSummary, Prediction, StructureDose
from sequela.engine.comparison import FUNCTIONAL_MEAN, FUNCTIONAL_V20
from sequela.reports import codes, wording
from sequela.reports.identity import ReportIdentity
from sequela.reports.sr_items import Group, group, measurement_report, number, plain, texts


def structured_report(assessment: Assessment, identity: ReportIdentity) -> Dataset:
    assert assessment.has_report
    groups = _groups(assessment, identity)
    return measurement_report(assessment, identity, codes.RISK_ASSESSMENT, groups, assessment.inputs)


def _groups(assessment: Assessment, identity: ReportIdentity) -> list[Group]:
    return [
        _plan_group(assessment, identity),
        *(_part_group(assessment, part) for part in assessment.plan.parts),
        *(_prediction_group(assessment, prediction) for prediction in assessment.predictions),
        *(_structure_group(assessment, name, codes.ORGAN, organ) for name, organ in assessment.organs.items()),
        *(_structure_group(assessment, name, codes.TARGET, target) for name, target in assessment.targets.items()),
    ]


def plan_items(plan: PlanSummary) -> list[sr.ContentItem]:
    course_dose = codes.EFFECTIVE_COURSE_DOSE if wording.is_effective(plan) else codes.COURSE_DOSE
    return [
        number(course_dose, plan.course_dose_gy, codes.GRAY),
        number(codes.FRACTIONS, plan.fractions, codes.NO_UNITS),
        *texts(codes.COURSE_DOSE_SOURCE, plan.course_dose_source),
        *texts(codes.APPROVAL, wording.approval(plan)),
    ]


def _plan_group(assessment: Assessment, identity: ReportIdentity) -> Group:
    plan = assessment.plan
    items = [
        *plan_items(plan),
        *texts(codes.REVISION, wording.revision(identity)),
        *texts(codes.CAUTION, wording.UNCONFIRMED if assessment.needs_confirmation else None),
        *texts(codes.CAUTION, *(reason.message for reason in assessment.reasons)),
        *texts(codes.CHOICE, *assessment.choices),
        *texts(codes.COMMENT, *assessment.notes, wording.RESEARCH_USE),
    ]
    return group(assessment, codes.PLAN, plan.label, plan.label, items)


def _part_group(assessment: Assessment, part: CoursePart) -> Group:
    """Its dose has a concept of its own, so that no receiver takes it for the course's."""
    dose = codes.EFFECTIVE_PART_DOSE if wording.is_effective(assessment.plan) else codes.PART_DOSE
    items = [
        number(dose, part.course_dose_gy, codes.GRAY),
        number(codes.PART_FRACTIONS, part.fractions, codes.NO_UNITS),
        *texts(codes.APPROVAL, wording.approval(part)),
        *texts(codes.COMMENT, f"As in revision {part.revision} of its own report"),
    ]
    return group(assessment, codes.PART, part.key, part.label, items)


def _structure_group(assessment: Assessment, name: str, kind: Code, structure: StructureDose) -> Group:
    is_effective = wording.is_effective(assessment.plan)
    guidance = [
        f"{row.source} {row.metric} {row.limit}; this plan {wording.decimal(row.value, row.unit)}: {row.verdict}"
        for row in assessment.guidance
        if row.organ == name
    ]
    items = [
        number(codes.VOLUME, structure.volume_cc, codes.CUBIC_CM),
        number(codes.COVERAGE, 100 * structure.coverage, codes.PERCENT),
        *(
            number(codes.metric(metric, is_effective), getattr(structure, field), codes.unit_of(metric))
            for metric, field in METRIC_FIELDS.items()
        ),
        *_functional(assessment, name if kind == codes.ORGAN else None),
        *texts(codes.ROIS, wording.made_from(structure)),
        *texts(codes.WITHHELD, structure.reason),
        *texts(codes.GUIDANCE, *guidance),
    ]
    return group(assessment, kind, name, name, items, organ=name if kind == codes.ORGAN else None)


def _functional(assessment: Assessment, organ: str | None) -> list[sr.ContentItem]:
    lung, is_effective = assessment.ventilation, wording.is_effective(assessment.plan)
    if not lung or lung.organ != organ:
        return []
    return [
        number(codes.metric(FUNCTIONAL_MEAN, is_effective), lung.functional_mean_gy, codes.GRAY),
        number(codes.metric(FUNCTIONAL_V20, is_effective), lung.fv20_pct, codes.PERCENT),
        *texts(codes.COMMENT, f"Ventilation is a surrogate, from the {lung.ct_kind}"),
        *texts(codes.WITHHELD, lung.reason),
    ]


def _prediction_group(assessment: Assessment, prediction: Prediction) -> Group:
    card = wording.model_card(assessment, prediction.model)
    parts = (prediction.endpoint, prediction.organ, wording.model_title(assessment, prediction.model))
    label = ", ".join(filter(None, (*parts, prediction.condition)))
    algorithm = sr.AlgorithmIdentification(
        name=plain(prediction.model),
        version=plain(card.version if card else ""),
        parameters=[plain(f"{name}: {value}") for name, value in prediction.inputs.items()],
    )
    items = [
        *_results(prediction),
        *_sparing(prediction),
        sr.CodeContentItem(codes.LEADING, codes.YES if prediction.leading else codes.NO, "CONTAINS"),
        *texts(codes.ENDPOINT, prediction.endpoint),
        *texts(codes.OUTCOME, card.outcome if card else None),
        *texts(codes.WITHHELD, prediction.reason),
        *texts(codes.UNKNOWN_FACTOR, *prediction.unknown_factors),
        *texts(codes.COMMENT, *prediction.assumptions, *prediction.notes, wording.performance(card)),
    ]
    key = f"{prediction.model} {prediction.organ}"
    return group(assessment, codes.PREDICTION, key, label, items, organ=prediction.organ, algorithm=algorithm)


def _results(prediction: Prediction) -> list[sr.NumContentItem]:
    values: list[tuple[Code, float | None]] = [(codes.RESULT[prediction.kind], prediction.value)]
    if prediction.value is None and prediction.range:
        values = list(zip(codes.RANGE[prediction.kind], prediction.range, strict=True))
    if prediction.interval:
        values += zip(codes.INTERVAL, prediction.interval, strict=True)
    scale, unit = (100, codes.PERCENT) if prediction.kind == "probability" else (1, codes.unit(prediction.unit))
    return [
        number(concept, None if value is None else scale * value, unit, prediction.condition)
        for concept, value in values
    ]


def _sparing(prediction: Prediction) -> list[sr.ContentItem]:
    if not prediction.sparing:
        return []
    less_gy = prediction.sparing.less_gy
    numbers = [] if less_gy is None else [number(codes.SPARING, less_gy, codes.GRAY, prediction.condition)]
    return [*numbers, *texts(codes.COMMENT, wording.sparing(prediction.sparing))]
