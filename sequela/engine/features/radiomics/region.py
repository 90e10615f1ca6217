"""A region of an image, laid out so that the cost of scanning it follows its voxels and not its bounding box."""

import itertools
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np

from sequela.engine.features.radiomics.kernel import Array, Box, Integers, Mask, Spacing
from sequela.engine.features.radiomics.lanes import LANES

Weighting = Literal["no_weighting", "euclidean", "manhattan", "infinity"]


@dataclass(frozen=True)
class Settings:
    """How voxels relate to their neighbours. The defaults are PyRadiomics'."""

    plane_axis: int | None = None
    """Keep neighbours within the planes across this array axis, and pool the planes' matrices."""
    distances: tuple[int, ...] = (1,)
    """How many voxels apart neighbours are, for the GLCM, GLDM and NGTDM."""
    weighting: Weighting | None = None
    """Merge the directions' GLCMs and GLRLMs with these weights. None averages the directions' features instead."""
    symmetric_glcm: bool = True
    dependence_tolerance: int = 0
    """How many grey levels a dependent neighbour may differ by."""
    intensity_shift: float = 0
    """Added to each value for the energies and the root mean square."""


DEFAULT_SETTINGS = Settings()


@cache
def directions(plane_axis: int | None, distances: tuple[int, ...] = (1,)) -> Integers:
    """Rows of (z, y, x) offsets to a voxel's later neighbours: one of each opposite pair, 13 in 3D and 4 in 2D."""
    reach = max(distances)
    offsets = itertools.product(range(-reach, reach + 1), repeat=3)
    later = np.array([offset for offset in offsets if offset > (0, 0, 0) and max(map(abs, offset)) in distances])
    return later if plane_axis is None else later[later[:, plane_axis] == 0]


def bounding_box(mask: Mask) -> Box:
    """The smallest box that holds the mask. It is empty if the mask is."""
    box = []
    for axis in range(3):
        filled = np.flatnonzero(mask.any(axis=tuple({0, 1, 2} - {axis})))
        box.append(slice(int(filled[0]), int(filled[-1]) + 1) if len(filled) else slice(0, 0))
        mask = mask[(slice(None),) * axis + (box[-1],)]
    return tuple(box)


def relative(box: Box, outer: Box) -> Box:
    """Where a box lies in the part of an image that an outer box cuts out."""
    return tuple(slice(span.start - at.start, span.stop - at.start) for span, at in zip(box, outer, strict=True))


class Region:
    """The voxels of a [z, y, x] mask. Make one for each mask, and use it with any number of images and threads.

    Kernels see the region on a *canvas*: its bounding box with an empty margin, flattened. A neighbour is then a
    fixed *step* away, with no edge to check, and the region is a list of *chunks* of up to 16 voxels along a row.
    """

    def __init__(self, mask: Mask, spacing_mm: Spacing, settings: Settings = DEFAULT_SETTINGS) -> None:
        self.spacing_mm = spacing_mm
        self.settings = settings
        self.box = bounding_box(mask)
        self.mask = np.ascontiguousarray(mask[self.box], dtype=bool)
        self.size = int(np.count_nonzero(self.mask))
        self.margin = max(settings.distances)
        depth, height, width = (length + 2 * self.margin for length in self.mask.shape)
        self.row_size = width + LANES
        self.plane_size = height * self.row_size
        self.canvas_size = depth * self.plane_size

    @property
    def is_planar(self) -> bool:
        """Whether it lies in one of the planes that its settings keep neighbours in."""
        return self.settings.plane_axis is not None and self.mask.shape[self.settings.plane_axis] == 1

    def values(self, image: Array, within: Box | None = None) -> Array:
        """The region's voxels in array order, from the whole image or from the part of it that is `within` a box."""
        return image[self.box if within is None else relative(self.box, within)][self.mask]

    def steps(self, offsets: Integers) -> Integers:
        return offsets @ (self.plane_size, self.row_size, 1)

    @cached_property
    def chunks(self) -> Integers:
        """Rows of (place on the canvas, voxels), in array order."""
        canvas = np.zeros(self.canvas_size, bool)
        inside = tuple(slice(self.margin, self.margin + length) for length in self.mask.shape)
        canvas.reshape(-1, self.plane_size // self.row_size, self.row_size)[inside] = self.mask
        starts, stops = (np.flatnonzero(canvas[1:] != canvas[:-1]) + 1).reshape(-1, 2).T
        pieces = -((starts - stops) // LANES)
        piece_numbers = np.arange(pieces.sum()) - np.repeat(np.cumsum(pieces) - pieces, pieces)
        places = np.repeat(starts, pieces) + LANES * piece_numbers
        return np.column_stack([places, np.minimum(np.repeat(stops, pieces) - places, LANES)])

    def lines_up(self, offset: Integers) -> bool:
        """Whether any line in this direction meets two of the region's voxels, adjacent or not."""
        voxels = np.argwhere(self.mask)
        leading = np.flatnonzero(offset)[0]
        lines = voxels - np.outer(voxels[:, leading], offset)
        return len(np.unique(lines, axis=0)) < self.size
