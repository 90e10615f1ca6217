"""Neighbouring grey-tone difference features.

For each level i that occurs, p is its share of the N voxels, and s its voxels' summed difference from their
neighbours' mean. A flat region has a coarseness of 10⁶ and 0 for the rest, as in PyRadiomics.
"""

from sequela.engine.features.radiomics.kernel import Floats, kernel

NAMES = ("Busyness", "Coarseness", "Complexity", "Contrast", "Strength")


def features(voxels: Floats, differences: Floats) -> dict[str, float]:
    """The features of the voxel counts and the differences s, each indexed by level − 1."""
    levels, total, sum_s, sum_ps, contrast, busyness, complexity, strength = _sums(voxels, differences)
    return {
        "Busyness": sum_ps / busyness if busyness else 0.0,
        "Coarseness": 1 / sum_ps if sum_ps else 1e6,
        "Complexity": complexity / total,
        "Contrast": contrast * sum_s / (total * levels * (levels - 1)) if levels > 1 else 0.0,
        "Strength": strength / sum_s if sum_s else 0.0,
    }


@kernel
def _sums(voxels: Floats, s: Floats) -> tuple[int, float, float, float, float, float, float, float]:
    """The sums over levels, then each feature's sum over all ordered pairs of levels."""
    levels = 0
    total = sum_s = sum_ns = contrast = busyness = complexity = strength = 0.0
    for i in range(len(voxels)):
        if not voxels[i]:
            continue
        levels += 1
        total += voxels[i]
        sum_s += s[i]
        sum_ns += voxels[i] * s[i]
        for j in range(i):
            if voxels[j]:
                apart, both = float(i - j), voxels[i] + voxels[j]
                contrast += 2 * voxels[i] * voxels[j] * apart * apart
                busyness += 2 * abs((i + 1) * voxels[i] - (j + 1) * voxels[j])
                complexity += 2 * apart * (voxels[i] * s[i] + voxels[j] * s[j]) / both
                strength += 2 * both * apart * apart
    return (
        levels,
        total,
        sum_s,
        sum_ns / total,
        contrast / total / total,
        busyness / total,
        complexity,
        strength / total,
    )
