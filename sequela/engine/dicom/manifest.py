"""What grouping decides: each plan's state and, for a ready one, the exact instances to assess."""

import hashlib
from collections.abc import Mapping
from typing import Literal

from sequela.engine.assessment import Assessment, CoursePart, Patient, PlanSummary, Question, Study
from sequela.engine.choices import Choices
from sequela.engine.dicom.headers import Header, merged_patient
from sequela.engine.errors import Reason
from sequela.engine.record import Record

# The clinical factors that say which later CT is the repeat scan, and when in the course it was taken.
REPEAT_CT_FRACTION, REPEAT_CT_DATE = "repeat_ct_fraction", "repeat_ct_date"


class DoseTerm(Record):
    """One file's part in the course dose."""

    header: Header
    multiplier: float = 1.0
    group: int | None = None  # terms of one fraction group are delivered together
    fractions: int | None = None  # over which this term is delivered evenly; None if unknown or mixed


class Phase(Record):
    """One phase of a 4DCT. 0% is full inhalation."""

    percent: float
    ct: tuple[Header, ...]  # ascending


class RepeatScan(Record):
    """A later CT with its own contours."""

    structure_set: Header
    ct: tuple[Header, ...]  # ascending

    @property
    def date(self) -> str:
        return self.ct[0].date

    @property
    def headers(self) -> tuple[Header, ...]:
        return self.structure_set, *self.ct


class Manifest(Record):
    key: str
    label: str
    doses: tuple[DoseTerm, ...]
    plans: tuple[Header, ...]  # none without an RTPLAN; several for a MULTI_PLAN dose
    structure_set: Header
    ct: tuple[Header, ...]  # ascending; none when the plan is assessed without its CT
    fractions: int | None
    physical_only: str | None = None  # why no model applies to this dose
    cautions: tuple[Reason, ...] = ()
    notes: tuple[str, ...] = ()
    questions: tuple[Question, ...] = ()
    choices: Choices = Choices()
    needs_confirmation: bool = False
    parts: tuple[CoursePart, ...] = ()  # of a course that was added up
    phases: tuple[Phase, ...] = ()  # a whole breathing cycle in the planning CT's frame of reference
    repeat_scans: tuple[RepeatScan, ...] = ()  # on offer, earliest first

    @property
    def headers(self) -> tuple[Header, ...]:
        """What the report is made from."""
        return (*(term.header for term in self.doses), *self.plans, self.structure_set, *self.ct)

    @property
    def phase_headers(self) -> tuple[Header, ...]:
        return tuple(image for phase in self.phases for image in phase.ct)

    @property
    def all_headers(self) -> tuple[Header, ...]:
        """With the phases and the repeat scans, which only features read. A header may come twice."""
        return (*self.headers, *self.phase_headers, *(header for scan in self.repeat_scans for header in scan.headers))

    def repeat_scans_meant(self, clinical: Mapping[str, str]) -> tuple[RepeatScan, ...]:
        """The scans that the entered fraction number may belong to: none until one is entered."""
        if REPEAT_CT_FRACTION not in clinical:
            return ()
        return tuple(scan for scan in self.repeat_scans if clinical.get(REPEAT_CT_DATE, scan.date) == scan.date)

    @property
    def patient(self) -> Patient:
        return merged_patient([*self.plans, *self.headers])

    @property
    def study(self) -> Study:
        """Where the report belongs: beside the plan, or else the dose."""
        return (*self.plans, *self.headers)[0].study

    @property
    def digest(self) -> str:
        return self.digest_with({})

    def digest_with(self, clinical: Mapping[str, str]) -> str:
        """Changes when an input or a choice does, and only then. A scan that is merely on offer is no input."""
        repeated = [header for scan in self.repeat_scans_meant(clinical) for header in scan.headers]
        parts = [
            *sorted(header.location for header in (*self.headers, *self.phase_headers, *repeated)),
            self.choices.model_dump_json(exclude_defaults=True),
        ]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()


class Plan(Record):
    key: str
    label: str
    patient: Patient
    study: Study
    state: Literal["ready", "waiting", "held", "ignored"]
    reasons: tuple[Reason, ...] = ()
    questions: tuple[Question, ...] = ()
    manifest: Manifest | None = None  # of a ready plan
    recheck_at: float | None = None  # when the clock alone will change the state

    def unassessed(self) -> Assessment:
        """How a plan that is not ready appears beside the assessed ones."""
        assert self.state != "ready"
        return Assessment(
            status=self.state,
            patient=self.patient,
            study=self.study,
            plan=PlanSummary(key=self.key, label=self.label),
            reasons=self.reasons,
            questions=self.questions,
        )
