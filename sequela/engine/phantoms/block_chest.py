"""The analytic case: a chest made of boxes, with 60 Gy in 30 fractions at the centre of its tumour.

Nothing in it is symmetric. Its three beams are ramps along x, y and z, so a flip or a lost beam changes the answer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from pydicom import Dataset

from sequela.engine.phantoms import rt_objects
from sequela.engine.phantoms.analytic import Answer, Box, Ramp, Solid, answer
from sequela.engine.phantoms.export import write
from sequela.engine.phantoms.rt_objects import Contour, Group, Roi
from sequela.engine.phantoms.scan import Array, Axes, Patient, Scan, ct_series, steps

BODY = Box((-150, 148), (-96, 102), (-130, 130))
RIGHT_LUNG = Box((-125, -25), (-62, 71), (-100, 100))
LEFT_LUNG = Box((35, 123), (-48, 68), (-80, 100))
TUMOUR = Box((-110, -70), (12, 48), (40, 80))
HEART = Box((-21, 32), (-74, 21), (-80, 20))
ORGANS = {
    "Lung_R": Solid((RIGHT_LUNG,)),
    "Lung_L": Solid((LEFT_LUNG,)),
    "GTV": Solid((TUMOUR,)),
    "Heart": Solid((HEART,)),
}

BEAMS = {1: Ramp(22.5, (-0.15, 0, 0)), 2: Ramp(6.0, (0, 0.06, 0)), 3: Ramp(10.8, (0, 0, 0.09))}
TOTAL = BEAMS[1] + BEAMS[2] + BEAMS[3]
PRESCRIPTION_GY = 60.0
FRACTIONS = 30
ONE_GROUP = (Group(FRACTIONS, {1: 270, 2: 180, 3: 0}),)
DOSE_GRID = Axes(steps(-158, 140, 7), steps(-103, 115, 7), steps(-114, 128, 7))


@dataclass(frozen=True, eq=False)
class BlockChest:
    """Each object is made on first use and kept, so a caller may edit it before taking `datasets`."""

    key: str = ""  # sets the UIDs apart
    patient: Patient = field(default=Patient("PHANTOM-BLOCKS", "Phantom^Block chest"))
    position: str = "HFS"
    slices_mm: Array = field(default_factory=lambda: steps(-125, 125, 10))
    ct_sent: bool = True
    dose_grid: Axes = DOSE_GRID
    organs: Mapping[str, Solid] = field(default_factory=ORGANS.copy)
    drawn: Mapping[str, Sequence[Contour]] = field(default_factory=dict)  # in place of an organ's plain outlines
    lungs: tuple[Box, ...] = (RIGHT_LUNG, LEFT_LUNG)  # where the CT shows lung
    groups: tuple[Group, ...] = ONE_GROUP
    prescription_gy: float = PRESCRIPTION_GY
    dose_gy: Ramp = TOTAL

    @property
    def scan(self) -> Scan:
        return Scan(self.patient, f"block chest {self.key}", "CHEST", self.position)

    @cached_property
    def ct(self) -> tuple[Dataset, ...]:
        axes = Axes(steps(-171, 165, 8), steps(-121, 135, 8), self.slices_mm)
        hu = np.full(axes.shape, -1000)
        for box, value in (BODY, 20), *((lung, -800) for lung in self.lungs), (TUMOUR, 40):
            hu[box.holds(*axes.mesh())] = value
        return ct_series(self.scan, axes, hu)

    @cached_property
    def structure_set(self) -> Dataset:
        return self.structure_set_named("Contours")

    @cached_property
    def plan(self) -> Dataset:
        return self.plan_named("Blocks", self.prescription_gy, *self.groups)

    @cached_property
    def dose(self) -> Dataset:
        return self.dose_of(self.dose_gy)

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return self.with_doses(self.dose)

    def write(self, folder: Path) -> list[Path]:
        return write(self.datasets, folder)

    def with_doses(self, *doses: Dataset) -> tuple[Dataset, ...]:
        return *(self.ct if self.ct_sent else ()), self.structure_set, self.plan, *doses

    def without(self, *left_out: Dataset) -> tuple[Dataset, ...]:
        uids = {dataset.SOPInstanceUID for dataset in left_out}
        return tuple(dataset for dataset in self.datasets if dataset.SOPInstanceUID not in uids)

    def outlines(self, *boxes: Box, kind: str = "CLOSED_PLANAR") -> list[Contour]:
        return [
            Contour(z_mm, box.corners, kind)
            for z_mm in self.slices_mm.tolist()
            for box in boxes
            if box.z_mm[0] < z_mm < box.z_mm[1]
        ]

    def structure_set_named(self, label: str) -> Dataset:
        plain = {name: self.outlines(*solid.boxes, *solid.holes) for name, solid in self.organs.items()}
        rois = [Roi(name, contours) for name, contours in {**plain, **self.drawn}.items()]
        return rt_objects.structure_set(self.scan, self.ct, rois, label)

    def plan_named(self, label: str, prescription_gy: float, *groups: Group) -> Dataset:
        return rt_objects.plan(self.scan, self.structure_set, label, prescription_gy, groups)

    def dose_of(self, dose: Ramp, summation: str = "PLAN", group: int | None = None, *beams: int) -> Dataset:
        values = dose.at(*self.dose_grid.mesh())
        return rt_objects.dose(self.scan, self.plan, self.dose_grid, values, summation, group, beams)


def answers(
    organs: Mapping[str, Solid] = ORGANS, deliveries: Sequence[tuple[Ramp, int]] = ((TOTAL, FRACTIONS),)
) -> dict[str, Answer]:
    """By TG-263 name."""
    solids = {name: solid for name, solid in organs.items() if name != "GTV"}
    lungs = sum((solid for name, solid in organs.items() if name.startswith("Lung")), Solid(()))
    solids |= {"Lungs-GTV": lungs - organs["GTV"]} if "GTV" in organs else {"Lungs": lungs}
    return {name: answer(solid, deliveries) for name, solid in solids.items()}


@dataclass(frozen=True, eq=False)
class Course:
    """Two plans with their doses on one contoured CT, and the answers for their sum."""

    datasets: tuple[Dataset, ...]
    answers: dict[str, Answer]


def primary_and_boost(chest: BlockChest | None = None) -> Course:
    """45 Gy in 25 fractions, then 15 Gy in 5 with another slope on another grid."""
    chest = chest or BlockChest()
    boost_grid = Axes(steps(-141, 140, 5), steps(-85, 90, 4), steps(-109, 110, 6))
    parts = (
        ("Primary", 45.0, 25, TOTAL * 0.75, chest.dose_grid),
        ("Boost", 15.0, 5, Ramp(10.5, (-0.04, -0.02, 0.025)), boost_grid),
    )
    datasets = [*chest.ct, chest.structure_set]
    for label, prescription_gy, fractions, dose, grid in parts:
        plan = chest.plan_named(label, prescription_gy, Group(fractions, {1: 270}))
        datasets += [plan, rt_objects.dose(chest.scan, plan, grid, dose.at(*grid.mesh()))]
    return Course(tuple(datasets), answers(chest.organs, [(dose, fractions) for _, _, fractions, dose, _ in parts]))
