"""Published dose limits beside a plan's values, for the plans that each was written for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from sequela.engine.assessment import Guidance
from sequela.engine.case import Case
from sequela.engine.models.eligibility import unfit_for_models
from sequela.engine.models.model import Clinical
from sequela.engine.organs.anatomy import odd_volume
from sequela.engine.organs.names import PAROTIDS
from sequela.engine.organs.organ import Organ

_LEAST_COURSE_GY = 40  # beside a boost alone, a limit for the whole course would mislead
_CONVENTIONAL_GY = (1.5, 3)
_HYTEC_FRACTIONS = range(3, 6)
_LEAST_STEREOTACTIC_GY = 6
_WHOLE_ESOPHAGUS_MM = 150


@dataclass(frozen=True)
class Limit:
    source: str
    metric: str
    unit: Literal["Gy", "%"]
    low: float
    high: float | None = None  # of a limit that is itself a range
    remark: str = ""

    def beside(self, case: Case, organ: Organ | None) -> Iterator[Guidance]:
        if not organ or organ.fault or (value := case.measure(organ, self.metric).value) is None:
            return
        bound = (
            f"≤ {self.low:g}–{self.high:g}" if self.high else f"{'≤' if self.source == 'HyTEC' else '<'} {self.low:g}"
        )
        is_within = value <= self.low if bound.startswith("≤") else value < self.low
        yield Guidance(
            source=self.source if case.plan.fractions else f"{self.source}, if about 2 Gy a fraction",
            organ=organ.name,
            metric=self.metric,
            unit=self.unit,
            value=value,
            limit=bound + (" Gy" if self.unit == "Gy" else "%") + self.remark,
            verdict="within" if is_within else "borderline" if self.high and value <= self.high else "above",
        )


QUANTEC_LUNGS = Limit("QUANTEC", "Dmean", "Gy", 20, 23), Limit("QUANTEC", "V20Gy", "%", 30, 35)
HYTEC_LUNGS = Limit("HyTEC", "Dmean", "Gy", 8), Limit("HyTEC", "V20Gy", "%", 10, 15)
HEART = Limit("QUANTEC", "V25Gy", "%", 10)
ESOPHAGUS = Limit("QUANTEC", "Dmean", "Gy", 34)
ONE_PAROTID = Limit("QUANTEC", "Dmean", "Gy", 20, remark=" in one")
BOTH_PAROTIDS = Limit("QUANTEC", "Dmean", "Gy", 25, remark=" in both")

HYTEC_NOTE = "HyTEC names interstitial lung disease as a particular risk, even within its limits."
ONE_LUNG_NOTE = "The published lung limits are for two lungs, so none is shown."
PAROTID_NOTE = "QUANTEC's parotid guidance is met by either limit: one gland under 20 Gy, or both under 25 Gy."


def guidance(case: Case, clinical: Clinical) -> tuple[tuple[Guidance, ...], tuple[str, ...]]:
    """The rows, and the notes that go with them."""
    site, course = case.plan.site, case.course
    if unfit_for_models(case, clinical):
        return (), ()
    if site == "thorax" and case.plan.fractions in _HYTEC_FRACTIONS:
        limits = HYTEC_LUNGS if min(course.fraction_doses_gy) >= _LEAST_STEREOTACTIC_GY else ()
        rows = tuple(_lungs(case, limits))
        return rows, (HYTEC_NOTE,) if rows else ()
    if not course.reaches(_LEAST_COURSE_GY) or course.fractions_outside(*_CONVENTIONAL_GY):
        return (), ()
    if site == "head and neck":
        rows = _parotids(case)
        return rows, (PAROTID_NOTE,) if rows else ()
    if not site:
        return (), ()
    return tuple(_chest(case)), (ONE_LUNG_NOTE,) if case.manifest.choices.pneumonectomy else ()


def _lungs(case: Case, limits: Iterable[Limit]) -> Iterator[Guidance]:
    for limit in () if case.manifest.choices.pneumonectomy else limits:
        yield from limit.beside(case, case.lungs)


def _chest(case: Case) -> Iterator[Guidance]:
    yield from _lungs(case, QUANTEC_LUNGS)
    if (heart := case.organs.get("Heart")) and not odd_volume(heart):
        yield from HEART.beside(case, heart)
    if esophagus := case.organs.get("Esophagus"):
        bottom_mm, top_mm = esophagus.structure.z_range_mm
        if top_mm - bottom_mm >= _WHOLE_ESOPHAGUS_MM:
            yield from ESOPHAGUS.beside(case, esophagus)


def _parotids(case: Case) -> tuple[Guidance, ...]:
    """Either limit is enough, so once one is met the other is not shown as missed."""
    one, both = (
        sorted((row for name in PAROTIDS for row in limit.beside(case, case.organs.get(name))), key=lambda r: r.value)
        for limit in (ONE_PAROTID, BOTH_PAROTIDS)
    )
    if one and one[0].verdict == "within":
        return (one[0],)
    if len(both) == 2 and both[1].verdict == "within":
        return tuple(both)
    return (*one[:1], *both[1:])
