"""A CT series as one volume in Hounsfield units."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sequela.engine.dicom.files import number, parsing, read_dataset, read_pixels, text
from sequela.engine.dicom.frames import ImagePlane, image_plane, lay_out
from sequela.engine.dicom.limits import MAX_VOXELS, check_limit
from sequela.engine.errors import InputError
from sequela.engine.geometry import Volume

_IN_LINE_MM = 0.1


def read_ct(paths: Sequence[Path]) -> Volume:
    """The paths are axial slices in ascending order."""
    z_mm: list[float] = []
    for path in paths:
        dataset = read_dataset(path)
        with parsing("A CT slice"):
            plane = image_plane(dataset)
            if not z_mm:
                first, frame = plane, text(dataset, "FrameOfReferenceUID")
                one_slice = lay_out(plane, np.zeros(1), frame)
                check_limit(
                    len(paths) * one_slice.grid.shape[1] * one_slice.grid.shape[2], MAX_VOXELS, "voxels in a CT"
                )
                values = np.empty((len(paths), *one_slice.grid.shape[1:]), np.float32)
            elif not _in_line(plane, first):
                raise InputError("The CT's slices differ in size, spacing or position, so they form no volume.")
            hounsfield = values[len(z_mm)]
            hounsfield[:] = one_slice.arrange(read_pixels(dataset, "a CT slice"))[0]
            hounsfield *= number(dataset, "RescaleSlope") or 1
            hounsfield += number(dataset, "RescaleIntercept") or 0
        z_mm.append(plane.position_mm[2])
    if min(values.shape) < 2:
        raise InputError("The CT is a single slice or row, so it forms no volume.")
    return Volume(lay_out(first, (np.array(z_mm) - z_mm[0]) * first.directions[0, 2], frame).grid, values)


def _in_line(plane: ImagePlane, first: ImagePlane) -> bool:
    pairs = (
        (plane.position_mm[:2], first.position_mm[:2]),
        (plane.row_offsets_mm, first.row_offsets_mm),
        (plane.column_offsets_mm, first.column_offsets_mm),
    )
    return np.array_equal(plane.directions, first.directions) and all(
        ours.shape == theirs.shape and np.abs(ours - theirs).max() <= _IN_LINE_MM for ours, theirs in pairs
    )
