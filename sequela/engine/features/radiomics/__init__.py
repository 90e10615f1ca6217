"""Radiomic features of [z, y, x] arrays, with PyRadiomics' definitions and names.

`extract` does a whole job. For many small images on one mask, make a `Region` once and call `intensity_features`.
`Texture` gives the matrices themselves.
"""

from sequela.engine.features.radiomics.binning import BinCount, Binning, BinWidth
from sequela.engine.features.radiomics.extraction import (
    INTENSITY,
    STANDARD,
    TEXTURE,
    Features,
    Selection,
    extract,
    intensity_features,
    shape_features,
    warm_up,
)
from sequela.engine.features.radiomics.filters import Filter, Original
from sequela.engine.features.radiomics.gaussian import LaplacianOfGaussian
from sequela.engine.features.radiomics.region import Region, Settings, bounding_box
from sequela.engine.features.radiomics.texture import Texture
from sequela.engine.features.radiomics.wavelets import wavelet_bands

__all__ = [
    "INTENSITY",
    "STANDARD",
    "TEXTURE",
    "BinCount",
    "BinWidth",
    "Binning",
    "Features",
    "Filter",
    "LaplacianOfGaussian",
    "Original",
    "Region",
    "Selection",
    "Settings",
    "Texture",
    "bounding_box",
    "extract",
    "intensity_features",
    "shape_features",
    "warm_up",
    "wavelet_bands",
]
