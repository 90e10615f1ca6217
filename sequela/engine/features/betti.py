"""Betti maps of 8-bit planes, and their radiomic features (Ninomiya et al., doi 10.1371/journal.pone.0263292).

At each threshold, the foreground is the pixels at or above it, and corners connect. A map holds, for each position of
a square window, the foreground's pieces in that window (b0) or their holes (b1).

Windows are centred on the mask's pixels, a stride apart from the corner of its bounding box, so cropping a plane
changes nothing while half a window is left around the mask. A window also sees pixels outside the mask. Past the
plane's edge it sees background.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sequela.engine.errors import InputError
from sequela.engine.features.columns import WHOLE_LUNG
from sequela.engine.features.radiomics import INTENSITY, BinWidth, Features, Region, Settings, intensity_features
from sequela.engine.features.radiomics.kernel import Array, Integers, Mask, kernel

THRESHOLDS = 256
MAX_WINDOW = 51
_ABSENT = -1
_SIDES = 0b10101010  # A pixel's neighbours are bits, clockwise from a corner.


def _arc_members(present: int) -> int:
    """One neighbour from each unbroken arc of those present. Two sides touch across an empty corner."""
    before = [(present >> (k - 1) % 8 | (k & 1) * present >> (k - 2) % 8) & 1 for k in range(8)]
    starts = sum(1 << k for k in range(8) if present >> k & 1 and not before[k])
    return starts or present & 0b10


_ARC_MEMBERS = np.array([_arc_members(present) for present in range(256)])


@dataclass(frozen=True, eq=False)
class BettiMaps:
    inside: Mask
    """[plane, row, column]: the maps' pixels whose window is centred in the mask."""
    counts: Array
    """[0 for b0 or 1 for b1, threshold, pixel], for the pixels that are `inside`, in array order."""


def betti_features(
    planes: Sequence[Array], masks: Sequence[Mask], *, pixel_mm: float = 0.98, window: int = 11, stride: int = 4
) -> Features:
    """93 features of each of the 512 maps, named like `betti:lungs:b1-128:glcm:Contrast`.

    The planes' histograms and matrices are pooled, and each count is a grey level of its own.
    """
    maps = betti_maps(planes, masks, window, stride)
    region = Region(maps.inside, (pixel_mm, pixel_mm * stride, pixel_mm * stride), Settings(plane_axis=0))
    names = [f"{family}:{name}" for family in INTENSITY for name in INTENSITY[family]]
    result = Features()
    for order, by_threshold in enumerate(maps.counts):
        for threshold, counts in enumerate(by_threshold):
            if not threshold or not np.array_equal(counts, by_threshold[threshold - 1]):
                found = intensity_features(counts, region, [BinWidth(1)])
            prefix = f"betti:{WHOLE_LUNG}:b{order}-{threshold:03}:"
            result.values.update(zip([prefix + name for name in names], found.values.values(), strict=True))
            result.reasons.update({prefix + key.replace("_", ":"): why for key, why in found.reasons.items()})
    return result


def betti_maps(planes: Sequence[Array], masks: Sequence[Mask], window: int, stride: int) -> BettiMaps:
    """The planes are uint8, and may differ in size."""
    if window % 2 == 0 or not 3 <= window <= MAX_WINDOW or stride < 1:
        raise InputError(
            f"Betti maps cannot have a window of {window} and a stride of {stride} pixels. "
            f"Choose an odd window from 3 to {MAX_WINDOW}, and a stride of at least 1."
        )
    cells, counts = [], []
    for number, (plane, mask) in enumerate(zip(planes, masks, strict=True)):
        if plane.dtype != np.uint8 or plane.ndim != 2 or plane.shape != mask.shape:
            raise ValueError(f"Expected a 2D uint8 plane of its mask's shape, not {plane.dtype} {plane.shape}.")
        corner = np.array([mask.any(axis=1).argmax(), mask.any(axis=0).argmax()])
        found = np.argwhere(mask[corner[0] :: stride, corner[1] :: stride])
        cells.append(np.column_stack([np.full(len(found), number), found]))
        counts.append(np.empty((len(found), 2, THRESHOLDS), np.uint16))
        padded = np.pad(plane.astype(np.int16, order="C"), window // 2, constant_values=_ABSENT)
        _count_windows(padded, np.ascontiguousarray(found * stride + corner), window, counts[-1])
    every_cell = np.concatenate(cells)
    inside = np.zeros(every_cell.max(axis=0, initial=0) + 1, bool)
    inside[tuple(every_cell.T)] = True
    return BettiMaps(inside, np.ascontiguousarray(np.concatenate(counts).transpose(1, 2, 0)))


@kernel
def _count_windows(padded: Array, corners: Integers, window: int, counts: Array) -> None:
    """Lower the threshold, adding each pixel once: a union-find keeps the pieces, and holes are pieces − Euler."""
    side = window + 2  # An empty border spares the neighbours an edge check.
    around = np.array([-side - 1, -side, -side + 1, 1, side + 1, side, side - 1, -1])
    parents, following = np.empty(side * side, np.int64), np.empty(side * side, np.int64)
    first_with_value = np.empty(THRESHOLDS, np.int64)
    for n in range(len(corners)):
        parents[:] = _ABSENT
        first_with_value[:] = _ABSENT
        for row in range(window):
            for column in range(window):
                value, pixel = padded[corners[n, 0] + row, corners[n, 1] + column], (row + 1) * side + column + 1
                if value != _ABSENT:
                    following[pixel], first_with_value[value] = first_with_value[value], pixel
        pieces = euler = 0
        for threshold in range(THRESHOLDS - 1, -1, -1):
            pixel = first_with_value[threshold]
            while pixel != _ABSENT:
                parents[pixel] = pixel
                pieces += 1
                euler += 1
                present = 0
                for k in range(8):
                    present |= (parents[pixel + around[k]] != _ABSENT) << k
                # Each unbroken arc of neighbours is one contact, which either joins two pieces or closes a hole.
                arcs = _ARC_MEMBERS[present]
                root = pixel
                for k in range(8):
                    if arcs >> k & 1:
                        euler -= 1
                        other = pixel + around[k]
                        while parents[other] != other:
                            parents[other] = parents[parents[other]]
                            other = parents[other]
                        pieces -= other != root
                        parents[root] = other
                        root = other
                euler += present & _SIDES == _SIDES  # A closed ring of neighbours was a hole, which is now filled.
                pixel = following[pixel]
            counts[n, 0, threshold], counts[n, 1, threshold] = pieces, pieces - euler
