"""The lifelike phantoms: repeatable, plausible, and changed by each parameter as it says."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.path import Path
from scipy.interpolate import RegularGridInterpolator

from sequela.engine.phantoms import TINY_MM, HeadNeck, Patient, Thorax, Treatment

THORAX, NECK = Thorax(voxel_mm=TINY_MM), HeadNeck(voxel_mm=TINY_MM)


def points_in(drawn, name):
    """Points 2 mm apart on each contoured slice."""
    [number] = [roi.ROINumber for roi in drawn.structure_set.StructureSetROISequence if name == roi.ROIName]
    plane = np.mgrid[-150:150:2, -100:100:2].reshape(2, -1).T + 0.5
    inside = {}
    for contour in drawn.structure_set.ROIContourSequence[number - 1].ContourSequence:
        ring = np.array(contour.ContourData, float).reshape(-1, 3)
        inside[ring[0, 2]] = inside.get(ring[0, 2], False) ^ Path(ring[:, :2]).contains_points(plane)
    return np.concatenate([np.c_[plane[mask], np.full(mask.sum(), z)] for z, mask in inside.items()])


def sampled(image, z_mm, values, points):
    (x, y, _), step = image.ImagePositionPatient, image.PixelSpacing[0]
    axes = z_mm, y + step * np.arange(image.Rows), x + step * np.arange(image.Columns)
    return RegularGridInterpolator(axes, values)(points[:, ::-1])


def hu_at(ct, points):
    z_mm = [image.ImagePositionPatient[2] for image in ct]
    return sampled(ct[0], z_mm, np.array([image.pixel_array for image in ct]) - 1024.0, points)


def dose_in(export, *names):
    dose = export.dose
    z_mm = dose.ImagePositionPatient[2] + np.array(dose.GridFrameOffsetVector, float)
    points = np.concatenate([points_in(export, name) for name in names])
    return sampled(dose, z_mm, dose.pixel_array * dose.DoseGridScaling, points)


def uids(made):
    keywords = "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID"
    return {dataset[keyword].value for dataset in made.datasets for keyword in keywords}


@pytest.mark.parametrize("phantom", [THORAX, NECK], ids=["thorax", "neck"])
def test_one_seed_gives_the_same_files_and_another_shares_no_uid(phantom, tmp_path):
    first, second = ([path.read_bytes() for path in phantom.export().write(tmp_path / name)] for name in "ab")
    assert first == second
    for other in replace(phantom, seed=1), replace(phantom, patient=Patient(id="OTHER")):
        assert uids(phantom.export()).isdisjoint(uids(other.export()))


def test_the_thorax_is_an_ordinary_lung_plan():
    export = Thorax(voxel_mm=3).export()
    assert np.median(dose_in(export, "PTV")) == pytest.approx(60, abs=0.5)
    assert 13 < dose_in(export, "Lung_L", "Lung_R").mean() < 17
    assert dose_in(export, "SpinalCord").max() < 45
    assert -870 < np.median(hu_at(export.ct, points_in(export, "Lung_L"))) < -780
    assert 0 < np.median(hu_at(export.ct, points_in(export, "GTV"))) < 70


def test_the_neck_plan_spares_the_far_parotid():
    export = HeadNeck(voxel_mm=3).export()
    assert np.median(dose_in(export, "PTV_7000")) == pytest.approx(70, abs=0.5)
    assert 15 < dose_in(export, "Parotid_L").mean() < 24 < dose_in(export, "Parotid_R").mean() < 40
    assert points_in(export, "Parotid_L")[:, 0].min() > 0


@pytest.mark.parametrize("tumour_mm", [(70, 20, -40), (-80, -20, 60)])
def test_the_high_dose_follows_the_tumour(tumour_mm):
    export = replace(THORAX, tumour_mm=tumour_mm, tumour_radius_mm=15).export()
    np.testing.assert_allclose(points_in(export, "GTV").mean(axis=0), tumour_mm, atol=4)
    assert dose_in(export, "GTV").min() > 55


def test_another_treatment_shares_the_anatomy_and_nothing_else():
    usual, other = THORAX.export(), THORAX.export(Treatment(sparing=10))
    assert (usual.ct, usual.structure_set) == (other.ct, other.structure_set)
    assert usual.plan.SOPInstanceUID != other.plan.SOPInstanceUID
    assert usual.dose.SOPInstanceUID != other.dose.SOPInstanceUID
    assert dose_in(other, "Heart").mean() < dose_in(usual, "Heart").mean()


def test_the_repeat_scan_has_shrunken_parotids_in_another_frame():
    phantom = HeadNeck(voxel_mm=2.5)
    planning, repeat = phantom.export(), phantom.repeat_scan(shrinkage=0.3)
    assert len(points_in(repeat, "Parotid_R")) / len(points_in(planning, "Parotid_R")) == pytest.approx(0.7, abs=0.02)
    assert uids(planning).isdisjoint(uids(repeat))
    assert repeat.ct[0].StudyDate > planning.ct[0].StudyDate


def test_the_breathing_follows_its_stated_deformation():
    cycle = Thorax(voxel_mm=3).four_d(phases=2)
    points = points_in(cycle.export, "Lung_L")
    stretched = (cycle.inhaled(points + np.array([0, 0, 0.01])) - cycle.inhaled(points))[:, 2] / 0.01
    np.testing.assert_allclose(cycle.jacobian(points), stretched, atol=1e-4)

    exhaled, inhaled = hu_at(cycle.phases[50], points), hu_at(cycle.phases[0], cycle.inhaled(points))
    mass_kept = (inhaled + 1000) * cycle.jacobian(points) / (exhaled + 1000)
    assert np.median(mass_kept) == pytest.approx(1, abs=0.015)
    assert np.corrcoef(exhaled, inhaled)[0, 1] > 0.95 > np.corrcoef(exhaled, hu_at(cycle.phases[0], points))[0, 1]
    assert cycle.jacobian(points).mean() > 1.05
