"""How well a model did on patients that it had not seen. Intervals are 95%."""

from typing import Literal

from sequela.engine.record import Record

Interval = tuple[float, float]


class RiskPerformance(Record):
    kind: Literal["probability"] = "probability"
    patients: int
    events: int
    auc: float
    auc_interval: Interval
    sensitivity: float
    specificity: float
    brier: float
    brier_of_event_rate: float  # of giving every patient the cohort's event rate
    mean_risk: float
    calibration_slope: float | None  # None when every patient gets nearly the same risk
    calibration_intercept: float

    @property
    def summary(self) -> str:
        low, high = self.auc_interval
        return f"AUC {self.auc:.2f} (95% interval {low:.2f} to {high:.2f}), {self.events} events in {self.patients}"

    @property
    def beats_chance(self) -> bool:
        return self.auc_interval[0] > 0.5


class QuantityPerformance(Record):
    kind: Literal["quantity"] = "quantity"
    patients: int
    r2: float
    r2_interval: Interval
    mse: float
    mse_of_mean: float  # of giving every patient the cohort's mean

    @property
    def summary(self) -> str:
        low, high = self.r2_interval
        return f"R² {self.r2:.2f} (95% interval {low:.2f} to {high:.2f}), {self.patients} patients"

    @property
    def beats_chance(self) -> bool:
        return self.r2_interval[0] > 0


Performance = RiskPerformance | QuantityPerformance


class Gain(Record):
    """A paired difference in AUC, or in R², on the same folds."""

    value: float
    interval: Interval
