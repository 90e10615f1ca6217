"""Everything that is known about one plan. Reports, the JSON output and the console are drawn from this alone."""

from typing import Any, Literal

from pydantic import Field

from sequela.engine.errors import Reason
from sequela.engine.features.ventilation.record import Ventilation
from sequela.engine.record import PackedArray, Record

Status = Literal["complete", "cautions", "held", "waiting", "ignored"]
Site = Literal["thorax", "breast", "head and neck"]
Curve = tuple[tuple[float, float], ...]


class Patient(Record):
    id: str
    issuer: str = ""  # of the id
    name: str = ""  # as DICOM writes it: Family^Given, with = between scripts
    birth_date: str = ""  # YYYYMMDD
    sex: str = ""
    age_years: int | None = None
    is_phantom: bool = False


class Study(Record):
    uid: str = ""
    id: str = ""
    date: str = ""
    time: str = ""
    accession_number: str = ""


class CoursePart(Record):
    """One of the plans that were added up, as it is assessed alone."""

    key: str
    label: str
    revision: int = 1
    approval: str | None
    course_dose_gy: float
    fractions: int | None
    fraction_doses_gy: tuple[float, ...]  # none when the fractions are unknown


class PlanSummary(Record):
    key: str  # the same for every revision: the RTPLAN's UID as the dose names it, else the dose's own
    label: str
    approval: str | None = None  # APPROVED or UNAPPROVED; None without an RTPLAN
    fractions: int | None = None
    course_dose_gy: float | None = None
    course_dose_source: str | None = None  # "prescription", "median dose of PTV70" or "D2cc"
    dose_per_fraction_gy: float | None = None
    fraction_doses_gy: tuple[float, ...] = ()  # of each fraction group or summed plan
    max_dose_gy: float | None = None
    radiation: str | None = None
    dose_summation: str | None = None
    dose_type: str | None = None  # PHYSICAL or EFFECTIVE
    site: Site | None = None
    parts: tuple[CoursePart, ...] = ()  # of a course


class Input(Record):
    modality: str
    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str
    study_uid: str


# The metrics that every structure is reported with, and their fields in StructureDose.
METRIC_FIELDS = {"Dmean": "mean_gy", "Dmax": "max_gy", "D95": "d95_gy", "V5Gy": "v5_pct", "V20Gy": "v20_pct"}


class StructureDose(Record):
    """A metric is None where it is withheld, and `reason` then says why."""

    rois: tuple[str, ...]  # the original names
    subtracted_rois: tuple[str, ...] = ()
    volume_cc: float
    coverage: float  # the share of the volume inside the dose grid
    mean_gy: float | None
    max_gy: float | None
    d95_gy: float | None
    v5_pct: float | None
    v20_pct: float | None
    reason: str | None = None
    dvh: Curve = ()  # cumulative (Gy, % of the volume); empty when the mean is withheld


class Guidance(Record):
    """One published limit beside this plan's value."""

    source: str  # "QUANTEC"
    organ: str
    metric: str  # "V20Gy", "Dmean"
    unit: Literal["Gy", "%"]
    value: float
    limit: str  # "≤ 30–35%"
    verdict: Literal["within", "borderline", "above"]  # borderline: inside a limit that is itself a range


class ModelCard(Record):
    id: str
    title: str  # short: "QUANTEC 2010"
    version: str
    origin: Literal["published", "site"]
    endpoint: str  # shared by the models of one toxicity: "Pneumonitis"
    outcome: str  # what is predicted, with grade and time horizon where the source gives them
    equation: str
    population: str
    citation: str
    basis: str  # how the coefficients were checked, or how a site's model was validated
    performance: str = ""  # as validated on this site's patients
    notes: tuple[str, ...] = ()


class DoseResponse(Record):
    """The model's curve and where this plan sits on it. The two curves differ while a factor is unknown."""

    axis: str  # "Mean dose of Lungs-GTV"
    plan_gy: float
    lowest: Curve  # (Gy, probability)
    highest: Curve


