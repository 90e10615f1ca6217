"""A head and neck with a tumour of the right tonsil."""

from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import numpy as np

from sequela.engine.phantoms.anatomy import AIR_HU, FAT_HU, MUSCLE_HU, Anatomy, Picture
from sequela.engine.phantoms.beams import Treatment
from sequela.engine.phantoms.export import Contoured, Export
from sequela.engine.phantoms.scan import Array, Axes, Patient, Scan, steps
from sequela.engine.phantoms.shapes import Shape, bands, ellipsoid, rod, tube

USUAL_TREATMENT = Treatment("Oropharynx 70 Gy", 70, 35, (0, 40, 80, 120, 160, 200, 240, 280, 320))

BODY = tube(
    *((-170, 0, 22, 118, 76), (-115, 0, 22, 108, 66), (-88, 0, 18, 64, 58), (-62, 0, 12, 60, 60)),
    *((-42, 0, -6, 66, 82), (0, 0, -6, 77, 92), (50, 0, -2, 77, 98), (85, 0, 0, 72, 92), (130, 0, 0, 46, 60)),
    squareness=2.2,
)
MANDIBLE = (
    rod((0, -74, -34), (13, -71, -34), 7)
    | rod((13, -71, -34), (26, -58, -33), 7)
    | rod((26, -58, -33), (45, -18, -28), 7)
    | (ellipsoid((47, -22, 0), (17, 5, 40), turn_deg=75))
).paired()
TEETH = reduce(
    or_,
    (ellipsoid((27 * np.sin(a), -42 - 36 * np.cos(a), -6), (4, 4, 13)) for a in (0.16, 0.47, 0.75, 1.01, 1.26, 1.5)),
).paired()
VERTEBRAE = tube((-170, 0, 20, 15, 11), (-40, 0, 8, 13, 9), (30, 0, 8, 13, 8))
CANAL = tube((-170, 0, 40, 11, 8), (-40, 0, 26, 11, 8), (40, 0, 25, 12, 9))
AIRWAY = tube((-170, 0, -8, 8, 8), (-80, 0, -20, 7, 9), (-40, 2, -14, 12, 7), (0, 4, -14, 10, 6), (35, 0, -16, 13, 8))
BRAIN = ellipsoid((0, 4, 84), (63, 82, 50))
SUBMANDIBULAR = ellipsoid((29, -26, -50), (10, 15, 14))
NECK_MUSCLE = tube((-130, 22, -18, 11, 8), (-60, 44, 10, 9, 16), (10, 54, 34, 9, 15))
MUSCLES = (
    (tube((-170, 0, 48, 80, 38), (-80, 0, 40, 42, 29), (0, 0, 44, 48, 34), (50, 0, 44, 46, 40)))
    | VERTEBRAE.grown(9)
    | AIRWAY.grown(6)
    | ellipsoid((0, -46, -12), (27, 31, 34))
    | (NECK_MUSCLE | ellipsoid((55, -32, -2), (20, 7, 28), 70) | ellipsoid((34, -22, 6), (13, 7, 22), 50)).paired()
    | tube((-170, 24, 0, 6, 6), (-40, 31, 4, 6, 7), (30, 31, 8, 5, 6)).paired()
)
TUMOUR = ellipsoid((-20, -16, -14), (15, 17, 21)) | ellipsoid((-37, 6, -42), (10, 11, 15))
NODES = tube((-112, 30, 4, 17, 17), (-55, 34, 4, 16, 23), (-22, 34, 6, 16, 21), (16, 30, 6, 12, 14))


