"""Dose-volume histograms, by dense sampling through each contour's slab."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sequela.engine.dose import Dose, eqd2_gy
from sequela.engine.features.voxels import box_around
from sequela.engine.geometry import Floats
from sequela.engine.structures import Structure

SAMPLES = 400_000  # in any structure, and more in one so large that the step would pass the coarsest
COARSEST_STEP_MM = 1.5
_CHUNK_POINTS = 30_000  # stays in the processor's cache
_MOST_BINS = 20_000
_STORED_DOSE_ERROR = 1e-6  # a stored 20 Gy may read 19.99999, and still belongs in V20


@dataclass(frozen=True, eq=False)
class Histogram:
    shares: Floats  # of the volume, in each bin
    bin_gy: float
    mean_gy: float
    min_gy: float
    max_gy: float

    @cached_property
    def _at_least(self) -> tuple[Floats, Floats]:
        edges_gy = np.arange(len(self.shares) + 1, dtype=np.float64) * self.bin_gy
        return edges_gy, np.append(np.cumsum(self.shares[::-1])[::-1], 0)

    def share_at_least(self, dose_gy: float) -> float:
        return min(float(np.interp(dose_gy, *self._at_least)), 1.0)

    def dose_to_hottest(self, share: float) -> float:
        """The least dose in the hottest share of the volume."""
        if share <= 0 or share >= 1:
            return self.max_gy if share <= 0 else self.min_gy
        edges_gy, at_least = self._at_least
        return float(np.clip(np.interp(share, at_least[::-1], edges_gy[::-1]), self.min_gy, self.max_gy))

    def geud_gy(self, a: float) -> float:
        """The generalised equivalent uniform dose: the power mean of order `a`."""
        if a == 1 or self.max_gy == 0:
            return self.mean_gy
        used = np.flatnonzero(self.shares)
        doses_gy = np.clip((used + 0.5) * self.bin_gy, self.min_gy, self.max_gy)
        scale_gy = doses_gy[-1] if a > 0 else doses_gy[0]  # keeps high powers finite
        return float(scale_gy * np.dot(self.shares[used], (doses_gy / scale_gy) ** a) ** (1 / a))

    def curve(self, points: int = 200) -> tuple[tuple[float, float], ...]:
        """Cumulative (Gy, % of the volume), down to zero."""
        doses_gy = np.linspace(0, self.max_gy + self.bin_gy, points)
        percents = 100 * np.interp(doses_gy, *self._at_least)
        return tuple(zip(doses_gy.round(3).tolist(), percents.round(3).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Dvh:
    """The two histograms are one and the same when the dose grid covers the whole structure."""

    volume_cc: float
    coverage: float
    least: Histogram
    most: Histogram


def compute_dvh(
    structure: Structure,
    dose: Dose,
    alpha_beta_gy: float | None = None,
    weight: Callable[[Floats], Floats] | None = None,
) -> Dvh:
    """The physical dose, or with an α/β the EQD2 of each point. `weight` scales each point's share of the volume."""
    ceiling_gy = _ceiling_gy(dose, alpha_beta_gy)
    inside, outside_least, outside_most = (_Tally(ceiling_gy) for _ in range(3))
    step_mm = min((structure.volume_cc * 1000 / SAMPLES) ** (1 / 3), COARSEST_STEP_MM)
    for points, volumes in _chunks(structure.samples(step_mm)):
        if weight:
            volumes = volumes * weight(points)
        least, most, covered = dose.bounds_gy(points, alpha_beta_gy)
        if covered.all():
            inside.add(most, volumes)
        else:
            inside.add(most[covered], volumes[covered])
            outside_least.add(least[~covered], volumes[~covered])
            outside_most.add(most[~covered], volumes[~covered])
    least, most, covered = dose.bounds_gy(_extreme_points(structure, dose), alpha_beta_gy)
    inside.widen(most[covered])

    if not outside_most.volume:
        whole = _histogram(inside)
        return Dvh(structure.volume_cc, 1.0, whole, whole)
    coverage = inside.volume / (inside.volume + outside_most.volume)
    return Dvh(structure.volume_cc, coverage, _histogram(inside, outside_least), _histogram(inside, outside_most))


