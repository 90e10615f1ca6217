"""The lung sets of the block chest, whose regions and doses can be worked out without the engine."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from sequela.engine.errors import InputError
from sequela.engine.features import columns, radiomics
from sequela.engine.features.betti import betti_features
from sequela.engine.features.sets import FEATURE_SETS, case_row, case_values, feature_set
from sequela.engine.features.sets.betti import eight_bits, shape_based_mask
from sequela.engine.geometry import Grid
from sequela.engine.phantoms import BlockChest, answers
from sequela.engine.phantoms.block_chest import DOSE_GRID, LEFT_LUNG, RIGHT_LUNG, TOTAL, TUMOUR
from sequela.engine.phantoms.scan import steps
from sequela.engine.structures import Slab, Structure
from tests.engine.features.radiomics.reference import as_image, differences, pyradiomics
from tests.engine.features.sets.cases import DOSE, centres, loaded, of_part

SETS = {**FEATURE_SETS, "betti": feature_set("betti", {"voxel_mm": 4})}
LUNG_SETS = ("dvh", "ventilation", "dose-thresholds", "betti", "subregions")


@pytest.fixture(scope="module")
def extracted(chest):
    return {name: SETS[name].extract(chest) for name in LUNG_SETS}


def lungs_and_dose(grid):
    points = centres(grid)
    return (LEFT_LUNG.holds(*points) | RIGHT_LUNG.holds(*points)) & ~TUMOUR.holds(*points), DOSE.at(*points)


def count(name, key):
    return Counter(key(columns.parse(text)) for text in FEATURE_SETS[name].columns)


def test_the_counts_are_the_papers():
    assert count("ventilation", lambda c: c.family) == {"dvh": 61, "dfh": 61}
    assert count("dose-thresholds", lambda c: c.region) == dict.fromkeys(("LV0", "LV5", "LV10", "LV20"), 486)
    assert list(count("parotids", lambda c: (c.region, c.image.partition("-")[0])).values()) == [851] * 6
    assert count("betti", lambda c: c.image[0]) == {"b": 47_616, "o": 93, "w": 744}
    assert count("subregions", lambda c: c.image == "dose") == {False: 27_660, True: 1_278}
    assert set(FEATURE_SETS["dvh"].columns) == {*columns.LUNG_DVH, columns.PAROTID_MEAN_DOSE}


@pytest.mark.parametrize("name", LUNG_SETS)
def test_every_column_has_a_value_or_a_reason(extracted, name):
    found = extracted[name]
    assert tuple(found.values) == SETS[name].columns
    assert {column for column, value in found.values.items() if math.isnan(value)} == found.reasons.keys()
    assert all(found.reasons.values())
    assert all("0-10Gy" in column or "parotids" in column for column in found.reasons)


@pytest.mark.parametrize("name", LUNG_SETS)
@pytest.mark.parametrize("seed", range(3))
def test_a_few_wanted_columns_equal_those_of_the_whole_set(chest, extracted, name, seed):
    wanted = np.random.default_rng(seed).choice(SETS[name].columns, 1 + 2 * seed, replace=False).tolist()
    found = case_values(chest, [*wanted, columns.KL6], {name: SETS[name].settings})
    np.testing.assert_equal(found.values, {column: extracted[name].values[column] for column in wanted})


def test_only_the_wanted_image_is_filtered(chest, monkeypatch):
    monkeypatch.delattr(radiomics.LaplacianOfGaussian, "apply")
    assert not SETS["subregions"].extract(chest, ["subregions:lungs:wavelet-LLH:glcm-50:Contrast"]).reasons


def test_threads_change_nothing(chest, extracted):
    np.testing.assert_equal(SETS["subregions"].extract(chest, threads=3).values, extracted["subregions"].values)


def test_the_dvh_set_has_the_analytic_mean(extracted):
    assert extracted["dvh"].values[columns.LUNG_MEAN_DOSE] == pytest.approx(answers()["Lungs-GTV"].mean_gy, rel=1e-3)


@pytest.mark.parametrize(("region", "low", "high"), [("lungs", 0, 999), ("20-30Gy", 20, 30)])
def test_subregions_equal_pyradiomics(chest, extracted, region, low, high):
    grid = chest.ct_hu.grid
    lungs, dose_gy = lungs_and_dose(grid)
    mask = as_image(lungs & (dose_gy >= low) & (dose_gy < high), grid.spacing_mm)
    images = {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [6.0]}}
    ct = as_image(chest.ct_hu.values.astype(np.int16), grid.spacing_mm)
    theirs = pyradiomics(ct, mask, {"imageType": images, "setting": {"binCount": 50}})
    ours = {}
    for column, value in of_part(extracted["subregions"], f"subregions:{region}:").items():
        image, family, name = column.replace("log-6mm", "log-sigma-6-0-mm-3D").split(":")
        if (key := f"{image}_{family.removesuffix('-50')}_{name}") in theirs:
            ours[key] = value
    # First-order entropy and uniformity are of 20 bins, and the LoG is equal only to float32's precision.
    exact = {name: value for name, value in ours.items() if not name.startswith("log")}
    assert len(exact) == 14 + 9 * 91
    assert not differences(exact, theirs, ("firstorder_Entropy", "firstorder_Uniformity"))
    for name in "firstorder_Variance", "glcm_Contrast":
        assert ours[f"log-sigma-6-0-mm-3D_{name}"] == pytest.approx(theirs[f"log-sigma-6-0-mm-3D_{name}"], rel=1e-3)


def test_each_region_holds_the_lung_that_its_dose_picks(chest, extracted):
    lungs, dose_gy = lungs_and_dose(chest.ct_hu.grid)
    for gy in 0, 5, 10, 20:
        mean_hu = extracted["dose-thresholds"].values[f"dose-thresholds:LV{gy}:original:firstorder:Mean"]
        assert mean_hu == pytest.approx(chest.ct_hu.values[lungs & (dose_gy > gy)].mean(), abs=0.05)
    for low in 10, 20, 30, 40:
        inside = dose_gy[lungs & (dose_gy >= low) & (dose_gy < low + 10)]
        found = of_part(extracted["subregions"], f"subregions:{low}-{low + 10}Gy:")
        assert found["original:shape:VoxelVolume"] == pytest.approx(len(inside) * 640, rel=2e-3)
        assert found["dose:firstorder:Mean"] == pytest.approx(inside.mean(), rel=1e-3)
        assert found["dose:dvh:D50"] == pytest.approx(np.median(inside), abs=0.1)
        assert found[f"dose:dvh:V{low + 5}Gy"] == pytest.approx(100 * (inside >= low + 5).mean(), abs=0.3)


def test_an_empty_band_is_missing_and_not_zero(tmp_path):
    case = loaded(BlockChest(dose_gy=TOTAL * 0.5, prescription_gy=30).datasets, tmp_path)
    found = SETS["subregions"].extract(case, [name for name in SETS["subregions"].columns if ":40-50Gy:" in name])
    assert len(found.reasons) == 4610 + 213
    assert set(found.reasons.values()) == {"The region 40-50Gy holds no voxels."}


def test_a_dose_grid_that_misses_lung_withholds_only_what_it_could_change(tmp_path):
    """The grid lacks the left of the left lung."""
    whole = loaded(BlockChest().datasets, tmp_path / "whole")
    short = loaded(BlockChest(dose_grid=DOSE_GRID._replace(x=steps(-158, 80, 7))).datasets, tmp_path / "short")
    for name in "dvh", "ventilation", "dose-thresholds", "subregions":
        right, found = SETS[name].extract(whole).values, SETS[name].extract(short)
        given = {column: value for column, value in found.values.items() if column not in found.reasons}
        tolerance = {"abs": 0.5} if name in ("dvh", "ventilation") else {"rel": 1e-4, "abs": 1e-9}
        assert given == pytest.approx({column: right[column] for column in given}, **tolerance)
        assert any("Enlarge the grid" in reason for reason in found.reasons.values())
    assert "subregions:lungs:original:glcm-20:Contrast" in given
    assert "subregions:40-50Gy:dose:moments:eta200" in given
    assert "subregions:lungs:dose:moments:eta200" not in given


def test_uneven_slices_are_measured_at_their_true_spacing(chest, tmp_path):
    slices_mm = np.concatenate([steps(-125, -5, 10), steps(2.5, 127.5, 5)])
    case, column = (
        loaded(BlockChest(slices_mm=slices_mm).datasets, tmp_path),
        "subregions:lungs:original:shape:VoxelVolume",
    )
    volume_cc = case_values(case, [column]).values[column] / 1000
    assert volume_cc == pytest.approx(lungs_and_dose(chest.ct_hu.grid)[0].sum() * 0.64, rel=0.01)


def test_betti_planes_pass_through_the_tumour(chest):
    """At 8 mm the planes are the CT's own voxels in x and y."""
    found = feature_set("betti", {"voxel_mm": 8, "window": 3, "stride": 1}).extract(chest)
    whole = chest.ct_hu.grid
    grid = replace(whole, z_mm=steps(-125, 123, 8))
    k, j, i = np.meshgrid((grid.z_mm + 125) / 10, np.arange(len(grid.y_mm)), np.arange(len(grid.x_mm)), indexing="ij")
    hu = np.rint((np.clip(map_coordinates(chest.ct_hu.values, [k, j, i], order=1), -1350, 150) + 1350) * 0.17)
    mask = shape_based_mask(chest.lungs.structure, whole.z_mm, grid)
    at = [
        int(np.abs(axis - mm).argmin())
        for axis, mm in zip((grid.z_mm, grid.y_mm, grid.x_mm), (60, 30, -90), strict=True)
    ]
    planes, masks = ([array.take(at[axis], axis) for axis in range(3)] for array in (hu.astype(np.uint8), mask))
    expected = betti_features(planes, masks, pixel_mm=8, window=3, stride=1).values
    for column in "betti:lungs:b0-104:firstorder:Mean", "betti:lungs:b1-100:glcm:Contrast":
        assert found.values[column] == pytest.approx(expected[column], rel=0.02)
        assert expected[column] > 0


