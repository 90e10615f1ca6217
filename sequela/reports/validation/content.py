"""The words and tables of a validation report."""

from collections.abc import Sequence
from typing import Any

from sequela.engine.models.performance import Gain, Interval, Performance, RiskPerformance
from sequela.engine.training.recalibration import FOLDS, REPEATS
from sequela.engine.training.results import Comparison, Recalibration, Validation

_NESTED = (
    "Nested cross-validation, split by patient: {outer_repeats} × {outer_folds} folds. Everything that is fitted "
    "or chosen was fitted again without each fold, so no figure here comes from a patient whom the model had seen. "
    "The intervals allow for that refitting. The saved model was then fitted to all patients. These figures hold for "
    "patients like this cohort; other scanners, protocols and sites are untested."
)
_RECALIBRATED = (
    "The published model never saw these patients, so its figures need no cross-validation. The recalibration and "
    "the threshold for sensitivity and specificity are fitted to these outcomes, so their figures come from held-out "
    f"patients: {REPEATS} × {FOLDS} folds. Recalibration moves the risks and keeps the patients' order, so it cannot "
    "change the AUC."
)


def page_data(result: Validation | Recalibration) -> dict[str, Any]:
    name, value, (low, high) = _headline(result.performance)
    shared = {
        "model": result.model,
        "metric": name,
        "value": _signed(value),
        "interval": f"95% interval {_signed(low)} to {_signed(high)}",
        "cautions": result.cautions,
        "left_out": [(reason[0].upper() + reason[1:], str(count)) for reason, count in result.left_out.items()],
    }
    return shared | (_trained(result) if isinstance(result, Validation) else _recalibrated(result))


def _trained(result: Validation) -> dict[str, Any]:
    own = Comparison(name=result.variant, title=result.variant_title, performance=result.performance)
    baseline, strongest = result.mean_dose, max(feature.influence for feature in result.features) or 1
    columns = {"This model": result.performance} | ({"Mean dose": baseline.performance} if baseline.performance else {})
    return {
        "title": "Validation of a trained model",
        "finding": _against_baseline(baseline),
        "facts": [
            ("Outcome", result.endpoint),
            ("Cohort", _cohort(result.performance)),
            ("Population", result.population),
            ("Recipe", f"{result.recipe}, variant {result.variant} ({result.variant_title})"),
            ("Features", f"{result.features_used:,} used, of {result.features_offered:,} offered"),
            ("Abstains on", f"{result.share_far_outside:.0%} of held-out patients, as far outside its training range"),
        ],
        "figures": _figures(columns),
        "comparison": _comparison([own, *result.variants, baseline]),
        "features": [
            {
                "name": feature.name,
                "direction": "higher" if feature.raises_result else "lower",
                "influence": feature.influence / strongest,
                "share": feature.share_of_folds,
            }
            for feature in result.features
        ],
        "features_used": result.features_used,
        "method": f"{_NESTED.format(**result.settings)} {result.citation}.",
        "settings": ", ".join(f"{name} = {_setting(value)}" for name, value in result.settings.items())
        + f", seed = {result.seed}",
    }


def _recalibrated(result: Recalibration) -> dict[str, Any]:
    update, published = result.update, result.performance
    assert isinstance(published, RiskPerformance)
    return {
        "title": "Validation of a published model",
        "finding": f"As published, it predicts a mean risk of {published.mean_risk:.1%}. "
        f"The rate in this cohort is {published.events / published.patients:.1%}.",
        "facts": [
            ("Outcome", result.endpoint),
            ("Cohort", _cohort(published)),
            ("Population", result.population.summary),
            ("Recalibration", "New logit = intercept + slope × published logit"),
            ("Intercept", _estimate(update.intercept, update.covariance[0][0])),
            ("Slope", _estimate(update.slope, update.covariance[1][1])),
        ],
        "figures": _figures({"As published": published, "Recalibrated": update.performance}),
        "method": _RECALIBRATED,
    }


