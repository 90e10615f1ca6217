"""The record of a validation: what `validation.json` holds and the report draws. It names no patient."""

import json
from typing import Literal

from pydantic import Field, JsonValue

from sequela.engine.models.performance import Gain, Performance, RiskPerformance
from sequela.engine.models.population import CohortPopulation
from sequela.engine.record import Record
from sequela.engine.training.calibration import CalibrationBin, DecisionCurve


class RiskCurves(Record):
    """`roc` is the true positive rate at evenly spaced false positive rates from 0 to 1."""

    roc: tuple[float, ...]
    calibration: tuple[CalibrationBin, ...]
    decision: DecisionCurve


class QuantityCurves(Record):
    observed: tuple[float, ...]
    predicted: tuple[float, ...]


class ChosenFeature(Record):
    """`influence` is the mean change in the score when the feature is held at its median."""

    name: str
    influence: float
    raises_result: bool
    share_of_folds: float


class Comparison(Record):
    """Another model on the same folds. `gain` is the trained model's lead, when the patients are the same too."""

    name: str
    title: str
    performance: Performance | None = None
    curves: RiskCurves | QuantityCurves | None = None
    gain: Gain | None = None
    reason: str | None = None  # why it was not run


class _Result(Record):
    version: Literal[1] = 1
    endpoint: str
    left_out: dict[str, int]  # how many rows, by reason
    cautions: tuple[str, ...]
    performance: Performance = Field(discriminator="kind")
    curves: RiskCurves | QuantityCurves

    def to_json(self) -> str:
        """With the performance figures repeated at the top level, where scripts look for `auc`."""
        content = self.model_dump(mode="json")
        return json.dumps(content["performance"] | content, indent=1, ensure_ascii=False)


class Validation(_Result):
    model: str
    recipe: str
    variant: str
    variant_title: str
    citation: str
    population: str
    seed: int
    settings: dict[str, JsonValue]
    features_offered: int
    features_used: int
    features: tuple[ChosenFeature, ...]
    share_far_outside: float  # of held-out patients, whom a report would refuse
    mean_dose: Comparison
    variants: tuple[Comparison, ...]

    @property
    def summary(self) -> tuple[str, ...]:
        baseline = self.mean_dose.performance
        lines = f"Variant: {self.variant} ({self.variant_title})", f"Result:  {self.performance.summary}"
        return (*lines, f"Mean dose alone: {baseline.summary}") if baseline else lines


class Update(Record):
    """New risk = logistic(intercept + slope · logit(published risk)). Its performance is cross-validated."""

    method: Literal["intercept", "intercept and slope"]
    intercept: float
    slope: float
    covariance: tuple[tuple[float, float], tuple[float, float]]
    performance: RiskPerformance
    curves: RiskCurves


class Recalibration(_Result):
    """`performance` and `curves` are the published model's, unchanged, on the site's patients."""

    model: str
    population: CohortPopulation
    update: Update

    @property
    def summary(self) -> tuple[str, ...]:
        update = self.update
        return (
            f"Result:  {self.performance.summary}",
            f"Update:  intercept {update.intercept:.3f}, slope {update.slope:.3f}",
        )
