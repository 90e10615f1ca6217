from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import binary_erosion, gaussian_filter, map_coordinates

from sequela.engine.features.sets import FEATURE_SETS, feature_set
from sequela.engine.features.ventilation.maps import NoMap, air_tissue_product, density_change, ventilation_map
from sequela.engine.features.ventilation.record import Ventilation
from sequela.engine.features.ventilation.registration import register
from sequela.engine.features.ventilation.summary import summarise_ventilation
from sequela.engine.geometry import Grid, Volume
from sequela.engine.phantoms import BlockChest, Thorax, answers
from sequela.engine.phantoms.breathing import FourD
from sequela.engine.phantoms.scan import steps
from tests.engine.features.sets.cases import centres, loaded, of_part, repainted


@pytest.fixture(scope="module")
def breathing(tmp_path_factory):
    return loaded(Thorax(voxel_mm=3).four_d(phases=2).datasets, tmp_path_factory.mktemp("4dct"))


def with_phases(case, *phases):
    return replace(case, manifest=case.manifest.model_copy(update={"phases": phases}))


def inner_lung(found):
    """The map's values well inside the lungs, and the phantom's gain in volume there."""
    grid = found.around.grid
    inside = binary_erosion(found.lungs.mask(grid), iterations=2) & (found.around.values != 0)
    points = np.column_stack([axis[inside] for axis in centres(grid)])
    return found.around.values[inside], FourD.jacobian(points) - 1


def test_the_formulas_give_their_check_values():
    assert air_tissue_product(np.array([-800.0, -1010, -240, 40])) == pytest.approx([0.16, 0, 0, 0])
    exhaled, inhaled = np.array([-800.0, -800, 0]), np.array([-850.0, -1000, -800])
    assert density_change(exhaled, inhaled) == pytest.approx([0.4167, 0, 0], abs=5e-5)


def test_each_lung_counts_by_its_ventilation(tmp_path):
    """The right lung has 0.16 at -800 HU, and the left 0.09 at -900 HU. Each reaches past its contour."""
    phantom = BlockChest()

    def painted(hu, z_mm):
        """Each lung's density reaches one slice past its contours, so that its ends are not blended with tissue."""
        right, left = -800 if abs(z_mm) < 110 else 1000, -900 if -90 < z_mm < 110 else 1000
        return np.where(np.arange(hu.shape[1]) < 22, right, left) + 0 * hu

    repainted(phantom.ct, painted)
    case, known = loaded(phantom.datasets, tmp_path), answers()
    left, both = known["Lung_L"], known["Lungs-GTV"]

    def weighted(field):
        on_left, on_both = (getattr(one, field) * one.volume_cc for one in (left, both))
        return (0.16 * on_both - 0.07 * on_left) / (0.16 * both.volume_cc - 0.07 * left.volume_cc)

    summary, found = (
        summarise_ventilation(case),
        of_part(FEATURE_SETS["ventilation"].extract(case), "ventilation:lungs:dose:"),
    )
    assert summary.functional_mean_gy == found["dfh:Dmean"] == pytest.approx(weighted("mean_gy"), rel=2e-3)
    assert summary.fv20_pct == found["dfh:V20Gy"] == pytest.approx(weighted("v20_pct"), abs=0.2)
    assert found["dvh:Dmean"] == pytest.approx(both.mean_gy, rel=2e-3)
    assert found["dfh:Dmean"] > both.mean_gy + 2


def test_the_picture_has_the_patients_right_first_and_the_head_on_top(chest):
    stored = Ventilation.model_validate_json(summarise_ventilation(chest).model_dump_json())
    coronal, axial = (section.dose_gy.astype(float) for section in stored.picture)
    # The dose rises to the right, the back and the head.
    assert np.nanmean(np.diff(coronal, axis=1)) < 0 and np.nanmean(np.diff(coronal, axis=0)) < 0
    assert np.nanmean(np.diff(axial, axis=1)) < 0 < np.nanmean(np.diff(axial, axis=0))
    assert stored.ct_kind == "not marked as 4DCT"


