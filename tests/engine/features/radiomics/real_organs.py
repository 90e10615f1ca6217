"""The public lung and parotids as arrays, for the tests and benchmarks that run beside other libraries."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pydicom

from sequela.engine.dicom.ct import read_ct
from sequela.engine.dicom.dose_file import read_dose
from sequela.engine.dicom.structure_set import StructureSet


class Scan(NamedTuple):
    ct: np.ndarray
    masks: dict[str, np.ndarray]
    spacing_mm: tuple[float, float, float]


def lung(folder):
    """The masks are both lungs, their five 10 Gy bands, and the tumour."""
    ct, drawn = _read(folder.glob("CT/*"), folder / "RTSTRUCT.dcm", ("Lung-Left", "Lung-Right", "GTV-1"))
    dose_gy = read_dose(pydicom.dcmread(folder / "RTDOSE.dcm")).resampled(ct.grid, outside=0).values
    lungs = drawn["Lung-Left"] | drawn["Lung-Right"]
    bands = {f"{low}-{high}Gy": lungs & (dose_gy >= low) & (dose_gy < high) for low, high in pairwise(range(0, 60, 10))}
    return Scan(ct.values.astype(np.int16), {"lungs": lungs, **bands, "tumour": drawn["GTV-1"]}, ct.grid.spacing_mm)


def parotids(folder):
    ct, drawn = _read(folder.glob("CT.*"), next(folder.glob("RTSTRUCT*")), ("LeftParotid", "RightParotid"))
    return Scan(ct.values.astype(np.int16), drawn, ct.grid.spacing_mm)


def _read(slices, rtstruct, names):
    def z_mm(path):
        return pydicom.dcmread(path, specific_tags=["ImagePositionPatient"]).ImagePositionPatient[2]

    ct = read_ct(sorted(slices, key=z_mm))
    structures = StructureSet(pydicom.dcmread(rtstruct), ct.grid.frame_of_reference, ct.grid.z_mm)
    return ct, {name: structures.drawn(name).structure.mask(ct.grid) for name in names}
