"""What every SR of ours is built from: the TID 1500 document, its groups and their items."""

import re
from collections.abc import Iterable, Sequence

from highdicom import sr
from highdicom.sr.utils import collect_evidence
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage, ExplicitVRLittleEndian

from sequela.engine.assessment import Assessment, Input
from sequela.reports import codes
from sequela.reports.identity import MANUFACTURER, ReportIdentity, can_be_referenced, derived_uid
from sequela.reports.subject import UTF_8, stamp

_SERIES_NUMBER = 9001
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_DEMANDED_OF_EVIDENCE = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"
)  # fmt: skip
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")

Group = sr.MeasurementsAndQualitativeEvaluations


def measurement_report(
    assessment: Assessment, identity: ReportIdentity, procedure: Code, groups: Sequence[Group], inputs: Iterable[Input]
) -> Dataset:
    """`assessment` gives the patient and the study."""
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=derived_uid(MANUFACTURER), name=MANUFACTURER, manufacturer_name=MANUFACTURER
    )
    [root] = sr.MeasurementReport(
        observation_context=sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device)),
        procedure_reported=procedure,
        imaging_measurements=groups,
    )
    measurements = root.ContentSequence[-1]
    for container in (root, measurements, *measurements.ContentSequence):
        container.ContinuityOfContent = "SEPARATE"  # else viewers run the items together as one sentence
    report = _empty_document(assessment, identity, root.name)
    # Added afterwards: highdicom's constructor copies the tree at every level, and fails on a withheld number.
    report.update(root)
    _list_evidence(report, inputs)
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
    references = [
        _reference(item.study_uid, item.series_uid, item.sop_class_uid, item.sop_instance_uid)
        for item in filter(can_be_referenced, inputs)
    ]
    this_study, other_studies = collect_evidence(references, report, report.StudyInstanceUID)
    if this_study:
        report.CurrentRequestedProcedureEvidenceSequence = this_study
    if other_studies:
        report.PertinentOtherEvidenceSequence = other_studies


def group(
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
    made = Group(
        tracking_identifier=sr.TrackingIdentifier(uid=uid, identifier=plain(label)),
        finding_type=kind,
        finding_sites=_sites(organ or ""),
        algorithm_id=algorithm,
    )
    made[0].ContentSequence.extend(items)
    return made


def _sites(organ: str) -> list[sr.FindingSite]:
    side = codes.SIDES.get(organ[-2:])
    return [sr.FindingSite(site, side) for start, site in codes.SITES.items() if organ.startswith(start)]


def number(concept: Code, value: float | None, unit: Code, condition: str | None = None) -> sr.NumContentItem:
    """To five significant digits. A withheld value is empty and says so: it is never zero."""
    if value is None:
        item = sr.NumContentItem(concept, 0, unit, qualifier=codes.NOT_ATTEMPTED, relationship_type="CONTAINS")
        item.MeasuredValueSequence = []
    else:
        item = sr.NumContentItem(concept, float(f"{value:.5g}"), unit, relationship_type="CONTAINS")
    if condition:  # on the number itself, which a receiver may show alone
        modifier = sr.TextContentItem(codes.CONDITION, plain(condition), "HAS CONCEPT MOD")
        item.ContentSequence = sr.ContentSequence([modifier])
    return item


def texts(concept: Code, *lines: str | None) -> list[sr.TextContentItem]:
    return [sr.TextContentItem(concept, plain(text), "CONTAINS") for text in lines if text]


def plain(text: str) -> str:
    """A text item may be neither empty nor hold control characters."""
    return _CONTROL_CHARACTERS.sub(" ", text).strip() or "(none)"
