"""From a file's frames, rows and columns to ascending patient axes, whatever the patient's position."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from sequela.engine.dicom.files import DamagedFile, numbers
from sequela.engine.geometry import Floats, Grid

_ON_AXIS = 1e-4  # of a direction cosine: 0.05 mm across half a metre


@dataclass(frozen=True, eq=False)
class ImagePlane:
    position_mm: Floats
    directions: Floats  # rows: the normal, down a column, along a row; the order of an array's axes
    row_offsets_mm: Floats
    column_offsets_mm: Floats

    @property
    def is_axial(self) -> bool:
        """Along the patient's axes, with the normal on z."""
        return bool({*self.directions.flat} <= {-1, 0, 1} and self.directions[0, 2])


@dataclass(frozen=True, eq=False)
class Layout:
    grid: Grid
    axis_order: tuple[int, ...]
    index_orders: tuple[NDArray[np.intp], ...]

    def arrange(self, stored: NDArray[Any]) -> NDArray[np.float32]:
        """Values in the file's order, put into the grid's."""
        values = stored.transpose(self.axis_order)
        for axis, order in enumerate(self.index_orders):
            if (np.diff(order) < 0).any():
                values = values.take(order, axis)
        return np.ascontiguousarray(values, np.float32)


def image_plane(dataset: Dataset) -> ImagePlane:
    position, cosines = numbers(dataset, "ImagePositionPatient"), numbers(dataset, "ImageOrientationPatient")
    spacing = numbers(dataset, "PixelSpacing")
    if (len(position), len(cosines), len(spacing)) != (3, 6, 2) or spacing.min() <= 0 or not dataset.get("Rows"):
        raise DamagedFile("The image has no usable position, orientation, pixel spacing or size. Export it again.")
    rows, columns = np.arange(dataset.Rows) * spacing[0], np.arange(dataset.Columns) * spacing[1]
    return ImagePlane(position, _directions(*cosines.tolist()), rows, columns)


@lru_cache(maxsize=16)  # a series' slices share one orientation
def _directions(*stated: float) -> Floats:
    cosines = [float(round(cosine)) if abs(cosine - round(cosine)) < _ON_AXIS else cosine for cosine in stated]
    (a, b, c), (d, e, f) = along_row, down_column = cosines[:3], cosines[3:]
    directions = np.array([(b * f - c * e, c * d - a * f, a * e - b * d), down_column, along_row])
    if np.abs(directions @ directions.T - np.eye(3)).max() > 1e-2:
        raise DamagedFile("Image Orientation is not two perpendicular unit vectors. Export the image again.")
    directions.flags.writeable = False
    return directions


def lay_out(plane: ImagePlane, frame_offsets_mm: Floats, frame_of_reference: str) -> Layout:
    """Frames lie at these offsets from the plane, along its normal."""
    offsets = frame_offsets_mm, plane.row_offsets_mm, plane.column_offsets_mm
    free, axis_order, axes, coordinates = [0, 1, 2], [], [], []
    for patient_axis in 2, 1, 0:
        nearest = free.pop(int(np.abs(plane.directions[free, patient_axis]).argmax()))
        sign = 1 if plane.directions[nearest, patient_axis] >= 0 else -1
        axis_order.append(nearest)
        axes.append(sign * plane.directions[nearest] / np.linalg.norm(plane.directions[nearest]))
        coordinates.append(axes[-1] @ plane.position_mm + sign * offsets[nearest])
    z_mm, y_mm, x_mm = (np.sort(axis) for axis in coordinates)
    grid = Grid(x_mm, y_mm, z_mm, frame_of_reference, np.array(axes[::-1]))
    return Layout(grid, tuple(axis_order), tuple(np.argsort(axis) for axis in coordinates))
