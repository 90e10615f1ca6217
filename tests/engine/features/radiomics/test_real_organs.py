"""Real organs give PyRadiomics' values. `benchmarks.radiomics_speed` compares every image of every lung band."""

import numpy as np
import pytest

from sequela import radiomics
from tests.engine.features.radiomics import real_organs
from tests.engine.features.radiomics.reference import MESH, as_image, assert_equal, pyradiomics

INTENSITY = dict.fromkeys(("firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm"))
SALIVA = {"setting": {"preCrop": True}, "imageType": {"Original": {}, "Wavelet": {}}}


@pytest.fixture(scope="module")
def lung(public_data):
    return real_organs.lung(public_data("lung"))


def both(scan, mask, parameters):
    case = as_image(scan.ct, scan.spacing_mm), as_image(mask, scan.spacing_mm), parameters
    return radiomics.extract(*case).values, pyradiomics(*case)


def test_both_lungs(lung):
    assert_equal(*both(lung, lung.masks["lungs"], {"setting": {"binCount": 200}, "featureClass": INTENSITY}))


def test_a_dose_band_with_its_shape_and_every_filter(lung):
    image_types = {"Original": {}, "LoG": {"sigma": [1.0, 3.0, 6.0]}, "Wavelet": {}}
    parameters = {"setting": {"binCount": 50, "preCrop": True}, "imageType": image_types}
    ours, theirs = both(lung, lung.masks["40-50Gy"], parameters)
    assert len(ours) == 14 + 12 * 93
    assert_equal(ours, theirs)


@pytest.mark.parametrize("patient", ["pt_1", "pt_2", "pt_3", "pt_4", "pt_5", "pt_9"])
def test_parotids(public_data, patient):
    scan = real_organs.parotids(public_data("head-neck") / patient)
    for gland, mask in scan.masks.items():
        ours, theirs = both(scan, mask, SALIVA)
        assert len(ours) == 851
        # The next test covers that gland's mesh.
        assert_equal(ours, theirs, MESH if (patient, gland) == ("pt_1", "RightParotid") else ())


def test_the_smallest_glands_mesh_is_closed_where_pyradiomics_leaves_gaps(public_data):
    """A closed mesh keeps its volume when turned. PyRadiomics' loses 1.5%, and is then equal to ours."""
    scan = real_organs.parotids(public_data("head-neck") / "pt_1")
    mask, parameters = scan.masks["RightParotid"], {"featureClass": {"shape": ["MeshVolume"]}}
    (ours, theirs), (ours_turned, theirs_turned) = (
        [found["original_shape_MeshVolume"] for found in both(scan, gland, parameters)]
        for gland in (mask, np.rot90(mask, 2, axes=(1, 2)))
    )
    assert ours == pytest.approx(theirs_turned, rel=1e-3)
    assert ours == pytest.approx(ours_turned, rel=0.01)
    assert theirs != pytest.approx(theirs_turned, rel=0.01)
