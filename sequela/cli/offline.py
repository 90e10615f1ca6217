"""What the commands that read plans from folders share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sequela.cli.terminal.output import tell
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.engine.dicom.manifest import Plan
    from sequela.engine.models.model import Model
    from sequela.engine.organs.names import Aliases

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="DICOM files, or folders to search.")]
ClinicalTable = Annotated[
    Path | None, typer.Option("--clinical", metavar="TABLE", help="CSV or Excel: clinical factors by patient id.")
]
ModelPaths = Annotated[
    list[Path] | None, typer.Option("--model", metavar="DIR", help="A further model's folder or file; repeatable.")
]
_NAMES_SHOWN = 10


def site_setup(config: Path | None, model_paths: Sequence[Path] | None) -> tuple[tuple[Model, ...], Aliases]:
    """The published models with those named on the command line, and the settings file's aliases."""
    from sequela.config import load_settings
    from sequela.engine.models.registry import load_models
    from sequela.engine.organs.names import checked_aliases

    settings = load_settings(config)
    return load_models(model_paths or ()), checked_aliases(settings.aliases)


def find_plans(paths: Sequence[Path], only: Sequence[str] = (), choices: Mapping[str, Any] | None = None) -> list[Plan]:
    """`only` picks plans by label, key or patient id. `choices` are about one plan."""
    from sequela.engine.choices import checked_choices
    from sequela.engine.dicom.folders import looks_like_dicom, scan
    from sequela.engine.dicom.grouping import group

    chosen = checked_choices(choices or {})
    if strays := [path for path in paths if path.is_file() and not looks_like_dicom(path)]:
        tell(f"Skipped {_some([str(path) for path in strays])}: not DICOM.")
    found = scan(paths)
    for message in found.unreadable:
        tell(f"Skipped {message}")
    if not (plans := group(found.headers)):
        kinds = ", ".join(sorted({header.modality for header in found.headers}))
        held = f"only {kinds}" if kinds else "no readable CT, RTSTRUCT, RTDOSE or RTPLAN"
        raise InputError(f"No plan was found in {_some(list(map(str, paths)))}: there is {held}. Include an RTDOSE.")
    if unmatched := [name for name in only if not any(_is_called(plan, name) for plan in plans)]:
        raise InputError(f"No plan is called {unmatched[0]!r}. There are: {_listed(plans)}.")
    plans = [plan for plan in plans if not only or any(_is_called(plan, name) for name in only)]
    if not choices:
        return plans
    if len(plans) > 1:
        raise InputError(f"A choice is about one plan, but there are {_listed(plans)}. Name one with --only.")
    own = [header for header in found.headers if header.patient.id == plans[0].patient.id]
    if absent := set(chosen.uids) - {uid for header in own for uid in (header.uid, header.series_uid)}:
        raise InputError(f"This patient has no object or series with the UID {min(absent)}.")
    return [plan for plan in group(own, {plans[0].key: chosen}) if plan.key == plans[0].key]


def clinical_factors(
    table: Path | None, models: Sequence[Model], patient_ids: Sequence[str]
) -> dict[str, dict[str, str]]:
    from sequela.engine.clinical import read_clinical_table

    if table is None:
        return {}
    factors = read_clinical_table(table, models, tell)
    if absent := [patient for patient in dict.fromkeys(patient_ids) if patient not in factors]:
        alike = {_loosely(patient): patient for patient in factors}
        if near := next((patient for patient in absent if _loosely(patient) in alike), None):
            raise InputError(
                f"{table.name} has the id {alike[_loosely(near)]!r} where the DICOM files have {near!r}. "
                "Write it the same way; in a spreadsheet, format the column as text to keep leading zeros."
            )
        tell(f"{table.name} has no row for {_some(absent)}, whose factors stay unknown.")
    return factors


def _loosely(patient_id: str) -> str:
    return patient_id.casefold().lstrip("0")


def _is_called(plan: Plan, name: str) -> bool:
    return name in (plan.label, plan.key, plan.patient.id)


def _listed(plans: Sequence[Plan]) -> str:
    return _some([f"'{plan.label}' of {plan.patient.id} (key {plan.key})" for plan in plans])


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
