"""The report as a TID 1500 Structured Report: a measurement group for the plan, each structure and each prediction."""

import re
from collections.abc import Iterable, Sequence

from highdicom import sr
from highdicom.sr.utils import collect_evidence
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage, ExplicitVRLittleEndian

from sequela.engine.assessment import Assessment, Input, Prediction, StructureDose
from sequela.reports import codes, wording
from sequela.reports.identity import MANUFACTURER, ReportIdentity, derived_uid, is_valid_uid
from sequela.reports.subject import UTF_8, stamp

_SERIES_NUMBER = 9001
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_DEMANDED_OF_EVIDENCE = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"
)  # fmt: skip
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")

Group = sr.MeasurementsAndQualitativeEvaluations


def structured_report(assessment: Assessment, identity: ReportIdentity) -> Dataset:
    assert assessment.has_report
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=derived_uid(MANUFACTURER), name=MANUFACTURER, manufacturer_name=MANUFACTURER
    )
    [root] = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device)),
        procedure_reported=codes.RISK_ASSESSMENT,
        imaging_measurements=_groups(assessment, identity),
    )
    measurements = root.ContentSequence[-1]
    for container in (root, measurements, *measurements.ContentSequence):
        container.ContinuityOfContent = "SEPARATE"  # else viewers run the items together as one sentence
    report = _empty_document(assessment, identity, root.name)
    # Added afterwards: highdicom's constructor copies the tree at every level, and fails on a withheld number.
    report.update(root)
    _list_evidence(report, assessment.inputs)
    return report


def _empty_document(assessment: Assessment, identity: ReportIdentity, title: sr.CodedConcept) -> Dataset:
    # highdicom takes the patient and study from its first evidence, but an input may lie in another study.
    itself = _reference(identity.study_uid, identity.sr.series_uid, ComprehensiveSRStorage, identity.sr.instance_uid)
    for keyword in _DEMANDED_OF_EVIDENCE:  # empty, since highdicom would put an odd name into a warning
        setattr(itself, keyword, None)
    replaced = None
    if old := identity.replaces:
        replaced = [_reference(old.study_uid, old.sr.series_uid, ComprehensiveSRStorage, old.sr.instance_uid)]
    root = sr.ContainerContentItem(title)
    root.ContentSequence = sr.ContentSequence()
    document = sr.ComprehensiveSR(
        evidence=[itself],
        content=root,
        series_instance_uid=identity.sr.series_uid,
        series_number=_SERIES_NUMBER,
        sop_instance_uid=identity.sr.instance_uid,
        instance_number=identity.revision,
        is_complete=True,
        previous_versions=replaced,
        transfer_syntax_uid=ExplicitVRLittleEndian,
        specific_character_set=UTF_8,
        coding_schemes=[codes.private_scheme()],
    )
    del document.CurrentRequestedProcedureEvidenceSequence
    stamp(document, assessment, identity)
    return document


def _reference(study_uid: str, series_uid: str, sop_class_uid: str, instance_uid: str) -> Dataset:
    reference = Dataset()
    reference.StudyInstanceUID = study_uid
    reference.SeriesInstanceUID = series_uid
    reference.SOPClassUID = sop_class_uid
    reference.SOPInstanceUID = instance_uid
    return reference


def _list_evidence(report: Dataset, inputs: Iterable[Input]) -> None:
    """An input with a malformed UID cannot be referenced in DICOM. The PDF still names it."""
    uids = ((item.study_uid, item.series_uid, item.sop_class_uid, item.sop_instance_uid) for item in inputs)
    references = [_reference(*four) for four in uids if all(map(is_valid_uid, four))]
    this_study, other_studies = collect_evidence(references, report, report.StudyInstanceUID)
    if this_study:
        report.CurrentRequestedProcedureEvidenceSequence = this_study
    if other_studies:
        report.PertinentOtherEvidenceSequence = other_studies


def _groups(assessment: Assessment, identity: ReportIdentity) -> list[Group]:
    return [
        _plan_group(assessment, identity),
        *(_prediction_group(assessment, prediction) for prediction in assessment.predictions),
        *(_structure_group(assessment, name, codes.ORGAN, organ) for name, organ in assessment.organs.items()),
        *(_structure_group(assessment, name, codes.TARGET, target) for name, target in assessment.targets.items()),
    ]


def _plan_group(assessment: Assessment, identity: ReportIdentity) -> Group:
    plan = assessment.plan
    course_dose = codes.EFFECTIVE_COURSE_DOSE if wording.is_effective(plan) else codes.COURSE_DOSE
    items = [
        _number(course_dose, plan.course_dose_gy, codes.GRAY),
        _number(codes.FRACTIONS, plan.fractions, codes.NO_UNITS),
        *_texts(codes.COURSE_DOSE_SOURCE, plan.course_dose_source),
        *_texts(codes.APPROVAL, wording.approval(plan)),
        *_texts(codes.REVISION, wording.revision(identity)),
        *_texts(codes.CAUTION, wording.UNCONFIRMED if assessment.needs_confirmation else None),
        *_texts(codes.CAUTION, *(reason.message for reason in assessment.reasons)),
        *_texts(codes.CHOICE, *assessment.choices),
        *_texts(codes.COMMENT, *assessment.notes, wording.RESEARCH_USE),
    ]
    return _group(assessment, codes.PLAN, plan.label, plan.label, items)


