"""Random images, masks and settings give PyRadiomics' values."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from sequela import radiomics
from sequela.engine.errors import InputError
from tests.engine.features.radiomics.reference import MESH, as_image, assert_equal, pyradiomics

INTENSITY = dict.fromkeys(("firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm"))
EVERY_3D = {"shape": None, **INTENSITY}


def random_case(rng, shape, dtype):
    """Noise of some smoothness, under a mask that is blobby or speckled and usually touches the image's edge."""
    noise = gaussian_filter(rng.normal(size=shape), rng.choice([0, 0.7, 2]))
    image = noise / noise.std() * rng.choice([30, 90]) + rng.choice([-300, 0, 500])
    field = gaussian_filter(rng.normal(size=shape), rng.choice([0, 1, 3]))
    spacing_mm = rng.choice([0.7, 1.0, 1.25, 2.0], len(shape))
    return as_image(image.astype(dtype), spacing_mm), as_image(
        field > np.quantile(field, rng.uniform(0, 0.6)), spacing_mm
    )


def some_of(rng, chance, **choices):
    return {name: values[rng.integers(len(values))] for name, values in choices.items() if rng.random() < chance}


def compare(image, mask, parameters, leave_out=MESH):
    """Speckled masks are full of the ambiguous cubes on which marching-cubes tables differ, so meshes are left out."""
    assert_equal(radiomics.extract(image, mask, parameters).values, pyradiomics(image, mask, parameters), leave_out)


@pytest.mark.parametrize("seed", range(120))
def test_texture_settings(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers([3, 5, 5], [9, 14, 45])
    setting = some_of(
        rng,
        0.4,
        binWidth=[3.0, 7.5, 60.0],
        binCount=[3, 8, 64],
        distances=[[2], [1, 2], [1, 3]],
        force2D=[True],
        force2Ddimension=[1, 2],
        weightingNorm=["no_weighting", "euclidean", "manhattan", "infinity"],
        symmetricalGLCM=[False],
        gldm_a=[1, 4],
        voxelArrayShift=[300],
    )
    case = random_case(rng, shape, rng.choice(["int16", "float32", "float64"]))
    compare(*case, {"setting": setting, "featureClass": EVERY_3D})


@pytest.mark.parametrize("seed", range(24))
def test_filters(seed):
    rng = np.random.default_rng(seed)
    wavelet = some_of(rng, 0.5, wavelet=["haar", "db2", "sym4", "bior1.3"], level=[2], start_level=[1], force2D=[True])
    image_types = {
        "Wavelet": wavelet | {"binCount": 12},
        "LoG": {"sigma": [1, 2.5], "binWidth": 4},
        "Gradient": some_of(rng, 0.5, gradientUseSpacing=[False]),
        **{name: {} for name in ("Square", "SquareRoot", "Logarithm", "Exponential")},
    }
    case = random_case(rng, rng.integers([5, 6, 6], [9, 14, 70]), rng.choice(["int16", "float64"]))
    compare(*case, {"imageType": image_types, "featureClass": INTENSITY})


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_filters_on_a_box_equal_filters_on_the_whole_image(dtype):
    rng = np.random.default_rng(0)
    array = gaussian_filter(rng.normal(0, 900, (31, 70, 90)), 1).astype(dtype)
    mask = np.zeros(array.shape, bool)
    mask[12:18, 30:41, 2:12] = True
    image_types = {"Wavelet": {"level": 2}, "LoG": {"sigma": [0.5, 1.5]}, "Gradient": {}, "Square": {}}
    compare(
        as_image(array, (2, 1, 1)), as_image(mask, (2, 1, 1)), {"imageType": image_types, "featureClass": INTENSITY}
    )


@pytest.mark.parametrize("seed", range(40))
def test_preprocessing(seed):
    rng = np.random.default_rng(seed)
    array = gaussian_filter(rng.normal(size=(14, 22, 25)), 1) * 600 + 300
    z, y, x = np.indices(array.shape) - rng.uniform([4, 3, 3], [10, 19, 22])[:, None, None, None]
    labels = np.where((z / 3.3) ** 2 + (y / 6) ** 2 + (x / 7) ** 2 < 1, 3, x > 9).astype(np.uint8)
    setting = {"label": 3} | some_of(
        rng,
        0.5,
        normalize=[True],
        removeOutliers=[1.5],
        resampledPixelSpacing=[[1.5, 1.5, 1.5], [0.6, 0.6, 0], [0.9, 0.9, 2]],
        interpolator=["sitkLinear", "sitkNearestNeighbor", "sitkCosineWindowedSinc"],
        padDistance=[3, 10],
        preCrop=[True],
    )
    setting |= {"normalizeScale": 100, "resegmentShape": True}
    setting |= [
        {},
        {"resegmentRange": [-50]},
        {"resegmentRange": [1.5, -1.5], "resegmentMode": "sigma"},
        {"resegmentRange": [0.1, 0.9], "resegmentMode": "relative"},
    ][seed % 4]
    image, mask = (
        as_image(array.astype(rng.choice(["int16", "float64"])), (2, 0.9, 0.9)),
        as_image(labels, (2, 0.9, 0.9)),
    )
    image_types = {"Original": {}, "LoG": {"sigma": [2.0]}}
    compare(image, mask, {"setting": setting, "imageType": image_types, "featureClass": EVERY_3D})


def test_a_mask_on_another_grid_is_refused_unless_it_may_be_corrected():
    image, mask = random_case(np.random.default_rng(1), (8, 12, 12), "int16")
    mask = mask[2:9, 1:10, 1:7]
    with pytest.raises(InputError, match=r"size is \(12, 12, 8\) and the mask's is \(7, 9, 6\).*correctMask"):
        radiomics.extract(image, mask)
    compare(image, mask, {"setting": {"correctMask": True}, "featureClass": EVERY_3D})
    mask.SetOrigin((0, 0, 40))
    with pytest.raises(InputError, match="outside the image"):
        radiomics.extract(image, mask, correctMask=True)


@pytest.mark.parametrize("seed", range(12))
def test_two_dimensional_images(seed):
    rng = np.random.default_rng(seed)
    case = random_case(rng, rng.integers(9, 40, 2), "int16")
    image_types = {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [1.5]}, "Gradient": {}}
    compare(*case, {"imageType": image_types, "featureClass": {"shape2D": None, **INTENSITY}})


