"""Compiled kernels that cut polygons into runs along rows. Areas, masks and dose samples all come from these runs."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sequela.engine.geometry import Floats

Integers = NDArray[np.int64]

# Steps of two irrational sequences, which spread samples evenly without lining them up with any gradient.
_JITTER_X, _JITTER_Z = 0.7548776662466927, 0.5698402909980532


@njit(nogil=True, cache=True)
def runs(edges: Floats, parts: Integers, subtracts: NDArray[np.bool_], rows_mm: Floats) -> tuple[Integers, Floats]:
    """The row and the (start, end) of each stretch inside an adding part and outside all subtracting ones.

    `edges` holds x0, y0, x1, y1 and `parts` each edge's part. Each part is filled by the even-odd rule.
    """
    crossed = np.empty((len(edges), 2), np.int64)
    starts = np.zeros(len(rows_mm) + 1, np.int64)
    row = 0
    for edge in range(len(edges)):
        low, high = min(edges[edge, 1], edges[edge, 3]), max(edges[edge, 1], edges[edge, 3])
        while row > 0 and rows_mm[row - 1] >= low:  # edges follow each other, so the walk is short
            row -= 1
        while row < len(rows_mm) and rows_mm[row] < low:
            row += 1
        crossed[edge, 0] = row
        while row < len(rows_mm) and rows_mm[row] < high:
            row += 1
            starts[row] += 1
        crossed[edge, 1] = row
    for row in range(len(rows_mm)):
        starts[row + 1] += starts[row]

    crossing_x = np.empty(starts[-1])
    crossing_part = np.empty(starts[-1], np.int64)
    filled = starts[:-1].copy()
    for edge in range(len(edges)):
        x0, y0, x1, y1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        for row in range(crossed[edge, 0], crossed[edge, 1]):
            x = x0 + (rows_mm[row] - y0) * (x1 - x0) / (y1 - y0)
            at = filled[row]
            while at > starts[row] and crossing_x[at - 1] > x:
                crossing_x[at], crossing_part[at] = crossing_x[at - 1], crossing_part[at - 1]
                at -= 1
            crossing_x[at], crossing_part[at] = x, parts[edge]
            filled[row] += 1

    run_rows = np.empty(starts[-1], np.int64)
    spans = np.empty((starts[-1], 2))
    inside = np.zeros(len(subtracts), np.bool_)
    count = 0
    for row in range(len(rows_mm)):
        adding = subtracting = 0
        for at in range(starts[row], starts[row + 1]):
            if adding > 0 and subtracting == 0 and crossing_x[at] > crossing_x[at - 1]:
                run_rows[count], spans[count, 0], spans[count, 1] = row, crossing_x[at - 1], crossing_x[at]
                count += 1
            part = crossing_part[at]
            inside[part] = not inside[part]
            if subtracts[part]:
                subtracting += 1 if inside[part] else -1
            else:
                adding += 1 if inside[part] else -1
    return run_rows[:count], spans[:count]


@njit(nogil=True, cache=True)
def paint(plane: NDArray[np.bool_], run_rows: Integers, columns: Integers) -> None:
    for run in range(len(run_rows)):
        for column in range(columns[run, 0], columns[run, 1]):
            plane[run_rows[run], column] = True


@njit(nogil=True, cache=True)
def scatter(
    y_mm: Floats, spans: Floats, step_mm: float, z_low_mm: float, z_high_mm: float, seed: int
) -> tuple[Floats, Floats]:
    """A point in each piece of each run, at some height in the layer, and the volume in mm³ that it stands for."""
    total = 0
    for run in range(len(spans)):
        total += int((spans[run, 1] - spans[run, 0]) / step_mm) + 1
    points, volumes = np.empty((total, 3)), np.empty(total)
    across, up = seed * _JITTER_X % 1.0, seed * _JITTER_Z % 1.0
    n = 0
    for run in range(len(spans)):
        pieces = int((spans[run, 1] - spans[run, 0]) / step_mm) + 1
        length = (spans[run, 1] - spans[run, 0]) / pieces
        for piece in range(pieces):
            across += _JITTER_X
            across -= int(across)
            up += _JITTER_Z
            up -= int(up)
            points[n, 0] = spans[run, 0] + (piece + across) * length
            points[n, 1] = y_mm[run]
            points[n, 2] = z_low_mm + up * (z_high_mm - z_low_mm)
            volumes[n] = length * step_mm * (z_high_mm - z_low_mm)
            n += 1
    return points, volumes
