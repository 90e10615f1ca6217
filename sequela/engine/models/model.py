"""What every model is, published or trained."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

from sequela.engine.assessment import ModelCard, Prediction
from sequela.engine.factors import Factor

if TYPE_CHECKING:
    from sequela.engine.case import Case

Clinical = Mapping[str, str]  # factor name -> value, as `Factor.read` gives it


class Model(Protocol):
    @property
    def card(self) -> ModelCard: ...

    @property
    def factors(self) -> tuple[Factor, ...]:
        """What a person can enter for it."""

    def predict(self, case: Case, clinical: Clinical) -> tuple[Prediction, ...]:
        """One prediction, or one for each gland. A case outside the population gets a reason; it never raises."""

    def precedence(self, case: Case, predictions: tuple[Prediction, ...]) -> int:
        """Its claim to page one: the highest leads its endpoint. 0 never leads; built-in ones are under 100."""
