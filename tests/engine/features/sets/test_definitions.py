"""The features that PyRadiomics lacks, against their definitions worked out in full."""

from itertools import groupby, product

import numpy as np
import pytest
from scipy.ndimage import label

from sequela.engine.features import dosiomics, vallieres
from sequela.engine.features.radiomics import Region

LEVELS = 4
DIRECTIONS = [step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)]


def ours(levels):
    """0 is outside the region."""
    region = Region(levels > 0, (3.0, 1.0, 1.0), vallieres.MERGED)
    return vallieres.features(region.values(levels).astype(float), region, LEVELS)


def runs(levels):
    inside = set(np.ndindex(levels.shape))
    for step, start in product(DIRECTIONS, inside):
        if tuple(np.subtract(start, step)) not in inside:
            line = [at for n in range(max(levels.shape)) if (at := tuple(start + n * np.array(step))) in inside]
            yield from ((level, len(list(run))) for level, run in groupby(levels[at] for at in line) if level)


def zones(levels):
    for level in range(1, LEVELS + 1):
        yield from ((level, size) for size in np.bincount(label(levels == level, np.ones((3, 3, 3)))[0].ravel())[1:])


def size_features(things):
    """In the order of both families' names."""
    p = np.zeros((LEVELS, max(size for _, size in things)))
    for level, size in things:
        p[level - 1, size - 1] += 1 / len(things)
    i, j = np.indices(p.shape) + 1.0
    emphases = [(p * i**a * j**b).sum() for a, b in ((-2, 0), (2, 0), (-2, -2), (2, -2), (-2, 2), (2, 2))]
    uniformities = [(p.sum(axis=1) ** 2).sum(), (p.sum(axis=0) ** 2).sum()]
    return [
        (p / j**2).sum(),
        (p * j**2).sum(),
        *uniformities,
        1 / (p * j).sum(),
        *emphases,
        np.var(i * p),
        np.var(j * p),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_merged_matrices_give_vallieres_features(seed):
    levels = np.random.default_rng(seed).integers(0, LEVELS + 1, (4, 5, 6))
    found = ours(levels)
    for family, things in ("glrlm", runs), ("glszm", zones):
        assert [found[family][name] for name in vallieres.NAMES[family]] == pytest.approx(
            size_features([*things(levels)])
        )
    padded, p = np.pad(levels, 1), np.zeros((LEVELS + 1,) * 2)
    for step in DIRECTIONS:
        np.add.at(p, (padded, np.roll(padded, step, (0, 1, 2))), 1)
    p = (p + p.T)[1:, 1:] / (p + p.T)[1:, 1:].sum()
    i, j = np.indices(p.shape) + 1
    mean = (p * i).sum()
    variance = (p * (i - mean) ** 2).sum()
    terms = {
        "Energy": p,
        "Contrast": (i - j) ** 2,
        "Entropy": -np.log2(p),
        "Homogeneity": 1 / (1 + abs(i - j)),
        "Correlation": (i - mean) * (j - mean) / variance,
        "SumAverage": i + j,
        "Variance": (i - mean) ** 2,
        "Dissimilarity": abs(i - j),
        "Autocorrelation": i * j,
    }
    assert found["glcm"] == pytest.approx({name: (p * term).sum() for name, term in terms.items()})


def test_moments_equal_their_sums():
    dose, spacing = np.random.default_rng(0).random((4, 5, 6)) ** 4, (3.0, 1.0, 2.0)
    z, y, x = (
        axis * step - np.average(axis * step, weights=dose)
        for axis, step in zip(np.indices(dose.shape), spacing, strict=True)
    )
    expected = {
        f"eta{p}{q}{r}": 6 * (dose * x**p * y**q * z**r).sum() / (6 * dose.sum()) ** ((p + q + r) / 3 + 1)
        for p, q, r in product(range(4), repeat=3)
        if p + q + r
    }
    assert dosiomics.dose_moments(dose, spacing) == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 2.5, 2.5)])
def test_a_cubes_second_moment_is_a_twelfth_at_any_size(spacing):
    assert dosiomics.dose_moments(np.ones((40, 40, 40)), spacing)["eta200"] == pytest.approx(1 / 12, rel=1e-3)


def test_a_region_without_dose_has_no_moments():
    assert dosiomics.dose_moments(np.zeros((3, 3, 3)), (1, 1, 1)) == {}


def test_dvh_points_of_an_even_spread():
    found = dosiomics.dvh_points(np.arange(100.0) / 2, voxel_cc=0.5)
    assert [found[name] for name in ("D5", "D95", "V20Gy", "V20Gy_cc", "V50Gy")] == [47.5, 2.5, 60, 30, 0]
