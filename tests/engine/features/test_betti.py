"""Betti maps equal labelling each window afresh, and their features equal PyRadiomics' on the same maps."""

import math

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, label

from sequela.engine.errors import InputError
from sequela.engine.features import columns
from sequela.engine.features.betti import betti_features, betti_maps
from tests.engine.features.radiomics.reference import as_image, assert_equal, pyradiomics


def labelled(window, threshold):
    """Pieces that corners connect, and the pieces of background, connected by sides, that do not reach the outside."""
    foreground = np.pad(window >= threshold, 1)
    return label(foreground, np.ones((3, 3)))[1], label(~foreground)[1] - 1


def random_planes(rng, shapes, smoothing):
    fields = [gaussian_filter(rng.normal(size=shape), smoothing) for shape in shapes]
    planes = [np.clip(128 + 70 * field / field.std(), 0, 255).astype(np.uint8) for field in fields]
    return planes, [gaussian_filter(rng.normal(size=shape), 2) > -0.05 for shape in shapes]


@pytest.mark.parametrize(("window", "stride", "smoothing"), [(11, 4, 0), (11, 4, 1), (5, 3, 0), (3, 2, 0), (7, 5, 0.6)])
def test_maps_equal_brute_force_labelling(window, stride, smoothing):
    planes, masks = random_planes(np.random.default_rng(window), [(13, 17), (9, 14), (12, 6)], smoothing)
    maps = betti_maps(planes, masks, window, stride)
    cells, expected, half = [], [], window // 2
    for number, (plane, mask) in enumerate(zip(planes, masks, strict=True)):
        corner = np.argwhere(mask).min(axis=0)
        for y, x in np.argwhere(mask):
            cell, rest = np.divmod((y, x) - corner, stride)
            if not rest.any():
                seen = plane[max(y - half, 0) : y + half + 1, max(x - half, 0) : x + half + 1]
                cells.append((number, *cell))
                expected.append([labelled(seen, threshold) for threshold in range(256)])
    np.testing.assert_array_equal(np.argwhere(maps.inside), cells)
    np.testing.assert_array_equal(maps.counts, np.transpose(expected))
    assert maps.counts[0].max() > 1 and maps.counts[1].any()


def test_a_ring_and_a_dot():
    plane, mask = np.zeros((7, 7), np.uint8), np.zeros((7, 7), bool)
    plane[[1, 2, 2, 3], [2, 1, 3, 2]] = 200  # closed only by its corners
    plane[5, 5] = 100
    mask[3, 3] = True
    pieces, holes = betti_maps([plane], [mask], 7, 1).counts[:, :, 0]
    assert pieces[[0, 1, 100, 101, 200, 201]].tolist() == [1, 2, 2, 1, 1, 0]
    assert holes[[0, 1, 200, 201]].tolist() == [0, 1, 1, 0]


def test_features_equal_pyradiomics_on_the_pooled_planes():
    planes, masks = random_planes(np.random.default_rng(0), [(60, 70), (50, 80), (64, 40)], 0.7)
    found, maps = betti_features(planes, masks), betti_maps(planes, masks, 11, 4)
    assert len(found.values) == 47_616 and not found.reasons
    assert columns.parse(list(found.values)[-1]) == ("betti", "lungs", "b1-255", "ngtdm", "Strength")
    families = dict.fromkeys(("firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm"))
    parameters = {"setting": {"binWidth": 1, "force2D": True}, "featureClass": families}
    spacing_mm = 0.98, 3.92, 3.92
    for order, threshold in [(0, 0), (0, 90), (0, 170), (0, 255), (1, 0), (1, 1), (1, 60), (1, 140), (1, 255)]:
        image = np.zeros(maps.inside.shape, np.int16)
        image[maps.inside] = maps.counts[order, threshold]
        theirs = pyradiomics(as_image(image, spacing_mm), as_image(maps.inside, spacing_mm), parameters)
        prefix = f"betti:lungs:b{order}-{threshold:03}"
        assert_equal({key: found.values[key.replace("original", prefix).replace("_", ":")] for key in theirs}, theirs)


def test_cropping_around_the_mask_changes_nothing():
    (plane,), _ = random_planes(np.random.default_rng(1), [(50, 50)], 0.7)
    mask = np.zeros(plane.shape, bool)
    mask[18:35, 11:30] = True
    whole, cropped = betti_maps([plane], [mask], 11, 4), betti_maps([plane[13:40, 6:35]], [mask[13:40, 6:35]], 11, 4)
    np.testing.assert_array_equal(whole.counts, cropped.counts)


def test_planes_without_lung_are_left_out_and_none_at_all_is_missing():
    planes, masks = random_planes(np.random.default_rng(2), [(30, 30)] * 2, 0.7)
    empty = np.zeros((30, 30), bool)
    assert betti_features(planes, [masks[0], empty]) == betti_features(planes[:1], masks[:1])
    found = betti_features(planes, [empty, empty])
    assert len(found.values) == 47_616 and all(map(math.isnan, found.values.values()))
    assert found.reasons == dict.fromkeys(found.values, "The region holds no voxels.")


@pytest.mark.parametrize(("window", "stride"), [(10, 4), (1, 1), (53, 4), (11, 0)])
def test_an_unusable_window_is_refused(window, stride):
    with pytest.raises(InputError, match=f"window of {window} and a stride of {stride}"):
        betti_maps([np.zeros((9, 9), np.uint8)], [np.ones((9, 9), bool)], window, stride)
