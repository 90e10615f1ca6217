"""Made-up patients whose outcomes follow from their anatomy, so that a model has something to find."""

import math
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from sequela.engine.phantoms.anatomy import TINY_MM
from sequela.engine.phantoms.head_neck import HeadNeck
from sequela.engine.phantoms.scan import Patient
from sequela.engine.phantoms.thorax import Thorax

Entries = dict[str, str | float]


@dataclass(frozen=True)
class Member:
    """`factors` are known during treatment, and `outcomes` only afterwards."""

    id: str
    phantom: Thorax | HeadNeck
    factors: Entries
    outcomes: Entries
    shrinkage: float | None = None  # of the parotids, on the repeat CT

    def plan(self) -> tuple[Dataset, ...]:
        return self.phantom.export().datasets

    def repeat_scan(self) -> tuple[Dataset, ...]:
        if isinstance(self.phantom, Thorax) or self.shrinkage is None:
            return ()
        return self.phantom.repeat_scan(self.shrinkage, hu_change=-40 * self.shrinkage).datasets


def lung_patient(number: int) -> Member:
    """The logit of grade 2 pneumonitis is 5·mottle + 2·size, each from −1 to 1. Size sets the lungs' dose."""
    random, patient_id = np.random.default_rng((1, number)), f"LUNG-{number:03}"
    mottle, size, x, y, z = random.uniform(-1, 1, 5).round(3).tolist()
    phantom = Thorax(
        seed=number,
        patient=Patient(patient_id, f"Phantom^Lung {number}"),
        voxel_mm=TINY_MM,
        tumour_mm=(math.copysign(66, x) + 8 * x, 24 + 10 * y, 10 + 15 * z),
        tumour_radius_mm=25 + 9 * size,
        lung_hu=-760,
        lung_texture_hu=80 + 65 * mottle,
    )
    true_risk = 1 / (1 + math.exp(-5 * mottle - 2 * size))
    outcomes: Entries = {
        "pneumonitis_grade": int(2 * (random.random() < true_risk) + (random.random() < 0.3)),
        "follow_up_months": int(random.integers(4, 37)),
        "true_risk": round(true_risk, 3),
    }
    return Member(patient_id, phantom, {"kl6": round(400 * math.exp(0.3 * mottle + random.normal(0, 0.3)))}, outcomes)


def neck_patient(number: int) -> Member:
    """Saliva starts in proportion to the parotids' volume, and falls as they shrink."""
    random, patient_id = np.random.default_rng((2, number)), f"NECK-{number:03}"
    scale, shrinkage = round(random.uniform(0.85, 1.15), 3), round(random.uniform(0.02, 0.35), 3)
    patient = Patient(patient_id, f"Phantom^Neck {number}", "M", "19630921")
    phantom = HeadNeck(seed=number, patient=patient, voxel_mm=TINY_MM, parotid_scale=scale)
    at_start, at_10, at_30 = (
        round(3 * scale**3 * (1 - loss * shrinkage) * math.exp(random.normal(0, 0.06)), 2) for loss in (0, 1, 2.2)
    )
    factors: Entries = {"saliva_baseline": at_start, "saliva_fraction_10": at_10, "repeat_ct_fraction": 10}
    return Member(patient_id, phantom, factors, {"saliva_fraction_30_ml": at_30}, shrinkage)
