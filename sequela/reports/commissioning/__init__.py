"""The commissioning record: a JSON file with every check, and a PDF to sign that carries that file's checksum."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sequela.engine import commissioning
from sequela.engine.commissioning import MODELS_TOPIC, Check, Commissioning, Trial
from sequela.reports.typeset import typeset_pdf

METHOD = (
    "A chest made of boxes lies in a dose that rises along x, y and z, so its volumes, mean doses, D95, V20 and mean "
    "EQD2 have closed forms. It is written as DICOM files in each form listed here, and assessed like any other plan. "
    "Each form must give those answers, or stop for the stated reason. "
    f"Tolerances: volume {commissioning.VOLUME_TOLERANCE:.0%}, mean dose {commissioning.MEAN_DOSE_TOLERANCE:.1%}, "
    f"D95 {commissioning.D95_TOLERANCE:.0%}, V20 {commissioning.V20_TOLERANCE_PCT} percentage points, "
    f"risk {commissioning.RISK_TOLERANCE_PCT} percentage points. "
    "Each published model is also evaluated at check values worked out from its equation. Those are rounded to 0.01%, "
    "so that rounding alone may use up their tolerance."
)


def write_record(record: Commissioning, folder: Path) -> tuple[Path, Path]:
    """The PDF's path and the JSON file's."""
    json_path = folder / f"commissioning-{record.created_at:%Y%m%d-%H%M%S}.json"
    pdf_path = json_path.with_suffix(".pdf")
    content = record.model_dump_json(indent=1).encode()
    json_path.write_bytes(content)
    data = _page_data(record) | {"json_name": json_path.name, "json_sha256": hashlib.sha256(content).hexdigest()}
    pdf_path.write_bytes(typeset_pdf("commissioning/record.typ", data, record.created_at))
    return pdf_path, json_path


def summary(record: Commissioning) -> list[tuple[str, str, str, str, str]]:
    """For each topic: its cases, its checks, the largest error as a share of its tolerance, and the result."""
    rows = []
    for topic, trials in record.by_topic.items():
        checks = [check for trial in trials for check in trial.checks]
        failed = sum(not check.passed for check in checks)
        largest = max(check.share_of_tolerance or 0 for check in checks)
        rows.append(
            (topic, str(len(trials)), str(len(checks)), f"{largest:.0%}", f"{failed} failed" if failed else "pass")
        )
    return rows


def failures(record: Commissioning) -> list[dict[str, Any]]:
    return [row for row in _rows(record.trials) if not row["passed"]]


def _page_data(record: Commissioning) -> dict[str, Any]:
    forms = {topic: trials for topic, trials in record.by_topic.items() if topic != MODELS_TOPIC}
    return {
        "date": f"{record.created_at:%Y-%m-%d %H:%M %Z}",
        "passed": record.passed,
        "check_count": sum(len(trial.checks) for trial in record.trials),
        "machine": record.machine,
        "versions": record.versions,
        "method": METHOD,
        "summary": summary(record),
        "failures": failures(record),
        "models": _rows(record.by_topic[MODELS_TOPIC]),
        "reference": _rows(next(iter(forms.values()))[:1]),
        "forms": {topic: [_form_row(trial) for trial in trials] for topic, trials in forms.items()},
    }


def _rows(trials: Sequence[Trial]) -> list[dict[str, Any]]:
    return [{"case": trial.name} | _row(check) for trial in trials for check in trial.checks]


def _form_row(trial: Trial) -> dict[str, Any]:
    numbers = [check for check in trial.checks if check.share_of_tolerance is not None]
    worst = max(numbers, key=lambda check: check.share_of_tolerance or 0, default=None)
    return {
        "case": trial.name,
        "outcome": _row(trial.checks[0]),
        "worst": worst and _row(worst),
        "count": len(trial.checks),
        "passed": trial.passed,
    }


def _row(check: Check) -> dict[str, Any]:
    def shown(value: float | str) -> str:
        if isinstance(value, str):
            return value.replace("_", " ")  # a reason's code, which must be able to wrap
        decimals = 1 if check.unit == "cc" else 3 if (check.tolerance or 1) < 0.01 else 2
        return f"{value:.{decimals}f} {check.unit}"

    return {
        "quantity": check.quantity,
        "expected": shown(check.expected),
        "measured": shown(check.measured),
        "tolerance": "exact" if check.tolerance is None else f"±{shown(check.tolerance)}",
        "passed": check.passed,
    }