def _structure_group(assessment: Assessment, name: str, kind: Code, structure: StructureDose) -> Group:
    is_effective = wording.is_effective(assessment.plan)
    guidance = [
        f"{row.source} {row.metric} {row.limit}; this plan {wording.decimal(row.value, row.unit)}: {row.verdict}"
        for row in assessment.guidance
        if row.organ == name
    ]
    items = [
        _number(codes.VOLUME, structure.volume_cc, codes.CUBIC_CM),
        _number(codes.COVERAGE, 100 * structure.coverage, codes.PERCENT),
        *(
            _number(effective if is_effective else physical, getattr(structure, field), unit)
            for field, (physical, effective, unit) in codes.DOSE_METRICS.items()
        ),
        *_texts(codes.ROIS, wording.made_from(structure)),
        *_texts(codes.WITHHELD, structure.reason),
        *_texts(codes.GUIDANCE, *guidance),
    ]
    return _group(assessment, kind, name, name, items, organ=name if kind == codes.ORGAN else None)


def _prediction_group(assessment: Assessment, prediction: Prediction) -> Group:
    card = wording.model_card(assessment, prediction.model)
    parts = (prediction.endpoint, prediction.organ, wording.model_title(assessment, prediction.model))
    label = ", ".join(filter(None, (*parts, prediction.condition)))
    algorithm = sr.AlgorithmIdentification(
        name=_plain(prediction.model),
        version=_plain(card.version if card else ""),
        parameters=[_plain(f"{name}: {value}") for name, value in prediction.inputs.items()],
    )
    items = [
        *_results(prediction),
        sr.CodeContentItem(codes.LEADING, codes.YES if prediction.leading else codes.NO, "CONTAINS"),
        *_texts(codes.ENDPOINT, prediction.endpoint),
        *_texts(codes.OUTCOME, card.outcome if card else None),
        *_texts(codes.WITHHELD, prediction.reason),
        *_texts(codes.UNKNOWN_FACTOR, *prediction.unknown_factors),
        *_texts(codes.COMMENT, *prediction.notes),
    ]
    key = f"{prediction.model} {prediction.organ}"
    return _group(assessment, codes.PREDICTION, key, label, items, organ=prediction.organ, algorithm=algorithm)


def _results(prediction: Prediction) -> list[sr.NumContentItem]:
    values: list[tuple[Code, float | None]] = [(codes.RESULT[prediction.kind], prediction.value)]
    if prediction.value is None and prediction.range:
        values = list(zip(codes.RANGE[prediction.kind], prediction.range, strict=True))
    if prediction.interval:
        values += zip(codes.INTERVAL, prediction.interval, strict=True)
    scale, unit = (100, codes.PERCENT) if prediction.kind == "probability" else (1, codes.unit(prediction.unit))
    numbers = [_number(concept, None if value is None else scale * value, unit) for concept, value in values]
    if prediction.condition:
        for number in numbers:  # on the number itself, which a receiver may show alone
            condition = sr.TextContentItem(codes.CONDITION, _plain(prediction.condition), "HAS CONCEPT MOD")
            number.ContentSequence = sr.ContentSequence([condition])
    return numbers


def _group(
    assessment: Assessment,
    kind: Code,
    key: str,
    label: str,
    items: Sequence[sr.ContentItem],
    organ: str | None = None,
    algorithm: sr.AlgorithmIdentification | None = None,
) -> Group:
    """The tracking UID is the same in every revision of a plan."""
    uid = derived_uid(f"{assessment.patient.id}\n{assessment.plan.key}\n{kind.value}\n{key}")
    group = Group(
        tracking_identifier=sr.TrackingIdentifier(uid=uid, identifier=_plain(label)),
        finding_type=kind,
        finding_sites=_sites(organ or ""),
        algorithm_id=algorithm,
    )
    group[0].ContentSequence.extend(items)
    return group


def _sites(organ: str) -> list[sr.FindingSite]:
    side = codes.SIDES.get(organ[-2:])
    return [sr.FindingSite(site, side) for start, site in codes.SITES.items() if organ.startswith(start)]


def _number(concept: Code, value: float | None, unit: Code) -> sr.NumContentItem:
    """To five significant digits. A withheld value is empty and says so: it is never zero."""
    if value is not None:
        return sr.NumContentItem(concept, float(f"{value:.5g}"), unit, relationship_type="CONTAINS")
    withheld = sr.NumContentItem(concept, 0, unit, qualifier=codes.NOT_ATTEMPTED, relationship_type="CONTAINS")
    withheld.MeasuredValueSequence = []
    return withheld


def _texts(concept: Code, *texts: str | None) -> list[sr.TextContentItem]:
    return [sr.TextContentItem(concept, _plain(text), "CONTAINS") for text in texts if text]


def _plain(text: str) -> str:
    """A text item may be neither empty nor hold control characters."""
    return _CONTROL_CHARACTERS.sub(" ", text).strip() or "(none)"
