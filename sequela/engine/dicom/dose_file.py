"""One RTDOSE file: where its voxels are, and what they hold."""

import numpy as np
from pydicom.dataset import Dataset

from sequela.engine.dicom.files import DamagedFile, number, numbers, parsing, read_pixels, text, whole_number
from sequela.engine.dicom.frames import ImagePlane, Layout, image_plane, lay_out
from sequela.engine.errors import Hold
from sequela.engine.geometry import POSITION_TOLERANCE_MM, Floats, Volume

_EXPORT_3D = "Export the plan's 3D dose."


def dose_layout(dataset: Dataset) -> Layout:
    """The grid from the header alone."""
    frames, rows, columns = whole_number(dataset, "NumberOfFrames") or 1, dataset.get("Rows"), dataset.get("Columns")
    if not rows or not columns:
        raise Hold("dose_no_pixels", f"The RTDOSE has no dose grid. {_EXPORT_3D}")
    if frames == 1:
        raise Hold("dose_single_plane", f"The RTDOSE is a single plane, and a DVH needs a volume. {_EXPORT_3D}")
    if min(rows, columns) == 1:
        raise Hold(
            "dose_grid_empty",
            f"The RTDOSE grid is {columns} × {rows} × {frames} voxels, which spans no volume. "
            "Calculate the dose on a 3D grid and export it again.",
        )
    try:
        plane = image_plane(dataset)
        offsets_mm = _frame_offsets_mm(numbers(dataset, "GridFrameOffsetVector"), frames, plane)
    except DamagedFile as error:
        raise Hold("dose_geometry", f"The RTDOSE cannot be placed. {error}") from None
    return lay_out(plane, offsets_mm, text(dataset, "FrameOfReferenceUID"))


def check_dose(dataset: Dataset) -> Layout:
    """Raises `Hold` unless the file holds a dose volume."""
    layout = dose_layout(dataset)
    if not dataset.get("PixelData"):
        raise Hold("dose_no_pixels", f"The RTDOSE has a header but no pixel data. {_EXPORT_3D}")
    if text(dataset, "DoseType").upper() == "ERROR":
        raise Hold("dose_type_error", f"The RTDOSE has Dose Type ERROR: it is a difference, not a dose. {_EXPORT_3D}")
    if (number(dataset, "DoseGridScaling") or 0) <= 0:
        raise Hold("dose_scaling", "The RTDOSE has no Dose Grid Scaling above zero. Export it again.")
    if not layout.grid.frame_of_reference:
        raise Hold(
            "dose_geometry", "The RTDOSE has no Frame of Reference UID, so it cannot be placed. Export it again."
        )
    return layout


def read_dose(dataset: Dataset, multiplier: float = 1.0) -> Volume:
    """In the file's own units, times the multiplier."""
    with parsing("The RTDOSE"):
        layout = check_dose(dataset)
        values = layout.arrange(read_pixels(dataset, "the RTDOSE"))
        scale = float(dataset.DoseGridScaling) * multiplier
    if values.min() < 0:
        raise Hold("dose_negative", f"The RTDOSE holds negative values, so it is a difference. {_EXPORT_3D}")
    if values.max() * scale > 1e6:
        raise Hold(
            "dose_scaling", f"The RTDOSE peaks at {float(values.max()) * scale:.3g}. Check its Dose Grid Scaling."
        )
    values *= scale
    return Volume(layout.grid, values)


def _frame_offsets_mm(offsets: Floats, frames: int, plane: ImagePlane) -> Floats:
    if len(offsets) != frames or np.diff(np.sort(offsets)).min() < POSITION_TOLERANCE_MM:
        raise Hold(
            "dose_offsets",
            f"The RTDOSE has {frames} frames, but {len(np.unique(offsets))} distinct frame offsets. Export it again.",
        )
    if abs(offsets[0]) < POSITION_TOLERANCE_MM:
        return offsets
    is_head_first_supine = np.array_equal(plane.directions, np.eye(3)[::-1])
    if is_head_first_supine and abs(offsets[0] - plane.position_mm[2]) < POSITION_TOLERANCE_MM:
        return offsets - offsets[0]
    raise Hold(
        "dose_offsets",
        f"The RTDOSE's frame offsets start at {offsets[0]:g} mm. They must start at 0, or at Image Position's z "
        f"({plane.position_mm[2]:g} mm) with orientation 1,0,0,0,1,0. Export the dose with relative offsets.",
    )
