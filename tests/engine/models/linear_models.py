"""Trained models whose answer can be worked out by hand."""

from sequela.engine.features import columns as scheme
from sequela.engine.features.sets import FEATURE_SETS
from sequela.engine.models.trained import MODEL_FILE, TrainedModel


def linear_model(weights, *, intercept=-3.0, auc_low=0.7, **changes):
    """risk = logistic(intercept + Σ weight·input). Each input's median is 10, and the intercept's variance 0.04."""
    count, sets = len(weights), {column.feature_set for column in map(scheme.parse, weights) if column}
    figures = ("sensitivity", "specificity", "brier", "brier_of_event_rate", "mean_risk", "calibration_slope")
    fields = {
        "recipe": "by-hand",
        "variant": "linear",
        "endpoint": "pneumonitis_grade ≥ 2",
        "citation": "A test",
        "sequela_version": "0",
        "seed": 0,
        "settings": {},
        "feature_set": max(sets),
        "feature_settings": {name: FEATURE_SETS[name].settings for name in sets},
        "inputs": list(weights),
        "fillable": [],
        "population": {"course_dose_gy": (50, 66), "fraction_dose_gy": (2, 2), "sites": ["thorax"], "phantom": True},
        "performance": {"kind": "probability", "patients": 200, "events": 40, "auc": 0.8}
        | {"auc_interval": (auc_low, 0.9), "calibration_intercept": 0, **dict.fromkeys(figures, 0.5)},
        "gain_over_mean_dose": None,
        "cautions": [],
        "scorer": {
            "median": [10] * count,
            "low": [0] * count,
            "high": [1000] * count,
            "centre": [0] * count,
            "scale": [1] * count,
            "projection": None,
            "head": {"form": "linear", "weights": list(weights.values()), "intercept": 0},
        },
        "output": {"form": "logistic", "intercept": intercept, "slope": 1, "covariance": ((0.04, 0), (0, 0))},
    }
    return TrainedModel.model_validate(fields | changes)


def saved(model, folder):
    folder.mkdir()
    (folder / MODEL_FILE).write_text(model.to_json())
    return folder
