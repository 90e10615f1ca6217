"""Features of the form of a region that lies in one plane, from its marching-squares outline."""

import math

import numpy as np

from sequela.engine.features.radiomics.extent import axis_lengths_mm, diameters_mm
from sequela.engine.features.radiomics.region import Region

NAMES = (
    "Elongation",
    "MajorAxisLength",
    "MaximumDiameter",
    "MeshSurface",
    "MinorAxisLength",
    "Perimeter",
    "PerimeterSurfaceRatio",
    "PixelSurface",
    "Sphericity",
)
ON_REQUEST = ("SphericalDisproportion",)


def features(region: Region) -> dict[str, float]:
    plane_axis = region.settings.plane_axis or 0
    spacing_mm = np.array(region.spacing_mm, float)
    height_mm, width_mm = np.delete(spacing_mm, plane_axis).tolist()
    plane = np.pad(region.mask.squeeze(plane_axis), 1).astype(np.uint8)
    # Squares of four pixel centres, counted by which corners are inside. Two opposite corners stay apart.
    squares = np.bincount(
        (plane[:-1, :-1] + 2 * plane[:-1, 1:] + 4 * plane[1:, :-1] + 8 * plane[1:, 1:]).ravel(), None, 16
    )
    corners_in = int(squares[[1, 2, 4, 8]].sum() + 2 * squares[[6, 9]].sum())
    corners_out = int(squares[[7, 11, 13, 14]].sum())
    across, down = int(squares[[3, 12]].sum()), int(squares[[5, 10]].sum())
    perimeter = (corners_in + corners_out) * math.hypot(height_mm, width_mm) / 2 + across * width_mm + down * height_mm
    area = (corners_in / 8 + (across + down) / 2 + corners_out * 7 / 8 + int(squares[15])) * height_mm * width_mm
    _, minor, major = axis_lengths_mm(region.mask, spacing_mm)
    sphericity = 2 * math.sqrt(math.pi * area) / perimeter
    return {
        "Elongation": minor / major if major else math.nan,
        "MajorAxisLength": major,
        "MaximumDiameter": diameters_mm(np.pad(region.mask, 1), spacing_mm)[0][plane_axis],
        "MeshSurface": area,
        "MinorAxisLength": minor,
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / area,
        "PixelSurface": region.size * height_mm * width_mm,
        "SphericalDisproportion": 1 / sphericity,
        "Sphericity": sphericity,
    }
