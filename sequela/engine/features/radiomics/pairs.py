"""One scan that counts both the co-occurrence and the run-length matrices.

Each voxel looks at the voxel before it in a direction, and adds one to a single cell in its own grey level's row of
a table. If the two levels differ, the column is the other level (0 outside the region): a co-occurrence. If they are
equal, the voxel is the k-th of a run, and the column is `highest + k - 1`: that counts runs of at least k voxels.
The co-occurrence matrix's diagonal and the exact run lengths both follow from those columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sequela.engine.features.radiomics.binning import GreyLevels
from sequela.engine.features.radiomics.kernel import Array, Floats, Integers, kernel
from sequela.engine.features.radiomics.lanes import LANES, lane_numbers, load, running_maximum, store, where

_TABLE_CELLS = 2**24  # Directions are scanned together while their tables fit in 64 MB.
_BATCH_CHUNKS = 256


@dataclass(frozen=True, eq=False)
class Pairs:
    """The matrices of some directions, indexed [direction, grey level − 1, ...]."""

    offsets: Integers
    cooccurrences: Array
    """How often the voxel before, in that direction, has each grey level."""
    runs: Floats
    """How many runs have each length, from 1."""


def scan_pairs(levels: GreyLevels, offsets: Integers) -> Iterator[Pairs]:
    region, highest = levels.region, levels.highest
    shape = highest + 1, highest + max(region.mask.shape) + 1
    together = max(_TABLE_CELLS // (shape[0] * shape[1]), 1)
    ring_size = (region.margin + 1) * region.plane_size
    for first in range(0, len(offsets), together):
        group = offsets[first : first + together]
        tables = np.zeros((len(group), *shape), np.uint32)
        rings = np.empty(len(group) * ring_size, np.uint16)
        cells = np.empty((_BATCH_CHUNKS + 1) * LANES, np.uint32)
        _scan(levels.canvas, region.chunks, region.steps(group), region.margin, tables, rings, cells)
        runs = np.zeros((len(group), highest, _longest_run(tables)))
        _untangle(tables, runs)
        yield Pairs(group, tables[:, 1:, 1 : highest + 1], runs)


@kernel
def _scan(
    canvas: Array, chunks: Integers, steps: Integers, margin: int, tables: Array, rings: Array, cells: Array
) -> None:
    """Each direction has a ring that holds, for the last few planes, how many voxels of its run precede each voxel."""
    highest, columns = tables.shape[1] - 1, tables.shape[2]
    ring_size = len(rings) // len(steps)
    flat = tables.reshape(tables.size)
    batch = np.empty((3, _BATCH_CHUNKS), np.int64)
    places, slots, starts = batch[0], batch[1], batch[2]
    for first in range(0, len(chunks), _BATCH_CHUNKS):
        count, filled = min(_BATCH_CHUNKS, len(chunks) - first), 0
        for n in range(count):
            places[n], slots[n], starts[n] = chunks[first + n, 0], chunks[first + n, 0] % ring_size, filled
            filled += chunks[first + n, 1]
        for direction in range(len(steps)):
            step, ring, table = steps[direction], direction * ring_size, direction * (highest + 1) * columns
            for n in range(count):
                place, slot = places[n], slots[n]
                level, before = load(canvas, place), load(canvas, place - step)
                if step > margin:
                    earlier_slot = slot - step if slot >= step else slot - step + ring_size
                    preceding = where(level == before, load(rings, ring + earlier_slot) + 1, 0)
                elif step > 1:
                    preceding = level == before  # Runs are only wanted between adjacent voxels.
                else:
                    # Along a row the run may start within these lanes, or else go on from the chunk before.
                    start = running_maximum(where(level == before, -1 - rings[ring + slot - 1], lane_numbers()))
                    preceding = lane_numbers() - start
                store(rings, ring + slot, preceding)
                store(cells, starts[n], level * columns + where(level == before, preceding + highest, before) + table)
            for n in range(filled):
                flat[cells[n]] += 1


@kernel
def _longest_run(tables: Array) -> int:
    highest = tables.shape[1] - 1
    longest = 1
    for direction in range(len(tables)):
        for level in range(1, highest + 1):
            while tables[direction, level, highest + longest]:
                longest += 1
    return longest


@kernel
def _untangle(tables: Array, runs: Floats) -> None:
    """Fill in `runs`, and the diagonal of each table's co-occurrence part."""
    highest = tables.shape[1] - 1
    for direction in range(len(tables)):
        for level in range(1, highest + 1):
            at_least = 0
            for column in range(highest + 1):
                at_least += tables[direction, level, column]
            length = 1
            while at_least:
                longer = int(tables[direction, level, highest + length])
                runs[direction, level - 1, length - 1] = at_least - longer
                tables[direction, level, level] += longer
                at_least = longer
                length += 1
