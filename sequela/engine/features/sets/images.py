"""Filtering a CT once for each wanted image, and measuring its wanted regions."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from sequela.engine.features.radiomics import (
    Binning,
    Features,
    Filter,
    Original,
    Region,
    Selection,
    intensity_features,
    shape_features,
    wavelet_bands,
)
from sequela.engine.features.radiomics.kernel import Array, Box, Spacing
from sequela.engine.features.sets.protocol import Found, Layout, Part

ORIGINAL = "original"
SHAPE = "shape"

Wavelet = Literal["coif1", "haar", "db2", "sym4"]
Measure = Callable[[Part, Array, Region, Selection], Iterator[Found]]


def original_and_wavelets(wavelet: str) -> dict[str, Filter]:
    return {ORIGINAL: Original(), **{band.name: band for band in wavelet_bands(wavelet)}}


@dataclass(frozen=True, eq=False)
class Regions:
    """`box` holds every region that the set defines, so that a value is the same whatever else is wanted."""

    ct: Array
    spacing_mm: Spacing
    box: Box
    by_name: Mapping[str, Region]

    def measured(
        self, filters: Mapping[str, Filter], wanted: Layout, measure: Measure, threads: int
    ) -> Iterator[Found]:
        regions = {name: region for name, region in self.by_name.items() if region.size}
        for part in wanted:
            if part[0] in self.by_name and part[0] not in regions:
                yield Found(part, reason=f"The region {part[0]} holds no voxels.")

        def of_image(image: str) -> list[Found]:
            found, filtered = [], None
            for name, region in regions.items():
                selection = dict(wanted.get((name, image), {}))
                if shapes := selection.pop(SHAPE, None):
                    found.append(by_family((name, image), shape_features(region, {SHAPE: shapes})))
                if selection:
                    filtered = (
                        filters[image].apply(self.ct, self.spacing_mm, self.box) if filtered is None else filtered
                    )
                    found += measure((name, image), region.values(filtered, self.box), region, selection)
            return found

        with ThreadPoolExecutor(threads) as pool:
            yield from chain.from_iterable((pool.map if threads > 1 else map)(of_image, filters))


def standard(binning: Binning) -> Measure:
    """PyRadiomics' features under one binning."""

    def measure(part: Part, values: Array, region: Region, selection: Selection) -> Iterator[Found]:
        yield by_family(part, intensity_features(values, region, [binning], selection))

    return measure


def by_family(part: Part, features: Features, suffix: str = "") -> Found:
    """From the core's names: `glcm_Contrast` is in the family `glcm` + suffix, `glcm_Contrast_bins20` in `glcm-20`."""
    values: dict[str, dict[str, float]] = {}
    for key, value in features.values.items():
        family, name, *bins = key.removeprefix(f"{ORIGINAL}_").split("_")
        values.setdefault(family + (bins[0].replace("bins", "-") if bins else suffix), {})[name] = value
    return Found(part, values, next(iter(features.reasons.values()), ""))
