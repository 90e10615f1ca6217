"""What PyRadiomics cannot check: the matrices themselves, missing values, and many regions at once."""

import math

import numpy as np
import pytest

from sequela.engine.errors import InputError
from sequela.engine.features.radiomics import (
    INTENSITY,
    BinCount,
    BinWidth,
    LaplacianOfGaussian,
    Original,
    Region,
    Settings,
    Texture,
    extract,
    wavelet_bands,
)
from sequela.engine.features.radiomics.mcc import maximal_correlations

MM = 1.0, 1.0, 1.0


@pytest.fixture
def texture():
    """Three grey levels in one plane. The 0 is outside the region."""
    levels = np.array([[[1, 1, 2], [3, 1, 2], [3, 0, 1]]])
    region = Region(levels > 0, MM, Settings(plane_axis=0))
    return Texture(region.values(levels), region, np.array([1.0, 2.0, 3.0]))


def test_cooccurrences(texture):
    # Of the 15 pairs of neighbours, 4 are 1–1, 5 are 1–2, 4 are 1–3, and there is a 2–2 and a 3–3.
    merged = texture.merged_cooccurrences()
    assert (merged + merged.T).tolist() == [[8, 5, 4], [5, 2, 0], [4, 0, 2]]


def test_runs(texture):
    # The 1s: a pair and two singles in the rows, the same in the columns, three and a single in the falling
    # diagonals, and four singles in the rising ones. The 2s and the 3s are each a pair in a column.
    assert texture.merged_runs().tolist() == [[9, 2, 1], [6, 1, 0], [6, 1, 0]]


def test_zones(texture):
    assert texture.zones.sizes.tolist() == [2, 4]
    assert texture.zones.counts.tolist() == [[0, 1], [1, 0], [1, 0]]


def test_neighbours(texture):
    found = texture.neighbours
    assert found.dependences[:, :4].tolist() == [[0, 1, 2, 1], [0, 2, 0, 0], [0, 2, 0, 0]]
    assert found.voxels.tolist() == [4, 2, 2]
    of_ones = (5 / 3 - 1) + (9 / 5 - 1) + (13 / 7 - 1) + (3 / 2 - 1)
    assert found.differences == pytest.approx([of_ones, (2 - 4 / 3) + (2 - 5 / 4), (3 - 6 / 4) + (3 - 4 / 2)])


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize(("levels", "filled"), [(2, 1), (3, 0.7), (17, 0.05), (40, 0.5), (300, 0.01)])
def test_mcc_is_the_second_singular_value(levels, filled, symmetric):
    rng = np.random.default_rng(levels)
    shape = 6, levels, levels
    matrices = (rng.integers(1, 50, shape) * (rng.random(shape) < filled)).astype(np.uint32)
    expected = []
    for matrix in matrices + matrices.transpose(0, 2, 1) if symmetric else matrices:
        scale = np.sqrt(np.outer(matrix.sum(axis=1), matrix.sum(axis=0)))
        expected.append(np.linalg.svd(matrix / np.where(scale, scale, 1), compute_uv=False)[1])
    assert maximal_correlations(matrices, symmetric) == pytest.approx(expected, abs=1e-5)


def test_a_missing_feature_is_nan_with_a_reason():
    image = np.arange(125.0).reshape(5, 5, 5)
    masks = {"empty": image < 0, "one": image == 62, "apart": np.isin(image, (0, 73)), "spoilt": image > 100}
    image[4, 4, 4] = np.nan
    found = extract(image, masks, MM)
    for features in found.values():
        assert len(features.values) == 107
        assert features.reasons.keys() == {name for name, value in features.values.items() if math.isnan(value)}
    assert list(found["empty"].reasons.values()) == ["The region holds no voxels."] * 107
    assert found["one"].values["original_firstorder_Mean"] == 62
    assert "single voxel" in found["one"].reasons["original_glcm_Contrast"]
    assert "scattered" in found["apart"].reasons["original_glrlm_RunEntropy"]
    assert "NaN" in found["spoilt"].reasons["original_firstorder_Mean"]
    assert found["spoilt"].values["original_shape_VoxelVolume"] == 24


def test_regions_and_binnings_together_on_threads_equal_each_alone():
    rng = np.random.default_rng(0)
    image = rng.normal(0, 80, (12, 30, 40))
    masks = {name: np.zeros(image.shape, bool) for name in ("corner", "middle")}
    masks["corner"][:4, :9, :20] = masks["middle"][5:10, 12:25, 15:33] = True
    filters, binnings = [Original(), LaplacianOfGaussian(1.0), *wavelet_bands()], [BinCount(20), BinWidth(7)]
    together = extract(image, masks, MM, filters=filters, binnings=binnings, wanted=INTENSITY, threads=3)
    for name, mask in masks.items():
        for binning in binnings:
            alone = extract(image, {name: mask}, MM, filters=filters, binnings=[binning], wanted=INTENSITY)[name]
            texture = {f"{key}_{binning.label}": value for key, value in alone.values.items() if "first" not in key}
            assert len(texture) == 10 * 75
            assert {key: together[name].values[key] for key in texture} == pytest.approx(texture)


def test_too_many_grey_levels_are_refused():
    image = np.arange(8.0).reshape(2, 2, 2) * 1e9
    with pytest.raises(InputError, match="A bin width of 25 gives 280,000,001 grey levels"):
        extract(image, {"all": image >= 0}, MM)
