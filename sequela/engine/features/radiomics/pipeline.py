"""From an image, a mask and a parameter file's choices to features, in the order that PyRadiomics takes."""

import math

import SimpleITK as sitk

from sequela.engine.features.radiomics import shape2d
from sequela.engine.features.radiomics.binning import BinCount, BinWidth
from sequela.engine.features.radiomics.extraction import (
    INTENSITY,
    STANDARD,
    Features,
    Selection,
    extract,
    shape_features,
)
from sequela.engine.features.radiomics.filters import Curve, Filter, Original
from sequela.engine.features.radiomics.gaussian import LaplacianOfGaussian
from sequela.engine.features.radiomics.gradient import Gradient
from sequela.engine.features.radiomics.kernel import Mask, Spacing
from sequela.engine.features.radiomics.parameters import ImageSettings, Parameters
from sequela.engine.features.radiomics.preprocessing import prepare, resegmented, voxels
from sequela.engine.features.radiomics.region import Region, Settings
from sequela.engine.features.radiomics.wavelets import wavelet_bands


def run(image: sitk.Image, labels: sitk.Image, parameters: Parameters, threads: int) -> Features:
    image, drawn = prepare(image, labels, parameters.settings)
    array, is_2d = voxels(image), image.GetDimension() == 2
    x_mm, y_mm, z_mm = (*image.GetSpacing(), 1.0)[:3]
    spacing_mm = z_mm, y_mm, x_mm
    kept = resegmented(array, drawn, parameters.settings)
    result = _shape(kept if parameters.settings.resegment_shape else drawn, spacing_mm, parameters, is_2d)
    wanted = {family: names for family, names in (parameters.wanted or INTENSITY).items() if family in INTENSITY}
    for image_type, own in parameters.image_types.items():
        filters = _filters(image_type, own, is_2d)
        binning = BinCount(own.bin_count) if own.bin_count else BinWidth(own.bin_width, own.bin_origin)
        found = extract(
            array,
            {"region": kept},
            spacing_mm,
            filters=filters,
            binnings=[binning],
            wanted=wanted,
            settings=_settings(own, is_2d),
            threads=threads,
        )
        result.update(found["region"])
        for image_filter in filters:
            if isinstance(image_filter, LaplacianOfGaussian) and not _fits(image_filter.sigma_mm, image):
                reason = (
                    f"The image, {' × '.join(map(str, image.GetSize()))} voxels after any cropping, is too small for "
                    f"a sigma of {image_filter.sigma_mm} mm. Use a smaller sigma or a larger padDistance."
                )
                for family, names in wanted.items():
                    result.add(f"{image_filter.name}_{family}_", names, "", {}, reason)
    return result


def _shape(mask: Mask, spacing_mm: Spacing, parameters: Parameters, is_2d: bool) -> Features:
    region = Region(mask, spacing_mm, _settings(parameters.settings, is_2d))
    wanted: Selection | None = parameters.wanted
    if wanted is None:
        wanted = ({} if is_2d else dict(STANDARD)) | ({"shape2D": shape2d.NAMES} if region.is_planar else {})
    result = shape_features(region, wanted)
    if is_2d and "shape" in wanted:
        result.add("original_shape_", wanted["shape"], "", {}, "The image is 2D. Ask for shape2D instead.")
    return result


def _settings(own: ImageSettings, is_2d: bool) -> Settings:
    return Settings(
        plane_axis=0 if is_2d else own.force_2d_dimension if own.force_2d else None,
        distances=tuple(sorted(set(own.distances))),
        weighting=own.weighting_norm,
        symmetric_glcm=own.symmetrical_glcm,
        dependence_tolerance=own.gldm_a,
        intensity_shift=own.voxel_array_shift,
    )


def _filters(image_type: str, own: ImageSettings, is_2d: bool) -> list[Filter]:
    match image_type:
        case "Original":
            return [Original()]
        case "LoG":
            return [LaplacianOfGaussian(sigma, (2, 1) if is_2d else (2, 1, 0)) for sigma in own.sigma]
        case "Wavelet":
            axes = tuple(axis for axis in (2, 1, 0) if axis != _settings(own, is_2d).plane_axis)
            return [*wavelet_bands(own.wavelet, axes=axes, level=own.level, start_level=own.start_level)]
        case "Gradient":
            return [Gradient(own.gradient_use_spacing)]
    return [Curve(image_type.lower())]


def _fits(sigma_mm: float, image: sitk.Image) -> bool:
    """PyRadiomics' condition. On a smaller image the response would come mostly from the repeated edge values."""
    axes = zip(image.GetSize(), image.GetSpacing(), strict=True)
    return all(size >= max(4, math.ceil(sigma_mm / step_mm) + 1) for size, step_mm in axes)