class Sparing(Record):
    """How much less dose, along the model's curve, would take `points` off the risk."""

    points: float
    axis: str
    plan_gy: float
    less_gy: float | None  # enough whatever the unknown factors are; None if not even 0 Gy is
    depends_on_factors: bool = False


class Driver(Record):
    """How far one input moves this patient's result from what the cohort's median would give."""

    name: str
    value: float
    contribution: float


class Prediction(Record):
    """A `value`; or a `range` while `unknown_factors` remain; or neither, and a `reason`."""

    model: str
    kind: Literal["probability", "score", "quantity"]
    value: float | None = None
    range: tuple[float, float] | None = None
    condition: str | None = None  # part of the label wherever the number is shown
    reason: str | None = None
    endpoint: str
    organ: str | None = None  # set by a model that gives one result for each gland
    leading: bool = False  # goes on page one
    unit: str | None = None  # of a quantity
    interval: tuple[float, float] | None = None  # 95%, of a trained model
    unknown_factors: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()  # about unknown factors that could rule the model out
    inputs: dict[str, str] = Field(default_factory=dict)  # label -> value with its unit
    notes: tuple[str, ...] = ()
    drivers: tuple[Driver, ...] = ()
    dose_response: DoseResponse | None = None
    sparing: Sparing | None = None

    @property
    def has_result(self) -> bool:
        return self.value is not None or self.range is not None


class Raster(Record):
    """An axial image whose rows run anterior to posterior and whose columns run from the patient's right to left."""

    values: PackedArray  # NaN where there is none
    extent_mm: tuple[float, float, float, float]  # outer edges: least x, greatest x, least y, greatest y


class SlicePicture(Record):
    z_mm: float
    ct_hu: Raster | None
    dose_gy: Raster
    outlines_mm: dict[str, tuple[PackedArray, ...]]  # structure -> closed polygons of (x, y)
    body_mm: tuple[PackedArray, ...] = ()  # its outline, where there is no CT


class PlanningSystemDvh(Record):
    """A DVH found inside the RTDOSE, beside ours for the same ROI."""

    roi: str
    their_volume_cc: float | None
    their_mean_gy: float
    volume_cc: float
    mean_gy: float | None


class Candidate(Record):
    value: str
    label: str


class Question(Record):
    """A decision that a person can take: `choice` is a field of `Choices`, and `organ` the key for `rois`."""

    choice: str
    organ: str | None = None
    candidates: tuple[Candidate, ...] = ()


class Assessment(Record):
    format_version: Literal[1] = 1
    status: Status
    patient: Patient
    study: Study
    plan: PlanSummary
    revision: int = 1
    reasons: tuple[Reason, ...] = ()  # why it waits, is held or is ignored; or else its cautions
    questions: tuple[Question, ...] = ()
    notes: tuple[str, ...] = ()  # what was done or assumed, where no caution is due
    choices: tuple[str, ...] = ()
    needs_confirmation: bool = False  # keep the report, but do not send it
    organs: dict[str, StructureDose] = Field(default_factory=dict)  # by TG-263 name
    targets: dict[str, StructureDose] = Field(default_factory=dict)  # by ROI name
    roi_names: tuple[str, ...] = ()
    guidance: tuple[Guidance, ...] = ()
    predictions: tuple[Prediction, ...] = ()
    models: tuple[ModelCard, ...] = ()
    planning_system_dvhs: tuple[PlanningSystemDvh, ...] = ()
    picture: SlicePicture | None = None
    ventilation: Ventilation | None = None
    inputs: tuple[Input, ...] = ()
    versions: dict[str, str] = Field(default_factory=dict)

    @property
    def has_report(self) -> bool:
        return self.status in ("complete", "cautions")

    def public(self) -> dict[str, Any]:
        """What `assess --json` and the HTTP API give: all but the data that only drawings need."""
        no_curve = {"__all__": {"dvh"}}
        drawn_only: dict[str, Any] = {
            "picture": True,
            "ventilation": {"picture"},
            "organs": no_curve,
            "targets": no_curve,
            "predictions": {"__all__": {"dose_response"}},
        }
        return self.model_dump(mode="json", exclude=drawn_only)
