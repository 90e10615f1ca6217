"""The site's models. One is added, then promoted, and only then reaches a report."""

import logging
import time
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from sequela.engine.assessment import ModelCard, Prediction
from sequela.engine.errors import InputError
from sequela.engine.models import registry
from sequela.engine.models.model import Clinical, Model
from sequela.engine.models.published import PublishedModel
from sequela.store import audit
from sequela.store.files import locked, make_folder, write_durably
from sequela.store.tables.cohort import ModelRow
from sequela.workflow.errors import NotFound
from sequela.workflow.node import Node

if TYPE_CHECKING:
    from sequela.engine.case import Case
    from sequela.engine.models.registry import SiteModel

log = logging.getLogger(__name__)

_FOLDER = "models"
# The list of the training patients is not among them, so that erasing a patient leaves nothing behind.
_VALIDATION_FILES = ("validation.pdf", "*.svg")


@dataclass(frozen=True)
class Step:
    what: str
    by: str
    at: float


@dataclass(frozen=True)
class Entry:
    id: str
    state: str  # "built in", "added", "promoted" or "retired"
    leading: bool  # takes the built-in models' place on page one
    card: ModelCard
    history: tuple[Step, ...]


@dataclass(frozen=True)
class _Absent:
    """Stands in for a promoted model that cannot run, so that the report says so."""

    card: ModelCard
    kind: str
    reason: str
    factors: tuple[()] = ()

    def predict(self, case: Case, clinical: Clinical) -> tuple[Prediction, ...]:
        fields = {"model": self.card.id, "kind": self.kind, "endpoint": self.card.endpoint, "reason": self.reason}
        return (Prediction.model_validate(fields),)

    def precedence(self, case: Case, predictions: tuple[Prediction, ...]) -> Literal[0]:
        return 0


def list_models(node: Node | None) -> list[Entry]:
    """The site's own first, last changed first."""
    built_in = [Entry(model.card.id, "built in", False, model.card, ()) for model in registry.published_models()]
    if node is None:
        return built_in
    with node.store.reading() as session:
        return [*map(_entry, session.scalars(select(ModelRow).order_by(ModelRow.changed_at.desc()))), *built_in]


def get_model(node: Node | None, model_id: str) -> Entry:
    """The start of an id will do, if it is only one model's."""
    entries = list_models(node)
    found = [one for one in entries if one.id == model_id] or [one for one in entries if one.id.startswith(model_id)]
    if len(found) == 1 and model_id:
        return found[0]
    ids = ", ".join(entry.id for entry in found or entries)
    raise NotFound(f"{'Several models start with' if found else 'There is no model'} {model_id!r}. Choose from {ids}")


def validation_files(node: Node, model_id: str) -> dict[str, Path]:
    """The report and its plots by file name. A built-in or hand-written model has none."""
    return {file.name: file for file in _validation_in(_folder(node, get_model(node, model_id).id))}


def add_model(node: Node, path: Path, who: str) -> Entry:
    """Copy a model into the data folder. Adding the same one again mends its files and changes nothing else."""
    model, *others = registry.site_models(path)
    if others:
        raise InputError(f"{path} holds {1 + len(others)} model files. Add them one at a time")
    card, folder = model.card, _folder(node, model.card.id)
    if any(card.id == built_in.card.id for built_in in registry.published_models()):
        raise InputError(f"{card.id} is a built-in model's id. Give yours its own, so that reports tell them apart")
    with locked(node.store.root / f"{_FOLDER}.lock"):
        with node.store.reading() as session:
            row = session.get(ModelRow, card.id)
        if row and _differs(model, row, folder):
            raise InputError(f"The node has another model with the id {card.id}. A changed model needs a new id")
        try:
            make_folder(folder)
            for name, source in _files_of(model, path).items():
                write_durably(folder / name, source.read_bytes())
        except OSError as error:
            raise InputError(f"The model cannot be copied to {folder}: {error.strerror} ({error.filename})") from error
        if row is None:
            kind = "probability" if isinstance(model, PublishedModel) else model.trained.kind
            row = ModelRow(id=card.id, card=card.model_dump_json(), kind=kind, history=[])
            with node.store.writing() as session:
                _change(session, row, "added", False, "Added", who)
    return _entry(row)


