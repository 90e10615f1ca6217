"""Phantoms as loaded cases."""

import numpy as np

from sequela.engine.dicom.folders import scan
from sequela.engine.dicom.grouping import group
from sequela.engine.dicom.loading import load_case
from sequela.engine.phantoms import write
from sequela.engine.phantoms.analytic import Ramp
from sequela.engine.phantoms.block_chest import TOTAL

# No voxel's dose is then a round number, where the last stored digit would decide its band.
DOSE = TOTAL + Ramp(0.005, (0, 0, 0))


def loaded(datasets, folder):
    write(datasets, folder)
    return case_in(folder)


def case_in(folder):
    (plan,) = group(scan([folder]).headers)
    return load_case(plan.manifest)


def centres(grid):
    """x, y and z of every voxel."""
    return np.meshgrid(grid.z_mm, grid.y_mm, grid.x_mm, indexing="ij")[::-1]


def repainted(images, hu_of):
    """Gives each slice the HU that `hu_of(old HU, z)` returns."""
    for image in images:
        hu = hu_of(image.pixel_array.astype(int) - 1024, float(image.ImagePositionPatient[2]))
        image.PixelData = (hu + 1024).astype("<u2").tobytes()


def of_part(features, prefix):
    return {name.removeprefix(prefix): value for name, value in features.values.items() if name.startswith(prefix)}
