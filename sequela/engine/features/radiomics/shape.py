"""Features of a region's three-dimensional form.

Area and volume are those of the marching-cubes mesh. A cube of eight voxel centres can be filled in 256 ways, so it
is enough to count the cubes of each kind: the mesh itself is never built.
"""

import math
from functools import cache

import numpy as np
from skimage.measure import marching_cubes

from sequela.engine.features.radiomics.extent import axis_lengths_mm, diameters_mm
from sequela.engine.features.radiomics.kernel import Floats, Integers, Mask
from sequela.engine.features.radiomics.region import Region

NAMES = (
    "Elongation",
    "Flatness",
    "LeastAxisLength",
    "MajorAxisLength",
    "Maximum2DDiameterColumn",
    "Maximum2DDiameterRow",
    "Maximum2DDiameterSlice",
    "Maximum3DDiameter",
    "MeshVolume",
    "MinorAxisLength",
    "Sphericity",
    "SurfaceArea",
    "SurfaceVolumeRatio",
    "VoxelVolume",
)
ON_REQUEST = ("Compactness1", "Compactness2", "SphericalDisproportion")


def features(region: Region) -> dict[str, float]:
    spacing_mm = np.array(region.spacing_mm, float)
    padded = np.pad(region.mask, 1)
    area, volume = _area_and_volume(padded, spacing_mm)
    least, minor, major = axis_lengths_mm(region.mask, spacing_mm)
    (in_slice, in_column, in_row), diameter = diameters_mm(padded, spacing_mm)
    sphericity = (36 * math.pi * volume**2) ** (1 / 3) / area
    return {
        "Compactness1": sphericity**1.5 / (6 * math.pi),
        "Compactness2": sphericity**3,
        "Elongation": minor / major if major else math.nan,
        "Flatness": least / major if major else math.nan,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "Maximum2DDiameterColumn": in_column,
        "Maximum2DDiameterRow": in_row,
        "Maximum2DDiameterSlice": in_slice,
        "Maximum3DDiameter": diameter,
        "MeshVolume": volume,
        "MinorAxisLength": minor,
        "SphericalDisproportion": 1 / sphericity,
        "Sphericity": sphericity,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "VoxelVolume": region.size * math.prod(region.spacing_mm),
    }


def _area_and_volume(padded: Mask, spacing_mm: Floats) -> tuple[float, float]:
    """In mm² and mm³. The volume is the flux of (z, 0, 0) through the mesh."""
    cubes = padded.view(np.uint8)
    cubes = cubes[:, :, :-1] + cubes[:, :, 1:] * 2
    cubes = cubes[:, :-1] + cubes[:, 1:] * 4
    cubes = cubes[:-1] + cubes[1:] * 16
    crossed = np.flatnonzero((cubes != 0) & (cubes != 255))
    kinds, planes = cubes.ravel()[crossed], crossed // cubes[0].size
    counts, summed_planes = np.bincount(kinds, minlength=256), np.bincount(kinds, planes, minlength=256)
    kind, normals, heights = _triangles()
    voxel_mm3 = spacing_mm.prod()
    area = counts[kind] @ np.linalg.norm(normals * (voxel_mm3 / spacing_mm), axis=1)
    volume = (counts[kind] * heights + summed_planes[kind]) @ normals[:, 0] * voxel_mm3
    return float(area), abs(float(volume))


@cache
def _triangles() -> tuple[Integers, Floats, Floats]:
    """Every triangle of every kind of cube: that kind, its normal scaled by its area, and its centre's z."""
    kinds, corners = [], []
    for kind in range(1, 255):
        cube = (kind >> np.arange(8) & 1).reshape(2, 2, 2)
        vertices, faces, _, _ = marching_cubes(cube, 0.5, method="lorensen")
        kinds += [kind] * len(faces)
        corners.append(vertices[faces])
    a, b, c = np.concatenate(corners).astype(float).transpose(1, 0, 2)
    return np.array(kinds), np.cross(b - a, c - a) / 2, (a + b + c)[:, 0] / 3
