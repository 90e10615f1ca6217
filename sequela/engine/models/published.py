"""A model that is an equation, applied to one case."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal

from sequela.engine.assessment import Curve, DoseResponse, ModelCard, Prediction
from sequela.engine.factors import Factor
from sequela.engine.features.metrics import parse_metric
from sequela.engine.models.definition import CONTRALATERAL_PAROTID, EACH_PAROTID, LUNG_VOLUME, Definition, DoseTerm
from sequela.engine.models.eligibility import outside_population, unfit_for_models
from sequela.engine.models.model import Clinical
from sequela.engine.organs.names import PAROTIDS
from sequela.engine.organs.organ import Organ

if TYPE_CHECKING:
    from sequela.engine.case import Case

_CURVE_POINTS = 81
_LEAST_CURVE_GY = 40
_METRIC_WORDS = {"Dmean": "Mean dose", "EQD2_Dmean": "Mean EQD2"}


class _Withheld(Exception):
    """Why the model gives no number."""


@dataclass(frozen=True)
class _Reading:
    label: str
    value: float
    unit: str


@dataclass(frozen=True)
class PublishedModel:
    definition: Definition
    origin: Literal["published", "site"] = "published"

    @cached_property
    def card(self) -> ModelCard:
        given = self.definition
        shared = given.model_dump(include={"id", "title", "version", "endpoint", "outcome", "citation", "basis"})
        return ModelCard(
            **shared,
            origin=self.origin,
            equation=given.written(),
            population=given.population.written(),
            notes=given.notes,
        )

    @property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(self.definition.known_factors[term.factor] for term in self.definition.terms)

    def predict(self, case: Case, clinical: Clinical) -> tuple[Prediction, ...]:
        reason = (
            unfit_for_models(case, clinical)
            or outside_population(self.definition.population, case)
            or self._excluded(clinical)
        )
        if reason:
            return (self._prediction(reason=reason),)
        glands = PAROTIDS if any(term.organ == EACH_PAROTID for term in self.definition.doses) else (None,)
        return tuple(self._for_gland(case, clinical, gland) for gland in glands)

    def precedence(self, case: Case, predictions: tuple[Prediction, ...]) -> int:
        lacks_factors = self.definition.leads_only_with_all_factors and predictions[0].value is None
        return (
            0 if lacks_factors or case.plan.site not in self.definition.population.sites else self.definition.precedence
        )

    def _prediction(self, **fields: object) -> Prediction:
        return Prediction.model_validate(
            {"model": self.definition.id, "kind": "probability", "endpoint": self.definition.endpoint, **fields}
        )

    def _excluded(self, clinical: Clinical) -> str | None:
        for term, factor in zip(self.definition.terms, self.factors, strict=True):
            if term.factor in clinical and term.level_of(clinical[term.factor]) in term.excluded:
                return f"The model was not made for patients with {factor.label}: {clinical[term.factor]}."
        return None

    def _for_gland(self, case: Case, clinical: Clinical, gland: str | None) -> Prediction:
        given = self.definition
        try:
            readings = [_read(case, term, gland) for term in given.doses]
        except _Withheld as withheld:
            return self._prediction(organ=gland, reason=str(withheld))
        effects = given.effect_range(clinical)
        low, high = (given.probability([reading.value for reading in readings], effect) for effect in effects)
        terms = list(zip(given.terms, self.factors, strict=True))
        assumptions = [
            f"Not for {factor.label}{'' if term.excluded == ('yes',) else ': ' + ' or '.join(term.excluded)}."
            for term, factor in terms
            if term.excluded and term.factor not in clinical
        ]
        notes = []
        if any(term.organ == CONTRALATERAL_PAROTID for term in given.doses):
            notes.append("The parotid with the lower mean dose is taken as the contralateral one.")
        return self._prediction(
            organ=gland,
            value=low if low == high else None,
            range=None if low == high else (low, high),
            condition=None if case.plan.fractions else f"if given in {given.population.fraction_sizes} fractions",
            unknown_factors=[factor.label for term, factor in terms if len(given.effects(term, clinical)) > 1],
            inputs={reading.label: f"{reading.value:.1f} {reading.unit}" for reading in readings}
            | {factor.label.capitalize(): clinical[factor.name] for factor in self.factors if factor.name in clinical},
            assumptions=assumptions,
            notes=notes,
            dose_response=self._dose_response(readings, effects),
        )

    def _dose_response(self, readings: list[_Reading], effects: tuple[float, float]) -> DoseResponse | None:
        """Along the first term's dose, with the others in proportion. A volume does not scale, so it has no curve."""
        first, *others = readings
        if any(reading.unit != "Gy" for reading in readings) or (others and not first.value):
            return None
        ratios = [1.0, *(reading.value / first.value for reading in others)]
        step_gy = max(_LEAST_CURVE_GY, 1.25 * first.value) / (_CURVE_POINTS - 1)

        def curve(effect: float) -> Curve:
            probability = partial(self.definition.probability, factor_effect=effect)
            doses_gy = (n * step_gy for n in range(_CURVE_POINTS))
            return tuple((gy, probability([gy * ratio for ratio in ratios])) for gy in doses_gy)

        axis = first.label + (", others in step" if others else "")
        return DoseResponse(axis=axis, plan_gy=first.value, lowest=curve(effects[0]), highest=curve(effects[1]))


def _read(case: Case, term: DoseTerm, gland: str | None) -> _Reading:
    if term.organ == CONTRALATERAL_PAROTID:
        means = {name: _read(case, DoseTerm(organ=name), None).value for name in PAROTIDS}
        organ = case.organs[min(means, key=means.__getitem__)]
    else:
        organ = _usable(case, gland if gland and term.organ == EACH_PAROTID else term.organ)
    measured = case.measure(organ, term.metric, term.alpha_beta_gy)
    if measured.value is None:
        raise _Withheld(f"{organ.name}: {measured.reason}")
    label = f"{_METRIC_WORDS.get(term.metric, term.metric)} of {organ.name}"
    return _Reading(label, measured.value, parse_metric(term.metric).unit)


def _usable(case: Case, name: str) -> Organ:
    organ = case.lungs if name == LUNG_VOLUME else case.organs.get(name)
    if organ is None:
        needed = {LUNG_VOLUME: "both lungs", "Glnd_Submands": "both submandibular glands"}.get(name, name)
        raise _Withheld(f"The model needs {needed}, which the ROI names do not show. If drawn, choose the ROIs.")
    if organ.fault:
        raise _Withheld(organ.fault.message)
    return organ
