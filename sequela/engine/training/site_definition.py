"""A recalibrated model as a model file, which a site adds like any other."""

import hashlib
from pathlib import Path

import tomli_w

from sequela.engine.errors import InputError
from sequela.engine.models import equations
from sequela.engine.models.definition import Definition
from sequela.engine.models.registry import published_models, read_definition
from sequela.engine.training.results import Recalibration


def find_definition(name: str) -> Definition:
    """A built-in model's id, or the path of a site's model file."""
    built_in = {model.definition.id: model.definition for model in published_models()}
    if name not in built_in and not name.endswith(".toml"):
        raise InputError(f"There is no model {name!r}. Give a .toml model file, or one of {', '.join(built_in)}.")
    return built_in.get(name) or read_definition(Path(name))


def recalibrated_file(original: Definition, result: Recalibration) -> str:
    update, earlier = result.update, original.recalibration or equations.Recalibration()
    # The validated risks already held any earlier correction, so the new one goes on top of it.
    correction = equations.Recalibration(
        intercept=update.intercept + update.slope * earlier.intercept, slope=update.slope * earlier.slope
    )
    digest = hashlib.sha256(result.to_json().encode()).hexdigest()[:6]
    changes = {
        "id": f"{original.id[:52]}-site-{digest}",
        "title": original.title if original.recalibration else f"{original.title}, recalibrated",
        "outcome": f"{original.outcome} (this site's {result.endpoint})",
        "basis": f"{original.basis} Recalibrated ({update.method}) on this site's outcomes: "
        f"{update.performance.summary}.",
        "notes": (*result.cautions, *(f"Before recalibration: {note}" for note in original.notes)),
        "precedence": 0,
        "recalibration": correction,
    }
    return tomli_w.dumps(original.model_copy(update=changes).model_dump(mode="json", exclude_none=True))
