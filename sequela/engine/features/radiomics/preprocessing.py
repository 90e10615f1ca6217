"""What happens to an image and its mask before any filter: checks, normalisation, resampling and resegmentation."""

import math

import numpy as np
import SimpleITK as sitk

from sequela.engine.errors import InputError
from sequela.engine.features.radiomics.kernel import Array, Floats, Integers, Mask
from sequela.engine.features.radiomics.parameters import FileSettings
from sequela.engine.features.radiomics.region import bounding_box

MAX_RESAMPLED_VOXELS = 300_000_000


def voxels(image: sitk.Image) -> Array:
    """A [z, y, x] view, valid while the image lives. A 2D image is one slice."""
    array = sitk.GetArrayViewFromImage(image)
    return array[None] if image.GetDimension() == 2 else array


def prepare(image: sitk.Image, labels: sitk.Image, settings: FileSettings) -> tuple[sitk.Image, Mask]:
    """The image that the filters start from, and the region on its grid."""
    if image.GetNumberOfComponentsPerPixel() > 1 or image.GetDimension() > 3:
        raise InputError("The image has several channels or time points. Save one of them as a 2D or 3D image.")
    if labels.GetDimension() != image.GetDimension():
        raise InputError(
            f"The image is {image.GetDimension()}D and the mask is {labels.GetDimension()}D. Save both the same way."
        )
    mask = _labelled(labels, settings)
    if settings.normalize:
        image = _normalised(image, settings)
    if settings.resampled_pixel_spacing is not None:
        image, mask = _resampled(image, mask, settings)
    else:
        if mismatch := _mismatch(image, mask, settings.geometry_tolerance):
            if not settings.correct_mask:
                raise InputError(
                    f"{mismatch} If they show the same scan, set `correctMask: true` to resample the mask."
                )
            _check_within(image, mask)
            mask = sitk.Resample(mask, image, interpolator=sitk.sitkNearestNeighbor)
        if settings.pre_crop:
            image, mask = _cropped(image, mask, settings.pad_distance)
    region = voxels(mask).astype(bool)
    check_size(region, settings, "The region")
    return image, region


def resegmented(image: Array, region: Mask, settings: FileSettings) -> Mask:
    """The region's voxels whose values lie in the range, ends included."""
    if settings.resegment_range is None:
        return region
    values = image[region]
    limits = sorted(settings.resegment_range)
    if settings.resegment_mode == "relative":
        limits = [values.max() * share for share in limits]
    elif settings.resegment_mode == "sigma":
        limits = [values.mean() + values.std() * deviations for deviations in limits]
    kept = region.copy()
    kept[region] = (values >= limits[0]) & (values <= (limits[1] if len(limits) > 1 else math.inf))
    check_size(kept, settings, "After resegmentation the region")
    return kept


def check_size(region: Mask, settings: FileSettings, subject: str) -> None:
    size = np.count_nonzero(region)
    dimensions = sum(span.stop - span.start > 1 for span in bounding_box(region))
    if not size:
        raise InputError(f"{subject} holds no voxels. Check resampledPixelSpacing and resegmentRange.")
    if settings.minimum_dimensions > max(dimensions, 1):
        raise InputError(
            f"{subject} ({size} voxels) extends along {dimensions} axes, and minimumROIDimensions is "
            f"{settings.minimum_dimensions}. Draw a larger region, or lower that setting."
        )
    if settings.minimum_size is not None and size <= settings.minimum_size:
        raise InputError(
            f"{subject} has {size} voxels, and minimumROISize asks for more than {settings.minimum_size}. "
            "Draw a larger region, or lower that setting."
        )


def _labelled(labels: sitk.Image, settings: FileSettings) -> sitk.Image:
    """1 where the mask has the label, and 0 elsewhere."""
    channels = labels.GetNumberOfComponentsPerPixel()
    if settings.label_channel >= channels:
        raise InputError(f"label_channel is {settings.label_channel}, but the mask's last channel is {channels - 1}.")
    array = sitk.GetArrayViewFromImage(labels)
    if channels > 1:
        array = array[..., settings.label_channel]
    if array.dtype.kind not in "iu" and not np.array_equal(array, np.rint(array.real)):
        raise InputError(
            "The mask holds values that are not whole numbers. Threshold it, and check that the image comes first."
        )
    inside = array == settings.label
    if not inside.any():
        others = [f"{label:g}" for label in np.unique(array) if label]
        found = ", ".join(others[:10]) + (" and more" if len(others) > 10 else "")
        advice = f"Set the label to one of {found}." if others else "It is empty."
        raise InputError(f"The mask has no voxel with label {settings.label}. {advice}")
    mask = sitk.GetImageFromArray(inside.view(np.uint8))
    mask.CopyInformation(labels)
    return mask


def _normalised(image: sitk.Image, settings: FileSettings) -> sitk.Image:
    image = sitk.Normalize(image)
    if settings.remove_outliers is not None:
        image = sitk.Clamp(image, lowerBound=-settings.remove_outliers, upperBound=settings.remove_outliers)
    return image * settings.normalize_scale


