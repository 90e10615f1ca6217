"""A chest with a lung tumour."""

from dataclasses import dataclass, field, replace

import numpy as np

from sequela.engine.phantoms.anatomy import AIR_HU, BLOOD_HU, FAT_HU, MUSCLE_HU, Anatomy, Picture
from sequela.engine.phantoms.beams import Treatment
from sequela.engine.phantoms.breathing import FourD, four_d
from sequela.engine.phantoms.export import Export
from sequela.engine.phantoms.scan import Array, Axes, Patient, Scan, steps
from sequela.engine.phantoms.shapes import Point, Shape, bands, ellipsoid, rod, tube

BODY = tube((-200, 0, 0, 160, 112), (0, 0, 0, 166, 114), (90, 0, 4, 172, 104), (200, 0, 14, 176, 70), squareness=2.6)
CHEST = tube(
    *((-200, 0, 0, 132, 86), (-40, 0, 0, 136, 88), (20, 0, 0, 130, 85), (60, 0, 3, 119, 77)),
    *((90, 0, 8, 103, 64), (112, 0, 14, 82, 48), (128, 0, 20, 50, 26)),
    squareness=2.4,
)
HEART = ellipsoid((20, -30, -42), (64, 47, 50), turn_deg=-35)
AORTA = tube((-200, 14, 28, 11, 11), (-40, 24, 38, 12, 12), (55, 25, 36, 13, 13))
GREAT_VESSELS = (
    tube((-20, -4, -34, 17, 17), (55, -6, -32, 16, 16))
    | rod((-6, -32, 55), (25, 36, 57), 14)
    | tube((-20, -28, -22, 10, 10), (110, -24, -14, 8, 8))
    | rod((22, -36, 8), (30, 4, 24), 12)
    | rod((20, -12, 18), (-42, -2, 10), 9)
)
OESOPHAGUS = tube((-125, 12, 12, 9, 7), (-50, 2, 25, 8, 6), (30, 3, 26, 8, 6), (135, 4, 28, 8, 6))
AIRWAYS = rod((-2, 10, 42), (0, 10, 190), 8) | rod((-2, 10, 42), (-40, 14, 14), 6) | rod((-2, 10, 42), (42, 16, 8), 5.5)
VERTEBRAE = tube((-200, 0, 52, 20, 17), (200, 0, 50, 15, 13))
CANAL = tube((-200, 0, 77, 9, 8), (200, 0, 73, 9, 8))
MEDIASTINUM = tube((-200, 0, 10, 22, 120), (-20, 2, 0, 24, 100), (40, 2, -6, 34, 76), (200, 0, 0, 24, 90))
LIVER = ellipsoid((-58, -8, -150), (105, 108, 92))
STOMACH = ellipsoid((66, -8, -163), (95, 102, 84))
LUNGS = (
    CHEST.carved(MEDIASTINUM | VERTEBRAE.grown(3) | CANAL.grown(12), 20)
    .carved(HEART.grown(3) | AORTA.grown(1) | GREAT_VESSELS.grown(1), 10)
    .carved(LIVER | STOMACH | Shape(lambda x, y, z: z + 128), 10)
)
LEFT = Shape(lambda x, y, z: -x)


