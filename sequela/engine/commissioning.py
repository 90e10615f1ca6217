"""Holds the installed engine to known answers: the analytic phantom's, and the published models' check values."""

import math
import platform
import re
import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from importlib import metadata
from pathlib import Path
from statistics import NormalDist
from typing import Literal

from pydicom import Dataset

from sequela import __version__
from sequela.engine.assess import assess
from sequela.engine.assessment import Assessment, Prediction, StructureDose
from sequela.engine.choices import Choices
from sequela.engine.dicom.folders import scan
from sequela.engine.dicom.grouping import group
from sequela.engine.models.check_values import CHECK_VALUES, NO_RISK_FACTORS
from sequela.engine.models.registry import published_models
from sequela.engine.phantoms import write
from sequela.engine.phantoms.analytic import Answer
from sequela.engine.phantoms.forms import TOPICS, Expected, Form
from sequela.engine.record import Record

VOLUME_TOLERANCE = 0.01
MEAN_DOSE_TOLERANCE = 0.005
D95_TOLERANCE = 0.01
V20_TOLERANCE_PCT = 0.5
RISK_TOLERANCE_PCT = 0.5
CHECK_VALUE_TOLERANCE_PCT = 0.005  # they are given to four places

MODELS_TOPIC = "Published models"
WITHHELD = "withheld"
TRIAL_COUNT = len(CHECK_VALUES) + sum(map(len, TOPICS.values()))


class Check(Record):
    """A number with a tolerance in its own unit, or words that must match exactly."""

    quantity: str
    expected: float | str
    measured: float | str
    tolerance: float | None = None
    unit: str = ""
    passed: bool

    @property
    def share_of_tolerance(self) -> float | None:
        if isinstance(self.expected, str) or isinstance(self.measured, str) or self.tolerance is None:
            return None
        return abs(self.measured - self.expected) / self.tolerance


class Trial(Record):
    """One form of the phantom, or one model."""

    topic: str
    name: str
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


class Commissioning(Record):
    format_version: Literal[1] = 1
    created_at: datetime
    passed: bool
    machine: dict[str, str]
    versions: dict[str, str]
    trials: tuple[Trial, ...]

    @classmethod
    def of(cls, trials: Iterable[Trial]) -> Commissioning:
        done = tuple(trials)
        return cls(
            created_at=datetime.now().astimezone().replace(microsecond=0),
            passed=all(trial.passed for trial in done),
            machine={"Name": platform.node(), "System": platform.platform(), "Python": platform.python_version()},
            versions={"sequela": __version__} | {name: metadata.version(name) for name in _dependencies()},
            trials=done,
        )

    @property
    def by_topic(self) -> dict[str, list[Trial]]:
        return {one.topic: [trial for trial in self.trials if trial.topic == one.topic] for one in self.trials}


def run_trials() -> Iterator[Trial]:
    yield from model_trials()
    for topic, forms in TOPICS.items():
        for form in forms:
            yield Trial(topic=topic, name=form.name, checks=check_form(form))


def check_form(form: Form) -> tuple[Check, ...]:
    return compare(assess_objects(form.datasets(), form.choices(form.chest())), form.expected)


def assess_objects(datasets: Iterable[Dataset], choices: Choices) -> list[Assessment]:
    """By way of files, as `sequela assess` does it."""
    with tempfile.TemporaryDirectory() as folder:
        write(datasets, Path(folder))
        headers = scan([Path(folder)]).headers
        plans = group(headers, {plan.key: choices for plan in group(headers)})
        return [assess(plan.manifest) if plan.manifest else plan.unassessed() for plan in plans]


