"""CT radiomics and dose features of the whole lung and of five bands of dose, for `subregion-ridge`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from sequela.engine.case import Case
from sequela.engine.features import dosiomics
from sequela.engine.features.columns import DOSE_IMAGE, WHOLE_LUNG
from sequela.engine.features.radiomics import (
    INTENSITY,
    STANDARD,
    TEXTURE,
    BinCount,
    BinWidth,
    Features,
    Filter,
    LaplacianOfGaussian,
    Region,
    Selection,
    Settings,
    bounding_box,
    intensity_features,
)
from sequela.engine.features.radiomics.kernel import Array, Mask, Spacing
from sequela.engine.features.sets.images import ORIGINAL, SHAPE, Regions, Wavelet, by_family, original_and_wavelets
from sequela.engine.features.sets.lungs import Lungs, lacks_lung_ct, too_doubtful
from sequela.engine.features.sets.protocol import FeatureSet, Found, Layout, Part, Request, collected, columns_of

_BANDS_GY = {f"{low}-{low + 10}Gy": (low, low + 10) for low in range(0, 50, 10)}
_REGIONS = (WHOLE_LUNG, *_BANDS_GY)
_LOG_SIGMAS_MM = (1, 3, 6)
_BIN_COUNTS = (20, 50, 100, 150, 200)
_FIRST_ORDER: Selection = {"firstorder": INTENSITY["firstorder"]}
_TEXTURE: Selection = {**TEXTURE, "glcm": tuple(name for name in TEXTURE["glcm"] if name not in ("MCC", "SumAverage"))}
_OF_DOSE: Selection = {"moments": dosiomics.MOMENTS, **_FIRST_ORDER, **_TEXTURE, "dvh": dosiomics.DVH_POINTS}


@dataclass(frozen=True)
class Subregions(FeatureSet):
    name: ClassVar[str] = "subregions"
    version: ClassVar[int] = 1
    wavelet: Wavelet = "coif1"
    dose_bin_gy: Annotated[float, Field(ge=0.1, le=25)] = 1.0

    def layout(self) -> Layout:
        binned = {f"{family}-{count}": names for count in _BIN_COUNTS for family, names in _TEXTURE.items()}
        images = {image: {**_FIRST_ORDER, **binned} for image in self._filters()}
        images |= {ORIGINAL: {SHAPE: STANDARD[SHAPE], **images[ORIGINAL]}, DOSE_IMAGE: dict(_OF_DOSE)}
        return {(region, image): selection for region in _REGIONS for image, selection in images.items()}

    def lacks(self, case: Case) -> str | None:
        return lacks_lung_ct(case)

    def measure(self, request: Request) -> Iterator[Found]:
        lungs = Lungs.of(request.case)
        parts: dict[str, Mask | None] = dict.fromkeys(request.regions & {WHOLE_LUNG})
        for name in request.regions - {WHOLE_LUNG}:
            (low, high), least_gy, most_gy = _BANDS_GY[name], lungs.dose.least_gy, lungs.dose.most_gy
            inside = (most_gy >= low) & (most_gy < high)
            doubtful = (most_gy >= low) & (least_gy < high) & ((least_gy < low) | (most_gy >= high))
            if reason := too_doubtful(name, doubtful, int(np.count_nonzero(inside))):
                yield from (Found(part, reason=reason) for part in request.wanted if part[0] == name)
            else:
                parts[name] = inside
        regions = lungs.regions(parts, Settings())
        yield from regions.measured(self._filters(), request.wanted, _of_ct, request.threads)
        for name, part in parts.items():
            if regions.by_name[name].size and (selection := request.wanted.get((name, DOSE_IMAGE))):
                yield from self._of_dose(name, lungs, part, regions.by_name[name], selection)

    def ct_features(self, ct: Array, masks: Mapping[str, Mask], spacing_mm: Spacing, threads: int = 1) -> Features:
        """The 4,610 CT features of each mask. The masks have the regions' names, and `lungs` holds the others."""
        wanted = {part: names for part, names in self.layout().items() if part[0] in masks and part[1] != DOSE_IMAGE}
        by_name = {name: Region(mask, spacing_mm) for name, mask in masks.items()}
        regions = Regions(ct, spacing_mm, bounding_box(masks[WHOLE_LUNG]), by_name)
        return collected(
            columns_of(self.name, wanted), list(regions.measured(self._filters(), wanted, _of_ct, threads))
        )

    def _filters(self) -> dict[str, Filter]:
        logs = {f"log-{sigma}mm": LaplacianOfGaussian(sigma) for sigma in _LOG_SIGMAS_MM}
        return original_and_wavelets(self.wavelet) | logs

    def _of_dose(
        self, name: str, lungs: Lungs, inside: Mask | None, region: Region, wanted: Selection
    ) -> Iterator[Found]:
        part, voxels = (name, DOSE_IMAGE), slice(None) if inside is None else inside
        if reason := too_doubtful(name, ~lungs.dose.covered[voxels], region.size):
            yield Found(part, reason=reason)
            return
        doses_gy = lungs.dose.most_gy[voxels]
        if "moments" in wanted:
            image = np.zeros(region.mask.shape)
            image[region.mask] = doses_gy
            yield Found(part, {"moments": dosiomics.dose_moments(image, region.spacing_mm)})
        if "dvh" in wanted:
            yield Found(part, {"dvh": dosiomics.dvh_points(doses_gy, float(np.prod(region.spacing_mm)) / 1000)})
        if selection := {family: names for family, names in wanted.items() if family in INTENSITY}:
            yield by_family(part, intensity_features(doses_gy, region, [BinWidth(self.dose_bin_gy)], selection))


def _of_ct(part: Part, values: Array, region: Region, wanted: Selection) -> Iterator[Found]:
    """First-order entropy and uniformity use the fewest bins."""
    values = values if values.dtype.kind == "f" else values.astype(float)
    if "firstorder" in wanted:
        yield by_family(part, intensity_features(values, region, [BinCount(_BIN_COUNTS[0])], _FIRST_ORDER))
    if binned := [family.split("-") for family in wanted if family != "firstorder"]:
        binnings = [BinCount(count) for count in sorted({int(count) for _, count in binned})]
        found = intensity_features(values, region, binnings, {family: _TEXTURE[family] for family, _ in binned})
        yield by_family(part, found, f"-{binnings[0].count}")
