"""From intensities to grey levels, which count from 1."""

from dataclasses import dataclass

import numpy as np

from sequela.engine.errors import InputError
from sequela.engine.features.radiomics.kernel import Array, Floats, Integers, kernel
from sequela.engine.features.radiomics.lanes import LANES, lane_numbers, load, store, where
from sequela.engine.features.radiomics.region import Region

# One direction's co-occurrence matrix then takes 270 MB.
MAX_GREY_LEVELS = 8192
_BLOCK = 256


@dataclass(frozen=True)
class BinWidth:
    """Bins of one width. They start at `origin`, or else at the multiple of the width below the region's minimum."""

    width: float
    origin: float | None = None

    @property
    def label(self) -> str:
        return f"width{self.width:g}"

    def lower_edges(self, lowest: np.floating, highest: np.floating) -> Floats:
        start = lowest - lowest % self.width if self.origin is None else self.origin
        if self.origin is not None and lowest < self.origin:
            raise InputError(
                f"The region's values go down to {lowest:g}, below the bin origin of {self.origin:g}. "
                "Lower the origin, or resegment the region to values above it."
            )
        _refuse_too_many((float(highest) - float(start)) // self.width + 1, f"A bin width of {self.width:g}")
        edges = np.arange(start, highest + 2 * self.width, self.width).astype(float)
        return _up_to(edges, lowest, highest)


@dataclass(frozen=True)
class BinCount:
    """Equal bins from the region's minimum to its maximum. A flat region falls in the middle one."""

    count: int

    @property
    def label(self) -> str:
        return f"bins{self.count}"

    def lower_edges(self, lowest: np.floating, highest: np.floating) -> Floats:
        _refuse_too_many(self.count, "The bin count")
        start, stop = (lowest, highest) if lowest < highest else (lowest - 0.5, highest + 0.5)
        return _up_to(np.linspace(start, stop, self.count + 1)[:-1].astype(float), lowest, highest)


# Edges are worked out in the image's own precision, as PyRadiomics does: it decides the voxels that lie on one.
Binning = BinWidth | BinCount


def _up_to(edges: Floats, lowest: np.floating, highest: np.floating) -> Floats:
    """The edges of the bins up to the last one in use. Rounding must not leave the minimum below the first."""
    first = min([float(lowest), *edges[:1]])
    return np.concatenate([[first], edges[1 : edges.searchsorted(highest, "right")]])


def _refuse_too_many(levels: float, cause: str) -> None:
    if levels > MAX_GREY_LEVELS:
        raise InputError(
            f"{cause} gives {levels:,.0f} grey levels, and the limit is {MAX_GREY_LEVELS:,}. "
            "Use wider or fewer bins, or normalise the image."
        )


@dataclass(frozen=True, eq=False)
class GreyLevels:
    """A region's grey levels on its canvas, with 0 outside the region."""

    region: Region
    canvas: Array
    highest: int

    @classmethod
    def of(cls, values: Array, region: Region, lower_edges: Floats) -> GreyLevels:
        levels = np.empty(region.size + LANES, np.uint16)
        _digitise(np.asarray(values, float), np.concatenate([lower_edges, [np.inf]]), levels)
        canvas = np.zeros(region.canvas_size, np.uint16)
        _paint(levels, region.chunks, canvas)
        return cls(region, canvas, len(lower_edges))


@kernel
def _digitise(values: Floats, edges: Floats, levels: Array) -> None:
    """Arithmetic finds nearly every bin, many at a time. The edges settle the values that are close to one."""
    first, last = edges[0], len(edges) - 2
    scale = last / (edges[last] - first) if edges[last] > first else 0.0
    doubt = 1e-9
    for edge in range(last + 1):
        doubt = max(doubt, 2 * abs((edges[edge] - first) * scale - edge))
    for start in range(0, len(values), _BLOCK):
        block, found = values[start : start + _BLOCK], levels[start:]
        doubtful = False
        for n in range(len(block)):
            position = min((block[n] - first) * scale, last + 0.5)
            found[n] = np.int32(position) + 1
            doubtful |= abs(position - np.rint(position)) <= doubt
        if doubtful:
            for n in range(len(block)):
                value, level = block[n], np.uint32(found[n])
                while value < edges[np.uint32(level - 1)]:
                    level = np.uint32(level - 1)
                while value >= edges[level]:
                    level = np.uint32(level + 1)
                found[n] = level


@kernel
def _paint(levels: Array, chunks: Integers, canvas: Array) -> None:
    done = 0
    for chunk in range(len(chunks)):
        place, voxels = chunks[chunk, 0], chunks[chunk, 1]
        store(canvas, place, where(lane_numbers() <= voxels - 1, load(levels, done), 0))
        done += voxels
