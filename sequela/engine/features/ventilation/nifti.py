"""A ventilation map as a file that image viewers lay over the planning CT."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from sequela.engine.case import Case
from sequela.engine.errors import InputError
from sequela.engine.features.ventilation.maps import VentilationMap
from sequela.engine.features.ventilation.registration import as_image
from sequela.engine.features.voxels import box_around, evenly_sliced
from sequela.engine.geometry import Volume


def save_map(ventilation: VentilationMap, case: Case, path: Path) -> None:
    """On the whole planning CT's voxels, and 0 outside the lungs. Uneven slices are interpolated to even ones."""
    assert case.ct_hu
    grid = case.ct_hu.grid
    values = np.zeros(grid.shape, np.float32)
    values[box_around(ventilation.lungs, grid, 0)] = ventilation.masked().values
    try:
        path.touch()  # ITK's NIfTI writer says little when it cannot open a file
        sitk.WriteImage(as_image(evenly_sliced(Volume(grid, values))), path)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path} cannot be written: {getattr(error, 'strerror', 'the disk may be full')}.") from None
