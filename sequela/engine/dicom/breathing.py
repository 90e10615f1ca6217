"""Which images belong to a 4DCT, and as what. Few scanners use the standard's attribute, so descriptions count too."""

import re
from collections import defaultdict
from itertools import pairwise

from sequela.engine.dicom.ct_series import axial_series, is_gap_free, z_of
from sequela.engine.dicom.headers import Header, Projection
from sequela.engine.dicom.manifest import Phase

_PROJECTIONS: dict[Projection, re.Pattern[str]] = {
    "minimum": re.compile(r"(?<![a-z])(t?min-?ip|min[ _]ip)(?![a-z])", re.IGNORECASE),
    "maximum": re.compile(r"(?<![a-z])(t?mip|max-?ip)(?![a-z])", re.IGNORECASE),
    "average": re.compile(r"(?<![a-z])(average[d]?|averagect|avg|ave|aip|aveip|mean|untag(ged)?)(?![a-z])", re.I),
}
_NUMBER = r"(\d{1,3}(?:\.\d+)?)"
_DEPTH = re.compile(rf"(?<![\d.]){_NUMBER} ?% ?(in|ex)(?![a-z])", re.IGNORECASE)
_PHASE = re.compile(
    rf"(?<![\d.]){_NUMBER} ?%|(?<![a-z\d])(?:phase[ _]?|ct_(?:rp_)?|t(?=\d0))(\d\d?)(?![a-z\d.])", re.IGNORECASE
)
_OTHER_PERCENTS = re.compile(r"(asir(-?v)?|[as]s) ?\d+ ?%|\d+ ?% ?asir|\d+ ?%? ?- ?\d+ ?%", re.IGNORECASE)
_EVEN_WITHIN_PCT = 1.5


def projection_named(*texts: str) -> Projection | None:
    return next((kind for text in texts for kind, pattern in _PROJECTIONS.items() if pattern.search(text)), None)


def phase_named(*texts: str) -> float | None:
    """The percent of the cycle, from full inhalation. A depth of breath, such as `75% Ex`, is converted."""
    for text in texts:
        if (depth := _DEPTH.search(text)) and (percent := float(depth[1])) <= 100:
            return (50 + percent / 2) % 100 if depth[2].lower() == "in" else 50 - percent / 2
        if (phase := _PHASE.search(_OTHER_PERCENTS.sub("", text))) and (percent := float(phase[1] or phase[2])) < 100:
            return percent
    return None


def breathing_cycle(images: list[Header]) -> tuple[Phase, ...]:
    """The one whole cycle among the images of a frame of reference: evenly spread phases with the same slices."""
    by_percent = defaultdict(list)
    for image in images:
        if image.slice and image.slice.phase_pct is not None:
            by_percent[image.slice.phase_pct].append(image)
    by_positions = defaultdict(list)
    for percent, of_phase in sorted(by_percent.items()):
        for slices in filter(is_gap_free, axial_series(of_phase).values()):
            positions = tuple(round(z_of(image), 1) for image in slices)
            by_positions[positions].append(Phase(percent=percent, ct=tuple(slices)))
    cycles = [tuple(phases) for phases in by_positions.values() if _is_whole_cycle(phases)]
    return cycles[0] if len(cycles) == 1 else ()


def _is_whole_cycle(phases: list[Phase]) -> bool:
    percents = [phase.percent for phase in phases]
    steps = [later - earlier for earlier, later in pairwise([*percents, percents[0] + 100])]
    return len(phases) > 1 and all(abs(step - 100 / len(phases)) < _EVEN_WITHIN_PCT for step in steps)
