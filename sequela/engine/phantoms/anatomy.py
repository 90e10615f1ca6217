"""From shapes to a CT picture, a structure set and a plan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from sequela.engine.phantoms import rt_objects
from sequela.engine.phantoms.beams import Treatment, planned_dose
from sequela.engine.phantoms.export import Contoured, Export
from sequela.engine.phantoms.rt_objects import Group, Roi
from sequela.engine.phantoms.scan import Array, Axes, Scan, ct_series, steps
from sequela.engine.phantoms.shapes import Shape

# A voxel size at which a phantom is quick to make and to assess, and still has all its organs.
TINY_MM = 10.0

AIR_HU, FAT_HU, MUSCLE_HU, BLOOD_HU, MARROW_HU, BONE_HU = -1000, -95, 45, 50, 230, 750
COLOURS = ((0, 170, 0), (255, 60, 60), (255, 140, 0), (70, 130, 255), (0, 200, 220), (230, 90, 200), (240, 220, 60))


class Picture:
    """A CT volume that tissues are painted into, each over the last."""

    def __init__(self, axes: Axes, seed: int) -> None:
        self.axes = axes
        self.voxel_mm = float(axes.x[1] - axes.x[0])
        self.hu = np.full(axes.shape, AIR_HU, np.float32)
        self.random = np.random.default_rng(seed)

    def paint(self, shape: Shape, hu: float | Array) -> None:
        index, box = shape.window(self.axes)
        part = self.hu[index]
        part += shape.share(box, self.voxel_mm) * (np.broadcast_to(hu, self.hu.shape)[index] - part)

    def paint_bone(self, shape: Shape) -> None:
        self.paint(shape, BONE_HU)
        self.paint(shape.grown(-2), MARROW_HU)

    def texture(self, grain_mm: float) -> Array:
        """Smooth noise with a standard deviation of 1."""
        white = self.random.standard_normal(self.hu.shape, np.float32)
        smooth = gaussian_filter(white, [grain_mm / (axis[1] - axis[0]) for axis in self.axes[::-1]], truncate=2.5)
        return smooth / smooth.std()

    def with_noise(self) -> Array:
        return self.hu + 7 * self.random.standard_normal(self.hu.shape, np.float32)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """`rois` starts with the body. `targets` and `spared` give ROIs a share of the prescription, or a weight."""

    scan: Scan
    axes: Axes
    hu: Array
    rois: dict[str, Shape]
    targets: Sequence[tuple[str, float]]
    spared: Sequence[tuple[str, float]]
    description: str = "Planning CT"

    def contoured(self) -> Contoured:
        ct = ct_series(self.scan, self.axes, self.hu, self.description)
        rois = [
            Roi(name, shape.contours(self.axes), _kind(name), COLOURS[number % len(COLOURS)])
            for number, (name, shape) in enumerate(self.rois.items())
        ]
        return Contoured(ct, rt_objects.structure_set(self.scan, ct, rois))

    def export(self, treatment: Treatment) -> Export:
        drawn = self.contoured()
        group = Group(treatment.fractions, dict(enumerate(treatment.gantry_deg, 1)))
        plan = rt_objects.plan(
            self.scan, drawn.structure_set, treatment.label, treatment.dose_gy, [group], treatment.sparing
        )
        _, box = self.rois["Body"].window(self.axes)
        step_mm = max(3.0, float(self.axes.x[1] - self.axes.x[0]))
        grid = Axes(*(steps(axis[0] - step_mm, axis[-1] + step_mm, step_mm) for axis in box))
        targets, spared = ([(self.rois[name], n) for name, n in pairs] for pairs in (self.targets, self.spared))
        dose_gy = planned_dose(grid, treatment, self.rois["Body"], targets, spared)
        return Export(drawn.ct, drawn.structure_set, plan, rt_objects.dose(self.scan, plan, grid, dose_gy))


def _kind(name: str) -> str:
    return {"Bod": "EXTERNAL", "GTV": "GTV", "PTV": "PTV"}.get(name[:3], "ORGAN")
