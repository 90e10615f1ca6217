"""A dose that looks like a modulated photon plan. It knows no tissue density and is no dose calculation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sequela.engine.phantoms.scan import Array, Axes, steps
from sequela.engine.phantoms.shapes import Shape

ATTENUATION_PER_MM = 0.0035
PENUMBRA_MM = 4.5
SCATTER_MM = 28.0
SCATTER_SHARE = 0.12
NORMAL_TISSUE_WEIGHT = 0.012
ITERATIONS = 20


@dataclass(frozen=True)
class Treatment:
    """`sparing` is how hard the beams avoid the organs at risk: 0 not at all, 1 as usual."""

    label: str = "Lung 60 Gy"
    dose_gy: float = 60.0
    fractions: int = 30
    gantry_deg: tuple[float, ...] = (35, 145, 190, 230, 280, 325)
    sparing: float = 1.0


def planned_dose(
    axes: Axes,
    treatment: Treatment,
    body: Shape,
    targets: Sequence[tuple[Shape, float]],
    spared: Sequence[tuple[Shape, float]],
) -> Array:
    """Dose in Gy, with the first target's median at the prescription.

    Each target comes with its share of the prescription, and each spared organ with a weight. The beamlets are fitted
    to them by weighted least squares, with multiplicative steps that keep them positive.
    """
    voxel_mm = float(axes.x[1] - axes.x[0])
    inside = body.share(axes, voxel_mm)
    wanted: Array = np.zeros(axes.shape, np.float32)
    weight: Array = NORMAL_TISSUE_WEIGHT * inside
    for organ, importance in spared:
        weight += treatment.sparing * importance * (organ.on(axes) < 0)
    for target, share in reversed(targets):
        within = target.on(axes) < max(2.0, voxel_mm / 2)
        wanted[within], weight[within] = share, 1
    treated = wanted.any(axis=(1, 2))
    wanted, weight = (values[treated].reshape(treated.sum(), -1) for values in (wanted, weight))

    beamlets = _beamlets(axes, treatment.gantry_deg, wanted.max(axis=0) > 0, max(voxel_mm, 5.0))
    pull = (weight * wanted) @ beamlets.T
    fluence = (pull > 0.02 * pull.max()).astype(np.float32)
    for _ in range(ITERATIONS):
        fluence *= pull / ((weight * (fluence @ beamlets)) @ beamlets.T + 1e-9)

    along_z = _spread(axes.z[:, None] - axes.z[treated], PENUMBRA_MM)
    dose = (along_z @ fluence @ beamlets).reshape(axes.shape) * inside
    first = targets[0][0].on(axes)
    return dose * treatment.dose_gy / np.median(dose[first <= max(first.min(), 0)])


def _beamlets(axes: Axes, gantry_deg: Sequence[float], target: Array, width_mm: float) -> Array:
    """The dose that each beamlet through the target gives to each pixel of a plane."""
    x, y = (values.ravel().astype(np.float32) for values in np.meshgrid(axes.x, axes.y))
    x, y = x - x[target].mean(), y - y[target].mean()
    rows = []
    for angle in np.radians(gantry_deg, dtype=np.float32):
        depth = y * np.cos(angle) - x * np.sin(angle)
        across = (x * np.cos(angle) + y * np.sin(angle)) / (1 + depth / 1000)
        centres = steps(across[target].min() - width_mm, across[target].max() + width_mm, width_mm)
        profiles = _spread(across - centres[:, None].astype(np.float32), max(PENUMBRA_MM, 0.6 * width_mm))
        rows.append(profiles * np.exp(-ATTENUATION_PER_MM * depth))
    return np.concatenate(rows)


def _spread(offset_mm: Array, penumbra_mm: float) -> Array:
    """A narrow primary beam, and a wide skirt of scatter."""
    primary = np.exp(-0.5 * np.minimum((offset_mm / penumbra_mm) ** 2, 60)) / (2.5 * penumbra_mm)
    scatter = np.exp(-np.abs(offset_mm) / SCATTER_MM) / (2 * SCATTER_MM)
    return ((1 - SCATTER_SHARE) * primary + SCATTER_SHARE * scatter).astype(np.float32)
