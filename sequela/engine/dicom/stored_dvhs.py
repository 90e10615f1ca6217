"""The DVHs that a planning system left inside an RTDOSE. They are shown as a cross-check, and never used."""

from dataclasses import dataclass

import numpy as np
from pydicom.dataset import Dataset

from sequela.engine.dicom.files import DamagedFile, items, number, numbers, parsing, text, whole_number


@dataclass(frozen=True)
class StoredDvh:
    volume_cc: float | None
    mean_gy: float


def stored_dvhs(dose: Dataset, structure_set_uid: str) -> dict[int, StoredDvh]:
    """By ROI number, which means something only in the structure set that the dose names."""
    try:
        with parsing("The RTDOSE"):
            named = [text(item, "ReferencedSOPInstanceUID") for item in items(dose, "ReferencedStructureSetSequence")]
            found = [_read(dvh) for dvh in items(dose, "DVHSequence")] if named == [structure_set_uid] else []
    except DamagedFile:
        return {}
    return dict(filter(None, found))


def _read(dvh: Dataset) -> tuple[int, StoredDvh] | None:
    """The mean comes from the bins, because some systems give DVH Mean Dose in percent."""
    rois, kind = items(dvh, "DVHReferencedROISequence"), text(dvh, "DVHType")
    is_plain = len(rois) == 1 and text(rois[0], "DVHROIContributionType") != "EXCLUDED"
    if not is_plain or text(dvh, "DoseUnits") != "GY" or kind not in ("CUMULATIVE", "DIFFERENTIAL"):
        return None
    widths, volumes = numbers(dvh, "DVHData").reshape(-1, 2).T
    widths_gy = widths * (number(dvh, "DVHDoseScaling") or 1)
    if kind == "CUMULATIVE":
        volumes = -np.diff(volumes, append=0)
    if not (volume := float(volumes.sum())) > 0 or (roi := whole_number(rois[0], "ReferencedROINumber")) is None:
        return None
    mean_gy = float(np.dot(np.cumsum(widths_gy) - widths_gy / 2, volumes)) / volume
    return roi, StoredDvh(volume if text(dvh, "DVHVolumeUnits") == "CM3" else None, mean_gy)
