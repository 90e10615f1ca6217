"""The few facts about each DICOM object that grouping needs. The node stores them, so they are plain records."""

from collections.abc import Sequence
from typing import Literal

from sequela.engine.assessment import Input, Patient, Study
from sequela.engine.record import Record

Modality = Literal["CT", "RTSTRUCT", "RTDOSE", "RTPLAN"]
Projection = Literal["average", "maximum", "minimum"]

QA_INTENTS = ("VERIFICATION", "MACHINE_QA", "SERVICE")
ION_PLAN = "1.2.840.10008.5.1.4.1.1.481.8"
VARIAN_PLAN = "1.2.246.352.70.1.70"
MODALITY_OF_CLASS: dict[str, Modality] = {
    "1.2.840.10008.5.1.4.1.1.2": "CT",
    "1.2.840.10008.5.1.4.1.1.481.2": "RTDOSE",
    "1.2.840.10008.5.1.4.1.1.481.3": "RTSTRUCT",
    "1.2.840.10008.5.1.4.1.1.481.5": "RTPLAN",
    ION_PLAN: "RTPLAN",
    VARIAN_PLAN: "RTPLAN",
}


class SliceFacts(Record):
    z_mm: float | None  # None for a localizer or another image that is no axial slice
    thickness_mm: float | None = None
    phase_pct: float | None = None  # of the breathing cycle, from full inhalation
    projection: Projection | None = None  # of a 4DCT's phases into one image


class StructureSetFacts(Record):
    slice_uids: tuple[str, ...]
    series_uids: tuple[str, ...]
    roi_names: tuple[str, ...]
    z_range_mm: tuple[float, float] | None  # of the closed contours
    drawn_in: str | None = None  # the file's own frame of reference, where grouping took it for another


class DoseFacts(Record):
    summation: str
    dose_type: str
    units: str
    plan_uids: tuple[str, ...]
    groups: tuple[int, ...]
    beams: tuple[tuple[int | None, int], ...]  # (fraction group, beam)
    structure_set_uid: str | None
    is_all_zero: bool
    fault: tuple[str, str] | None  # the code and message of a grid that cannot be used
    relative_peak: float | None = None  # of a dose in relative units: it tells percent from shares


class FractionGroup(Record):
    number: int
    fractions: int | None
    treatment_beams: tuple[int, ...]


class PlanFacts(Record):
    intent: str
    approval: str
    structure_set_uid: str | None
    groups: tuple[FractionGroup, ...]
    radiation: tuple[str, ...]  # PHOTON, ELECTRON, PROTON, ION or BRACHY
    prescription_gy: float | None  # the highest for a target


class Header(Record):
    """One of the four `*Facts` is set, by modality."""

    location: str  # the file: absolute, or below the folder that its manifest is loaded from
    received_at: float = 0.0  # seconds since the epoch
    modality: Modality
    sop_class_uid: str
    uid: str
    series_uid: str
    frame_of_reference: str
    patient: Patient
    study: Study
    label: str = ""  # of a plan or a structure set; otherwise the series description
    date: str = ""  # YYYYMMDD
    slice: SliceFacts | None = None
    structure_set: StructureSetFacts | None = None
    dose: DoseFacts | None = None
    plan: PlanFacts | None = None

    @property
    def references(self) -> tuple[str, ...]:
        """The plans and structure sets that this object names."""
        named = [*self.dose.plan_uids, self.dose.structure_set_uid] if self.dose else []
        named += [self.plan.structure_set_uid] if self.plan else []
        return tuple(uid for uid in named if uid)

    @property
    def is_for_a_patient(self) -> bool:
        """Whether it is a plan, and neither for QA nor rejected."""
        return self.plan is not None and self.plan.intent not in QA_INTENTS and self.plan.approval != "REJECTED"

    def as_input(self) -> Input:
        return Input(
            modality=self.modality,
            sop_class_uid=self.sop_class_uid,
            sop_instance_uid=self.uid,
            series_uid=self.series_uid,
            study_uid=self.study.uid,
        )


def merged_patient(headers: Sequence[Header]) -> Patient:
    """Each detail from the first header that has it. It is a phantom only if all say so."""
    patients = [header.patient for header in headers]
    return Patient(
        id=patients[0].id,
        issuer=next((patient.issuer for patient in patients if patient.issuer), ""),
        name=next((patient.name for patient in patients if patient.name), ""),
        birth_date=next((patient.birth_date for patient in patients if patient.birth_date), ""),
        sex=next((patient.sex for patient in patients if patient.sex), ""),
        age_years=next((patient.age_years for patient in patients if patient.age_years is not None), None),
        is_phantom=all(patient.is_phantom for patient in patients),
    )
