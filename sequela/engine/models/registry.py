"""The models that come with Sequela and those in a site's folders, and which of them leads."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from sequela.engine.assessment import Prediction
from sequela.engine.errors import InputError
from sequela.engine.models.definition import Definition
from sequela.engine.models.model import Clinical, Model
from sequela.engine.models.published import PublishedModel

if TYPE_CHECKING:
    from sequela.engine.case import Case
    from sequela.engine.models.site_trained import SiteTrainedModel

    SiteModel = PublishedModel | SiteTrainedModel

LIBRARY = Path(__file__).with_name("library")
MAX_DEFINITION_BYTES = 2**20
# The files of a model's folder. The readers of the first two import SciPy, so they are loaded only when needed.
TRAINED_FILE, VALIDATION_FILE, EQUATION_FILE = "model.json", "validation.json", "model.toml"
LEADING = 100  # a precedence above every built-in model's


@cache
def published_models() -> tuple[PublishedModel, ...]:
    models = (PublishedModel(read_definition(path)) for path in LIBRARY.glob("*.toml"))
    return tuple(sorted(models, key=lambda model: model.definition.id))


def load_models(paths: Iterable[Path] = ()) -> tuple[Model, ...]:
    """The built-in models, and those at these paths."""
    models: list[Model] = [*published_models()]
    for path in paths:
        models += site_models(path)
    ids = [model.card.id for model in models]
    if repeated := [model_id for model_id in ids if ids.count(model_id) > 1]:
        raise InputError(f"Two models have the id {repeated[0]!r}. Give each its own, so that reports tell them apart.")
    return tuple(models)


def site_models(path: Path) -> list[SiteModel]:
    """From a folder that `train` or `recalibrate` wrote, a model file, or a folder of model files.

    A validated model leads its endpoint if it is better than chance. A model file states its own precedence.
    """
    if path.suffix == ".json" or (path / TRAINED_FILE).exists():
        from sequela.engine.models.site_trained import SiteTrainedModel
        from sequela.engine.models.trained import load_trained_model

        trained = load_trained_model(path)
        return [with_lead(SiteTrainedModel(trained), trained.performance.beats_chance)]
    files = sorted(path.glob("*.toml")) if path.is_dir() else [path]
    if not files:
        raise InputError(
            f"{path} holds no model. Give a folder that `sequela train` or `sequela recalibrate` wrote, or a .toml "
            "file in the format of docs/methods.md."
        )
    return [_equation(file) for file in files]


def with_lead(model: SiteModel, leading: bool) -> SiteModel:
    precedence = LEADING if leading else 0
    if isinstance(model, PublishedModel):
        return replace(model, definition=model.definition.model_copy(update={"precedence": precedence}))
    return replace(model, claim=precedence)


def leads(model: SiteModel) -> bool:
    return (model.definition.precedence if isinstance(model, PublishedModel) else model.claim) >= LEADING


def _equation(file: Path) -> SiteModel:
    definition, validation = read_definition(file), file.with_name(VALIDATION_FILE)
    if not (definition.recalibration and validation.exists()):
        return PublishedModel(definition, "site")
    from sequela.engine.models.recalibrated import RecalibratedModel

    model = RecalibratedModel.read(definition, validation)
    return with_lead(model, model.update.performance.beats_chance)


def read_definition(path: Path) -> Definition:
    try:
        if path.stat().st_size > MAX_DEFINITION_BYTES:
            raise InputError(f"{path} is over 1 MiB, which no model file is.")
        return Definition.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"The model file {path} cannot be read: {error.strerror}.") from None
    except ValidationError as error:
        faults = "".join(
            f"\n  {'.'.join(map(str, fault['loc'])) or 'model'}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        raise InputError(f"The model file {path} cannot be used:{faults}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"The model file {path} is not TOML in UTF-8: {error}.") from None


def predict(models: Sequence[Model], case: Case, clinical: Clinical) -> tuple[Prediction, ...]:
    """For each endpoint one model leads: of those with a result if there are any, else to say why there is none."""
    results = [model.predict(case, clinical) for model in models]
    claims: dict[str, list[tuple[bool, int, int]]] = {}
    for place, (model, predictions) in enumerate(zip(models, results, strict=True)):
        if precedence := model.precedence(case, predictions):
            has_result = any(prediction.has_result for prediction in predictions)
            claims.setdefault(model.card.endpoint, []).append((has_result, precedence, place))
    leaders = {max(rivals)[2] for rivals in claims.values()}
    predictions_in_order = sorted(enumerate(results), key=lambda item: (item[0] not in leaders, item[1][0].organ or ""))
    return tuple(
        prediction.model_copy(update={"leading": place in leaders})
        for place, predictions in predictions_in_order
        for prediction in predictions
    )
