"""Betti maps of 8-bit planes, and their radiomic features (Ninomiya et al., doi 10.1371/journal.pone.0263292).

At each threshold, the foreground is the pixels at or above it, and corners connect. A map holds, for each position of
a square window, the foreground's pieces in that window (b0) or their holes (b1).

Windows are centred on the mask's pixels, a stride apart from the corner of its bounding box, so cropping a plane
changes nothing while half a window is left around the mask. A window also sees pixels outside the mask. Past the
plane's edge it sees background.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from sequela.engine.errors import InputError
from sequela.engine.features.columns import WHOLE_LUNG, Column
from sequela.engine.features.radiomics import INTENSITY, BinWidth, Features, Region, Settings, intensity_features
from sequela.engine.features.radiomics.kernel import Array, Integers, Mask, kernel

THRESHOLDS = 256
MAX_WINDOW = 51
_SIDES = 0b10101010  # A pixel's neighbours are bits, clockwise from a corner.


def _contacts(present: int) -> int:
    """One neighbour from each unbroken arc of those present, as four bits each: 8 plus its number."""
    has = [present >> k & 1 for k in range(8)]
    # Two sides touch across an empty corner.
    firsts = [k for k in range(8) if has[k] and not has[k - 1] and not (k % 2 and has[k - 2])]
    return sum((8 + k) << 4 * place for place, k in enumerate(firsts or ([1] if present else [])))


_CONTACTS = np.array([_contacts(present) for present in range(256)])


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
    result = Features()
    measured: dict[bytes, Features] = {}  # Many maps are alike, such as those of every threshold below air.
    for counts, names in zip(maps.counts.reshape(2 * THRESHOLDS, region.size), map_columns(), strict=True):
        if (content := counts.tobytes()) not in measured:
            measured[content] = intensity_features(counts, region, [BinWidth(1)])
        found = measured[content]
        result.values.update(zip(names, found.values.values(), strict=True))
        if found.reasons:
            renamed = dict(zip(found.values, names, strict=True))
            result.reasons.update({renamed[name]: reason for name, reason in found.reasons.items()})
    return result


@cache
def map_columns() -> list[list[str]]:
    """The column names of each map: b0 at every threshold, then b1."""
    images = [f"b{order}-{threshold:03}" for order in (0, 1) for threshold in range(THRESHOLDS)]
    features = [(family, name) for family, names in INTENSITY.items() for name in names]
    return [[str(Column("betti", WHOLE_LUNG, image, *feature)) for feature in features] for image in images]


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
        counts.append(np.empty((2, THRESHOLDS, len(found)), np.uint16))
        padded = np.pad(plane.astype(np.uint16, order="C") + 1, window // 2)  # The 0 outside is below every threshold.
        _count_windows(padded, np.ascontiguousarray(found * stride + corner), window, counts[-1])
    every_cell = np.concatenate(cells)
    inside = np.zeros(every_cell.max(axis=0, initial=0) + 1, bool)
    inside[tuple(every_cell.T)] = True
    return BettiMaps(inside, np.concatenate(counts, axis=2))


@kernel
def _count_windows(padded: Array, corners: Integers, window: int, counts: Array) -> None:
    """Add each window's pixels from the brightest down. A union-find keeps the pieces, and holes are pieces − Euler."""
    side = window + 2  # An empty border spares the neighbours an edge check.
    around = np.array([-side - 1, -side, -side + 1, 1, side + 1, side, side - 1, -1])
    parents, order = np.empty(side * side, np.uint32), np.empty(side * side, np.uint32)
    ends = np.empty(THRESHOLDS + 1, np.uint32)
    history = np.zeros((window * window + 1, 2), np.uint16)  # b0 and b1 after each number of pixels
    for n in range(len(corners)):
        _sort_window(padded, corners[n, 0], corners[n, 1], window, order, ends)
        parents[:] = 0
        pieces = euler = 0
        for added in range(ends[1]):
            root = pixel = order[added]
            parents[pixel] = pixel
            present = 0
            for k in range(8):
                present |= (parents[np.uint32(pixel + around[k])] != 0) << k
            pieces += 1
            euler += 1 + (present & _SIDES == _SIDES)  # A closed ring of neighbours was a hole, which is now filled.
            # Each contact either joins two pieces or closes a hole.
            contacts = _CONTACTS[present]
            while contacts:
                other = np.uint32(pixel + around[contacts & 7])
                while parents[other] != other:
                    parents[other] = parents[parents[other]]
                    other = parents[other]
                euler -= 1
                pieces -= other != root
                parents[root] = other
                root = other
                contacts >>= 4
            history[added + 1, 0], history[added + 1, 1] = pieces, pieces - euler
        for threshold in range(THRESHOLDS):
            counts[0, threshold, n] = history[ends[threshold + 1], 0]
            counts[1, threshold, n] = history[ends[threshold + 1], 1]


@kernel
def _sort_window(padded: Array, top: int, left: int, window: int, order: Array, ends: Array) -> None:
    """A counting sort, brightest first. `ends[value]` is then the number of pixels with at least that value."""
    ends[:] = 0
    for row in range(window):
        for column in range(window):
            ends[padded[np.uint32(top + row), np.uint32(left + column)]] += 1
    brighter = 0
    for value in range(THRESHOLDS, -1, -1):
        ends[value], brighter = brighter, brighter + ends[value]
    for row in range(window):
        for column in range(window):
            value = padded[np.uint32(top + row), np.uint32(left + column)]
            order[ends[value]] = (row + 1) * (window + 2) + column + 1
            ends[value] += 1