def promote(node: Node, model_id: str, leading: bool, who: str) -> Entry:
    """Reports made from now on hold its result. Of two that lead one endpoint, the later promoted goes first."""
    model_id = _own(node, model_id).id
    (model,) = registry.site_models(_folder(node, model_id))
    if not isinstance(model, PublishedModel) and not (model.trained.feature_set and model.trained.population.sites):
        raise InputError(
            f"{model_id} was trained on a table that Sequela did not make, so no plan could get a result from it. "
            "Train it on the node's own cohort, or on a table from `sequela features`"
        )
    if leading and model.card.performance and not registry.leads(model):
        raise InputError(
            f"{model_id} cannot lead a report, because its validation does not show it to be better than chance: "
            f"{model.card.performance}. It can be promoted without leading"
        )
    with node.store.writing() as session:
        row = session.get_one(ModelRow, model_id, with_for_update=True)
        _change(session, row, "promoted", leading, "Promoted to lead" if leading else "Promoted", who)
    return _entry(row)


def retire(node: Node, model_id: str, who: str) -> Entry:
    """Its files and the reports that it is in stay."""
    model_id = _own(node, model_id).id
    with node.store.writing() as session:
        row = session.get_one(ModelRow, model_id, with_for_update=True)
        if row.state != "retired":
            _change(session, row, "retired", False, "Retired", who)
    return _entry(row)


def active_models(node: Node, trained_withheld: str | None = None) -> tuple[Model, ...]:
    """The built-in and the promoted ones. With `trained_withheld`, each trained model only gives that reason."""
    with node.store.reading() as session:
        rows = session.scalars(select(ModelRow).filter_by(state="promoted").order_by(ModelRow.changed_at)).all()
    return (*registry.published_models(), *(_active(node, row, trained_withheld) for row in rows))


def warm_up_models(node: Node) -> None:
    """Load the feature kernels if a promoted model needs them."""
    if not all(isinstance(model, PublishedModel | _Absent) for model in active_models(node)):
        from sequela.engine.features import sets

        sets.warm_up()


def _active(node: Node, row: ModelRow, trained_withheld: str | None) -> Model:
    try:
        model = _loaded(_folder(node, row.id), row.leads)
    except InputError as error:
        log.error("The promoted model %s cannot be loaded: %s", row.id, error)
        reason = "Its files on the node are absent or damaged. Add it again with `sequela models add`."
        return _Absent(_entry(row).card, row.kind, reason)
    if trained_withheld and not isinstance(model, PublishedModel):
        return _Absent(model.card, row.kind, trained_withheld)
    return model


@lru_cache(maxsize=32)
def _loaded(folder: Path, leading: bool) -> SiteModel:
    return registry.with_lead(registry.site_models(folder)[0], leading)


def _differs(model: SiteModel, row: ModelRow, folder: Path) -> bool:
    """A trained model's id follows from its content, while a person chooses a model file's."""
    if not isinstance(model, PublishedModel):
        return False
    try:
        return registry.site_models(folder) != [model]
    except InputError:
        return _entry(row).card != model.card


def _folder(node: Node, model_id: str) -> Path:
    return node.store.root / _FOLDER / model_id


def _validation_in(folder: Path) -> list[Path]:
    return [file for pattern in _VALIDATION_FILES for file in sorted(folder.glob(pattern))]


def _files_of(model: SiteModel, path: Path) -> dict[str, Path]:
    folder = path if path.is_dir() else path.parent
    if isinstance(model, PublishedModel):
        files = {registry.EQUATION_FILE: next(path.glob("*.toml")) if path.is_dir() else path}
    else:
        files = {registry.TRAINED_FILE: path / registry.TRAINED_FILE if path.is_dir() else path}
    if model.card.performance and (folder / registry.VALIDATION_FILE).exists():
        files |= {file.name: file for file in (folder / registry.VALIDATION_FILE, *_validation_in(folder))}
    return files


def _own(node: Node, model_id: str) -> Entry:
    entry = get_model(node, model_id)
    if entry.state == "built in":
        raise InputError(f"{entry.id} is built in, and is in every report. Promote your own to lead in its place")
    return entry


def _change(session: Session, row: ModelRow, state: str, leading: bool, what: str, who: str) -> None:
    row.state, row.leads, row.changed_at = state, leading, time.time()
    row.history = [*row.history, asdict(Step(what, who, row.changed_at))]
    session.add(row)
    audit.add(session, who, "change", f"{what}: the model {row.id}")


def _entry(row: ModelRow) -> Entry:
    history = tuple(Step(**step) for step in row.history)
    return Entry(row.id, row.state, row.leads, ModelCard.model_validate_json(row.card), history)
