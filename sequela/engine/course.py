"""How much a plan gives, where and in what fractions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sequela.engine.dicom.findings import Findings
from sequela.engine.dicom.manifest import Manifest
from sequela.engine.dose import Dose
from sequela.engine.dose_level import check_level, misses_targets, prescription_gy
from sequela.engine.features.dvh import Dvhs
from sequela.engine.features.metrics import measure
from sequela.engine.geometry import Floats
from sequela.engine.structures import Structure

PRESCRIPTION = "prescription"
_TREATED_SHARE = 0.5  # of the highest median; a target with less belongs to another plan
_HIGH_DOSE_SHARE = 0.85  # of D2cc
_MOST_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Course:
    dose_gy: float
    source: str  # of `dose_gy`
    fraction_doses_gy: tuple[float, ...]  # of each fraction group or summed plan; none when the fractions are unknown
    treated_mm: Floats  # points that sample the treated targets, or else the high-dose region
    treated_shares: Floats
    centre_mm: Floats  # of the hottest target or region

    def reaches(self, least_gy: float) -> bool:
        return self.dose_gy >= least_gy * (1 - self._leeway)

    def fractions_outside(self, least_gy: float, most_gy: float) -> list[float]:
        low_gy, high_gy = least_gy * (1 - self._leeway), most_gy * (1 + self._leeway)
        return [gy for gy in self.fraction_doses_gy if not low_gy <= gy <= high_gy]

    @property
    def _leeway(self) -> float:
        """A measured dose runs a little over or under the prescription that it stands in for."""
        return 0.001 if self.source == PRESCRIPTION and len(self.fraction_doses_gy) == 1 else 0.03


def describe_course(manifest: Manifest, dvhs: Dvhs, targets: Mapping[str, Structure], findings: Findings) -> Course:
    medians_gy = {name: gy for name, target in targets.items() if (gy := measure("Dmedian", dvhs.of(target)).value)}
    d2cc_gy = dvhs.dose.hottest_gy(2)
    hottest = max(medians_gy, key=medians_gy.__getitem__, default=None)
    if hottest and not misses_targets(hottest, medians_gy[hottest], d2cc_gy, manifest, findings):
        dose_gy, source = medians_gy[hottest], f"median dose of {hottest}"
        treated = [targets[name] for name, gy in medians_gy.items() if gy >= _TREATED_SHARE * dose_gy]
        points = np.concatenate([target.sketch[0] for target in treated])
        volumes = np.concatenate([target.sketch[1] * target.volume_cc for target in treated])
        core = targets[hottest].sketch[0]
    else:
        dose_gy, source = d2cc_gy, "D2cc"
        points = core = _high_dose_points(dvhs.dose, _HIGH_DOSE_SHARE * d2cc_gy)
        volumes = np.ones(len(points))

    check_level(dose_gy, source, manifest, findings)
    if (prescribed_gy := prescription_gy(manifest)) and not manifest.choices.dose_confirmed:
        dose_gy, source = prescribed_gy, PRESCRIPTION
    # A boost's fraction size is the one in its own target, which need not be the hottest target of the sum.
    of_parts_gy = tuple(gy for part in manifest.parts for gy in part.fraction_doses_gy)
    fraction_doses_gy = of_parts_gy or _fraction_doses_gy(dose_gy, manifest.fractions, dvhs.dose, core)
    return Course(dose_gy, source, fraction_doses_gy, points, volumes / volumes.sum(), core.mean(axis=0))


def _high_dose_points(dose: Dose, least_gy: float) -> Floats:
    grid = dose.total_gy.grid
    voxels = np.flatnonzero(dose.total_gy.values >= least_gy)
    k, j, i = np.unravel_index(voxels[:: len(voxels) // _MOST_POINTS + 1], grid.shape)
    return np.column_stack([grid.x_mm[i], grid.y_mm[j], grid.z_mm[k]]) @ grid.axes


def _fraction_doses_gy(dose_gy: float, fractions: int | None, dose: Dose, core_mm: Floats) -> tuple[float, ...]:
    """Each delivery's share of the course is its share of the dose in the hottest target."""
    if len(dose.deliveries) == 1 or not dose.has_fractions:
        return (dose_gy / fractions,) if fractions else ()
    parts = [float(Dose((delivery,)).bounds_gy(core_mm)[0].mean()) for delivery in dose.deliveries]
    return tuple(
        dose_gy * part / (sum(parts) or 1) / (delivery.fractions or 1)
        for part, delivery in zip(parts, dose.deliveries, strict=True)
    )
