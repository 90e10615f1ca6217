"""The forms of a published model's equation. Each takes the weighted sum of the model's dose terms."""

import math
from statistics import NormalDist
from typing import Annotated, Literal

from pydantic import Field

from sequela.engine.record import Record

_SUREST = 1e-12


def logistic(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def logit(probability: float) -> float:
    probability = min(max(probability, _SUREST), 1 - _SUREST)
    return math.log(probability / (1 - probability))


class Logistic(Record):
    form: Literal["logistic"]
    intercept: float

    def logit_at(self, dose: float) -> float:
        return self.intercept + dose

    def written(self, dose: str) -> str:
        return f"logit = {self.intercept:g} + {dose}"


class LogisticD50(Record):
    form: Literal["logistic-d50"]
    d50_gy: float = Field(gt=0)
    gamma50: float = Field(gt=0)

    def logit_at(self, dose: float) -> float:
        return 4 * self.gamma50 * (dose / self.d50_gy - 1)

    def written(self, dose: str) -> str:
        return f"logit = 4·{self.gamma50:g}·({dose} / {self.d50_gy:g} − 1)"


class Lkb(Record):
    """Lyman-Kutcher-Burman. Its volume parameter n goes into the dose term, as the metric gEUD(1/n)."""

    form: Literal["lkb"]
    td50_gy: float = Field(gt=0)
    m: float = Field(gt=0)

    def logit_at(self, dose: float) -> float:
        return logit(NormalDist(self.td50_gy, self.m * self.td50_gy).cdf(dose))

    def written(self, dose: str) -> str:
        return f"Φ(({dose} − {self.td50_gy:g}) / ({self.m:g}·{self.td50_gy:g}))"


Equation = Annotated[Logistic | LogisticD50 | Lkb, Field(discriminator="form")]


class Recalibration(Record):
    """A site's correction, on the logit of the model's own probability."""

    intercept: float = 0
    slope: float = Field(1, gt=0)
