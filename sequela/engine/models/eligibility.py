"""Why a plan gets no number from a model. None of this ever holds a plan."""

from typing import TYPE_CHECKING

from sequela.engine.factors import AGE
from sequela.engine.models.definition import Population
from sequela.engine.models.model import Clinical

if TYPE_CHECKING:
    from sequela.engine.case import Case

ADULT_YEARS = 18
_WHERE = {
    "thorax": "in or between the lungs",
    "breast": "in the breast or chest wall",
    "head and neck": "in the head and neck, level with the parotids or below",
}


def unfit_for_models(case: Case, clinical: Clinical) -> str | None:
    """What rules out every model, published or trained."""
    if AGE in clinical and (age := float(clinical[AGE])) < ADULT_YEARS:
        return f"The patient is {int(age)} years old, and the model is for adults."
    return case.manifest.physical_only


def outside_population(population: Population, case: Case) -> str | None:
    """Names every cause, so that mending one does not just reveal the next."""
    site, course = case.plan.site, case.course
    wanted = f"The model is for a target {', or '.join(_WHERE[one] for one in population.sites)}"
    if site is None:
        return f"{wanted}, and the organs that were found do not place this plan's there."
    causes = [] if site in population.sites else [f"{wanted}; this plan's is {_WHERE[site]}."]
    if not course.reaches(population.least_course_gy):
        causes.append(
            f"The plan gives {course.dose_gy:.3g} Gy, and the model is for whole courses of at least "
            f"{population.least_course_gy:g} Gy."
        )
    if sizes := course.fractions_outside(*population.gy_per_fraction):
        causes.append(
            f"The plan gives {' and '.join(f'{gy:.3g}' for gy in sizes)} Gy a fraction, and the model is for "
            f"{population.fraction_sizes}."
        )
    return " ".join(causes) or None
