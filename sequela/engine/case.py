"""One plan, loaded and checked: all that features and models work from."""

from dataclasses import dataclass
from pathlib import Path

from sequela.engine.assessment import Patient, PlanSummary, Question
from sequela.engine.course import Course
from sequela.engine.dicom.manifest import Manifest
from sequela.engine.dicom.structure_set import StructureSet
from sequela.engine.dose import Dose
from sequela.engine.errors import Reason
from sequela.engine.features.dvh import Dvh, Dvhs
from sequela.engine.features.metrics import DEFAULT_ALPHA_BETA_GY, Measured, parse_metric
from sequela.engine.geometry import Volume
from sequela.engine.organs.names import Aliases
from sequela.engine.organs.organ import Organ
from sequela.engine.structures import Structure


@dataclass(frozen=True, eq=False)
class Case:
    manifest: Manifest
    root: Path  # the manifest's locations start here
    aliases: Aliases
    plan: PlanSummary
    course: Course
    ct_hu: Volume | None
    drawing: StructureSet
    organs: dict[str, Organ]  # by TG-263 name
    lungs: Organ | None  # what the lung models use: Lungs-GTV, or the nearest to it that is drawn
    targets: dict[str, Structure]  # by ROI name
    gtvs: tuple[Structure, ...]
    body: Structure | None
    dvhs: Dvhs
    cautions: tuple[Reason, ...]
    notes: tuple[str, ...]
    questions: tuple[Question, ...]

    @property
    def patient(self) -> Patient:
        return self.manifest.patient

    @property
    def dose(self) -> Dose:
        return self.dvhs.dose

    def dvh(self, organ: Organ, alpha_beta_gy: float | None = None) -> Dvh:
        return self.dvhs.of(organ.structure, alpha_beta_gy)

    def measure(self, organ: Organ, metric_name: str, alpha_beta_gy: float = DEFAULT_ALPHA_BETA_GY) -> Measured:
        metric = parse_metric(metric_name)
        if organ.fault and not organ.is_whole:
            return Measured(None, organ.fault.message)
        if metric.is_eqd2 and not self.dose.has_fractions:
            return Measured(None, "EQD2 needs the number of fractions. Send the RTPLAN, or enter the fractions.")
        return metric.of(self.dvh(organ, alpha_beta_gy if metric.is_eqd2 else None))
