"""Solids as functions of position: roughly the distance to the surface in millimetres, negative inside."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from skimage.measure import find_contours

from sequela.engine.phantoms.rt_objects import Contour
from sequela.engine.phantoms.scan import Array, Axes, steps

Point = tuple[float, float, float]

PROBE_MM = 10.0


@dataclass(frozen=True)
class Shape:
    distance: Callable[[Array, Array, Array], Array]

    def __or__(self, other: Shape) -> Shape:
        return Shape(lambda *at: np.minimum(self.distance(*at), other.distance(*at)))

    def __and__(self, other: Shape) -> Shape:
        return Shape(lambda *at: np.maximum(self.distance(*at), other.distance(*at)))

    def __sub__(self, other: Shape) -> Shape:
        return Shape(lambda *at: np.maximum(self.distance(*at), -other.distance(*at)))

    def grown(self, margin_mm: float) -> Shape:
        return Shape(lambda *at: self.distance(*at) - margin_mm)

    def carved(self, other: Shape, rounding_mm: float) -> Shape:
        """Less `other`, with the edge where they meet rounded off."""

        def distance(*at: Array) -> Array:
            kept, cut = self.distance(*at), -other.distance(*at)
            return np.maximum(kept, cut) + np.maximum(rounding_mm - np.abs(kept - cut), 0) ** 2 / (4 * rounding_mm)

        return Shape(distance)

    def mirrored(self) -> Shape:
        return Shape(lambda x, y, z: self.distance(-x, y, z))

    def paired(self) -> Shape:
        """A shape on the patient's left, and its mirror image."""
        return Shape(lambda x, y, z: self.distance(np.abs(x), y, z))

    def on(self, axes: Axes) -> Array:
        return np.broadcast_to(self.distance(*(axis.astype(np.float32) for axis in axes.mesh())), axes.shape)

    def window(self, axes: Axes) -> tuple[tuple[slice, ...], Axes]:
        """The part of a grid that holds the shape, as an index and as a grid."""
        probe = Axes(*(steps(axis[0], axis[-1], PROBE_MM) for axis in axes))
        near = np.nonzero(self.on(probe) < PROBE_MM)
        x, y, z = (
            slice(*np.searchsorted(axis, [coarse[hits.min()] - PROBE_MM / 2, coarse[hits.max()] + PROBE_MM / 2]))
            for axis, coarse, hits in zip(axes, probe, near[::-1], strict=True)
        )
        return (z, y, x), Axes(axes.x[x], axes.y[y], axes.z[z])

    def share(self, axes: Axes, voxel_mm: float) -> Array:
        """How much of each voxel the shape fills."""
        return np.clip(0.5 - self.on(axes) / voxel_mm, 0, 1)

    def contours(self, axes: Axes) -> list[Contour]:
        _, box = self.window(axes)
        pixel_mm = axes.x[1] - axes.x[0]
        step_mm = min(1.5 * pixel_mm, max(np.ptp(box.x), np.ptp(box.y)) / 16)
        x, y = (steps(axis[0] - pixel_mm - step_mm, axis[-1] + pixel_mm + step_mm, step_mm) for axis in box[:2])
        return [
            Contour(float(z_mm), ring[:-1, ::-1] * step_mm + (x[0], y[0]))
            for z_mm, plane in zip(box.z, self.on(Axes(x, y, box.z)), strict=True)
            if plane.min() < 0
            for ring in find_contours(np.array(plane), 0)
            if len(ring) > 4
        ]


def ellipsoid(centre_mm: Point, radii_mm: Point, turn_deg: float = 0) -> Shape:
    """`turn_deg` turns it in the axial plane, from the patient's left towards the back."""
    cos, sin = float(np.cos(np.radians(turn_deg))), float(np.sin(np.radians(turn_deg)))

    def distance(x: Array, y: Array, z: Array) -> Array:
        x, y, z = x - centre_mm[0], y - centre_mm[1], z - centre_mm[2]
        parts = (x * cos + y * sin) / radii_mm[0], (y * cos - x * sin) / radii_mm[1], z / radii_mm[2]
        return (np.sqrt(parts[0] ** 2 + parts[1] ** 2 + parts[2] ** 2) - 1) * min(radii_mm)

    return Shape(distance)


def tube(*sections: Sequence[float], squareness: float = 2) -> Shape:
    """A solid through ascending sections of (z, x, y, radius along x, radius along y), with flat ends."""
    levels, *columns = np.array(sections, float).T

    def distance(x: Array, y: Array, z: Array) -> Array:
        centre_x, centre_y, radius_x, radius_y = (np.interp(z, levels, column).astype(z.dtype) for column in columns)
        reach = np.abs((x - centre_x) / radius_x) ** squareness + np.abs((y - centre_y) / radius_y) ** squareness
        side = (reach ** (1 / squareness) - 1) * np.minimum(radius_x, radius_y)
        return np.maximum(side, np.maximum(float(levels[0]) - z, z - float(levels[-1])))

    return Shape(distance)


def rod(start_mm: Sequence[float], end_mm: Sequence[float], radius_mm: float) -> Shape:
    """A cylinder with round ends."""
    run = [float(end - start) for start, end in zip(start_mm, end_mm, strict=True)]

    def distance(*at: Array) -> Array:
        x, y, z = (axis - float(start) for axis, start in zip(at, start_mm, strict=True))
        along = np.clip((x * run[0] + y * run[1] + z * run[2]) / sum(part**2 for part in run), 0, 1)
        return np.sqrt((x - along * run[0]) ** 2 + (y - along * run[1]) ** 2 + (z - along * run[2]) ** 2) - radius_mm

    return Shape(distance)


def bands(period_mm: float, width_mm: float, slope: float = 0) -> Shape:
    """Slabs that repeat along z and rise by `slope` towards the back: vertebrae and ribs."""
    return Shape(lambda x, y, z: np.abs((z - slope * y) % period_mm - period_mm / 2) - width_mm / 2)
