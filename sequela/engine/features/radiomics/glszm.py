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

_BATCH = 65 * LANES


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
    steps = np.concatenate([[0], region.steps(directions(plane_axis))])
    # A power of two, so that a place on the canvas finds its slot with one AND.
    ring = np.empty(2 << int(steps[-1]).bit_length(), np.uint32)
    parents, sizes, zone_levels = np.empty((3, region.size + LANES), np.uint32)
    batch = np.empty(2 * _BATCH, np.uint32)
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
    chunk = 0
    while chunk < len(chunks):
        # A batch ends before it could overwrite a label in the ring that one of its voxels needs.
        filled, stop = 0, chunks[chunk, 0] + len(ring) // 2 - LANES
        while chunk < len(chunks) and chunks[chunk, 0] <= stop and filled + LANES <= _BATCH:
            place = chunks[chunk, 0]
            level, pattern = load(canvas, place), zeros()
            for n in range(1, len(steps)):
                pattern += pattern + (load(canvas, place - steps[n]) == level)
            store(batch, filled, lane_numbers() + place)
            store(batch, filled + _BATCH, pattern)
            filled += chunks[chunk, 1]
            chunk += 1
        for n in range(0, filled, LANES):
            store(parents, np.int64(labels) + n, lane_numbers() + np.int64(labels) + n)
            store(sizes, np.int64(labels) + n, zeros())
        # The few voxels with a second link come at random, so they are listed without a branch and joined after.
        waiting = np.uint64(0)
        for n in range(filled):
            place, linked = np.int64(batch[n]), np.int64(links[batch[n + _BATCH]])
            levels[labels] = canvas[batch[n]]
            ring[np.uint64(place) & slots] = labels
            label = ring[np.uint64(place - steps[linked & 15]) & slots]
            ring[np.uint64(place) & slots] = label
            sizes[label] += 1
            labels += np.uint64(linked == 0)
            batch[waiting], batch[waiting + np.uint64(_BATCH)] = place, linked >> 4
            waiting += np.uint64(linked > 15)
        for n in range(waiting):
            place, linked = np.int64(batch[n]), np.int64(batch[n + _BATCH])
            label = ring[np.uint64(place) & slots]
            while linked:
                other = ring[np.uint64(place - steps[linked & 15]) & slots]
                while parents[label] != parents[other]:
                    if parents[label] < parents[other]:
                        label, other = other, label
                    above = parents[label]
                    parents[label] = parents[other]
                    label = above
                linked >>= 4
    return int(labels)


@kernel
def _total_sizes(parents: Array, sizes: Array) -> int:
    """Move each label's voxels to its parent, which is never a later label. Returns the largest zone's size."""
    largest = np.uint32(0)
    for label in range(len(parents) - 1, -1, -1):
        size = sizes[label]
        sizes[label] = 0
        sizes[parents[label]] += size
        largest = max(largest, size)
    return int(largest)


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
