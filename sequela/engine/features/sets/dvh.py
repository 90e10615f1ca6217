"""The few dose-volume metrics that a trained model is compared with."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from sequela.engine.case import Case
from sequela.engine.features.columns import DOSE_IMAGE, WHOLE_LUNG
from sequela.engine.features.metrics import Measured
from sequela.engine.features.sets.lungs import lacks_lungs
from sequela.engine.features.sets.parotids import lacks_gland
from sequela.engine.features.sets.protocol import FeatureSet, Found, Layout, Request
from sequela.engine.organs.names import PAROTIDS

_LUNGS, _GLANDS = (WHOLE_LUNG, DOSE_IMAGE), ("parotids", DOSE_IMAGE)


@dataclass(frozen=True)
class DoseVolume(FeatureSet):
    name: ClassVar[str] = "dvh"
    version: ClassVar[int] = 1

    def layout(self) -> Layout:
        return {_LUNGS: {"dvh": ("Dmean", "V5Gy", "V10Gy", "V20Gy")}, _GLANDS: {"dvh": ("Dmean",)}}

    def lacks(self, case: Case) -> str | None:
        lungs, glands = lacks_lungs(case), _lacks_glands(case)
        return lungs and glands and f"{lungs} {glands}"

    def measure(self, request: Request) -> Iterator[Found]:
        case = request.case
        if reason := lacks_lungs(case):
            yield Found(_LUNGS, reason=reason)
        elif case.lungs and _LUNGS in request.wanted:
            for name in request.wanted[_LUNGS]["dvh"]:
                yield Found.measured(_LUNGS, "dvh", name, case.measure(case.lungs, name))
        if _GLANDS in request.wanted:
            yield Found.measured(_GLANDS, "dvh", "Dmean", _glands_mean(case))


def _lacks_glands(case: Case) -> str | None:
    return next(filter(None, (lacks_gland(case.organs, name) for name in PAROTIDS)), None)


def _glands_mean(case: Case) -> Measured:
    if reason := _lacks_glands(case):
        return Measured(None, reason)
    integral = volume_cc = 0.0
    for gland in (case.organs[name] for name in PAROTIDS):
        if (mean := case.measure(gland, "Dmean")).value is None:
            return mean
        integral += mean.value * gland.structure.volume_cc
        volume_cc += gland.structure.volume_cc
    return Measured(integral / volume_cc)
