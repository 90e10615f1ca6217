"""CT texture of the lung above each of four doses, for `radiomics-lasso`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from sequela.engine.case import Case
from sequela.engine.features import vallieres
from sequela.engine.features.radiomics import Region, Selection
from sequela.engine.features.radiomics.kernel import Array, Mask
from sequela.engine.features.sets.images import Wavelet, original_and_wavelets
from sequela.engine.features.sets.lungs import Lungs, lacks_lung_ct, too_doubtful
from sequela.engine.features.sets.protocol import FeatureSet, Found, Layout, Part, Request

_THRESHOLDS_GY = {"LV0": 0, "LV5": 5, "LV10": 10, "LV20": 20}


@dataclass(frozen=True)
class DoseThresholds(FeatureSet):
    name: ClassVar[str] = "dose-thresholds"
    version: ClassVar[int] = 1
    levels: Annotated[int, Field(ge=2, le=1024)] = 32
    wavelet: Wavelet = "coif1"

    def layout(self) -> Layout:
        images = original_and_wavelets(self.wavelet)
        return {(region, image): vallieres.NAMES for region in _THRESHOLDS_GY for image in images}

    def lacks(self, case: Case) -> str | None:
        return lacks_lung_ct(case)

    def measure(self, request: Request) -> Iterator[Found]:
        lungs = Lungs.of(request.case)
        parts: dict[str, Mask | None] = {}
        for name in request.regions:
            dose_gy = _THRESHOLDS_GY[name]
            above = lungs.dose.most_gy > dose_gy
            # Dose fades but does not stop, so lung beside an edge with any dose is above 0 Gy for certain.
            doubtful = above & (lungs.dose.least_gy <= dose_gy) & (dose_gy > 0)
            if reason := too_doubtful(name, doubtful, int(np.count_nonzero(above))):
                yield from (Found(part, reason=reason) for part in request.wanted if part[0] == name)
            else:
                parts[name] = above
        regions = lungs.regions(parts, vallieres.MERGED)
        yield from regions.measured(original_and_wavelets(self.wavelet), request.wanted, self._texture, request.threads)

    def _texture(self, part: Part, values: Array, region: Region, selection: Selection) -> Iterator[Found]:
        yield Found(
            part,
            vallieres.features(
                values if values.dtype.kind == "f" else values.astype(float), region, self.levels, selection
            ),
        )
