"""Four ventilation maps (doi 10.21037/qims-20-1095). Each is a surrogate without a unit, not a measurement."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sequela.engine.case import Case
from sequela.engine.dicom.ct import read_ct
from sequela.engine.dicom.manifest import Manifest, Phase
from sequela.engine.errors import InputError
from sequela.engine.features.dvh import Dvh, compute_dvh
from sequela.engine.features.radiomics.kernel import Array, Mask
from sequela.engine.features.ventilation.record import FOUR_D_AVERAGE
from sequela.engine.features.voxels import box_around, cropped, evenly_sliced, interpolated
from sequela.engine.geometry import Volume
from sequela.engine.structures import Structure

Method = Literal["product", "phase-product", "density-change", "jacobian"]

LUNG_HU = (-1000, -250)
_INHALED_PCT, _EXHALED_PCT = 0, 50
_MOTION_MM = 30  # how far past its contour the lung may breathe
_LEAST_BREATH = 0.005  # the mean gain in volume


class NoMap(InputError):
    """This case's images do not give this map."""


def air_tissue_product(hu: Array) -> Array:
    """The fraction of air times the fraction of tissue, and 0 where the density is not a lung's."""
    product = np.empty(hu.shape, np.result_type(hu, 1.0))
    for index, plane in enumerate(hu):  # a plane's temporary arrays stay in the cache
        product[index] = (-plane / 1000) * ((plane + 1000) / 1000) * _is_lung(plane)
    return product


def density_change(exhaled_hu: Array, inhaled_hu: Array) -> Array:
    """The air gained over the air at exhalation, for the same tissue. It is 0 where either density is not a lung's."""
    usable = _is_lung(exhaled_hu) & _is_lung(inhaled_hu) & (inhaled_hu > LUNG_HU[0])
    gained = 1000 * (inhaled_hu - exhaled_hu)
    return np.divide(gained, exhaled_hu * (1000 + inhaled_hu), out=np.zeros_like(gained), where=usable)


def _is_lung(hu: Array) -> Mask:
    return (hu >= LUNG_HU[0]) & (hu <= LUNG_HU[1])


@dataclass(frozen=True, eq=False)
class VentilationMap:
    lungs: Structure
    around: Volume  # reaches past the lungs, so that points near their surface are not blended with zeros

    def masked(self) -> Volume:
        return Volume(self.around.grid, self.around.values * self.lungs.mask(self.around.grid))

    def dose_function_histogram(self, case: Case) -> Dvh:
        """Each point counts by its ventilation. Lung that seems to shrink on breathing in counts for nothing."""
        weights = self.around
        if weights.values.min() < 0:
            weights = Volume(weights.grid, np.maximum(weights.values, 0))
        if not weights.at(self.lungs.sketch[0])[0].any():
            raise NoMap(f"No part of {self.lungs.name} is ventilated on this CT. Check the CT and the contours.")
        return compute_dvh(self.lungs, case.dose, weight=lambda points_mm: weights.at(points_mm)[0])


def ct_kind(manifest: Manifest) -> str:
    """What the planning CT is, as far as its headers say."""
    facts = manifest.ct[0].slice if manifest.ct else None
    if facts is None:
        return "no CT"
    if facts.projection:
        return FOUR_D_AVERAGE if facts.projection == "average" else f"{facts.projection} intensity projection"
    return "not marked as 4DCT" if facts.phase_pct is None else f"4DCT phase {facts.phase_pct:g}%"


def ventilation_map(case: Case, method: Method = "product") -> VentilationMap:
    """On the planning CT's voxels around the lungs. Raises `NoMap`."""
    if not case.lungs or case.lungs.fault:
        raise NoMap(case.lungs.fault.message if case.lungs and case.lungs.fault else "Both lungs must be drawn.")
    if not case.ct_hu:
        raise NoMap("A ventilation map needs the planning CT. Send it.")
    lungs = case.lungs.structure
    box = box_around(lungs, case.ct_hu.grid, 0)
    grid = case.ct_hu.grid.cropped(box)
    if method == "product":
        if "projection" in ct_kind(case.manifest):
            raise NoMap(f"The planning CT is a {ct_kind(case.manifest)}, whose densities are not the lung's own.")
        return VentilationMap(lungs, Volume(grid, air_tissue_product(case.ct_hu.values[box])))
    if not (phases := case.manifest.phases):
        raise NoMap(
            f"The {method} map needs every phase of a 4DCT, in the planning CT's frame of reference. Send them."
        )
    if method == "phase-product":
        total: Array = np.zeros(grid.shape, np.float32)
        for phase in phases:
            total += air_tissue_product(interpolated(_phase_hu(case, phase, lungs), grid).values)
        total /= len(phases)
        return VentilationMap(lungs, Volume(grid, total))
    return VentilationMap(lungs, interpolated(_registered_map(case, lungs, method), grid))


def _registered_map(case: Case, lungs: Structure, method: Method) -> Volume:
    """In the anatomy of full exhalation."""
    from sequela.engine.features.ventilation.registration import register  # reports need not load SimpleITK

    exhaled, inhaled = (
        evenly_sliced(_phase_hu(case, min(case.manifest.phases, key=lambda phase: abs(phase.percent - at)), lungs))
        for at in (_EXHALED_PCT, _INHALED_PCT)
    )
    found = register(exhaled, inhaled)
    gain = (found.jacobian.values - 1) * _is_lung(exhaled.values)
    if (breath := gain[lungs.mask(exhaled.grid)].mean()) < _LEAST_BREATH:
        raise NoMap(
            f"From phase {_EXHALED_PCT}% to phase {_INHALED_PCT}% the lungs change by {breath:+.1%}, which is no "
            "breath in. Check how the 4DCT's phases were sorted and named."
        )
    values = gain if method == "jacobian" else density_change(exhaled.values, found.inhaled_hu.values)
    return Volume(exhaled.grid, values)


def _phase_hu(case: Case, phase: Phase, lungs: Structure) -> Volume:
    try:
        hu = read_ct([case.root / image.location for image in phase.ct])
    except InputError as error:
        raise NoMap(f"Phase {phase.percent:g}% of the 4DCT cannot be read. {error}") from None
    if not hu.at(lungs.sketch[0])[1].all():
        raise NoMap(f"Phase {phase.percent:g}% of the 4DCT does not cover the whole of {lungs.name}.")
    return cropped(hu, box_around(lungs, hu.grid, _MOTION_MM))