@pytest.mark.parametrize("seed", range(12))
def test_meshes_without_ambiguous_cubes_are_equal(seed):
    rng = np.random.default_rng(seed)
    offsets = np.moveaxis(np.indices((15, 17, 19)), 0, -1) - rng.uniform(5, 10, 3)
    mask = ((offsets / rng.uniform(3, 9, 3)) ** 2).sum(axis=-1) < 1
    spacing_mm = rng.uniform(0.5, 3, 3)
    image, mask = as_image(mask.astype(np.int16), spacing_mm), as_image(mask, spacing_mm)
    names = ["MeshVolume", "SurfaceArea", "Sphericity", "Compactness1", "Compactness2", "SphericalDisproportion"]
    parameters = {"featureClass": {"shape": names, "firstorder": ["StandardDeviation"]}}
    assert radiomics.extract(image, mask, parameters).values == pytest.approx(pyradiomics(image, mask, parameters))


@pytest.mark.parametrize("value", [0, 7, -1000, 0.25])
@pytest.mark.parametrize("setting", [{"binWidth": 25}, {"binCount": 9}, {"binCount": 10}])
def test_flat_regions(value, setting):
    mask = np.zeros((5, 6, 7), bool)
    mask[1:4, :5, 2:] = True
    image = as_image(np.full(mask.shape, value), (1, 1, 1))
    compare(image, as_image(mask, (1, 1, 1)), {"setting": setting, "featureClass": EVERY_3D})


@pytest.mark.parametrize(
    "voxels",
    [
        [(0, 0, 0), (0, 0, 1)],
        [(0, 0, 0), (1, 1, 1), (2, 2, 2)],
        [(0, 0, 0), (0, 0, 3), (2, 2, 2)],
        [(0, 0, 0), (0, 2, 1)],
        [(1, 1, 1), (1, 1, 2), (1, 3, 1), (3, 0, 0)],
    ],
)
def test_a_few_voxels(voxels):
    mask = np.zeros((4, 4, 4), bool)
    mask[tuple(np.transpose(voxels))] = True
    image = as_image(np.arange(64).reshape(mask.shape) * 31 % 200, (1, 2, 3))
    parameters = {"setting": {"minimumROIDimensions": 1}, "featureClass": INTENSITY}
    compare(image, as_image(mask, (1, 2, 3)), parameters)


def test_more_grey_levels_than_one_group_of_directions_can_hold():
    image, mask = random_case(np.random.default_rng(5), (4, 5, 6), "float64")
    families = INTENSITY | {"glcm": ["Contrast", "JointEntropy", "Idmn", "Imc1", "ClusterShade"]}
    for setting in ({"binCount": 1500}, {"binCount": 1500, "weightingNorm": "euclidean"}):
        compare(image, mask, {"setting": setting, "featureClass": families})


def test_an_8_bit_image_equals_its_16_bit_copy():
    """On NumPy 2, PyRadiomics' last bin edge overflows 8 bits, so its answer comes from the copy."""
    array = np.random.default_rng(0).integers(0, 256, (5, 6, 7))
    narrow, wide, mask = (as_image(a, (1, 1, 1)) for a in (array.astype(np.uint8), array.astype(np.int16), array > 9))
    parameters = {"featureClass": INTENSITY}
    assert_equal(radiomics.extract(narrow, mask, parameters).values, pyradiomics(wide, mask, parameters))