def _mismatch(image: sitk.Image, mask: sitk.Image, tolerance: float) -> str | None:
    voxel_mm = image.GetSpacing()[0]
    for name, of_image, of_mask, allowed in (
        ("size", image.GetSize(), mask.GetSize(), 0),
        ("spacing", image.GetSpacing(), mask.GetSpacing(), tolerance * voxel_mm),
        ("origin", image.GetOrigin(), mask.GetOrigin(), tolerance * voxel_mm),
        ("direction", image.GetDirection(), mask.GetDirection(), tolerance),
    ):
        if not np.allclose(of_image, of_mask, rtol=0, atol=allowed):
            ours, theirs = (", ".join(f"{number:.8g}" for number in numbers) for numbers in (of_image, of_mask))
            return f"The image's {name} is ({ours}) and the mask's is ({theirs})."
    return None


def _bounds(mask: sitk.Image) -> tuple[Integers, Integers]:
    """The region's first index and the one after its last, in x, y, z order."""
    spans = bounding_box(voxels(mask).view(bool))[::-1][: mask.GetDimension()]
    return np.array([span.start for span in spans]), np.array([span.stop for span in spans])


def _check_within(image: sitk.Image, mask: sitk.Image) -> None:
    for corner in _bounds(mask):
        point = mask.TransformContinuousIndexToPhysicalPoint((corner - 0.5).tolist())
        index = np.array(image.TransformPhysicalPointToContinuousIndex(point))
        if (index < -0.501).any() or (index > np.array(image.GetSize()) - 0.499).any():
            where = ", ".join(f"{mm:.1f}" for mm in point)
            raise InputError(
                f"The region reaches ({where}) mm, which is outside the image. Check that the mask was drawn on it."
            )


def _cropped(image: sitk.Image, mask: sitk.Image, margin: int) -> tuple[sitk.Image, sitk.Image]:
    box = [slice(max(int(start) - margin, 0), int(stop) + margin) for start, stop in zip(*_bounds(mask), strict=True)]
    return image[box], mask[box]


def _resampled(image: sitk.Image, mask: sitk.Image, settings: FileSettings) -> tuple[sitk.Image, sitk.Image]:
    """Both on a new grid around the region. A spacing of 0, or a region one voxel thick, keeps that axis as it is."""
    old, asked = np.array(mask.GetSpacing()), np.array(settings.resampled_pixel_spacing)
    if len(asked) != len(old):
        raise InputError(f"resampledPixelSpacing has {len(asked)} numbers. Give {len(old)}: one for each image axis.")
    _check_within(image, mask)
    start, stop = _bounds(mask)
    new = np.where((asked == 0) | (stop - start == 1), old, asked)
    if np.allclose(image.GetSpacing(), new):
        return _cropped(image, sitk.Resample(mask, image, interpolator=sitk.sitkNearestNeighbor), settings.pad_distance)

    size, origin_index = _new_grid(np.array(mask.GetSize()), start, stop, old, new, settings)
    resampler = sitk.ResampleImageFilter()
    resampler.SetSize(size.tolist())
    resampler.SetOutputOrigin(mask.TransformContinuousIndexToPhysicalPoint(origin_index.tolist()))
    resampler.SetOutputSpacing(new.tolist())
    resampler.SetOutputDirection(mask.GetDirection())
    resampler.SetInterpolator(getattr(sitk, settings.interpolator))
    # Unless rounding is asked for, an integer image stays one by dropping the fractions, as in PyRadiomics.
    resampler.SetOutputPixelType(sitk.sitkFloat64 if settings.round_intensities else image.GetPixelID())
    image = resampler.Execute(image)
    resampler.SetInterpolator(getattr(sitk, settings.mask_interpolator))
    resampler.SetOutputPixelType(sitk.sitkFloat32)
    return sitk.Round(image) if settings.round_intensities else image, resampler.Execute(mask) >= 0.5


def _new_grid(
    size: Integers, start: Integers, stop: Integers, old: Floats, new: Floats, settings: FileSettings
) -> tuple[Integers, Floats]:
    """The size of the new grid's part around the region, and its first voxel's centre as an index of the old grid."""
    ratio = old / new
    whole = np.ceil(size * ratio)
    centred = settings.grid_alignment == "centre"
    origin = (size - 1 - (whole - 1) / ratio) / 2 if centred else 0.5 * (new - old) / old
    # A centred grid starts up to half a voxel earlier.
    margin = settings.pad_distance + centred
    first = np.maximum(np.floor((start - 0.5) * ratio - margin), 0)
    last = np.minimum(np.ceil((stop - 0.5) * ratio + margin), whole - 1)
    if (count := np.prod(last - first + 1)) > MAX_RESAMPLED_VOXELS:
        raise InputError(
            f"Resampling would give {count:,.0f} voxels, and the limit is {MAX_RESAMPLED_VOXELS:,}. "
            "Choose a coarser resampledPixelSpacing, in millimetres."
        )
    return (last - first + 1).astype(int), origin + first / ratio