def compare(assessments: list[Assessment], expected: Expected) -> tuple[Check, ...]:
    """The first check is always the outcome."""
    wanted = _outcome(expected.status, expected.reasons, expected.needs_confirmation)
    outcomes = [_outcome(one.status, [r.code for r in one.reasons], one.needs_confirmation) for one in assessments]
    checks = [_words("Outcome", wanted, "; ".join(outcomes) or "no plan found")]
    for found in assessments[:1]:
        for name, answer in expected.organs.items():
            checks += _organ_checks(name, answer, found.organs.get(name))
        for name in expected.withheld:
            mean_gy = found.organs[name].mean_gy if name in found.organs else None
            checks.append(_words(f"{name} mean dose", WITHHELD, WITHHELD if mean_gy is None else f"{mean_gy:.2f} Gy"))
        checks += _risk_checks(expected, found.predictions)
    return tuple(checks)


def _outcome(status: str, codes: Iterable[str], needs_confirmation: bool) -> str:
    reasons = ", ".join(sorted(set(codes)))
    return status + (f": {reasons}" if reasons else "") + (" (to be confirmed)" if needs_confirmation else "")


def _organ_checks(name: str, right: Answer, found: StructureDose | None) -> Iterator[Check]:
    for label, field, tolerance, unit in (
        ("volume", "volume_cc", VOLUME_TOLERANCE * right.volume_cc, "cc"),
        ("mean dose", "mean_gy", MEAN_DOSE_TOLERANCE * right.mean_gy, "Gy"),
        ("D95", "d95_gy", D95_TOLERANCE * right.d95_gy, "Gy"),
        ("V20", "v20_pct", V20_TOLERANCE_PCT, "%"),
    ):
        yield _number(f"{name} {label}", getattr(right, field), getattr(found, field, None), tolerance, unit)


def _risk_checks(expected: Expected, predictions: Iterable[Prediction]) -> Iterator[Check]:
    given = {prediction.model: prediction for prediction in predictions if prediction.has_result}
    if expected.risks == "none":
        yield _words("Models with a result", "none", ", ".join(given) or "none")
        return
    # The equations are written out again here, so that a changed model file cannot agree with itself.
    lungs = expected.organs.get("Lungs-GTV") or expected.organs["Lungs"]
    risks = {"lung-quantec-2010": 1 / (1 + math.exp(3.87 - 0.126 * lungs.mean_gy))}
    if expected.risks == "given":
        risks["lung-seppenwoolde-2003"] = NormalDist(30.8, 0.37 * 30.8).cdf(lungs.mean_eqd2_gy)
    label = " (conditional)" if expected.risks == "conditional" else ""
    yield _words(
        "Models with a result",
        ", ".join(model + label for model in sorted([*risks, "lung-appelt-2014"])),
        ", ".join(model + (" (conditional)" if given[model].condition else "") for model in sorted(given)) or "none",
    )
    for model, risk in risks.items():
        yield _number(model, 100 * risk, _percent(given.get(model)), RISK_TOLERANCE_PCT, "%")


def _percent(prediction: Prediction | None) -> float | None:
    return None if prediction is None or prediction.value is None else 100 * prediction.value


def _words(quantity: str, expected: str, measured: str) -> Check:
    return Check(quantity=quantity, expected=expected, measured=measured, passed=expected == measured)


def _number(quantity: str, expected: float, measured: float | None, tolerance: float, unit: str) -> Check:
    return Check(
        quantity=quantity,
        expected=expected,
        measured=WITHHELD if measured is None else measured,
        tolerance=tolerance,
        unit=unit,
        passed=measured is not None and abs(measured - expected) <= tolerance,
    )


def _dependencies() -> list[str]:
    unconditional = [line for line in metadata.requires("sequela") or [] if ";" not in line]
    return sorted(re.split(r"[^\w-]", line)[0] for line in unconditional)


def model_trials() -> Iterator[Trial]:
    for model in published_models():
        given = model.definition
        checks = [
            _number(
                f"{', '.join(f'{gy:g}' for gy in doses_gy)} Gy{label}",
                100 * risk,
                100 * given.probability(doses_gy, given.effect_range(NO_RISK_FACTORS | factors)[0]),
                CHECK_VALUE_TOLERANCE_PCT,
                "%",
            )
            for doses_gy, label, factors, risk in CHECK_VALUES[given.id]
        ]
        yield Trial(topic=MODELS_TOPIC, name=given.id, checks=tuple(checks))
