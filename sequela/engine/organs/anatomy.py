"""Whether a structure is the organ that its name says. The limits are this project's judgement."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sequela.engine.errors import Reason
from sequela.engine.geometry import Volume
from sequela.engine.organs.names import LUNG_PAIR, LUNG_VOLUMES, LUNGS, PAROTIDS, SUBMANDIBULAR_PAIR
from sequela.engine.organs.organ import Organ
from sequela.engine.structures import Structure

LUNG_HU = (-985, -400)  # of the median
USUAL_CC = {
    **dict.fromkeys(LUNG_PAIR, (400, 5500)),
    **dict.fromkeys(LUNG_VOLUMES, (1000, 10_000)),
    **dict.fromkeys(PAROTIDS, (8, 80)),
    **dict.fromkeys(SUBMANDIBULAR_PAIR, (2, 25)),
    "Heart": (250, 1800),
}
_WIDEST_MM = {**dict.fromkeys(PAROTIDS, 100), **dict.fromkeys(SUBMANDIBULAR_PAIR, 60)}  # from right to left
_OPEN_END_SHARE = 0.1  # of the largest cross-section
_BROAD_END_SHARE, _BEYOND_MM = 0.25, 10
_PAST_MIDLINE_MM = 15
_TISSUE_HU = -300
_MIDDLE_SHARE = 0.08  # two lungs leave the middle tenth of their width nearly empty; one lung fills it


@dataclass(frozen=True)
class Surroundings:
    ct_hu: Volume | None
    landmarks: Mapping[str, Structure]

    @property
    def scan_ends_mm(self) -> tuple[float, float] | None:
        """The centres of the second slice from each end, since the very last is often left without contours."""
        if self.ct_hu:
            return float(self.ct_hu.grid.z_mm[1]), float(self.ct_hu.grid.z_mm[-2])
        if (body := self.landmarks.get("Body")) and len(body.slabs) > 1:
            first, last = body.slabs[1], body.slabs[-2]
            return (first.z_low_mm + first.z_high_mm) / 2, (last.z_low_mm + last.z_high_mm) / 2
        return None

    def midline_mm(self, z_mm: float) -> float | None:
        for name in "SpinalCord", "Body":
            if name in self.landmarks and (slab := self.landmarks[name].slab_at(z_mm)):
                x_mm = slab.edges[0][:, 0]
                return float(x_mm.min() + x_mm.max()) / 2
        if self.ct_hu:
            grid = self.ct_hu.grid
            tissue = (self.ct_hu.values[np.abs(grid.z_mm - z_mm).argmin()] > _TISSUE_HU).sum(axis=0)
            return float(np.average(grid.x_mm, weights=tissue)) if tissue.any() else None
        return None


def side_of(structure: Structure, opposite: Structure | None, around: Surroundings) -> str | None:
    """L or R, where the midline or its opposite leaves no doubt."""
    x_mm, _, z_mm = structure.centroid_mm
    midline_mm = around.midline_mm(z_mm)
    if midline_mm is None and opposite:
        midline_mm = (x_mm + opposite.centroid_mm[0]) / 2
    if midline_mm is None or abs(x_mm - midline_mm) < _PAST_MIDLINE_MM:
        return None
    return "L" if x_mm > midline_mm else "R"


def cut_off(organ: Organ, around: Surroundings) -> Reason | None:
    if not (ends_mm := around.scan_ends_mm):
        return None
    low_mm, high_mm = organ.structure.z_range_mm
    areas = organ.structure.areas_mm2
    for end, reaches, area in ("lower", low_mm < ends_mm[0], areas[0]), ("upper", high_mm > ends_mm[1], areas[-1]):
        if reaches and area > _OPEN_END_SHARE * areas.max():
            return Reason(
                "cut_off",
                f"{organ.name} is cut off by the {end} end of the scan, so its dose figures are withheld. "
                "They need a scan that holds the whole organ.",
            )
    return None


def drawn_in_part(organ: Organ, around: Surroundings) -> Reason | None:
    """A lung tapers at both ends. One that ends on a broad slice, with more lung beyond, was not drawn to its end."""
    if organ.name not in LUNGS or not around.ct_hu:
        return None
    structure = organ.structure
    for end, index, beyond_mm in ("lower", 0, -_BEYOND_MM), ("upper", -1, _BEYOND_MM):
        if structure.areas_mm2[index] < _BROAD_END_SHARE * structure.areas_mm2.max():
            continue
        points_mm = replace(structure, slabs=(structure.slabs[index],)).sketch[0].copy()
        points_mm[:, 2] = structure.z_range_mm[index] + beyond_mm
        hu, covered = around.ct_hu.at(points_mm)
        if (covered & (hu >= LUNG_HU[0]) & (hu <= LUNG_HU[1])).mean() > 0.5:
            return Reason(
                "drawn_in_part",
                f"The CT shows more lung past the {end} end of {_called(organ)}, so its dose figures are withheld. "
                "Draw the whole lung.",
            )
    return None


def wrong_side(organ: Organ, opposite: Organ | None, around: Surroundings) -> Reason | None:
    """The patient's left is +x, in any position."""
    if not organ.name.endswith(("_L", "_R")):
        return None
    x_mm, _, z_mm = organ.structure.centroid_mm
    outward = 1 if organ.name.endswith("_L") else -1
    midline_mm = around.midline_mm(z_mm)
    if midline_mm is not None and (x_mm - midline_mm) * outward < -_PAST_MIDLINE_MM:
        found = f"lies on the patient's {'right' if outward > 0 else 'left'}"
    elif np.ptp(organ.structure.sketch[0][:, 0]) > _WIDEST_MM.get(organ.name, np.inf):
        found = "is so wide that it must hold both sides"
    elif opposite and (x_mm - opposite.structure.centroid_mm[0]) * outward < _PAST_MIDLINE_MM:
        found = f"does not lie to the {'left' if outward > 0 else 'right'} of {_called(opposite)}"
    else:
        return None
    return Reason("wrong_side", f"{_called(organ)} {found}. Correct the names, or choose the ROI of each side.")


def not_lung(organ: Organ, around: Surroundings) -> Reason | None:
    if organ.name not in LUNGS or not around.ct_hu:
        return None
    median_hu = float(np.median(around.ct_hu.at(organ.structure.sketch[0])[0]))
    if LUNG_HU[0] <= median_hu <= LUNG_HU[1]:
        return None
    return Reason(
        "not_lung",
        f"{_called(organ)} has a median of {median_hu:.0f} HU, where lung has {LUNG_HU[0]} to {LUNG_HU[1]}. "
        "Check that the contour is a lung, and that it belongs to this CT.",
    )


def is_one_lung(structure: Structure) -> bool:
    points, shares = structure.sketch
    across = (points[:, 0] - points[:, 0].min()) / np.ptp(points[:, 0])
    return bool(shares[np.abs(across - 0.5) < 0.05].sum() > _MIDDLE_SHARE)


def odd_volume(organ: Organ) -> Reason | None:
    least_cc, most_cc = USUAL_CC.get(organ.name, (0, np.inf))
    if least_cc <= (volume_cc := organ.structure.volume_cc) <= most_cc:
        return None
    return Reason(
        "odd_volume",
        f"{_called(organ)} is {volume_cc:.{0 if volume_cc >= 100 else 1}f} cc, where {least_cc} to {most_cc} cc "
        "is usual. Check its contours.",
    )


def _called(organ: Organ) -> str:
    return organ.name if organ.rois == (organ.name,) else f"{organ.name} ('{' + '.join(organ.rois)}')"
