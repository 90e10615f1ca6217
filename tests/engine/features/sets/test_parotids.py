import numpy as np
import pytest

from sequela.engine.features import columns
from sequela.engine.features.sets import FEATURE_SETS
from sequela.engine.phantoms import HeadNeck
from tests.engine.features.radiomics.reference import as_image, assert_equal, pyradiomics
from tests.engine.features.sets.cases import case_in, loaded, of_part

PAROTIDS = FEATURE_SETS["parotids"]
PHANTOM = HeadNeck(voxel_mm=3)
AT_10 = {"repeat_ct_fraction": "10"}


@pytest.fixture(scope="module")
def planned():
    return PHANTOM.export().datasets


@pytest.fixture(scope="module")
def neck(planned, tmp_path_factory):
    repeat = PHANTOM.repeat_scan(shrinkage=0.25, hu_change=-20)
    return loaded([*planned, *repeat.datasets], tmp_path_factory.mktemp("neck"))


def test_a_real_gland_equals_pyradiomics(public_data):
    case = case_in(public_data("head-neck") / "pt_2")
    grid = case.ct_hu.grid
    ct, mask = case.ct_hu.values.astype(np.int16), case.organs["Parotid_R"].structure.mask(grid)
    ours = of_part(PAROTIDS.extract(case), "parotids:right:planning-")
    theirs = pyradiomics(
        as_image(ct, grid.spacing_mm), as_image(mask, grid.spacing_mm), {"imageType": {"Original": {}, "Wavelet": {}}}
    )
    assert_equal({name.replace(":", "_"): value for name, value in ours.items()}, theirs)


def test_the_change_is_the_planted_one(neck):
    found = PAROTIDS.extract(neck, clinical=AT_10)
    assert not found.reasons
    for side in "left", "right":
        before, after, change = (
            of_part(found, f"parotids:{side}:{scan}-") for scan in ("planning", "repeat", "change")
        )
        assert change == {name: after[name] - before[name] for name in before}
        assert change["original:shape:VoxelVolume"] / before["original:shape:VoxelVolume"] == pytest.approx(
            -0.25, abs=0.03
        )
        assert change["original:firstorder:Median"] == pytest.approx(-20, abs=5)


def test_a_wanted_change_equals_that_of_the_whole_set(neck):
    whole = PAROTIDS.extract(neck, clinical=AT_10).values
    wanted = ["parotids:left:change-wavelet-HLL:glcm:Idm", "parotids:right:repeat-original:shape:Flatness"]
    assert PAROTIDS.extract(neck, wanted, clinical=AT_10).values == {name: whole[name] for name in wanted}


@pytest.mark.parametrize(
    ("clinical", "words"),
    [
        ({}, "Enter the repeat CT's fraction number"),
        ({"repeat_ct_fraction": "20"}, "within 2 fractions of fraction 10"),
        (AT_10 | {"repeat_ct_date": "20240101"}, "are of 20240122"),
    ],
)
def test_only_the_planning_scan_counts_until_the_repeat_is_known_to_fit(neck, clinical, words):
    reasons = PAROTIDS.extract(neck, clinical=clinical).reasons
    assert reasons.keys() == set(filter(columns.from_repeat_scan, PAROTIDS.columns))
    assert all(words in reason for reason in reasons.values())


def test_a_gland_that_the_repeat_scan_lacks_has_no_change(planned, tmp_path):
    repeat = PHANTOM.repeat_scan()
    next(roi for roi in repeat.structure_set.StructureSetROISequence if roi.ROIName == "Parotid_L").ROIName = "Other"
    reasons = PAROTIDS.extract(loaded([*planned, *repeat.datasets], tmp_path), clinical=AT_10).reasons
    assert len(reasons) == 2 * 851
    assert set(reasons.values()) == {"On the repeat CT: Parotid_L is not drawn."}


def test_the_glands_mean_dose_weighs_each_by_its_volume(neck):
    glands = [neck.organs[name] for name in ("Parotid_L", "Parotid_R")]
    mean_gy = np.average(
        [neck.dvh(one).least.mean_gy for one in glands], weights=[one.structure.volume_cc for one in glands]
    )
    assert FEATURE_SETS["dvh"].extract(neck).values[columns.PAROTID_MEAN_DOSE] == pytest.approx(mean_gy)
