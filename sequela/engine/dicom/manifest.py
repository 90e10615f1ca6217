"""What grouping decides: each plan's state and, for a ready one, the exact instances to assess."""

import hashlib
from typing import Literal

from sequela.engine.assessment import Assessment, Patient, PlanSummary, Question, Study
from sequela.engine.choices import Choices
from sequela.engine.dicom.headers import Header, merged_patient
from sequela.engine.errors import Reason
from sequela.engine.record import Record


class DoseTerm(Record):
    """One file's part in the course dose."""

    header: Header
    multiplier: float = 1.0
    group: int | None = None  # terms of one fraction group are delivered together
    fractions: int | None = None  # over which this term is delivered evenly; None if unknown or mixed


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

    @property
    def headers(self) -> tuple[Header, ...]:
        return (*(term.header for term in self.doses), *self.plans, self.structure_set, *self.ct)

    @property
    def patient(self) -> Patient:
        return merged_patient([*self.plans, *self.headers])

    @property
    def study(self) -> Study:
        """Where the report belongs: beside the plan, or else the dose."""
        return (*self.plans, *self.headers)[0].study

    @property
    def digest(self) -> str:
        """Changes when an input or a choice does, and only then."""
        parts = [
            *sorted(header.location for header in self.headers),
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
