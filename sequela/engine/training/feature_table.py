"""Features with their bookkeeping, one row for each revision of each plan."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from sequela.engine.features import columns as scheme
from sequela.engine.models.population import Course
from sequela.engine.models.scoring import Floats
from sequela.engine.tables import Table
from sequela.engine.training.outcomes import amounts, extra_headers

_NOT_FEATURES = ("diagnostics_", "Unnamed: ")  # PyRadiomics' notes on a run, and pandas' row numbers


@dataclass(frozen=True)
class PlanRow:
    """`settings` holds each feature set's settings and version. `treated` is None when no one has said."""

    patient_id: str
    plan: str = ""
    revision: int = 1
    treated: bool | None = None
    course: Course = field(default=Course(None, None, None, phantom=False))
    settings: dict[str, str] = field(default_factory=dict)
    label: str = ""


@dataclass(frozen=True)
class FeatureTable:
    """`values` is rows × names, with NaN for what is missing. Extra inputs such as `kl6` may be among the names."""

    source: str
    rows: tuple[PlanRow, ...]
    names: tuple[str, ...]
    values: Floats
    cautions: tuple[str, ...] = ()


def read_features(table: Table, ignored: Collection[str] = ()) -> FeatureTable:
    """Every numeric column but the id, the bookkeeping and the `ignored` ones is a feature."""
    found = {name: header for name in scheme.BOOKKEEPING[1:] if (header := table.find(name))}
    settings = [name for name in table.columns if name.startswith(scheme.SETTINGS_PREFIX)]
    others = {table.key, *found.values(), *settings, *map(table.find, ignored)}
    offered = [name for name in table.columns if name not in others and not name.startswith(_NOT_FEATURES)]
    names, values = table.matrix(offered)
    extras = {header: name for name, header in extra_headers(table).items() if header in names}
    for header in extras:
        amounts(table, header)
    cautions = _unused(sorted(set(offered) - set(names))) if not any(map(scheme.parse, names)) else ()
    rows = _rows(table, found, settings)
    return FeatureTable(table.source, rows, tuple(extras.get(name, name) for name in names), values, cautions)


def _unused(worded: list[str]) -> tuple[str, ...]:
    listed = ", ".join(worded[:6]) + (f" and {len(worded) - 6} more" if len(worded) > 6 else "")
    return (f"Columns of words were not used as features: {listed}. To use one, code it in numbers.",) if worded else ()


def _rows(table: Table, found: dict[str, str], settings_columns: list[str]) -> tuple[PlanRow, ...]:
    nothing = [None] * len(table)
    plan, label, site = (
        table.texts(found[name]) if name in found else nothing for name in (scheme.PLAN, scheme.PLAN_LABEL, scheme.SITE)
    )
    treated, phantom = (table.flags(found[n]) if n in found else nothing for n in (scheme.TREATED, scheme.PHANTOM))
    revision, dose_gy, fractions = (
        np.nan_to_num(table.numbers(found[name])) if name in found else np.zeros(len(table))
        for name in (scheme.REVISION, scheme.COURSE_DOSE_GY, scheme.FRACTIONS)
    )
    settings = {name.removeprefix(scheme.SETTINGS_PREFIX): table.texts(name) for name in settings_columns}
    return tuple(
        PlanRow(
            patient_id,
            plan[row] or "",
            int(revision[row]) or 1,
            treated[row],
            Course(float(dose_gy[row]) or None, int(fractions[row]) or None, site[row] or None, bool(phantom[row])),
            {feature_set: texts[row] for feature_set, texts in settings.items() if texts[row]},
            label[row] or "",
        )
        for row, patient_id in enumerate(table.texts(table.key))
    )
