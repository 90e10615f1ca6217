"""The lungs' mean dose and V1 to V60, plain and weighted by ventilation, for `ventilation-fcnn`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from sequela.engine.case import Case
from sequela.engine.features.columns import DOSE_IMAGE, WHOLE_LUNG
from sequela.engine.features.metrics import measure
from sequela.engine.features.sets.lungs import lacks_lungs
from sequela.engine.features.sets.protocol import FeatureSet, Found, Layout, Request
from sequela.engine.features.ventilation.maps import Method, NoMap, ventilation_map

_PART = (WHOLE_LUNG, DOSE_IMAGE)
_METRICS = ("Dmean", *(f"V{dose}Gy" for dose in range(1, 61)))


@dataclass(frozen=True)
class DoseFunction(FeatureSet):
    name: ClassVar[str] = "ventilation"
    version: ClassVar[int] = 1
    map: Method = "product"

    def layout(self) -> Layout:
        return {_PART: {"dvh": _METRICS, "dfh": _METRICS}}

    def lacks(self, case: Case) -> str | None:
        return lacks_lungs(case)

    def measure(self, request: Request) -> Iterator[Found]:
        case = request.case
        assert case.lungs
        for family, names in request.wanted[_PART].items():
            try:
                plain = family == "dvh"
                histogram = (
                    case.dvh(case.lungs) if plain else ventilation_map(case, self.map).dose_function_histogram(case)
                )
            except NoMap as error:
                yield Found(_PART, reason=str(error))
            else:
                yield from (Found.measured(_PART, family, name, measure(name, histogram)) for name in names)
