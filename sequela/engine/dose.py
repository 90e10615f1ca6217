"""A course's dose: any number of grids, added at the points that are asked for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sequela.engine.geometry import Floats, Grid, Volume


def eqd2_gy(dose_gy: Floats, fractions: int, alpha_beta_gy: float) -> Floats:
    """The dose in 2 Gy fractions with the same effect, by the linear-quadratic model."""
    return dose_gy * (dose_gy / fractions + alpha_beta_gy) / (2 + alpha_beta_gy)


@dataclass(frozen=True, eq=False)
class Delivery:
    """Doses that are given together, evenly over some fractions: the beams of one fraction group."""

    volumes_gy: tuple[Volume, ...]
    fractions: int | None


@dataclass(frozen=True, eq=False)
class Dose:
    deliveries: tuple[Delivery, ...]

    @property
    def volumes_gy(self) -> list[Volume]:
        return [volume for delivery in self.deliveries for volume in delivery.volumes_gy]

    @property
    def has_fractions(self) -> bool:
        return all(delivery.fractions for delivery in self.deliveries)

    def bounds_gy(
        self, points_mm: Floats, alpha_beta_gy: float | None = None
    ) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """The least and the most dose at each point, and whether every grid covers it, which makes them equal.

        Outside a grid, its dose lies between zero and the dose at its nearest edge. With an α/β the doses are EQD2.
        """
        least, most = np.zeros(len(points_mm)), np.zeros(len(points_mm))
        covered = np.ones(len(points_mm), np.bool_)
        for delivery in self.deliveries:
            samples = [volume.at(points_mm) for volume in delivery.volumes_gy]
            for _, inside in samples:
                covered &= inside
            for total, parts in (least, [gy * inside for gy, inside in samples]), (most, [gy for gy, _ in samples]):
                physical = sum(parts[1:], parts[0])
                if alpha_beta_gy is None:
                    total += physical
                else:
                    assert delivery.fractions
                    total += eqd2_gy(physical, delivery.fractions, alpha_beta_gy)
        return least, most, covered

    def on(self, grid: Grid) -> Volume:
        """The physical dose at a grid's voxel centres; each dose grid adds nothing outside itself."""
        parts = [
            volume.values if volume.grid.matches(grid) else volume.resampled(grid, outside=0).values
            for volume in self.volumes_gy
        ]
        return Volume(grid, sum(parts[1:], parts[0]))

    @cached_property
    def total_gy(self) -> Volume:
        """The physical dose on the widest of its grids."""
        grids = [volume.grid for volume in self.volumes_gy]
        return self.on(max(grids, key=lambda grid: np.ptp(grid.x_mm) * np.ptp(grid.y_mm) * np.ptp(grid.z_mm)))

    def hottest_gy(self, volume_cc: float) -> float:
        """The least dose in the hottest voxels that make up this volume, anywhere on the grid."""
        grid, values = self.total_gy.grid, self.total_gy.values
        widths_mm = [np.gradient(axis) for axis in (grid.z_mm, grid.y_mm, grid.x_mm)]
        count = int(1000 * volume_cc / math.prod(widths.min() for widths in widths_mm)) + 1
        # At least `count` voxels reach the peak of the row that ranks there, so no cooler voxel is needed.
        row_peaks = np.sort(values.max(axis=2), axis=None)
        candidates = np.flatnonzero(values >= (row_peaks[-count] if count <= len(row_peaks) else 0))
        count = min(count, len(candidates))
        hottest = candidates[np.argpartition(values.ravel()[candidates], -count)[-count:]]
        hottest = hottest[np.argsort(-values.ravel()[hottest])]
        indices = np.unravel_index(hottest, grid.shape)
        voxels_cc = np.prod([widths[index] for widths, index in zip(widths_mm, indices, strict=True)], axis=0) / 1000
        last = min(int(np.searchsorted(np.cumsum(voxels_cc), volume_cc)), count - 1)
        return float(values.ravel()[hottest[last]])