def _estimate(value: float, variance: float) -> str:
    low, high = (_signed(value + side * 1.96 * variance**0.5) for side in (-1, 1))
    return f"{_signed(value)} (95% interval {low} to {high})" if variance else f"{value:g}, not fitted"


def _headline(performance: Performance) -> tuple[str, float, Interval]:
    if isinstance(performance, RiskPerformance):
        return "AUC", performance.auc, performance.auc_interval
    return "R²", performance.r2, performance.r2_interval


def _cohort(performance: Performance) -> str:
    patients = f"{performance.patients:,} patients"
    if isinstance(performance, RiskPerformance):
        return f"{patients}, {performance.events:,} with the event ({performance.events / performance.patients:.0%})"
    return patients


def _against_baseline(baseline: Comparison) -> str:
    if not (baseline.performance and baseline.gain):
        return f"Not compared with mean dose. {baseline.reason}"
    name, value, _ = _headline(baseline.performance)
    return f"Mean dose alone gives {name} {_signed(value)}. The gain over it is {_gain(baseline.gain)}."


def _figures(columns: dict[str, Performance]) -> dict[str, Any]:
    described = [_described(performance) for performance in columns.values()]
    rows = [(name, *(own[name][0] for own in described), meaning) for name, (_, meaning) in described[0].items()]
    return {"header": ("On held-out patients", *columns, ""), "rows": rows}


def _described(performance: Performance) -> dict[str, tuple[str, str]]:
    """Each figure's value, and how to read it."""
    if not isinstance(performance, RiskPerformance):
        return {
            "R²": (_signed(performance.r2), "0 is no better than the cohort's mean; 1 is perfect"),
            "Mean squared error": (f"{performance.mse:.3g}", f"The cohort's mean gives {performance.mse_of_mean:.3g}"),
        }
    slope = performance.calibration_slope
    return {
        "AUC": (_signed(performance.auc), "0.5 is chance; 1 is perfect"),
        "Sensitivity": (f"{performance.sensitivity:.0%}", "At the threshold nearest the ROC plot's top left corner"),
        "Specificity": (f"{performance.specificity:.0%}", "At the same threshold"),
        "Brier score": (
            f"{performance.brier:.3f}",
            f"Lower is better; the event rate alone gives {performance.brier_of_event_rate:.3f}",
        ),
        "Calibration slope": ("–" if slope is None else _signed(slope), "Ideally 1; under 1, risks are too extreme"),
        "Calibration intercept": (_signed(performance.calibration_intercept), "Ideally 0; over 0, risks are too low"),
    }


def _comparison(models: Sequence[Comparison]) -> dict[str, Any]:
    """Each model's interval, with its ends and the chance level as shares of a common axis."""
    risk = isinstance(models[0].performance, RiskPerformance)
    start, chance = (0.25, 0.5) if risk else (-1, 0)

    def place(value: float) -> float:
        return max(0, (value - start) / (1 - start))

    def row(model: Comparison) -> dict[str, Any]:
        named = {"name": model.name, "title": model.title, "reason": model.reason}
        if model.performance is None:
            return named
        _, value, (low, high) = _headline(model.performance)
        return named | {
            "patients": str(model.performance.patients),
            "text": f"{_signed(value)} ({_signed(low)} to {_signed(high)})",
            "places": [place(low), place(value), place(high)],
            "gain": _gain(model.gain) if model.gain else "",
        }

    return {
        "rows": list(map(row, models)),
        "chance": place(chance),
        "ticks": [(place(tick), _signed(tick, 1)) for tick in (chance, 1)],
    }


def _gain(gain: Gain) -> str:
    value, low, high = (f"{figure:+z.2f}".replace("-", "−") for figure in (gain.value, *gain.interval))
    return f"{value} ({low} to {high})"


def _signed(value: float, decimals: int = 2) -> str:
    return f"{value:z.{decimals}f}".replace("-", "−")


def _setting(value: object) -> str:
    return " / ".join(map(str, value)) or "the paper's" if isinstance(value, list) else str(value)
