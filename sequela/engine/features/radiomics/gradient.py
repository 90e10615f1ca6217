"""The gradient magnitude filter."""

from dataclasses import dataclass

import SimpleITK as sitk

from sequela.engine.features.radiomics.kernel import Array, Box, Spacing
from sequela.engine.features.radiomics.region import relative


@dataclass(frozen=True)
class Gradient:
    """By central differences, per millimetre or per voxel."""

    per_mm: bool = True
    name: str = "gradient"

    def apply(self, image: Array, spacing_mm: Spacing, box: Box) -> Array:
        around = tuple(slice(max(at.start - 1, 0), at.stop + 1) for at in box)
        block = sitk.GetImageFromArray(image[around])
        block.SetSpacing(spacing_mm[::-1])
        magnitude = sitk.GetArrayFromImage(sitk.GradientMagnitude(block, useImageSpacing=self.per_mm))
        return magnitude[relative(box, around)]