class Dvhs:
    """One dose's DVHs, each computed once."""

    def __init__(self, dose: Dose) -> None:
        self.dose = dose
        self._computed: dict[tuple[Structure, float | None], Dvh] = {}

    def of(self, structure: Structure, alpha_beta_gy: float | None = None) -> Dvh:
        if (structure, alpha_beta_gy) not in self._computed:
            self._computed[structure, alpha_beta_gy] = compute_dvh(structure, self.dose, alpha_beta_gy)
        return self._computed[structure, alpha_beta_gy]


class _Tally:
    def __init__(self, ceiling_gy: float) -> None:
        # A power of ten, so that round doses fall on bin edges.
        self.bin_gy = 10.0 ** math.ceil(math.log10(max(ceiling_gy, 1e-3) / _MOST_BINS))
        self.volumes = np.zeros(int(ceiling_gy / self.bin_gy) + 2)
        self.volume, self.integral, self.min_gy, self.max_gy = 0.0, 0.0, math.inf, 0.0

    def add(self, doses_gy: Floats, volumes: Floats) -> None:
        bins = (doses_gy * ((1 + _STORED_DOSE_ERROR) / self.bin_gy)).astype(np.int64)
        self.volumes += np.bincount(bins, volumes, len(self.volumes))
        self.volume += float(volumes.sum())
        self.integral += float(np.einsum("i,i", doses_gy, volumes))  # unlike dot, starts no threads
        self.widen(doses_gy)

    def widen(self, doses_gy: Floats) -> None:
        self.min_gy = float(doses_gy.min(initial=self.min_gy))
        self.max_gy = float(doses_gy.max(initial=self.max_gy))


def _histogram(*tallies: _Tally) -> Histogram:
    volume = sum(tally.volume for tally in tallies)
    return Histogram(
        shares=np.sum([tally.volumes for tally in tallies], axis=0) / volume,
        bin_gy=tallies[0].bin_gy,
        mean_gy=sum(tally.integral for tally in tallies) / volume,
        min_gy=min(tally.min_gy for tally in tallies),
        max_gy=max(tally.max_gy for tally in tallies),
    )


def _ceiling_gy(dose: Dose, alpha_beta_gy: float | None) -> float:
    total = 0.0
    for delivery in dose.deliveries:
        peak_gy = np.array(sum(volume.peak for volume in delivery.volumes_gy))
        total += float(peak_gy if alpha_beta_gy is None else eqd2_gy(peak_gy, delivery.fractions or 1, alpha_beta_gy))
    return total


def _chunks(layers: Iterator[tuple[Floats, Floats]]) -> Iterator[tuple[Floats, Floats]]:
    points: list[Floats] = []
    volumes: list[Floats] = []
    for layer_points, layer_volumes in layers:
        points.append(layer_points)
        volumes.append(layer_volumes)
        if sum(map(len, volumes)) >= _CHUNK_POINTS:
            yield np.concatenate(points), np.concatenate(volumes)
            points, volumes = [], []
    if points:
        yield np.concatenate(points), np.concatenate(volumes)


def _extreme_points(structure: Structure, dose: Dose) -> Floats:
    """Interpolated dose peaks on voxel centres, which samples miss: the hottest and the coldest of those inside."""
    box = box_around(structure, dose.total_gy.grid, 0)
    grid = dose.total_gy.grid.cropped(box)
    if grid.is_oblique or not (mask := structure.mask(grid)).any():
        return np.empty((0, 3))
    doses_gy = dose.total_gy.values[box][mask]
    k, j, i = np.unravel_index(np.flatnonzero(mask)[[doses_gy.argmin(), doses_gy.argmax()]], grid.shape)
    return np.column_stack([grid.x_mm[i], grid.y_mm[j], grid.z_mm[k]])
