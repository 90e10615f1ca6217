"""The data file of a model that is an equation: its terms, its population and its card."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from sequela.engine.assessment import Site
from sequela.engine.errors import InputError
from sequela.engine.factors import BUILT_IN, Factor
from sequela.engine.features.metrics import DEFAULT_ALPHA_BETA_GY, parse_metric
from sequela.engine.models.equations import Equation, Recalibration, logistic
from sequela.engine.organs.names import ORGANS
from sequela.engine.record import Record

LUNG_VOLUME = "Lungs-GTV"  # or the nearest to it that is drawn
EACH_PAROTID = "each parotid"
CONTRALATERAL_PAROTID = "contralateral parotid"
_MOST_FACTORS = 32


class DoseTerm(Record):
    """coefficient × metric ^ power."""

    organ: str
    metric: str = "Dmean"
    coefficient: float = 1
    power: float = Field(1, gt=0, le=4)
    alpha_beta_gy: float = Field(DEFAULT_ALPHA_BETA_GY, gt=0)

    @field_validator("organ")
    @classmethod
    def _is_known(cls, organ: str) -> str:
        if organ not in (known := (*ORGANS, EACH_PAROTID, CONTRALATERAL_PAROTID)):
            raise ValueError(f"{organ!r} is not one of {', '.join(known)}")
        return organ

    @field_validator("metric")
    @classmethod
    def _can_be_read(cls, metric: str) -> str:
        try:
            return parse_metric(metric).name
        except InputError as error:
            raise ValueError(str(error)) from None

    def written(self) -> str:
        value = f"{self.metric}({self.organ})"
        value = {1: value, 0.5: f"√{value}"}.get(self.power, f"{value}^{self.power:g}")
        return value if self.coefficient == 1 else f"{self.coefficient:g}·{value}"


class FactorTerm(Record):
    """What each level adds to the logit; any other adds nothing. With `above`, a number's levels are yes and no."""

    factor: str
    above: float | None = None
    coefficients: dict[str, float] = Field(default_factory=dict)
    odds_ratios: dict[str, float] = Field(default_factory=dict)
    excluded: tuple[str, ...] = ()  # levels that the model is not for

    @field_validator("odds_ratios")
    @classmethod
    def _are_positive(cls, ratios: dict[str, float]) -> dict[str, float]:
        if min(ratios.values(), default=1) <= 0:
            raise ValueError("an odds ratio is above 0")
        return ratios

    def levels(self, factor: Factor) -> tuple[str, ...]:
        return ("no", "yes") if self.above is not None else tuple(factor.levels)

    def level_of(self, value: str) -> str:
        return value if self.above is None else "yes" if float(value) > self.above else "no"

    def effect(self, level: str) -> float:
        return self.coefficients.get(level, 0) + math.log(self.odds_ratios.get(level, 1))

    def written(self, factor: Factor) -> list[str]:
        label = factor.label if self.above is None else f"{factor.label} over {self.above:g}"
        effects = {level: f"{value:g}" for level, value in self.coefficients.items()}
        effects |= {level: f"ln {ratio:g}" for level, ratio in self.odds_ratios.items()}
        return [f"{effect} [{label}{'' if level == 'yes' else f': {level}'}]" for level, effect in effects.items()]


class Population(Record):
    """Always adults, treated with photons."""

    sites: tuple[Site, ...] = Field(min_length=1)
    least_course_gy: float = Field(ge=0)
    gy_per_fraction: tuple[float, float]

    @property
    def fraction_sizes(self) -> str:
        return f"{self.gy_per_fraction[0]:g} to {self.gy_per_fraction[1]:g} Gy"

    def written(self) -> str:
        return (
            f"Adults; {' or '.join(self.sites)}; photons; at least {self.least_course_gy:g} Gy, "
            f"in fractions of {self.fraction_sizes}"
        )


class Definition(Record):
    format: Literal[1]
    id: str = Field(pattern=r"^[a-z0-9][a-z0-9.-]{0,63}$")
    title: str
    version: str = "1"
    endpoint: str
    outcome: str
    citation: str
    basis: str
    notes: tuple[str, ...] = ()
    precedence: int = Field(0, ge=0)
    leads_only_with_all_factors: bool = False
    population: Population
    equation: Equation
    doses: tuple[DoseTerm, ...] = Field(min_length=1)
    terms: tuple[FactorTerm, ...] = Field((), max_length=_MOST_FACTORS)
    factors: tuple[Factor, ...] = ()  # those that are not built in
    recalibration: Recalibration | None = None

    @property
    def known_factors(self) -> dict[str, Factor]:
        return {factor.name: factor for factor in (*BUILT_IN, *self.factors)}

    @model_validator(mode="after")
    def _terms_fit_their_factors(self) -> Self:
        if taken := {factor.name for factor in self.factors} & {factor.name for factor in BUILT_IN}:
            raise ValueError(f"{min(taken)} is a built-in factor, so leave it out of [[factors]]")
        for term in self.terms:
            if not (factor := self.known_factors.get(term.factor)):
                raise ValueError(f"the factor {term.factor!r} is not built in, so describe it under [[factors]]")
            if factor.kind == "date" or (factor.kind == "level") != (term.above is None):
                raise ValueError(f"{term.factor} is a {factor.kind}; give `above` for a number, and for nothing else")
            levels = term.levels(factor)
            if strays := {*term.coefficients, *term.odds_ratios, *term.excluded} - set(levels):
                raise ValueError(f"{min(strays)!r} is no level of {term.factor}, which has {', '.join(levels)}")
            if set(levels) == set(term.excluded):
                raise ValueError(f"every level of {term.factor} is excluded")
        return self

    def probability(self, doses: Sequence[float], factor_effect: float = 0) -> float:
        """`doses` are the metrics of the dose terms, in their order."""
        dose = sum(term.coefficient * value**term.power for term, value in zip(self.doses, doses, strict=True))
        logit = self.equation.logit_at(dose) + factor_effect
        return logistic(
            self.recalibration.intercept + self.recalibration.slope * logit if self.recalibration else logit
        )

    def effect_range(self, clinical: Mapping[str, str]) -> tuple[float, float]:
        """The least and the most that the factors add, over the values of those that are unknown."""
        options = [self.effects(term, clinical) for term in self.terms]
        return sum(map(min, options)), sum(map(max, options))

    def effects(self, term: FactorTerm, clinical: Mapping[str, str]) -> set[float]:
        if term.factor in clinical:
            return {term.effect(term.level_of(clinical[term.factor]))}
        levels = term.levels(self.known_factors[term.factor])
        return {term.effect(level) for level in levels if level not in term.excluded}

    def written(self) -> str:
        dose = " + ".join(term.written() for term in self.doses)
        grouped = dose if len(self.doses) == 1 or self.equation.form == "logistic" else f"({dose})"
        effects = [effect for term in self.terms for effect in term.written(self.known_factors[term.factor])]
        text = " + ".join([self.equation.written(grouped), *effects])
        if self.recalibration:
            text += f"; recalibrated to {self.recalibration.intercept:.3f} + {self.recalibration.slope:.3f}·logit"
        return text.replace("+ -", "− ").replace("= -", "= −").replace("to -", "to −")
