"""The 54 features of `dose-thresholds`, after Vallières' definitions, on matrices merged over the 13 directions.

Most are standard features under other names. GLV, RLV and ZSV are not true variances: see `cell_variance`.
"""

import numpy as np

from sequela.engine.features.radiomics import BinCount, Region, Selection, Settings, Texture, first_order
from sequela.engine.features.radiomics.kernel import Array, Floats

MERGED = Settings(weighting="no_weighting")

_HISTOGRAM = (
    *("Energy", "Entropy", "Kurtosis", "Maximum", "Mean", "MeanAbsoluteDeviation", "Median", "Minimum", "Range"),
    *("RootMeanSquared", "Skewness", "StandardDeviation", "Uniformity", "Variance"),
)
_STANDARD_NAMES = {
    "firstorder": {name: name for name in _HISTOGRAM},
    "glcm": {
        "Energy": "JointEnergy",
        "Contrast": "Contrast",
        "Entropy": "JointEntropy",
        "Homogeneity": "Id",
        "Correlation": "Correlation",
        "SumAverage": "SumAverage",
        "Variance": "SumSquares",
        "Dissimilarity": "DifferenceAverage",
        "Autocorrelation": "Autocorrelation",
    },
    "glrlm": {
        "SRE": "ShortRunEmphasis",
        "LRE": "LongRunEmphasis",
        "GLN": "GrayLevelNonUniformityNormalized",
        "RLN": "RunLengthNonUniformityNormalized",
        "RP": "RunPercentage",
        "LGRE": "LowGrayLevelRunEmphasis",
        "HGRE": "HighGrayLevelRunEmphasis",
        "SRLGE": "ShortRunLowGrayLevelEmphasis",
        "SRHGE": "ShortRunHighGrayLevelEmphasis",
        "LRLGE": "LongRunLowGrayLevelEmphasis",
        "LRHGE": "LongRunHighGrayLevelEmphasis",
    },
    "glszm": {
        "SZE": "SmallAreaEmphasis",
        "LZE": "LargeAreaEmphasis",
        "GLN": "GrayLevelNonUniformityNormalized",
        "ZSN": "SizeZoneNonUniformityNormalized",
        "ZP": "ZonePercentage",
        "LGZE": "LowGrayLevelZoneEmphasis",
        "HGZE": "HighGrayLevelZoneEmphasis",
        "SZLGE": "SmallAreaLowGrayLevelEmphasis",
        "SZHGE": "SmallAreaHighGrayLevelEmphasis",
        "LZLGE": "LargeAreaLowGrayLevelEmphasis",
        "LZHGE": "LargeAreaHighGrayLevelEmphasis",
    },
    "ngtdm": {name: name for name in ("Coarseness", "Contrast", "Busyness", "Complexity", "Strength")},
}
_CELL_VARIANCES = {"glrlm": ("GLV", "RLV"), "glszm": ("GLV", "ZSV")}

NAMES: Selection = {family: (*names, *_CELL_VARIANCES.get(family, ())) for family, names in _STANDARD_NAMES.items()}


def features(values: Array, region: Region, levels: int, wanted: Selection = NAMES) -> dict[str, dict[str, float]]:
    """The wanted families of a region with `MERGED` settings. A region with no neighbouring voxels lacks some."""
    edges = BinCount(levels).lower_edges(values.min(), values.max())
    standard = {"firstorder": first_order.features(values, region, edges)} if "firstorder" in wanted else {}
    cells = {}
    if (families := wanted.keys() - {"firstorder"}) and region.size > 1:
        texture = Texture(values, region, edges)
        standard |= texture.features({family: tuple(_STANDARD_NAMES[family].values()) for family in families})
        if standard.get("glrlm"):
            runs = texture.merged_runs()
            cells["glrlm"] = runs, np.arange(1.0, runs.shape[1] + 1)
        if standard.get("glszm"):
            cells["glszm"] = texture.zones.counts, texture.zones.sizes
    found = {
        family: {name: of_family[known_as] for name, known_as in _STANDARD_NAMES[family].items()}
        for family, of_family in standard.items()
        if of_family
    }
    for family, (counts, sizes) in cells.items():
        shares, count = counts / counts.sum(), levels * sizes[counts.any(axis=0)].max()
        by_level, by_size = _CELL_VARIANCES[family]
        found[family][by_level] = cell_variance(shares * np.arange(1, len(shares) + 1)[:, None], count)
        found[family][by_size] = cell_variance(shares * sizes, count)
    return found


def cell_variance(terms: Floats, cells: float) -> float:
    """The variance of i·p or j·p over all cells of the matrix, up to its largest size. Cells not given are zero."""
    return float((terms**2).sum() / cells - (terms.sum() / cells) ** 2)
