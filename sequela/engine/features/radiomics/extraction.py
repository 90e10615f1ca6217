"""Named features for any number of regions, filtered images and binnings."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat

import numpy as np

from sequela.engine.features.radiomics import first_order, glcm, gldm, glrlm, glszm, ngtdm, shape, shape2d
from sequela.engine.features.radiomics.binning import Binning, BinWidth
from sequela.engine.features.radiomics.filters import Filter, Original
from sequela.engine.features.radiomics.gaussian import LaplacianOfGaussian
from sequela.engine.features.radiomics.kernel import Array, Box, Mask, Spacing
from sequela.engine.features.radiomics.region import DEFAULT_SETTINGS, Region, Settings
from sequela.engine.features.radiomics.texture import Texture
from sequela.engine.features.radiomics.wavelets import wavelet_bands

Selection = Mapping[str, Sequence[str]]
"""Feature names by family."""

TEXTURE: Selection = {
    "glcm": glcm.NAMES,
    "gldm": tuple(gldm.NAMES),
    "glrlm": tuple(glrlm.NAMES),
    "glszm": tuple(glszm.NAMES),
    "ngtdm": ngtdm.NAMES,
}
INTENSITY: Selection = {"firstorder": first_order.NAMES, **TEXTURE}
STANDARD: Selection = {"shape": shape.NAMES, **INTENSITY}
"""PyRadiomics' default 107: 14 of shape, and 93 for each image."""

_EMPTY = "The region holds no voxels."
_ONE_VOXEL = "The region is a single voxel, which has no texture. Draw a larger region or resample more finely."
_NOT_FINITE = "The image holds NaN or infinite values in or near the region. Replace them, or leave them out."
_NOT_PLANAR = "2D shape needs a 2D image, or force2D with a region that lies in one slice."
_TOO_SMALL = (
    "The region's voxels are too few or too scattered to define it. Draw a larger region or resample more finely."
)


@dataclass(frozen=True)
class Features:
    """`values` has every feature asked for. One that is missing is NaN there, and `reasons` says why."""

    values: dict[str, float] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)

    def add(self, prefix: str, names: Sequence[str], suffix: str, found: Mapping[str, float], reason: str) -> None:
        keys, values = _keys(prefix, tuple(names), suffix), [*map(found.get, names, repeat(math.nan))]
        self.values.update(zip(keys, values, strict=True))
        if not math.isfinite(sum(values)):
            for key, value in zip(keys, values, strict=True):
                if not math.isfinite(value):
                    self.values[key], self.reasons[key] = math.nan, reason

    def update(self, other: Features) -> None:
        self.values.update(other.values)
        self.reasons.update(other.reasons)


def extract(
    image: Array,
    masks: Mapping[str, Mask],
    spacing_mm: Spacing,
    *,
    filters: Sequence[Filter] = (Original(),),
    binnings: Sequence[Binning] = (BinWidth(25),),
    wanted: Selection = STANDARD,
    settings: Settings = DEFAULT_SETTINGS,
    threads: int = 1,
) -> dict[str, Features]:
    """The features of each mask, under PyRadiomics' names. Arrays and spacing are in [z, y, x] order.

    Each filter runs once, on the box around all the masks. See `intensity_features` for several binnings.
    """
    regions = {name: Region(mask, spacing_mm, settings) for name, mask in masks.items()}
    box = _box_around([region.box for region in regions.values() if region.size])

    def measure_image(image_filter: Filter) -> list[Features]:
        filtered = image_filter.apply(image, spacing_mm, box) if box else None
        return [
            intensity_features(
                region.values(filtered, box) if filtered is not None and region.size else np.empty(0),
                region,
                binnings,
                wanted,
                prefix=f"{image_filter.name}_",
            )
            for region in regions.values()
        ]

    if not wanted.keys() & INTENSITY.keys():
        filters = ()
    with ThreadPoolExecutor(threads) as pool:
        run = pool.map if threads > 1 else map
        by_image = run(measure_image, filters)
        results = list(run(lambda region: shape_features(region, wanted), regions.values()))
        for by_region in by_image:
            for result, found in zip(results, by_region, strict=True):
                result.update(found)
    return dict(zip(regions, results, strict=True))


def shape_features(region: Region, wanted: Selection = STANDARD) -> Features:
    result = Features()
    if "shape" in wanted:
        found = shape.features(region) if region.size else {}
        result.add("original_shape_", wanted["shape"], "", found, _TOO_SMALL if region.size else _EMPTY)
    if "shape2D" in wanted:
        found = shape2d.features(region) if region.is_planar else {}
        result.add("original_shape2D_", wanted["shape2D"], "", found, _TOO_SMALL if found else _NOT_PLANAR)
    return result


def intensity_features(
    values: Array, region: Region, binnings: Sequence[Binning], wanted: Selection = INTENSITY, prefix: str = ""
) -> Features:
    """First-order and texture features of `region.values(image)`, named like `{prefix}glcm_Contrast`.

    First-order features use the first binning. With several, texture names end in the binning's label: `_bins20`.
    """
    if values.dtype != np.float32:
        values = values.astype(float, copy=False)
    lowest, highest = (values.min(), values.max()) if region.size else (np.float64("nan"),) * 2
    usable = math.isfinite(lowest) and math.isfinite(highest)
    reason = (
        _EMPTY if not region.size else _NOT_FINITE if not usable else _ONE_VOXEL if region.size == 1 else _TOO_SMALL
    )
    edges = [binning.lower_edges(lowest, highest) for binning in binnings] if usable else []
    families = [family for family in wanted if family in TEXTURE]
    result = Features()
    if "firstorder" in wanted:
        found = first_order.features(values, region, edges[0]) if usable else {}
        result.add(f"{prefix}firstorder_", wanted["firstorder"], "", found, reason)
    values = values.astype(float, copy=False)
    for number, binning in enumerate(binnings if families else ()):
        textures = Texture(values, region, edges[number]).features(wanted) if usable and region.size > 1 else {}
        suffix = f"_{binning.label}" if len(binnings) > 1 else ""
        for family in families:
            result.add(f"{prefix}{family}_", wanted[family], suffix, textures.get(family, {}), reason)
    return result


def warm_up() -> None:
    """Compile the kernels, or load them from Numba's cache, so that the first real region does not wait for that."""
    image = np.arange(12.0**3).reshape(12, 12, 12) % 97
    mask = np.zeros(image.shape, bool)
    mask[3:8, 3:8, 3:8] = True
    filters: list[Filter] = [LaplacianOfGaussian(0.2), wavelet_bands()[0]]
    for dtype in (np.int16, np.float32):
        extract(image.astype(dtype), {"cube": mask}, (1.0, 1.0, 1.0), filters=filters)


@lru_cache(maxsize=1024)
def _keys(prefix: str, names: tuple[str, ...], suffix: str) -> tuple[str, ...]:
    return tuple(f"{prefix}{name}{suffix}" for name in names)


def _box_around(boxes: list[Box]) -> Box:
    return tuple(
        slice(min(span.start for span in spans), max(span.stop for span in spans)) for spans in zip(*boxes, strict=True)
    )
