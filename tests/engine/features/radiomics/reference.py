"""PyRadiomics, run beside our code, and the tolerances that the comparison allows."""

import logging
import math
import warnings

import numpy as np
import pytest
import SimpleITK as sitk

MESH = (
    "_shape_MeshVolume",
    "_shape_SurfaceArea",
    "_shape_SurfaceVolumeRatio",
    "_shape_Sphericity",
)


def as_image(array, spacing_mm):
    """A SimpleITK image of a [z, y, x] or [y, x] array, with the spacing in the same order."""
    image = sitk.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)
    image.SetSpacing([float(step) for step in spacing_mm[::-1]])
    return image


def pyradiomics(image, mask, parameters):
    extractors = pytest.importorskip("radiomics.featureextractor", reason="needs PyRadiomics 3.0.1")
    logging.getLogger("radiomics").setLevel(logging.CRITICAL)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = extractors.RadiomicsFeatureExtractor(parameters, additionalInfo=False).execute(image, mask)
    return {name: float(np.real(value)) for name, value in found.items()}


def assert_equal(ours, theirs, leave_out=()):
    """The same names, the same features missing, and the same values."""
    assert ours.keys() == theirs.keys()
    assert not differences(ours, theirs, leave_out)


def differences(ours, theirs, leave_out=()):
    return {
        name: (value, theirs[name])
        for name, value in ours.items()
        if not name.endswith(leave_out) and not _close(name, value, theirs[name])
    }


def _close(name, ours, theirs):
    if math.isnan(ours) or math.isnan(theirs):
        return math.isnan(ours) and math.isnan(theirs)
    if "_MCC" in name:
        return abs(ours - theirs) <= 1e-3
    return abs(ours - theirs) <= 1e-9 + (0.01 if name.endswith(MESH) else 1e-6) * abs(theirs)