@dataclass(frozen=True)
class Thorax:
    """The lungs run from z = -128 to 125 mm. The patient's right is at negative x and the back at positive y."""

    seed: int = 0
    patient: Patient = field(default=Patient("PHANTOM-THORAX", "Phantom^Thorax"))
    voxel_mm: float = 1.5
    tumour_mm: Point = (-70, 24, 6)
    tumour_radius_mm: float = 28
    lung_hu: float = -830
    lung_texture_hu: float = 35

    def export(self, treatment: Treatment | None = None) -> Export:
        """Exports of one phantom share their CT and structure set. The usual treatment is 60 Gy in 30 fractions."""
        return self._anatomy().export(treatment or self._usual_treatment())

    def four_d(self, phases: int = 10, treatment: Treatment | None = None) -> FourD:
        """A breathing cycle, with the plan made on its average."""
        still = self._anatomy()
        moving = replace(still, scan=replace(still.scan, key=f"{self!r} in {phases} phases"))
        return four_d(moving, phases, treatment or self._usual_treatment())

    def _usual_treatment(self) -> Treatment:
        usual = Treatment()
        return usual if self.tumour_mm[0] < 0 else replace(usual, gantry_deg=tuple(360 - a for a in usual.gantry_deg))

    def _anatomy(self) -> Anatomy:
        axes = Axes(
            steps(-192, 191, self.voxel_mm), steps(-135, 135, self.voxel_mm), steps(-150, 150, max(self.voxel_mm, 3))
        )
        (x, y, z), radius = self.tumour_mm, self.tumour_radius_mm
        tumour = (
            ellipsoid((x, y, z), (radius, 0.82 * radius, 1.1 * radius), turn_deg=25)
            | ellipsoid((x - 0.35 * radius, y + 0.4 * radius, z), (0.6 * radius, 0.6 * radius, 0.7 * radius))
            | ellipsoid((x + 0.3 * radius, y - 0.45 * radius, z), (0.55 * radius, 0.5 * radius, 0.7 * radius))
        )
        rois = {
            "Body": BODY,
            "GTV": tumour,
            "PTV": ellipsoid((x, y, z), (radius + 13, radius + 12, 1.1 * radius + 21))
            | rod((x, y, z), (0.4 * x, 0.2 * y, z + 12), radius),
            "Lung_L": LUNGS & LEFT,
            "Lung_R": LUNGS - LEFT,
            "Heart": HEART,
            "SpinalCord": CANAL.grown(-3) & Shape(lambda x, y, z: np.abs(z) - 145),
            "Esophagus": OESOPHAGUS,
        }
        spared = [("SpinalCord", 0.3), ("Heart", 0.01), ("Esophagus", 0.03)]
        scan = Scan(self.patient, repr(self), "CHEST")
        return Anatomy(scan, axes, self._picture(axes, tumour), rois, [("PTV", 1.0)], spared)

    def _picture(self, axes: Axes, tumour: Shape) -> Array:
        picture = Picture(axes, self.seed)
        grain = picture.texture(1.6)
        picture.paint(BODY, FAT_HU + 6 * grain)
        picture.paint(
            BODY.grown(-11) & (CHEST.grown(19) | Shape(lambda x, y, z: (90 - z - y) / 3)), MUSCLE_HU + 6 * grain
        )
        picture.paint(CHEST.grown(-2), FAT_HU)
        picture.paint((LIVER | STOMACH) & CHEST, 58)
        settling = 0.45 * axes.mesh()[1].astype(np.float32)  # lung is denser towards the couch
        texture = self.lung_texture_hu * (0.75 * grain + 0.65 * picture.texture(7))
        lung_hu = np.maximum(self.lung_hu + settling + texture, AIR_HU)
        picture.paint(LUNGS, lung_hu + _vessels(picture) * (BLOOD_HU - lung_hu))
        picture.paint(HEART | AORTA | GREAT_VESSELS, BLOOD_HU)
        picture.paint(OESOPHAGUS | AIRWAYS.grown(2), 30)
        picture.paint(AIRWAYS, AIR_HU)
        picture.paint(tumour, 35 + 12 * grain)
        ribs = (CHEST.grown(10) - CHEST.grown(2)) & bands(26, 9, slope=0.7) & Shape(lambda x, y, z: -72 - y)
        sternum = tube((-70, 0, -95, 12, 5), (30, 0, -91, 15, 6), (95, 0, -62, 22, 7))
        arch = CANAL.grown(5) | tube((-200, 0, 92, 4, 11), (60, 0, 90, 4, 11), (200, 0, 76, 4, 6))
        picture.paint(VERTEBRAE, 90)
        ribs &= Shape(lambda x, y, z: 26 - np.abs(x))
        picture.paint_bone(ribs | sternum | ((VERTEBRAE | arch) & bands(24, 20)))
        picture.paint(CANAL, 25)
        return picture.with_noise()


def _vessels(picture: Picture) -> Array:
    """The share of each voxel that is blood, in trees that fork outwards from each hilum."""
    share = np.zeros(picture.axes.shape, np.float32)
    trunks = (0.5, 0, 0.9), (0.8, -0.6, 0.2), (0.9, 0.2, 0.1), (0.5, 0.8, 0.1), (0.5, 0.4, -0.8), (0.6, -0.1, -0.8)
    branches = [
        (np.array([34.0 * side, 6, 8]), np.array([x * side, y, z]), 4.2) for side in (-1, 1) for x, y, z in trunks
    ]
    random = np.random.default_rng(picture.random.integers(2**32))
    for start, heading, radius_mm in branches:
        end = start + heading / np.linalg.norm(heading) * (10 + 4.5 * radius_mm)
        low, high = np.minimum(start, end) - 2 * radius_mm, np.maximum(start, end) + 2 * radius_mm
        x, y, z = (slice(*np.searchsorted(axis, ends)) for axis, *ends in zip(picture.axes, low, high, strict=True))
        box = Axes(picture.axes.x[x], picture.axes.y[y], picture.axes.z[z])
        np.maximum(
            share[z, y, x], rod(tuple(start), tuple(end), radius_mm).share(box, picture.voxel_mm), out=share[z, y, x]
        )
        if radius_mm > max(0.65, picture.voxel_mm / 2.5):
            fork = np.cross(heading, random.standard_normal(3))
            fork *= 0.6 * np.linalg.norm(heading) / np.linalg.norm(fork)
            branches += [(end, heading + sign * fork, 0.72 * radius_mm) for sign in (-1, 1)]
    return share * min(1.0, 3 / picture.voxel_mm)
