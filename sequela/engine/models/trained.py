"""A model trained on a site's outcomes: what it needs, whom it is for, how well it did, and its answer."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, JsonValue, ValidationError, model_validator

from sequela.engine.errors import InputError, Reason
from sequela.engine.features import columns as scheme
from sequela.engine.models.performance import Gain, Performance
from sequela.engine.models.population import CohortPopulation, Course
from sequela.engine.models.scoring import Calibration, Floats, Scorer, Spread
from sequela.engine.record import Record

MODEL_FILE = "model.json"
FORMAT = "sequela-trained-model"
FORMAT_VERSION = 1
MAX_MODEL_BYTES = 64 * 2**20
DRIVERS_SHOWN = 5


@dataclass(frozen=True)
class Driver:
    """`effect` is how far this patient's value moves the result from what the cohort's median would give."""

    column: str
    value: float
    cohort_median: float
    effect: float


@dataclass(frozen=True)
class TrainedPrediction:
    """A value with its 95% interval. `filled` names the features for which the cohort's median stood in."""

    kind: Literal["probability", "quantity"]
    value: float
    interval: tuple[float, float]
    drivers: tuple[Driver, ...]
    filled: tuple[str, ...]


class TrainedModel(Record):
    recipe: str
    variant: str
    endpoint: str
    citation: str
    sequela_version: str
    seed: int
    settings: dict[str, JsonValue]
    feature_set: str | None  # None for a researcher's own table, whose features Sequela cannot compute
    feature_settings: dict[str, str]  # by feature set, for each set that `inputs` draws on
    inputs: tuple[str, ...] = Field(min_length=1)
    fillable: tuple[str, ...]  # inputs that some training patients lacked too, so validation covered the gap
    population: CohortPopulation
    performance: Performance = Field(discriminator="kind")
    gain_over_mean_dose: Gain | None
    cautions: tuple[str, ...]
    scorer: Scorer
    output: Calibration | Spread = Field(discriminator="form")

    @model_validator(mode="after")
    def _arrays_fit(self) -> Self:
        scorer = self.scorer
        shapes = {array.shape for array in (scorer.median, scorer.low, scorer.high, scorer.centre, scorer.scale)}
        try:
            fits = shapes == {(len(self.inputs),)} and np.isfinite(scorer(scorer.median[None]).item())
        except IndexError:
            fits = False
        if not fits:
            raise ValueError("the arrays do not fit the inputs")
        return self

    @property
    def id(self) -> str:
        """Names this exact model: any change to its content gives another id."""
        return f"{self.recipe}-{_digest(self.model_dump(mode='json'))[:10]}"

    @property
    def kind(self) -> Literal["probability", "quantity"]:
        return self.performance.kind

    @property
    def extra_inputs(self) -> tuple[str, ...]:
        """What a person must enter, by the names in `columns.EXTRA_INPUTS`."""
        return scheme.entered_inputs(self.inputs) if self.feature_set else ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The features to compute."""
        return tuple(name for name in self.inputs if not self.feature_set or scheme.parse(name))

    @property
    def needs_repeat_ct(self) -> bool:
        return any(map(scheme.from_repeat_scan, self.inputs))

    def refusal(self, course: Course, feature_settings: Mapping[str, str]) -> Reason | None:
        """Why this model is not for a plan whose features have these settings. Ask this before `predict`."""
        if self.feature_set is None:
            return Reason("own_features", "This model was trained on features that Sequela does not compute.")
        if reason := self.population.refusal(course):
            return reason
        for feature_set, settings in self.feature_settings.items():
            if feature_settings.get(feature_set) != settings:
                return Reason(
                    "feature_settings_differ",
                    f"This model was trained on `{feature_set}` features with the settings {settings}, and this "
                    f"plan's have {feature_settings.get(feature_set) or 'none'}. Train it again on current features.",
                )
        return None

    def predict(self, values: Mapping[str, float]) -> TrainedPrediction | Reason:
        """One patient's result from their `columns` and `extra_inputs`. An absent or NaN value is missing."""
        known = {name: values[name] for name in (*self.columns, *self.extra_inputs) if name in values}
        known = {name: value for name, value in known.items() if math.isfinite(value)}
        if reason := self._lacking(known):
            return reason
        if self.feature_set:
            known |= scheme.derived_inputs(known)
        row = np.array([known.get(name, np.nan) for name in self.inputs], dtype=float)
        if (outside := self.scorer.far_outside(row)).any():
            index = outside.argmax()
            return Reason(
                "outside_training_range",
                f"{self.inputs[index]} is {row[index]:.4g}, far outside the {self.scorer.low[index]:.4g} to "
                f"{self.scorer.high[index]:.4g} of the training patients. Check the images, contours and units; if "
                "they are right, this model is not for this patient.",
            )
        score = self.scorer(row[None])
        value, (low, high) = self.output.value(score).item(), self.output.interval(score)
        filled = tuple(name for name in self.inputs if name not in known)
        return TrainedPrediction(self.kind, value, (low.item(), high.item()), self._drivers(row, value), filled)

    def _lacking(self, known: Mapping[str, float]) -> Reason | None:
        wanted = [scheme.EXTRA_INPUTS[name] for name in self.extra_inputs if name not in known]
        if self.needs_repeat_ct and not any(map(scheme.from_repeat_scan, known)):
            wanted.append("the repeat CT with its contours")
        if wanted:
            return Reason("input_missing", f"This model needs {' and '.join(wanted)}.")
        absent = [name for name in self.columns if name not in known]
        required = absent if 2 * len(absent) > len(self.inputs) else [n for n in absent if n not in self.fillable]
        if required:
            return Reason(
                "feature_missing",
                f"{len(required)} of this model's features have no value, such as {required[0]}. "
                "Check that the region is drawn and receives dose.",
            )
        return None

    def _drivers(self, row: Floats, value: float) -> tuple[Driver, ...]:
        one_at_median = np.where(np.eye(len(row), dtype=bool), self.scorer.median, row)
        effects = value - self.output.value(self.scorer(one_at_median))
        return tuple(
            Driver(self.inputs[index], float(row[index]), float(self.scorer.median[index]), float(effects[index]))
            for index in np.argsort(-abs(effects), kind="stable")[:DRIVERS_SHOWN]
            if abs(effects[index]) > 1e-9
        )

    def to_json(self) -> str:
        content = self.model_dump(mode="json")
        return json.dumps({"format": FORMAT, "version": FORMAT_VERSION, "sha256": _digest(content), "model": content})


def load_trained_model(path: Path) -> TrainedModel:
    """Read a model's folder, or its `model.json`."""
    path = path / MODEL_FILE if path.is_dir() else path
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{path} is over {MAX_MODEL_BYTES // 2**20} MiB, which no trained model is.")
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as a trained model: {error}") from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise InputError(f"{path} is not a trained model. Give a folder that `sequela train` wrote.")
    if stored.get("version") != FORMAT_VERSION:
        raise InputError(f"{path} has model format {stored.get('version')}, which needs a newer Sequela. Upgrade.")
    if stored.get("sha256") != _digest(stored.get("model")):
        raise InputError(f"{path} has changed since it was validated. Restore the file, or train again.")
    try:
        return TrainedModel.model_validate(stored.get("model"))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, ("model", *first["loc"])))
        raise InputError(f"{path} is damaged at {where}: {first['msg']}. Train again.") from None


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
