"""Grey-level dependence features. A voxel's dependence is 1 plus the number of its neighbours that share its level."""

from sequela.engine.features.radiomics.kernel import Floats
from sequela.engine.features.radiomics.sizes import size_features

NAMES = {
    "DependenceEntropy": "entropy",
    "DependenceNonUniformity": "size_non_uniformity",
    "DependenceNonUniformityNormalized": "size_non_uniformity_normalised",
    "DependenceVariance": "size_variance",
    "GrayLevelNonUniformity": "level_non_uniformity",
    "GrayLevelVariance": "level_variance",
    "HighGrayLevelEmphasis": "high",
    "LargeDependenceEmphasis": "large",
    "LargeDependenceHighGrayLevelEmphasis": "large_high",
    "LargeDependenceLowGrayLevelEmphasis": "large_low",
    "LowGrayLevelEmphasis": "low",
    "SmallDependenceEmphasis": "small",
    "SmallDependenceHighGrayLevelEmphasis": "small_high",
    "SmallDependenceLowGrayLevelEmphasis": "small_low",
}


def features(matrix: Floats) -> dict[str, float]:
    """The features of a matrix [level − 1, dependence − 1]."""
    found = size_features(matrix[None])
    return {name: getattr(found, formula) for name, formula in NAMES.items()}
