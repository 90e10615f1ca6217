"""A recalibrated equation, with the interval and the performance that its validation gives it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, ValidationError

from sequela.engine.assessment import ModelCard, Prediction
from sequela.engine.errors import InputError
from sequela.engine.models.definition import Definition
from sequela.engine.models.equations import logit
from sequela.engine.models.model import Clinical
from sequela.engine.models.performance import RiskPerformance
from sequela.engine.models.published import PublishedModel
from sequela.engine.models.scoring import Calibration

if TYPE_CHECKING:
    from sequela.engine.case import Case


class _Update(Calibration, extra="ignore"):
    performance: RiskPerformance


class _Validation(BaseModel):
    update: _Update


@dataclass(frozen=True)
class RecalibratedModel(PublishedModel):
    update: _Update = field(kw_only=True)

    @classmethod
    def read(cls, definition: Definition, validation: Path) -> RecalibratedModel:
        try:
            stored = validation.read_bytes()
            if definition.id.endswith(hashlib.sha256(stored).hexdigest()[:6]):
                return cls(definition, "site", update=_Validation.model_validate_json(stored).update)
        except OSError, ValidationError:
            pass
        raise InputError(f"{validation} is not the validation of {definition.id}. Restore it, or recalibrate again.")

    @cached_property
    def card(self) -> ModelCard:
        return super().card.model_copy(update={"performance": self.update.performance.summary})

    def predict(self, case: Case, clinical: Clinical) -> tuple[Prediction, ...]:
        return tuple(map(self._with_interval, super().predict(case, clinical)))

    def _with_interval(self, prediction: Prediction) -> Prediction:
        if prediction.value is None:
            return prediction
        before = (logit(prediction.value) - self.update.intercept) / self.update.slope
        low, high = self.update.interval(np.array([before]))
        return prediction.model_copy(update={"interval": (low.item(), high.item())})
