"""A trained model applied to one case."""

import logging
import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from sequela.engine.assessment import Driver, ModelCard, Prediction
from sequela.engine.errors import InputError, Reason
from sequela.engine.factors import BUILT_IN, Factor
from sequela.engine.features import columns as scheme
from sequela.engine.models.eligibility import unfit_for_models
from sequela.engine.models.model import Clinical
from sequela.engine.models.population import DOSE_TOLERANCE, Course
from sequela.engine.models.trained import TrainedModel, TrainedPrediction
from sequela.engine.organs.names import PAROTIDS

if TYPE_CHECKING:
    from sequela.engine.case import Case
    from sequela.engine.features.sets import Features

log = logging.getLogger(__name__)

# A site's model takes a published one's place only if its outcome's name says that they predict the same thing.
_ENDPOINTS = {
    "Pneumonitis": r"pneumonit|\brp\b",
    "Saliva amount": r"saliva",
    "Dry mouth": r"xerostom|dry ?mouth",
}
_UNIT = re.compile(r" (ml/min|g/min|ml|mg|g)$", re.IGNORECASE)


@dataclass(frozen=True)
class SiteTrainedModel:
    trained: TrainedModel
    claim: int = 0  # to page one

    @cached_property
    def card(self) -> ModelCard:
        trained, gain = self.trained, self.trained.gain_over_mean_dose
        basis = f"Nested cross-validation on this site's outcomes: {trained.performance.summary}."
        if gain:
            basis += (
                f" Gain over mean dose alone: {gain.value:+.2f} ({gain.interval[0]:+.2f} to {gain.interval[1]:+.2f})."
            )
        return ModelCard(
            id=trained.id,
            title=f"{trained.recipe} ({trained.variant})" + (", trained on phantoms" * trained.population.phantom),
            version=trained.id.rpartition("-")[2],
            origin="site",
            endpoint=next(
                (name for name, words in _ENDPOINTS.items() if re.search(words, self._outcome.casefold())),
                self._outcome.partition(" ≥")[0],
            ),
            outcome=_UNIT.sub(r" (\1)", self._outcome) + ", as this site records it",
            equation=f"Fitted to {len(trained.inputs)} input{'s' * (len(trained.inputs) > 1)} by the recipe "
            f"{trained.recipe}, with seed {trained.seed}",
            population=trained.population.summary,
            citation=trained.citation,
            basis=basis,
            performance=trained.performance.summary,
            notes=trained.cautions,
        )

    @property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(factor for factor in BUILT_IN if factor.name in self.trained.extra_inputs)

    def predict(self, case: Case, clinical: Clinical) -> tuple[Prediction, ...]:
        try:
            if reason := unfit_for_models(case, clinical) or self._outside_cohort(case) or self._organ_fault(case):
                return (self._prediction(reason=reason),)
            return (self._result(case, clinical),)
        except InputError as error:
            return (self._prediction(reason=str(error)),)
        except Exception as error:  # the plan must still get its report
            log.exception("The model %s hit a fault in Sequela", self.card.id)
            return (self._prediction(reason=f"Sequela failed with {type(error).__name__}; the log shows where."),)

    def precedence(self, case: Case, predictions: tuple[Prediction, ...]) -> int:
        return self.claim if case.plan.site in self.trained.population.sites or predictions[0].has_result else 0

    @property
    def _outcome(self) -> str:
        words = " ".join(re.sub(r"[_()\[\]]", " ", self.trained.endpoint).split())
        return words[:1].upper() + words[1:]

    def _prediction(self, **fields: object) -> Prediction:
        shared = {"model": self.card.id, "kind": self.trained.kind, "endpoint": self.card.endpoint}
        return Prediction.model_validate(shared | fields)

    def _outside_cohort(self, case: Case) -> str | None:
        plan, population = case.plan, self.trained.population
        course = Course(plan.course_dose_gy, plan.fractions, plan.site, case.patient.is_phantom)
        if reason := self.trained.refusal(course, self.trained.feature_settings):
            return reason.message
        # A course's mean fraction can be like the cohort's while its boost's is not.
        assert population.fraction_dose_gy
        low_gy, high_gy = population.fraction_dose_gy
        if sizes := case.course.fractions_outside(low_gy * (1 - DOSE_TOLERANCE), high_gy * (1 + DOSE_TOLERANCE)):
            return f"Part of this course gives {sizes[0]:.3g} Gy a fraction. The model's cohort: {population.summary}."
        return None

    def _organ_fault(self, case: Case) -> str | None:
        organs = [case.organs.get(name) for name in PAROTIDS] if self._is_of_parotids else [case.lungs]
        return next((organ.fault.message for organ in organs if organ and organ.fault), None)

    @property
    def _is_of_parotids(self) -> bool:
        return self.trained.feature_set == "parotids"

    def _result(self, case: Case, clinical: Clinical) -> Prediction:
        from sequela.engine.features.sets import case_values  # slow to import, and listing models needs none of it

        trained = self.trained
        lacking = [
            f"The model needs {factor.label}: enter it as the clinical factor {factor.name}."
            for factor in self.factors
            if factor.name not in clinical
        ]
        if lacking and not trained.needs_repeat_ct:
            return self._prediction(reason=" ".join(lacking))
        features = case_values(case, trained.columns, trained.feature_settings, clinical)
        of_repeat = list(filter(scheme.from_repeat_scan, trained.columns))
        if of_repeat and all(name in features.reasons for name in of_repeat):
            lacking.append(f"The model needs the repeat CT. {features.reasons[of_repeat[0]]}")
        if lacking:
            return self._prediction(reason=" ".join(lacking))
        entered = {name: float(clinical[name]) for name in trained.extra_inputs}
        result = trained.predict(features.values | entered)
        if features.reasons and not self._gaps_are_usual(case, features, result):
            return self._prediction(reason=_why_missing(features))
        if isinstance(result, Reason):
            return self._prediction(reason=result.message)
        notes = {
            "Validation does not show that this model is better than chance.": not trained.performance.beats_chance,
            f"{_why_missing(features)} The cohort's median stood in.": bool(result.filled),
            "No one input, set to the cohort's median, would change this result.": not result.drivers,
        }
        unit = _UNIT.search(self._outcome.casefold()) if trained.kind == "quantity" else None
        return self._prediction(
            value=result.value,
            interval=result.interval,
            unit=unit and unit[1],
            inputs={described(name): clinical[name] for name in trained.extra_inputs},
            notes=[note for note, is_due in notes.items() if is_due],
            drivers=[
                Driver(name=described(driver.column), value=driver.value, contribution=driver.effect)
                for driver in result.drivers
                if math.isfinite(driver.value)
            ],
        )

    def _gaps_are_usual(self, case: Case, features: Features, result: TrainedPrediction | Reason) -> bool:
        """The cohort's median may stand in for an empty band of dose, but not for a gland or a dose that is unknown."""
        if isinstance(result, Reason):
            return result.code != "feature_missing"
        own = (name for name in features.values if name.startswith(f"{self.trained.feature_set}:"))
        if self._is_of_parotids or case.lungs is None or all(name in features.reasons for name in own):
            return False
        return case.dvh(case.lungs).coverage == 1


def described(name: str) -> str:
    """An input's name as a report shows it."""
    if (column := scheme.parse(name)) is None:
        return scheme.EXTRA_INPUTS.get(name, "the change in the saliva amount").removeprefix("the ")
    region = f"{column.region} parotid" if column.feature_set == "parotids" else column.region
    region = re.sub(r"^(\d+)-(\d+)Gy$", r"lung at \1–\2 Gy", re.sub(r"^LV(\d+)$", r"lung above \1 Gy", region))
    if column.family in ("dvh", "dfh"):
        return f"{column.name} of {region}" + (", weighted by ventilation" if column.family == "dfh" else "")
    return f"{column.name} of {region} ({column.family}, {column.image})"


def _why_missing(features: Features) -> str:
    reasons = " ".join(list(dict.fromkeys(features.reasons.values()))[:3])
    return f"{len(features.reasons)} of the model's {len(features.values)} features have no value. {reasons}"
