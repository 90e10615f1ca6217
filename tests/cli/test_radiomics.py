"""`sequela radiomics`, and the Python API behind it, on files as users have them."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

from sequela import radiomics
from tests.engine.features.radiomics.reference import as_image, assert_equal, pyradiomics

SPACING_MM = 2.5, 0.75, 0.75
PARAMETERS = """\
# Settings for a CT
imageType:
  Original: {}
  LoG:
    sigma: [2.0]
  Wavelet: {binWidth: 10}
featureClass:
  shape:
  firstorder: []
  glcm:
    - 'Contrast'
    - 'MCC'
setting:
  binWidth: 20
  interpolator: 'sitkBSpline'
  resampledPixelSpacing: [1.5, 1.5, 1.5]
  weightingNorm:
  label: 2
"""


@pytest.fixture
def image():
    return as_image(np.random.default_rng(0).normal(40, 90, (10, 24, 26)).astype(np.int16), SPACING_MM)


@pytest.fixture
def mask():
    labels = np.zeros((10, 24, 26), np.uint8)
    labels[2:6, 3:11, 4:12], labels[4:9, 12:21, 12:23] = 1, 2
    return as_image(labels, SPACING_MM)


@pytest.fixture
def saved(tmp_path):
    def save(content, name):
        if isinstance(content, sitk.Image):
            sitk.WriteImage(content, tmp_path / name)
        else:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / name)

    return save


def test_the_command_prints_pyradiomics_features_for_a_parameter_file(sequela, saved, image, mask):
    files = saved(image, "ct.nii.gz"), saved(mask, "mask.nrrd")
    parameters = saved(PARAMETERS, "params.yaml")
    printed = json.loads(sequela("radiomics", *files, "--param", parameters, "--json").stdout)
    assert len(printed) == 14 + 10 * 20
    assert_equal(printed, pyradiomics(*files, parameters))


def test_the_command_prints_a_table_and_explains_what_is_missing(sequela, saved, image, mask):
    mask[20, 2, 1] = 7
    parameters = saved("setting: {minimumROIDimensions: 1}", "params.yaml")
    done = sequela("radiomics", saved(image, "ct.nii"), saved(mask, "mask.nii"), "-p", parameters, "--label", 7)
    rows = dict(line.split() for line in done.stdout.splitlines())
    assert float(rows["original_firstorder_Mean"]) == image[20, 2, 1]
    assert rows["original_glcm_Contrast"] == "missing"
    assert "single voxel" in done.stderr


def test_the_command_refuses_an_unsupported_setting_by_name(sequela, saved, image, mask):
    parameters = saved("imageType: {LBP3D: {}}", "params.yaml")
    done = sequela("radiomics", saved(image, "ct.nii"), saved(mask, "mask.nii"), "-p", parameters, status=2)
    assert "LBP3D is not supported" in done.stderr and not done.stdout


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_defaults_are_pyradiomics_defaults_in_each_format(saved, image, mask, suffix):
    files = saved(image, f"ct scan é{suffix}"), saved(mask, f"mask{suffix}")
    result = radiomics.extract(*files)
    assert len(result.values) == 107 and not result.reasons
    assert result.settings["binWidth"] == 25
    assert_equal(result.values, pyradiomics(image, mask, {"setting": {}}))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("params.yaml", "setting:\r\n  binWidth: 10\r\n".encode("utf-8-sig")),
        ("params.YML", "setting:\n  binWidth: 10\n".encode("utf-16")),
        ("params.yaml", b"---\nsetting:\n  binWidth: 1e1\n"),
        ("params.JSON", '{"setting":\t{"binWidth": 10}}'.encode("utf-8-sig")),
    ],
)
def test_parameter_files_as_editors_save_them(saved, image, mask, name, content):
    assert radiomics.extract(image, mask, saved(content, name)) == radiomics.extract(image, mask, binWidth=10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setting: {binwidth: 10}", "setting binwidth is not supported. Did you mean binWidth"),
        ("setting: {kernelRadius: 2}", "setting kernelRadius is not supported"),
        ("voxelSetting: {kernelRadius: 2}", "section voxelSetting is not supported"),
        ("imageType: {Original: {normalize: true}}", "Original setting normalize is not supported"),
        ("imageType: {LoG: {}}", "LoG has no sigma"),
        ("featureClass: {glcm: [Homogeneity1]}", "glcm feature Homogeneity1 is not supported"),
        ("featureClass: {fractal: }", "feature class fractal is not supported"),
        ("setting: {binWidth: 0}", "binWidth cannot be 0"),
        ("setting:\n  binWidth: 2,5", "binWidth cannot be '2,5'"),
        ("setting: {wavelet: coif99}", "wavelet cannot be 'coif99'"),
        ("setting:\n  binWidth: 5\n  binWidth: 10", "binWidth is given twice"),
        ("setting:\n\tbinWidth: 5", "not valid YAML"),
        ("binWidth = 5", "Expected `name: value` lines"),
        ("setting: {resampledPixelSpacing: [0.001, 0.001, 0.001]}", "Choose a coarser"),
        ("setting: {resegmentRange: [5000, 6000]}", "After resegmentation the region holds no voxels"),
    ],
)
def test_unusable_parameters_are_refused(saved, image, mask, text, message):
    with pytest.raises(radiomics.InputError, match=message):
        radiomics.extract(image, mask, saved(text, "params.yaml"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda mask: mask.SetSpacing((0.75, 0.75, 3)), r"spacing is \(0.75, 0.75, 2.5\) and the mask's is .*, 3\)"),
        (lambda mask: mask.SetOrigin((0, 0.1, 0)), "origin is"),
        (lambda mask: mask.SetDirection((-1, 0, 0, 0, -1, 0, 0, 0, 1)), "direction is"),
    ],
)
def test_mismatched_geometry_is_refused(image, mask, change, message):
    change(mask)
    with pytest.raises(radiomics.InputError, match=message):
        radiomics.extract(image, mask)


def test_unusable_masks_are_refused(image, mask):
    for unusable, message in [
        (mask * 0, "no voxel with label 1. It is empty"),
        (mask * 100, "Set the label to one of 100, 200"),
        (sitk.Cast(mask, sitk.sitkFloat32) * 0.4, "not whole numbers"),
        (mask[:, :, 4], "image is 3D and the mask is 2D"),
        (sitk.GetArrayFromImage(mask), "mask is a ndarray"),
    ]:
        with pytest.raises(radiomics.InputError, match=message):
            radiomics.extract(image, unusable)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
def test_unreadable_files_are_refused(saved, tmp_path, image, mask, suffix):
    with pytest.raises(radiomics.InputError, match="is not a file"):
        radiomics.extract(tmp_path / f"absent{suffix}", mask)
    saved(image, f"ct{suffix}")
    whole = (tmp_path / f"ct{suffix}").read_bytes()
    for content in (b"", b"not an image", whole[: len(whole) // 2]):
        with pytest.raises(radiomics.InputError, match="Cannot read the image"):
            radiomics.extract(saved(content, f"damaged{suffix}"), mask)
