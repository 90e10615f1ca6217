"""One scan of each voxel's whole neighbourhood, for both the dependence and the grey-tone difference matrices."""

from dataclasses import dataclass

import numpy as np

from sequela.engine.features.radiomics.binning import GreyLevels
from sequela.engine.features.radiomics.kernel import Array, Floats, Integers, kernel
from sequela.engine.features.radiomics.lanes import LANES, load, store, where, zeros
from sequela.engine.features.radiomics.region import directions

_BATCH_CHUNKS = 64
_BATCH = (_BATCH_CHUNKS + 1) * LANES


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Each array is indexed by grey level − 1. Only voxels of the region count as neighbours."""

    dependences: Floats
    """How many voxels have 0, 1, 2 and so on neighbours of their own level."""
    voxels: Floats
    differences: Floats
    """The sum of |level − the neighbours' mean level|. A voxel with no neighbour adds nothing."""


def scan_neighbours(levels: GreyLevels) -> Neighbours:
    region, settings = levels.region, levels.region.settings
    steps = region.steps(directions(settings.plane_axis, settings.distances))
    columns = 2 * len(steps) + 1
    dependences, gaps = np.zeros((2, levels.highest * columns), np.int64)
    tolerance = min(settings.dependence_tolerance, levels.highest)
    _scan(levels.canvas, region.chunks, steps, tolerance, dependences, gaps, np.empty(3 * _BATCH, np.uint32))
    matrix = dependences.reshape(-1, columns).astype(float)
    return Neighbours(matrix, matrix.sum(axis=1), gaps.reshape(-1, columns)[:, 1:] @ (1 / np.arange(1, columns)))


@kernel
def _scan(
    canvas: Array, chunks: Integers, steps: Integers, tolerance: int, dependences: Array, gaps: Array, batch: Array
) -> None:
    """`gaps[level, n]` sums n·|level − mean| over the voxels with n neighbours, which keeps it in whole numbers."""
    columns = 2 * len(steps) + 1
    for first in range(0, len(chunks), _BATCH_CHUNKS):
        filled = 0
        for chunk in range(first, min(first + _BATCH_CHUNKS, len(chunks))):
            place = chunks[chunk, 0]
            level = load(canvas, place)
            lowest_dependent, highest_dependent = where(level > tolerance, level - tolerance, 1), level + tolerance
            present = total = dependent = zeros()
            for n in range(len(steps)):
                before, after = load(canvas, place - steps[n]), load(canvas, place + steps[n])
                present += (before > 0) + (after > 0)
                total += before + after
                if tolerance:
                    dependent += (lowest_dependent <= before) & (before <= highest_dependent)
                    dependent += (lowest_dependent <= after) & (after <= highest_dependent)
                else:
                    dependent += (before == level) + (after == level)
            row, own = (level - 1) * columns, level * present
            store(batch, filled, row + dependent)
            store(batch, filled + _BATCH, row + present)
            store(batch, filled + 2 * _BATCH, where(own > total, own - total, total - own))
            filled += chunks[chunk, 1]
        for n in range(filled):
            dependences[batch[n]] += 1
            gaps[batch[n + _BATCH]] += batch[n + 2 * _BATCH]
