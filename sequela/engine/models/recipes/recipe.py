"""What a recipe is: a paper's variants, each a choice of columns and a pipeline, and their settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field, ValidationError
from sklearn.pipeline import Pipeline

from sequela.engine.errors import InputError
from sequela.engine.features.columns import Column
from sequela.engine.record import Record


class Settings(Record):
    """Every recipe's settings start with those of the validation."""

    outer_folds: int = Field(default=5, ge=3, le=10)
    outer_repeats: int = Field(default=3, ge=1, le=100)


@dataclass(frozen=True)
class Variant:
    """`takes` picks from the recipe's feature set. The columns in `adds` follow, in that order."""

    name: str
    title: str
    pipeline: Callable[[Any, int], Pipeline]  # from the recipe's settings and a seed
    takes: Callable[[Column], bool] = lambda column: True
    adds: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recipe:
    """The default variant is the first whose inputs are there. `plain_variants` take any numeric table whole."""

    name: str
    kind: Literal["probability", "quantity"]
    feature_set: str
    mean_dose: str
    citation: str
    settings: type[Settings]
    variants: tuple[Variant, ...]
    plain_variants: tuple[Variant, ...]
    full_search: Mapping[str, object] = field(default_factory=dict)

    def configured(self, changes: Mapping[str, object], *, full_search: bool = False) -> Settings:
        """A change may be text, with commas between a list's entries."""
        lists = {name for name, value in self.settings() if isinstance(value, tuple)}
        changes = {n: v.split(",") if n in lists and isinstance(v, str) else v for n, v in changes.items()}
        try:
            return self.settings.model_validate({**(self.full_search if full_search else {}), **changes})
        except ValidationError as error:
            first = error.errors()[0]
            known = ", ".join(f"{name}={value}" for name, value in self.settings().model_dump(mode="json").items())
            problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
            raise InputError(f"Setting {first['loc'][0]!r} of {self.name}: {problem}. Defaults: {known}.") from None
