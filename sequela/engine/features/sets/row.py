"""A case as a row of a feature table, and as the inputs of a trained model."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from sequela.engine.case import Case
from sequela.engine.features import columns as scheme
from sequela.engine.features.radiomics import Features
from sequela.engine.features.sets.protocol import NO_FACTORS, FeatureSet
from sequela.engine.features.sets.registry import FEATURE_SETS, feature_set
from sequela.engine.features.ventilation.maps import ct_kind

Cell = str | float | bool | None

_REASONS_SHOWN = 8


@dataclass(frozen=True)
class Row:
    cells: dict[str, Cell]  # the bookkeeping, each set's settings and the entered inputs, in every row alike
    features: Features


def with_dvh(sets: Iterable[FeatureSet]) -> list[FeatureSet]:
    """Each set once, after the `dvh` set that goes with every other."""
    return list({one.name: one for one in (FEATURE_SETS["dvh"], *sets)}.values())


def case_row(
    case: Case,
    sets: Iterable[FeatureSet],
    clinical: Mapping[str, str] = NO_FACTORS,
    threads: int = 1,
    revision: int = 1,
) -> Row:
    sets, features, plan = with_dvh(sets), Features(), case.plan
    for one in sets:
        features.update(one.extract(case, clinical=clinical, threads=threads))
    cells: dict[str, Cell] = {
        scheme.PATIENT_ID: case.patient.id,
        scheme.PLAN: plan.key,
        scheme.PLAN_LABEL: plan.label,
        scheme.REVISION: revision,
        scheme.TREATED: None,
        scheme.PHANTOM: case.patient.is_phantom,
        scheme.COURSE_DOSE_GY: plan.course_dose_gy,
        scheme.FRACTIONS: plan.fractions,
        scheme.SITE: plan.site,
        scheme.CT_KIND: ct_kind(case.manifest),
        scheme.CAUTIONS: " ".join(caution.message for caution in case.cautions),
        scheme.MISSING: _why_missing(features),
        **{scheme.SETTINGS_PREFIX + one.name: one.settings for one in sets},
        **{name: float(clinical[name]) if name in clinical else None for name in scheme.EXTRA_INPUTS},
    }
    return Row(cells, features)


def case_values(
    case: Case,
    wanted: Collection[str],
    settings: Mapping[str, str] = NO_FACTORS,
    clinical: Mapping[str, str] = NO_FACTORS,
) -> Features:
    """The wanted columns of any sets, each set with its `settings` text. Other names, such as `kl6`, are left out."""
    result = Features()
    by_set: dict[str, list[str]] = {}
    for name in wanted:
        if column := scheme.parse(name):
            by_set.setdefault(column.feature_set, []).append(name)
    for set_name, names in by_set.items():
        result.update(feature_set(set_name, settings.get(set_name)).extract(case, names, clinical=clinical))
        for name in set(names) - result.values.keys():
            result.values[name], result.reasons[name] = math.nan, f"The {set_name} set has no feature {name}."
    return result


def _why_missing(features: Features) -> str:
    counts = Counter((name.partition(":")[0], reason) for name, reason in features.reasons.items())
    lines = [f"{count:,} of {name}: {reason}" for (name, reason), count in counts.most_common(_REASONS_SHOWN)]
    return " ".join(lines) + (" And others." if len(counts) > _REASONS_SHOWN else "")
