"""Deformable registration of two breathing phases, by diffeomorphic demons from coarse to fine."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from sequela.engine.geometry import Grid, Volume

_LEVELS = ((12.0, 80), (6.0, 60), (3.0, 20))  # voxel size in mm, and iterations
_FIELD_SIGMA_VOXELS = 2.5
_WINDOW_HU = (-1000, 0)
_BACKGROUND_SIGMA_VOXELS = 1.5


@dataclass(frozen=True, eq=False)
class Registered:
    """Both are on the exhaled CT's grid."""

    inhaled_hu: Volume  # of the tissue that lies at each voxel after breathing out
    jacobian: Volume  # its inhaled volume over its exhaled volume


def register(exhaled_hu: Volume, inhaled_hu: Volume) -> Registered:
    """The grids are even."""
    fixed, moving = as_image(exhaled_hu), as_image(inhaled_hu)
    field = None
    for voxel_mm, iterations in _LEVELS:
        target, source = _detail(fixed, voxel_mm), _detail(moving, voxel_mm)
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfIterations(iterations)
        demons.SetMaximumRMSError(0)
        demons.SetStandardDeviations(_FIELD_SIGMA_VOXELS)
        field = demons.Execute(target, source, *([_resampled(field, target)] if field else []))
    jacobian = _resampled(sitk.DisplacementFieldJacobianDeterminant(field), fixed)
    warped = sitk.Resample(moving, fixed, sitk.DisplacementFieldTransform(field), useNearestNeighborExtrapolator=True)
    return Registered(_as_volume(warped, exhaled_hu.grid), _as_volume(jacobian, exhaled_hu.grid))


def as_image(volume: Volume) -> sitk.Image:
    grid, image = volume.grid, sitk.GetImageFromArray(volume.values)
    image.SetOrigin([float(axis[0]) for axis in (grid.x_mm, grid.y_mm, grid.z_mm)])
    image.SetSpacing(grid.spacing_mm[::-1])
    return image


def _as_volume(image: sitk.Image, grid: Grid) -> Volume:
    return Volume(grid, sitk.GetArrayFromImage(image).astype(np.float32, copy=False))


def _resampled(image: sitk.Image, like: sitk.Image) -> sitk.Image:
    return sitk.Resample(image, like, useNearestNeighborExtrapolator=True)


def _detail(image: sitk.Image, voxel_mm: float) -> sitk.Image:
    """Coarser, and less its local mean: inhaled lung is darker, which demons would take for motion."""
    lengths_mm = np.multiply(image.GetSize(), image.GetSpacing())
    size = np.maximum(np.rint(lengths_mm / np.maximum(image.GetSpacing(), voxel_mm)), 4)
    coarse = sitk.Image(size.astype(int).tolist(), sitk.sitkFloat32)
    coarse.SetSpacing(lengths_mm / size)
    coarse.SetOrigin(image.GetOrigin() + (lengths_mm / size - image.GetSpacing()) / 2)
    windowed = sitk.Clamp(image, sitk.sitkFloat32, *_WINDOW_HU)
    coarse = _resampled(sitk.SmoothingRecursiveGaussian(windowed, voxel_mm / 2), coarse)
    return coarse - sitk.SmoothingRecursiveGaussian(coarse, _BACKGROUND_SIGMA_VOXELS * voxel_mm)
