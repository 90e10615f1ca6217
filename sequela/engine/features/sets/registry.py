"""The feature sets by name."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from sequela.engine.errors import InputError
from sequela.engine.features import radiomics
from sequela.engine.features.betti import betti_features
from sequela.engine.features.sets.betti import Betti
from sequela.engine.features.sets.dose_thresholds import DoseThresholds
from sequela.engine.features.sets.dvh import DoseVolume
from sequela.engine.features.sets.parotids import Parotids
from sequela.engine.features.sets.protocol import FeatureSet
from sequela.engine.features.sets.subregions import Subregions
from sequela.engine.features.sets.ventilation import DoseFunction

FEATURE_SETS: Mapping[str, FeatureSet] = {
    one.name: one for one in (DoseVolume(), DoseFunction(), DoseThresholds(), Parotids(), Betti(), Subregions())
}


def feature_set(name: str, settings: str | Mapping[str, Any] | None = None) -> FeatureSet:
    """`settings` is a set's own `settings` text, or some values in place of the defaults."""
    if (default := FEATURE_SETS.get(name)) is None:
        raise InputError(f"There is no feature set {name!r}. Choose from {', '.join(FEATURE_SETS)}.")
    given = _parsed(name, settings) if isinstance(settings, str) else dict(settings or {})
    if (version := given.pop("version", default.version)) != default.version:
        raise InputError(
            f"These settings are for version {version} of the {name} features, and this Sequela computes version "
            f"{default.version}. Extract the features and train again."
        )
    known = asdict(default)
    if unknown := sorted(given.keys() - known.keys()):
        raise InputError(f"The {name} set has no setting {unknown[0]!r}. It has: {', '.join(known) or 'none'}.")
    try:
        return TypeAdapter(type(default)).validate_python(known | given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"The setting {'.'.join([name, *map(str, problem['loc'])])} is wrong: {problem['msg']}."
        ) from None


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache."""
    radiomics.warm_up()
    betti_features([np.zeros((4, 4), np.uint8)], [np.ones((4, 4), bool)])


def _parsed(name: str, text: str) -> dict[str, Any]:
    try:
        return {**json.loads(text or "{}")}
    except ValueError, TypeError:
        raise InputError(f"{text[:80]!r} is not the settings of the {name} features. Extract them again.") from None
