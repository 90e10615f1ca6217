"""A 4DCT with a known deformation.

The still anatomy is full exhalation, phase 50%. Breathing in moves a point at depth d below the lung apex down to depth
d + s·d²/(2L), where the stretch s depends on x and y alone. So the Jacobian determinant is exactly 1 + s·d/L: the bases
breathe more than the apices, and the left lung more than the right. Lung tissue keeps its mass.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydicom import Dataset
from scipy.ndimage import map_coordinates

from sequela.engine.phantoms.anatomy import Anatomy
from sequela.engine.phantoms.beams import Treatment
from sequela.engine.phantoms.export import Export, write
from sequela.engine.phantoms.scan import Array, ct_series

APEX_MM = 125.0
LENGTH_MM = 250.0
# Each lung's x, and its stretch at full inhalation.
STRETCHES = ((75.0, 0.18), (-75.0, 0.11))


@dataclass(frozen=True, eq=False)
class FourD:
    """`export` is planned on the average CT, with the contours of full exhalation. `phases` is keyed by percent."""

    export: Export
    phases: dict[int, tuple[Dataset, ...]]

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return *self.export.datasets, *(image for series in self.phases.values() for image in series)

    def write(self, folder: Path) -> list[Path]:
        return write(self.datasets, folder)

    @staticmethod
    def inhaled(points_mm: Array) -> Array:
        """Where rows of (x, y, z) at full exhalation (50%) lie at full inhalation (0%)."""
        x, y, z = points_mm.T
        return np.column_stack([x, y, z - _stretch(x, y) * _depth(z) ** 2 / (2 * LENGTH_MM)])

    @staticmethod
    def jacobian(points_mm: Array) -> Array:
        """Inhaled over exhaled volume, for rows of (x, y, z) at full exhalation."""
        x, y, z = points_mm.T
        return 1 + _stretch(x, y) * _depth(z) / LENGTH_MM


def four_d(exhaled: Anatomy, phases: int, treatment: Treatment) -> FourD:
    pictures = {percent: _phase(exhaled, percent) for percent in (round(100 * n / phases) for n in range(phases))}
    average = replace(exhaled, hu=np.mean(list(pictures.values()), axis=0), description="4DCT Average")
    series = {n: ct_series(exhaled.scan, exhaled.axes, hu, f"4DCT Gated, {n}.0%") for n, hu in pictures.items()}
    return FourD(average.export(treatment), series)


def _depth(z: Array) -> Array:
    return np.maximum(APEX_MM - z, 0)


def _stretch(x: Array, y: Array) -> Array:
    return np.sum([s * np.exp(-((((x - centre) / 70) ** 2 + (y / 95) ** 2) ** 2)) for centre, s in STRETCHES], axis=0)


def _phase(exhaled: Anatomy, percent: int) -> Array:
    axes = exhaled.axes
    x, y, z = axes.mesh()
    stretch = _stretch(x, y) * (1 + np.cos(2 * np.pi * percent / 100)) / 2
    jacobian = np.sqrt(1 + 2 * stretch * _depth(z) / LENGTH_MM)
    source_z = z + _depth(z) - 2 * _depth(z) / (1 + jacobian)
    index = np.indices(axes.shape, np.float32)
    index[0] = (source_z - axes.z[0]) / (axes.z[1] - axes.z[0])
    hu = map_coordinates(exhaled.hu, index, order=1, mode="nearest")
    return np.where(hu < -250, (hu + 1000) / jacobian - 1000, hu).astype(np.float32)
