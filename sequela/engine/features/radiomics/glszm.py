"""Grey-level size-zone features. A zone is a connected set of voxels of one level; corners connect."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from sequela.engine.features.radiomics.binning import GreyLevels
from sequela.engine.features.radiomics.kernel import Array, Floats, Integers, kernel
from sequela.engine.features.radiomics.lanes import LANES, lane_numbers, load, store, zeros
from sequela.engine.features.radiomics.region import directions
from sequela.engine.features.radiomics.sizes import size_features

NAMES = {
    "GrayLevelNonUniformity": "level_non_uniformity",
    "GrayLevelNonUniformityNormalized": "level_non_uniformity_normalised",
    "GrayLevelVariance": "level_variance",
    "HighGrayLevelZoneEmphasis": "high",
    "LargeAreaEmphasis": "large",
    "LargeAreaHighGrayLevelEmphasis": "large_high",
    "LargeAreaLowGrayLevelEmphasis": "large_low",
    "LowGrayLevelZoneEmphasis": "low",
    "SizeZoneNonUniformity": "size_non_uniformity",
    "SizeZoneNonUniformityNormalized": "size_non_uniformity_normalised",
    "SmallAreaEmphasis": "small",
    "SmallAreaHighGrayLevelEmphasis": "small_high",
    "SmallAreaLowGrayLevelEmphasis": "small_low",
    "ZoneEntropy": "entropy",
    "ZonePercentage": "percentage",
    "ZoneVariance": "size_variance",
}

_BATCH_CHUNKS = 64
_BATCH = (_BATCH_CHUNKS + 1) * LANES


@dataclass(frozen=True, eq=False)
class Zones:
    counts: Floats
    """Indexed [level − 1, column]."""
    sizes: Floats
    """Each column's zone size in voxels, ascending. Sizes that no zone has get no column."""


def features(zones: Zones) -> dict[str, float]:
    found = size_features(zones.counts[None], zones.sizes)
    return {name: getattr(found, formula) for name, formula in NAMES.items()}


def scan_zones(levels: GreyLevels) -> Zones:
    region = levels.region
    plane_axis = region.settings.plane_axis
    steps = np.concatenate([region.steps(directions(plane_axis)), [0]])
    # A power of two, so that a place on the canvas finds its slot with one AND.
    ring = np.empty(1 << int(steps[-2]).bit_length(), np.uint32)
    parents, sizes, zone_levels = np.empty((3, region.size + 1), np.uint32)
    batch = np.empty(4 * _BATCH, np.uint32)
    links = _links(plane_axis)
    labels = _label(levels.canvas, region.chunks, steps, links, ring, batch, parents, sizes, zone_levels)
    largest = _total_sizes(parents[:labels], sizes[:labels])
    columns, distinct = np.zeros(largest + 1, np.uint16), np.empty(int((2 * region.size) ** 0.5) + 2)
    counts = np.zeros((levels.highest, _number_sizes(sizes[:labels], columns, distinct)))
    _tally(sizes[:labels], zone_levels, columns, counts)
    return Zones(np.ascontiguousarray(counts[:, 1:]), distinct[1 : counts.shape[1]])


@cache
def _links(plane_axis: int | None) -> Array:
    """For each set of earlier neighbours that share a voxel's level, the ones that it must be linked to.

    Neighbours that touch each other are in one zone already, so one of each touching group is enough. A set is a bit
    pattern, first direction highest. Its entry lists directions, four bits each from the lowest, each plus one.
    """
    offsets = directions(plane_axis)
    count = len(offsets)
    bits = 1 << np.arange(count)[::-1]
    touching = (np.abs(offsets[:, None] - offsets).max(axis=2) <= 1) @ bits
    patterns = np.arange(1 << count)
    around = np.bitwise_or.reduce(np.where(patterns[:, None] & bits, touching, 0), axis=1)
    links, unlinked = np.zeros(len(patterns), np.uint32), patterns.copy()
    for direction in reversed(range(count)):
        group = unlinked & bits[direction]
        links = np.where(group, links << 4 | direction + 1, links)
        for _ in range(count):
            group = around[group] & patterns
        unlinked &= ~group
    return links


@kernel
def _label(
    canvas: Array,
    chunks: Integers,
    steps: Integers,
    links: Array,
    ring: Array,
    batch: Array,
    parents: Array,
    sizes: Array,
    levels: Array,
) -> int:
    """Give each voxel an earlier neighbour's label or a new one, and join labels that meet. Returns their number."""
    slots = np.uint64(len(ring) - 1)
    labels = np.uint64(0)
    for first in range(0, len(chunks), _BATCH_CHUNKS):
        filled = 0
        for chunk in range(first, min(first + _BATCH_CHUNKS, len(chunks))):
            place = chunks[chunk, 0]
            level, pattern = load(canvas, place), zeros()
            for n in range(len(steps) - 1):
                pattern += pattern + (load(canvas, place - steps[n]) == level)
            store(batch, filled, lane_numbers() + place)
            store(batch, filled + _BATCH, pattern)
            filled += chunks[chunk, 1]
        for n in range(filled):
            place, linked = np.int64(batch[n]), np.int64(links[batch[n + _BATCH]])
            parents[labels], sizes[labels], levels[labels] = labels, 0, canvas[batch[n]]
            ring[np.uint64(place) & slots] = labels
            label = ring[np.uint64(place - steps[(linked & 15) - 1]) & slots]
            ring[np.uint64(place) & slots] = label
            sizes[label] += 1
            labels += np.uint64(linked == 0)
            linked >>= 4
            while linked:
                other = ring[np.uint64(place - steps[(linked & 15) - 1]) & slots]
                while parents[label] != parents[other]:
                    if parents[label] < parents[other]:
                        label, other = other, label
                    above = parents[label]
                    parents[label] = parents[other]
                    label = above
                linked >>= 4
    return np.int64(labels)


@kernel
def _total_sizes(parents: Array, sizes: Array) -> int:
    """Move each label's voxels to its parent, which is never a later label. Returns the largest zone's size."""
    largest = np.uint32(0)
    for label in range(len(parents) - 1, -1, -1):
        size = sizes[label]
        sizes[label] = 0
        sizes[parents[label]] += size
        largest = max(largest, size)
    return largest


@kernel
def _number_sizes(sizes: Array, columns: Array, distinct: Floats) -> int:
    """Give a column to each size that occurs. Column 0 takes the labels that were emptied."""
    for label in range(len(sizes)):
        columns[sizes[label]] = 1
    columns[0] = 0
    used = 1
    for size in range(1, len(columns)):
        if columns[size]:
            columns[size], distinct[used] = used, size
            used += 1
    return used


@kernel
def _tally(sizes: Array, levels: Array, columns: Array, counts: Floats) -> None:
    for label in range(len(sizes)):
        counts[np.uint32(levels[label] - 1), columns[sizes[label]]] += 1
