"""The formulas that the run-length, size-zone and dependence families share.

Each of their matrices counts things (runs, zones, voxels) by grey level i and size j. N is their number, and p a
cell's share of it.
"""

from typing import NamedTuple

import numpy as np

from sequela.engine.features.radiomics.distributions import describe, entropy_bits, n_log_n
from sequela.engine.features.radiomics.kernel import Floats, kernel


class SizeFeatures(NamedTuple):
    small: float  # Σ p / j²
    large: float  # Σ p·j²
    low: float  # Σ p / i²
    high: float  # Σ p·i²
    small_low: float
    small_high: float
    large_low: float
    large_high: float
    level_non_uniformity: float  # Σ (a row's sum)² / N
    level_non_uniformity_normalised: float
    size_non_uniformity: float  # Σ (a column's sum)² / N
    size_non_uniformity_normalised: float
    percentage: float  # N over the number of voxels, as a fraction
    level_variance: float
    size_variance: float
    entropy: float


_COUNT = len(SizeFeatures._fields)


def size_features(matrices: Floats, sizes: Floats | None = None) -> SizeFeatures:
    """The mean features of the matrices [direction, i − 1, column] that are not empty, or NaN if all are.

    The columns' sizes are 1, 2, 3... unless given.
    """
    if sizes is None:
        sizes = np.arange(1.0, matrices.shape[2] + 1)
    means = np.zeros(_COUNT)
    _average(matrices, sizes, np.empty(matrices.shape[1]), np.empty(len(sizes)), means)
    return SizeFeatures._make(means.tolist())


@kernel
def _average(matrices: Floats, sizes: Floats, by_level: Floats, by_size: Floats, means: Floats) -> None:
    filled = 0
    for direction in range(len(matrices)):
        by_size[:] = 0
        things = low = high = small_low = small_high = large_low = large_high = information = level_squares = 0.0
        for row in range(len(by_level)):
            in_row = small_in_row = large_in_row = 0.0
            for column in range(len(sizes)):
                count = matrices[direction, row, column]
                if count:
                    by_size[column] += count
                    in_row += count
                    small_in_row += count / (sizes[column] * sizes[column])
                    large_in_row += count * sizes[column] * sizes[column]
                    information += n_log_n(count)
            level_squared = (row + 1.0) * (row + 1.0)
            by_level[row] = in_row
            things += in_row
            level_squares += in_row * in_row
            low += in_row / level_squared
            high += in_row * level_squared
            small_low += small_in_row / level_squared
            small_high += small_in_row * level_squared
            large_low += large_in_row / level_squared
            large_high += large_in_row * level_squared
        if not things:
            continue

        voxels = small = large = size_squares = size_spread = 0.0
        for column in range(len(sizes)):
            count, size = by_size[column], sizes[column]
            voxels += count * size
            small += count / (size * size)
            large += count * size * size
            size_squares += count * count
        for column in range(len(sizes)):
            deviation = sizes[column] - voxels / things
            size_spread += by_size[column] * deviation * deviation

        features = SizeFeatures(
            small=small / things,
            large=large / things,
            low=low / things,
            high=high / things,
            small_low=small_low / things,
            small_high=small_high / things,
            large_low=large_low / things,
            large_high=large_high / things,
            level_non_uniformity=level_squares / things,
            level_non_uniformity_normalised=level_squares / (things * things),
            size_non_uniformity=size_squares / things,
            size_non_uniformity_normalised=size_squares / (things * things),
            percentage=things / voxels,
            level_variance=describe(by_level)[1],
            size_variance=size_spread / things,
            entropy=entropy_bits(things, information),
        )
        filled += 1
        for n in range(_COUNT):
            means[n] += features[n]
    for n in range(_COUNT):
        means[n] /= filled
