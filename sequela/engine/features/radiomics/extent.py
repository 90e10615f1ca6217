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
    outermost = np.empty((3, len(vertices)), bool)
    _flag_outermost(vertices, np.empty((2, side, side), np.int32), outermost)
    points_mm = (vertices / 2 - (np.array(padded.shape) - 1) / 2) * spacing_mm
    in_planes = []
    for axis in range(3):
        kept = outermost[axis - 1] & outermost[axis - 2]
        in_planes.append(_longest(points_mm[kept] * (np.arange(3) != axis), vertices[kept, axis]))
    kept = outermost.all(axis=0)
    return in_planes, _longest(points_mm[kept], np.zeros(np.count_nonzero(kept), np.int64))


def _vertices(padded: Mask) -> Integers:
    flat = padded.reshape(-1)
    found = []
    for axis, stride in enumerate(padded.strides):
        crossings = np.flatnonzero(flat[stride:] != flat[:-stride])
        vertices = 2 * np.column_stack(np.unravel_index(crossings, padded.shape))
        vertices[:, axis] += 1
        found.append(vertices)
    return np.concatenate(found)


@kernel
def _flag_outermost(vertices: Integers, ends: Array, flags: Mask) -> None:
    """For each axis, flag the first and last vertex on every line along it. A line's vertices come in order."""
    for axis in range(3):
        for n in range(len(vertices)):
            ends[1, vertices[n, axis - 1], vertices[n, axis - 2]] = n
        for n in range(len(vertices) - 1, -1, -1):
            ends[0, vertices[n, axis - 1], vertices[n, axis - 2]] = n
        for n in range(len(vertices)):
            u, v = vertices[n, axis - 1], vertices[n, axis - 2]
            flags[axis, n] = n == ends[0, u, v] or n == ends[1, u, v]


def _longest(points: Floats, groups: Integers) -> float:
    """The longest distance between two points of the same group."""
    radii = np.sqrt(np.einsum("ij,ij->i", points, points))
    order = (groups * (radii.max() + 1) - radii).argsort()
    return _longest_by_falling_radius(points[order], radii[order], groups[order])


@kernel
def _longest_by_falling_radius(points: Floats, radii: Floats, groups: Integers) -> float:
    """Two points are no further apart than their radii added, so each search can stop early."""
    longest = 0.0
    for n in range(len(points)):
        for other in range(n + 1, len(points)):
            if groups[other] != groups[n] or radii[n] + radii[other] <= longest:
                break
            squared = 0.0
            for axis in range(3):
                apart = points[n, axis] - points[other, axis]
                squared += apart * apart
            if squared > longest * longest:
                longest = np.sqrt(squared)
    return longest
