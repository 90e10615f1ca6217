"""How much less organ dose a model's own curve needs for five points less risk."""

from collections.abc import Iterable

import numpy as np

from sequela.engine.assessment import Curve, DoseResponse, Prediction, Sparing
from sequela.engine.geometry import Floats
from sequela.engine.models.equations import logistic, logit

POINTS = 5
_CURVES_IN_A_RANGE = 9


def with_sparing(predictions: Iterable[Prediction]) -> tuple[Prediction, ...]:
    return tuple(
        prediction.model_copy(update={"sparing": sparing(prediction.dose_response)})
        if prediction.dose_response and prediction.kind == "probability"
        else prediction
        for prediction in predictions
    )


def sparing(response: DoseResponse) -> Sparing:
    """Unknown factors shift the logit, so the patient's own curve is one of those between the lowest and highest."""
    doses_gy = np.array([gy for gy, _ in response.lowest])
    curves = np.linspace(_logits(response.lowest), _logits(response.highest), _CURVES_IN_A_RANGE)
    needs_gy = [_less_gy(doses_gy, logits, response.plan_gy) for logits in curves]
    possible_gy = [gy for gy in needs_gy if gy is not None]
    return Sparing(
        points=POINTS,
        axis=response.axis,
        plan_gy=response.plan_gy,
        less_gy=max(possible_gy) if len(possible_gy) == len(needs_gy) else None,
        depends_on_factors=len(set(needs_gy)) > 1,
    )


def _logits(curve: Curve) -> Floats:
    return np.array([logit(probability) for _, probability in curve])


def _less_gy(doses_gy: Floats, logits: Floats, plan_gy: float) -> float | None:
    """Down from the plan to where the curve first crosses the lower risk. On the logit it is straight, or nearly."""
    here = float(np.interp(plan_gy, doses_gy, logits))
    if (risk := logistic(here) - POINTS / 100) <= 0:
        return None
    below = doses_gy < plan_gy
    doses_gy, logits = np.append(doses_gy[below], plan_gy), np.append(logits[below], here)
    reached = np.flatnonzero(logits <= logit(risk))
    if not reached.size:
        return None
    crossing = slice(reached[-1], reached[-1] + 2)
    return plan_gy - float(np.interp(logit(risk), logits[crossing], doses_gy[crossing]))
