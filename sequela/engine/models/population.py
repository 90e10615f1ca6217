"""The patients that a trained model is for: those like its cohort."""

from dataclasses import dataclass

from sequela.engine.errors import Reason
from sequela.engine.record import Record

# Prescriptions differ by rounding and normalisation, so a cohort treated to exactly 60 Gy still covers 61 Gy.
DOSE_TOLERANCE = 0.05


@dataclass(frozen=True)
class Course:
    """What is known of one patient's treatment."""

    dose_gy: float | None
    fractions: int | None
    site: str | None
    phantom: bool


class CohortPopulation(Record):
    """The ranges are None when the feature table did not record them."""

    course_dose_gy: tuple[float, float] | None
    fraction_dose_gy: tuple[float, float] | None
    sites: tuple[str, ...]
    phantom: bool

    @property
    def summary(self) -> str:
        who = ("Phantoms" if self.phantom else "Patients") + (f" ({', '.join(self.sites)})" if self.sites else "")
        if self.course_dose_gy is None or self.fraction_dose_gy is None:
            return f"{who} with no record of dose and fractionation"
        return f"{who} given {_span(self.course_dose_gy)} at {_span(self.fraction_dose_gy)} per fraction"

    def refusal(self, course: Course) -> Reason | None:
        if self.phantom and not course.phantom:
            return Reason(
                "phantom_trained",
                "This model was trained on phantoms, so it says nothing about a real patient. Retire it, and train "
                "one on real outcomes.",
            )
        if self.course_dose_gy is None or self.fraction_dose_gy is None:
            return Reason(
                "population_unknown",
                "This model's feature table recorded no course dose and fractions, so no plan can be checked against "
                "its cohort. Train it on a table from `sequela features`.",
            )
        if not course.dose_gy or not course.fractions:
            return Reason("fractions_unknown", "This model needs the course dose and the number of fractions.")
        per_fraction_gy = course.dose_gy / course.fractions
        same_site = not self.sites or course.site in self.sites
        if same_site and _near(course.dose_gy, self.course_dose_gy) and _near(per_fraction_gy, self.fraction_dose_gy):
            return None
        return Reason(
            "outside_population",
            f"This plan ({course.site or 'site unknown'}) gives {course.dose_gy:.3g} Gy at {per_fraction_gy:.3g} Gy "
            f"per fraction. The model's cohort: {self.summary}.",
        )


def _near(dose_gy: float, span: tuple[float, float]) -> bool:
    return span[0] * (1 - DOSE_TOLERANCE) <= dose_gy <= span[1] * (1 + DOSE_TOLERANCE)


def _span(span: tuple[float, float]) -> str:
    low, high = (f"{dose:.3g}" for dose in span)
    return f"{low} Gy" if low == high else f"{low} to {high} Gy"