@dataclass(frozen=True)
class HeadNeck:
    """`parotid_scale` multiplies each gland's three lengths."""

    seed: int = 0
    patient: Patient = field(default=Patient("PHANTOM-HEAD-NECK", "Phantom^Head and neck", "M", "19630921"))
    voxel_mm: float = 1.0
    parotid_scale: float = 1.0
    parotid_hu: float = -10
    parotid_texture_hu: float = 18

    def export(self, treatment: Treatment | None = None) -> Export:
        """Exports of one phantom share their CT and structure set. The usual treatment is 70 Gy in 35 fractions."""
        return self._anatomy(Scan(self.patient, repr(self), "NECK"), 0, 0).export(treatment or USUAL_TREATMENT)

    def repeat_scan(self, shrinkage: float = 0.2, hu_change: float = -8) -> Contoured:
        """Two weeks on, in another study and frame of reference. The parotids have lost `shrinkage` of their volume."""
        scan = Scan(self.patient, repr((self, shrinkage, hu_change)), "NECK", date="20240122")
        return self._anatomy(scan, shrinkage, hu_change).contoured()

    def _anatomy(self, scan: Scan, shrinkage: float, hu_change: float) -> Anatomy:
        pixel_mm = min(self.voxel_mm, 6)
        axes = Axes(steps(-128, 127, pixel_mm), steps(-120, 120, pixel_mm), steps(-135, 105, max(self.voxel_mm, 2.5)))
        scale = self.parotid_scale * (1 - shrinkage) ** (1 / 3)
        outer = ellipsoid((60, 6, 6), (12 * scale, 19 * scale, 27 * scale))
        parotid = outer | ellipsoid((60 - 11 * scale, 6 - 2 * scale, 6), (14 * scale, 9 * scale, 18 * scale))
        boosted = ellipsoid((-21, -15, -15), (24, 26, 30)) | ellipsoid((-36, 5, -41), (18, 20, 25))
        rois = {
            "Body": BODY,
            "GTV": TUMOUR,
            "PTV_7000": boosted,
            "Parotid_L": parotid,
            "Parotid_R": parotid.mirrored(),
            "PTV_5600": (NODES.paired() | boosted.grown(4)) & BODY.grown(-4),
            "SpinalCord": CANAL.grown(-3) & Shape(lambda x, y, z: -131 - z),
            "Glnd_Submand_L": SUBMANDIBULAR,
            "Glnd_Submand_R": SUBMANDIBULAR.mirrored(),
            "Bone_Mandible": MANDIBLE,
        }
        spared = [("SpinalCord", 0.5), ("Parotid_L", 0.25), ("Parotid_R", 0.08), ("Glnd_Submand_L", 0.05)]
        hu = self._picture(axes, parotid.paired(), self.parotid_hu + hu_change)
        return Anatomy(scan, axes, hu, rois, [("PTV_7000", 1.0), ("PTV_5600", 0.8)], spared)

    def _picture(self, axes: Axes, parotids: Shape, parotid_hu: float) -> Array:
        picture = Picture(axes, self.seed)
        grain = picture.texture(1.3)
        picture.paint(BODY, 20)
        picture.paint(BODY.grown(-2), FAT_HU + 9 * grain)
        picture.paint(MUSCLES & BODY.grown(-4), MUSCLE_HU + 7 * grain)
        picture.paint(SUBMANDIBULAR.paired(), 30 + 8 * grain)
        picture.paint(TUMOUR, 75 + 8 * grain)
        spine = VERTEBRAE | CANAL.grown(4) | tube((-170, 0, 58, 4, 12), (-40, 0, 43, 4, 11), (25, 0, 40, 4, 6))
        picture.paint(VERTEBRAE, 90)
        picture.paint_bone(MANDIBLE | BRAIN.grown(6) | (spine & bands(18, 14) & Shape(lambda x, y, z: z - 36)))
        picture.paint(TEETH, 1300 + 200 * np.tanh(grain))
        picture.paint(BRAIN | CANAL, 30)
        picture.paint((AIRWAY - TUMOUR) | ellipsoid((24, -64, 30), (14, 16, 15)).paired(), AIR_HU)
        picture.paint(parotids, parotid_hu + self.parotid_texture_hu * grain)
        return picture.with_noise()