def test_the_lung_window_becomes_eight_bits():
    assert eight_bits(np.array([-2000, -1350, -850, 150, 900])).tolist() == [0, 0, 85, 255, 255]


def test_a_mask_between_two_slices_has_the_shape_between_theirs():
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    cone = Structure("", (Slab(-5, 5, (10 * circle,), (0,)), Slab(5, 15, (30 * circle,), (0,))))
    grid = Grid(steps(-40, 40, 1), steps(-40, 40, 1), np.array([-6, -4, 2.5, 5, 7.5, 14, 16]), "")
    radii = np.sqrt(shape_based_mask(cone, steps(-10, 20, 10), grid).sum(axis=(1, 2)) / np.pi)
    assert radii == pytest.approx([0, 10, 15, 20, 25, 30, 0], abs=0.4)


def test_a_set_that_does_not_fit_says_why(chest, tmp_path):
    no_ct = loaded(BlockChest(ct_sent=False).datasets, tmp_path)
    assert [name for name, one in SETS.items() if not one.misfit(no_ct)] == ["dvh", "ventilation"]
    assert {column.split(":")[3] for column in SETS["ventilation"].extract(no_ct).reasons} == {"dfh"}
    assert set(SETS["betti"].extract(no_ct).reasons.values()) == {"The planning CT is absent. Send it."}
    assert "GTV" in SETS["betti"].misfit(replace(chest, gtvs=()))
    ions = replace(chest, manifest=chest.manifest.model_copy(update={"physical_only": "Ions."}))
    assert {one.misfit(ions) for one in SETS.values()} == {"Ions."}