def test_an_intensity_projection_gives_no_map(tmp_path):
    phantom = BlockChest()
    for image in phantom.ct:
        image.SeriesDescription = "4D MIP"
    summary = summarise_ventilation(loaded(phantom.datasets, tmp_path))
    assert (summary.functional_mean_gy, summary.picture) == (None, ())
    assert "maximum intensity projection" in summary.reason


def test_the_jacobian_map_is_the_phantoms(breathing):
    found, true = inner_lung(ventilation_map(breathing, "jacobian"))
    assert found.mean() == pytest.approx(true.mean(), rel=0.05)
    assert np.abs(found - true).mean() < 0.01
    assert np.corrcoef(found, true)[0, 1] > 0.9


def test_the_density_change_is_the_air_that_was_gained(breathing):
    """Lung keeps its mass, so all the gain is air, and lung at -830 HU is 83% air."""
    found, gain = inner_lung(ventilation_map(breathing, "density-change"))
    assert np.median(found) == pytest.approx(np.median(gain) / 0.83, rel=0.15)


def test_the_phase_product_is_the_mean_over_the_phases(breathing):
    first, second = breathing.manifest.phases
    maps = [
        ventilation_map(with_phases(breathing, *some), "phase-product").masked().values
        for some in ([first], [second], [first, second])
    ]
    assert maps[2] == pytest.approx((maps[0] + maps[1]) / 2, abs=1e-6)
    assert maps[0][maps[0] > 0].mean() < maps[1][maps[1] > 0].mean()  # inhaled lung holds less tissue
    assert summarise_ventilation(breathing).ct_kind == "4DCT average"


def test_phases_that_show_no_breath_in_give_no_map(breathing):
    inhaled, exhaled = breathing.manifest.phases
    swapped = inhaled.model_copy(update={"percent": 50}), exhaled.model_copy(update={"percent": 0})
    with pytest.raises(NoMap, match="no breath in"):
        ventilation_map(with_phases(breathing, *swapped), "jacobian")


def test_phases_must_be_there_and_cover_the_lungs(breathing, chest):
    reasons = feature_set("ventilation", {"map": "jacobian"}).extract(chest).reasons
    assert len(reasons) == 61 and all("every phase of a 4DCT" in reason for reason in reasons.values())
    short = [phase.model_copy(update={"ct": phase.ct[:50]}) for phase in breathing.manifest.phases]
    with pytest.raises(NoMap, match="does not cover"):
        ventilation_map(with_phases(breathing, *short), "phase-product")


def test_registration_recovers_a_deformation_along_all_three_axes():
    """Each coordinate u moves by a·sin(2πu/L), so the determinant is a product of three factors."""
    grid = Grid(steps(0, 140, 2), steps(0, 140, 2.5), steps(0, 141, 3), "")
    inhaled = gaussian_filter(np.random.default_rng(1).standard_normal(grid.shape), 1.5)
    inhaled = (-750 + 80 * inhaled / inhaled.std()).astype(np.float32)
    waves = list(zip(centres(grid), (2.0, -1.5, 4.0), (160, 140, 200), grid.spacing_mm[::-1], strict=True))
    moved = [(u + a * np.sin(2 * np.pi * u / length)) / step for u, a, length, step in waves]
    true = np.prod([1 + 2 * np.pi * a / length * np.cos(2 * np.pi * u / length) for u, a, length, _ in waves], axis=0)
    exhaled = (map_coordinates(inhaled, moved[::-1], mode="nearest") + 1000) * true - 1000
    found = register(Volume(grid, exhaled.astype(np.float32)), Volume(grid, inhaled)).jacobian.values
    inner = np.s_[7:-7, 8:-8, 10:-10]
    assert np.abs(found - true)[inner].mean() < 0.25 * np.abs(true - 1)[inner].mean()
    assert np.corrcoef(found[inner].ravel(), true[inner].ravel())[0, 1] > 0.95
