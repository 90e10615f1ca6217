"""The lungs on the CT's voxels, and the parts of them that a range of dose picks out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sequela.engine.case import Case
from sequela.engine.features.radiomics import Region, Settings, bounding_box
from sequela.engine.features.radiomics.kernel import Mask
from sequela.engine.features.sets.images import Regions
from sequela.engine.features.voxels import VoxelDose, as_exported, evenly_sliced
from sequela.engine.geometry import Volume
from sequela.engine.structures import Structure

# A region may have this share of its voxels in doubt. They get the dose at the grid's nearest edge.
_DOUBTFUL_SHARE = 0.001


def lacks_lungs(case: Case) -> str | None:
    if not case.lungs:
        return "Both lungs must be drawn."
    return case.lungs.fault.message if case.lungs.fault else None


def lacks_lung_ct(case: Case) -> str | None:
    return lacks_lungs(case) or (None if case.ct_hu else "The planning CT is absent. Send it.")


def lung_ct(case: Case) -> tuple[Structure, Volume]:
    assert case.lungs and case.ct_hu
    return case.lungs.structure, case.ct_hu


@dataclass(frozen=True, eq=False)
class Lungs:
    """A part of the lungs is a flag for each of their voxels, in array order."""

    case: Case
    ct_hu: Volume
    mask: Mask

    @classmethod
    def of(cls, case: Case) -> Lungs:
        structure, ct_hu = lung_ct(case)
        ct_hu = evenly_sliced(ct_hu)
        return cls(case, ct_hu, structure.mask(ct_hu.grid))

    @cached_property
    def dose(self) -> VoxelDose:
        return VoxelDose.of(self.case.dose, self.ct_hu.grid, self.mask)

    def regions(self, parts: dict[str, Mask | None], settings: Settings) -> Regions:
        """None stands for the whole of the lungs."""
        box, spacing_mm = bounding_box(self.mask), self.ct_hu.grid.spacing_mm
        by_name = {}
        for name, part in parts.items():
            mask = self.mask
            if part is not None:
                mask = np.zeros(mask.shape, bool)
                mask[box][self.mask[box]] = part
            by_name[name] = Region(mask, spacing_mm, settings)
        return Regions(as_exported(self.ct_hu), spacing_mm, box, by_name)


def too_doubtful(region: str, doubtful: Mask, voxels: int) -> str | None:
    """Why a region gives no features, if the dose grid leaves too many voxels in doubt."""
    if (count := np.count_nonzero(doubtful)) <= _DOUBTFUL_SHARE * voxels:
        return None
    return (
        f"The dose grid misses {count:,} lung voxels that may belong to the region {region}. "
        "Enlarge the grid and export the dose again."
    )