def test_a_row_has_its_bookkeeping_and_settings(chest):
    row = case_row(chest, [SETS["ventilation"]], {columns.KL6: "410"})
    assert row.cells.keys() >= {*columns.BOOKKEEPING, "settings:dvh", "settings:ventilation"}
    named = columns.PHANTOM, columns.COURSE_DOSE_GY, columns.FRACTIONS, columns.SITE, columns.KL6
    assert [row.cells[name] for name in named] == [True, 60, 30, "thorax", 410]
    assert tuple(row.features.values) == SETS["dvh"].columns + SETS["ventilation"].columns


@pytest.mark.parametrize("name", SETS)
def test_settings_text_rebuilds_the_set(name):
    assert feature_set(name, SETS[name].settings) == SETS[name]


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("bety", None, "Choose from"),
        ("betti", '{"version":0}', "train again"),
        ("betti", "window 7", "not the settings"),
        ("betti", {"size": 7}, "no setting 'size'"),
        ("betti", {"window": 8}, "odd"),
        ("betti", {"voxel_mm": 0.01}, "betti.voxel_mm"),
        ("ventilation", {"map": "spect"}, "jacobian"),
    ],
)
def test_wrong_settings_are_refused_by_name(name, settings, words):
    with pytest.raises(InputError, match=words):
        feature_set(name, settings)
