"""One patient's rows. This is what a worker process runs."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sequela import __version__
from sequela.engine.assess import known_factors
from sequela.engine.case import Case
from sequela.engine.dicom.folders import scan
from sequela.engine.dicom.grouping import group
from sequela.engine.dicom.loading import load_case
from sequela.engine.errors import InputError
from sequela.engine.features.columns import risk_column
from sequela.engine.features.sets import FeatureSet, case_row
from sequela.engine.features.sets.row import Cell
from sequela.engine.geometry import Floats
from sequela.engine.models.registry import predict, published_models

Cells = dict[str, Cell]


@dataclass(frozen=True)
class Job:
    sets: list[FeatureSet]
    aliases: dict[str, tuple[str, ...]]
    patient_id: str = ""
    files: list[tuple[str, int, int]] = field(default_factory=list)  # path, size, and time of the last change
    clinical: Mapping[str, str] = field(default_factory=dict)
    threads: int = 1

    @property
    def fingerprint(self) -> str:
        """Equal for jobs that give the same rows."""
        sets = [(one.name, one.settings) for one in self.sets]
        inputs = __version__, self.files, sets, sorted(self.aliases.items()), sorted(self.clinical.items())
        return hashlib.sha256(repr(inputs).encode()).hexdigest()


@dataclass(frozen=True)
class Outcome:
    rows: list[tuple[Cells, Floats]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # what a person must mend
    remarks: list[str] = field(default_factory=list)


def extract(job: Job) -> Outcome:
    found = scan(Path(path) for path, _, _ in job.files)
    outcome, plans = Outcome(remarks=found.unreadable), group(found.headers)
    if not plans:
        (outcome.left_out if found.headers or found.unreadable else outcome.remarks).append("No RTDOSE was found.")
    for plan in plans:
        if not plan.manifest:
            messages = outcome.remarks if plan.state == "ignored" else outcome.left_out
            messages.append(f"'{plan.label}' has no row. {plan.reasons[0].message}")
            continue
        try:
            case = load_case(plan.manifest, aliases=job.aliases)
            row = case_row(case, job.sets, job.clinical, job.threads)
        except InputError as error:
            outcome.left_out.append(f"'{plan.label}' has no row. {error}")
            continue
        outcome.rows.append((row.cells | _risks(case, job.clinical), np.fromiter(row.features.values.values(), float)))
        misfits = {one.name: reason for one in job.sets if (reason := one.misfit(case))}
        outcome.remarks.extend(f"'{plan.label}' has no {name} features. {reason}" for name, reason in misfits.items())
    return outcome


def _risks(case: Case, clinical: Mapping[str, str]) -> Cells:
    """Empty where a model does not apply, or gives only a range because a factor is unknown."""
    predictions = predict(published_models(), case, known_factors(case, clinical))
    return {risk_column(one.model, one.organ): one.value for one in predictions if one.kind == "probability"}
