"""Single files from real systems, beside plain readings of the standard made in the test."""

import numpy as np
import pydicom
import pytest
from matplotlib.path import Path as Polygon

from sequela.engine.dicom.dose_file import dose_layout, read_dose
from sequela.engine.dicom.files import read_dataset
from sequela.engine.dicom.structure_set import StructureSet, read_rois


def voxel_centres_mm(dose, frames, rows, columns):
    """PS3.3 C.7.6.2.1.1 and C.8.8.3.2."""
    along_row, along_column = np.reshape(np.array(dose.ImageOrientationPatient, float), (2, 3))
    offsets = np.array(dose.GridFrameOffsetVector, float)
    return (
        np.array(dose.ImagePositionPatient, float)
        + np.outer(columns * float(dose.PixelSpacing[1]), along_row)
        + np.outer(rows * float(dose.PixelSpacing[0]), along_column)
        + np.outer(offsets[frames] - offsets[0], np.cross(along_row, along_column))
    )


@pytest.mark.parametrize(
    "name",
    [
        "gammaplan-descending-offsets/RTDOSE0000000000.dcm",
        "raystation-wedge/RD.wedge.dcm",
        "one-anatomy-four-systems/monaco-vmat/2018CompLung_VMAT_Dose.dcm",
        "pydicom/rtdose.dcm",
        "pydicom/rtdose_expb.dcm",
        "pydicom/rtdose_rle.dcm",
    ],
)
def test_each_voxel_is_where_the_standard_puts_it(public_data, name):
    dose = read_dataset(public_data("vendors") / name)
    voxels = [np.random.default_rng(size).integers(size, size=500) for size in dose.pixel_array.shape]
    found, covered = read_dose(dose).at(voxel_centres_mm(dose, *voxels))
    assert covered.all()
    assert found == pytest.approx(dose.pixel_array[tuple(voxels)] * float(dose.DoseGridScaling), rel=1e-4, abs=1e-4)


def test_the_geometry_of_all_eight_patient_positions(public_data):
    paths = sorted((public_data("vendors") / "eclipse-8-orientations-header-only").glob("*.dcm"))
    assert len(paths) == 8
    for dose in map(read_dataset, paths):
        corners = voxel_centres_mm(
            dose, np.array([0, -1]), np.array([0, dose.Rows - 1]), np.array([0, dose.Columns - 1])
        )
        grid = dose_layout(dose).grid
        ours = np.array([axis[[0, -1]] for axis in (grid.x_mm, grid.y_mm, grid.z_mm)]).T
        assert ours == pytest.approx(np.sort(corners, axis=0), abs=0.01)


def even_odd_area_mm2(polygons):
    """The shoelace areas, each signed by how many others it lies in."""
    total = 0
    for polygon in polygons:
        x, y = polygon.T
        depth = sum(Polygon(other).contains_points(polygon).mean() > 0.5 for other in polygons if other is not polygon)
        total += (-1) ** depth * abs(np.dot(x, np.roll(y, 1)) - np.dot(y, np.roll(x, 1))) / 2
    return total


def test_shells_holes_and_islands_have_their_even_odd_volumes(public_data):
    checked = 0
    for path in (public_data("vendors") / "eclipse-shells-holes").glob("*.dcm"):
        dataset = pydicom.dcmread(path)
        drawing = StructureSet(read_dataset(path), dataset.StructureSetROISequence[0].ReferencedFrameOfReferenceUID)
        names = {roi.ROINumber: roi.ROIName for roi in dataset.StructureSetROISequence}
        for drawn in dataset.ROIContourSequence:
            planes = {}
            for contour in drawn.get("ContourSequence", ()):
                points = np.reshape(np.array(contour.ContourData, float), (-1, 3))
                planes.setdefault(points[0, 2], []).append(points[:, :2])
            if planes:
                volume_cc = sum(map(even_odd_area_mm2, planes.values())) * np.diff(sorted(planes)).min() / 1000
                found = drawing.drawn(names[drawn.ReferencedROINumber])
                assert found.structure.volume_cc == pytest.approx(volume_cc, rel=1e-3)
                assert found.caution is None
                checked += 1
    assert checked >= 11


def test_structure_sets_with_no_preamble_are_read(public_data):
    paths = sorted((public_data("vendors") / "monaco-rtstruct").glob("*.dcm"))
    assert [len(read_rois(read_dataset(path))) for path in paths] == [2, 5]
