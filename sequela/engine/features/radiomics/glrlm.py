"""Grey-level run-length features. A run is an unbroken line of voxels of one level."""

import numpy as np

from sequela.engine.features.radiomics.kernel import Floats
from sequela.engine.features.radiomics.pairs import Pairs
from sequela.engine.features.radiomics.region import Region
from sequela.engine.features.radiomics.sizes import size_features

NAMES = {
    "GrayLevelNonUniformity": "level_non_uniformity",
    "GrayLevelNonUniformityNormalized": "level_non_uniformity_normalised",
    "GrayLevelVariance": "level_variance",
    "HighGrayLevelRunEmphasis": "high",
    "LongRunEmphasis": "large",
    "LongRunHighGrayLevelEmphasis": "large_high",
    "LongRunLowGrayLevelEmphasis": "large_low",
    "LowGrayLevelRunEmphasis": "low",
    "RunEntropy": "entropy",
    "RunLengthNonUniformity": "size_non_uniformity",
    "RunLengthNonUniformityNormalized": "size_non_uniformity_normalised",
    "RunPercentage": "percentage",
    "RunVariance": "size_variance",
    "ShortRunEmphasis": "small",
    "ShortRunHighGrayLevelEmphasis": "small_high",
    "ShortRunLowGrayLevelEmphasis": "small_low",
}


def features(matrices: Floats) -> dict[str, float]:
    """The mean features of matrices [direction, level − 1, length − 1]. Empty ones are left out."""
    found = size_features(matrices)
    return {name: getattr(found, formula) for name, formula in NAMES.items()}


def stacked_runs(scanned: list[Floats]) -> Floats:
    """Groups of directions as one array, as wide as the longest run."""
    if len(scanned) == 1:
        return scanned[0]
    longest = max(runs.shape[2] for runs in scanned)
    return np.concatenate([np.pad(runs, [(0, 0), (0, 0), (0, longest - runs.shape[2])]) for runs in scanned])


def usable_runs(pairs: Pairs, region: Region) -> Floats:
    """The matrices, emptied in each direction in which the region is one voxel thick: PyRadiomics leaves those out."""
    runs = pairs.runs
    for direction in np.flatnonzero(~runs[:, :, 1:].any(axis=(1, 2))):
        if not pairs.cooccurrences[direction].any() and not region.lines_up(pairs.offsets[direction]):
            runs[direction] = 0
    return runs
