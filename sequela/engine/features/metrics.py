"""DVH metrics by name, and the rule for withholding one when the dose grid misses part of the structure."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from sequela.engine.errors import InputError
from sequela.engine.features.dvh import Dvh, Histogram

DEFAULT_ALPHA_BETA_GY = 3.0
# How closely the two bounds of a partly covered structure must agree.
AGREE_GY, AGREE_DOSE_SHARE, AGREE_POINTS = 0.25, 0.02, 1.0

NAMES = "Dmean, Dmin, Dmax, Dmedian, D95, D0.03cc, V20Gy, V20Gy_cc, gEUD(a), or any of them after EQD2_"

_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"


@dataclass(frozen=True)
class Measured:
    value: float | None
    reason: str | None = None  # why there is none


@dataclass(frozen=True)
class Metric:
    name: str
    unit: Literal["Gy", "%", "cc"]
    read: Callable[[Histogram, float], float]  # from a histogram and the volume in cc
    is_eqd2: bool = False

    def of(self, dvh: Dvh) -> Measured:
        least, most = self.read(dvh.least, dvh.volume_cc), self.read(dvh.most, dvh.volume_cc)
        if math.isnan(most):
            return Measured(None, f"{self.name} needs more volume than the structure's {dvh.volume_cc:.3g} cc.")
        allowed = {
            "Gy": max(AGREE_GY, AGREE_DOSE_SHARE * most),
            "%": AGREE_POINTS,
            "cc": AGREE_POINTS / 100 * dvh.volume_cc,
        }
        if most - least <= allowed[self.unit]:
            return Measured((least + most) / 2)
        return Measured(
            None,
            f"The dose grid covers {percent_covered(dvh)} of the structure, so {self.name} lies anywhere from "
            f"{least:.1f} to {most:.1f} {self.unit}. Enlarge the grid and export the dose again.",
        )


def percent_covered(dvh: Dvh) -> str:
    return f"{dvh.coverage:.0%}" if dvh.coverage < 0.995 else "over 99%"


def parse_metric(name: str) -> Metric:
    """Letter case and spaces do not matter. `EQD2` alone is the mean of each point's EQD2."""
    text = re.sub(r"\s", "", name).lower()
    is_eqd2 = text.startswith("eqd2")
    text = (text.removeprefix("eqd2").lstrip("_:") or "dmean") if is_eqd2 else text
    text = {"dmedian": "d50", "dmin": "d100", "dmax": "d0"}.get(text, text)

    def metric(unit: Literal["Gy", "%", "cc"], read: Callable[[Histogram, float], float]) -> Metric:
        return Metric(name, unit, read, is_eqd2)

    if text == "dmean":
        return metric("Gy", lambda histogram, _: histogram.mean_gy)
    if (found := re.fullmatch(rf"d{_NUMBER}%?", text)) and (percent := float(found[1])) <= 100:
        return metric("Gy", lambda histogram, _: histogram.dose_to_hottest(percent / 100))
    if found := re.fullmatch(rf"d{_NUMBER}cc", text):
        part = float(found[1])
        return metric("Gy", lambda histogram, cc: histogram.dose_to_hottest(part / cc) if part <= cc else math.nan)
    if found := re.fullmatch(rf"v{_NUMBER}(?:gy(?:[_\[(]?(%|pct|cc)[\])]?)?)?", text):
        dose_gy = float(found[1])
        if found[2] == "cc":
            return metric("cc", lambda histogram, cc: cc * histogram.share_at_least(dose_gy))
        return metric("%", lambda histogram, _: 100 * histogram.share_at_least(dose_gy))
    if (found := re.fullmatch(rf"geud[(_]?(?:a=)?(-?){_NUMBER}\)?", text)) and (a := float(found[1] + found[2])):
        return metric("Gy", lambda histogram, _: histogram.geud_gy(a))
    raise InputError(f"'{name}' is not a DVH metric. Use {NAMES}; gEUD needs its exponent, as in gEUD(4).")


def parse_metrics(names: str) -> list[Metric]:
    """A list with commas or semicolons between its names."""
    return [parse_metric(name.strip()) for name in re.split("[,;]", names.strip(",; "))]


def measure(name: str, dvh: Dvh) -> Measured:
    return parse_metric(name).of(dvh)
