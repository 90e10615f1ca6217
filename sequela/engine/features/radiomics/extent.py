"""How far a region reaches: its principal axes, and the longest distances between its surface's vertices.

The surface has a vertex halfway between each voxel inside and each face neighbour outside. Vertices are kept in
half-voxel units, which makes them whole numbers.
"""

import numpy as np

from sequela.engine.features.radiomics.kernel import Array, Floats, Integers, Mask, kernel


def axis_lengths_mm(mask: Mask, spacing_mm: Floats) -> list[float]:
    """Four standard deviations of the voxel centres along each principal axis, shortest first."""
    # Every first and second moment can be read from one of the three projections.
    projections = [mask.sum(axis=axis, dtype=np.int32) for axis in range(3)]
    profiles = [projections[2].sum(axis=1), projections[2].sum(axis=0), projections[0].sum(axis=0)]
    count = profiles[0].sum()
    centred = []
    for profile, step_mm in zip(profiles, spacing_mm, strict=True):
        index = np.arange(len(profile))
        centred.append((index - profile @ index / count) * step_mm)
    scatter = np.diag([profile @ offsets**2 for profile, offsets in zip(profiles, centred, strict=True)])
    for row, column in ((1, 0), (2, 0), (2, 1)):
        scatter[row, column] = centred[column] @ projections[3 - row - column] @ centred[row]
    variances = np.linalg.eigvalsh(scatter / count)
    return (4 * np.sqrt(np.where(variances > 1e-14 * variances[-1], variances, 0))).tolist()


def diameters_mm(padded: Mask, spacing_mm: Floats) -> tuple[list[float], float]:
    """The longest distance within any plane across each axis, and the longest of all. The mask's border is empty."""
    vertices = _vertices(padded)
    side = 2 * max(padded.shape)
    # A vertex between two others on a line cannot end a longest distance.
    outermost = np.array([_outermost(vertices, axis, np.empty((2, side, side), np.int32)) for axis in range(3)])
    in_planes = []
    for axis in range(3):
        candidates = vertices[outermost[axis - 1] & outermost[axis - 2]]
        candidates = candidates[candidates[:, axis].argsort()]
        in_planes.append(_longest(candidates, candidates[:, axis].copy(), spacing_mm))
    candidates = vertices[outermost.all(axis=0)]
    return in_planes, _longest(candidates, np.zeros(len(candidates), np.int64), spacing_mm)


def _vertices(padded: Mask) -> Integers:
    flat = padded.reshape(-1)
    found = []
    for axis, stride in enumerate(padded.strides):
        crossings = np.flatnonzero(flat[stride:] != flat[:-stride])
        vertices = 2 * np.column_stack(np.unravel_index(crossings, padded.shape))
        vertices[:, axis] += 1
        found.append(vertices)
    return np.concatenate(found)


def _outermost(vertices: Integers, axis: int, ends: Array) -> Mask:
    flags = np.empty(len(vertices), bool)
    _flag_outermost(vertices, axis, ends, flags)
    return flags


@kernel
def _flag_outermost(vertices: Integers, axis: int, ends: Array, flags: Mask) -> None:
    """Flag the first and last vertex on each line along the axis."""
    for stage in range(3):
        for n in range(len(vertices)):
            along, u, v = vertices[n, axis], vertices[n, axis - 1], vertices[n, axis - 2]
            if stage == 0:
                ends[0, u, v] = ends[1, u, v] = along
            elif stage == 1:
                ends[0, u, v], ends[1, u, v] = min(ends[0, u, v], along), max(ends[1, u, v], along)
            else:
                flags[n] = along == ends[0, u, v] or along == ends[1, u, v]


def _longest(vertices: Integers, groups: Integers, spacing_mm: Floats) -> float:
    z, y, x = np.ascontiguousarray((vertices * spacing_mm / 2).T)
    return _longest_in_groups(z, y, x, groups.searchsorted(groups))


@kernel
def _longest_in_groups(z: Floats, y: Floats, x: Floats, group_starts: Integers) -> float:
    longest = 0.0
    for n in range(len(z)):
        for other in range(np.uint64(group_starts[n]), np.uint64(n)):
            dz, dy, dx = z[other] - z[n], y[other] - y[n], x[other] - x[n]
            longest = max(longest, dz * dz + dy * dy + dx * dx)
    return np.sqrt(longest)
