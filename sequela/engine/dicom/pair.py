"""One RTSTRUCT with one RTDOSE, taken as they are: no plan, no CT, and nothing summed or scaled."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom.dataset import Dataset

from sequela.engine.dicom.dose_file import read_dose
from sequela.engine.dicom.files import DamagedFile, parsing, read_dataset, text
from sequela.engine.dicom.structure_set import StructureSet, UnusableRoi
from sequela.engine.dose import Delivery, Dose
from sequela.engine.errors import InputError
from sequela.engine.features.dvh import Dvhs
from sequela.engine.features.metrics import DEFAULT_ALPHA_BETA_GY, Measured, Metric
from sequela.engine.structures import Structure


@dataclass(frozen=True, eq=False)
class RoiDose:
    roi: str
    structure: Structure | None
    coverage: float | None
    measured: dict[str, Measured]  # by the name that each metric was asked by
    caution: str | None = None


class DosePair:
    def __init__(
        self, structure_set: Path, dose: Path, fractions: int | None = None, scale_gy: float | None = None
    ) -> None:
        contours, grid = _read(structure_set, "RTSTRUCT"), _read(dose, "RTDOSE")
        with parsing("The RTSTRUCT or the RTDOSE"):
            self.summation, self.units, self.dose_type = (
                text(grid, keyword).upper() for keyword in ("DoseSummationType", "DoseUnits", "DoseType")
            )
            self.patient_ids = text(contours, "PatientID"), text(grid, "PatientID")
        if scale_gy and self.units == "GY":
            raise InputError(f"{dose} is already in Gy, so it takes no dose scale.")
        self.is_in_gray = self.units == "GY" or bool(scale_gy)
        volume = read_dose(grid, scale_gy or 1)
        self.dvhs = Dvhs(Dose((Delivery((volume,), fractions),)))
        self._drawing = StructureSet(contours, volume.grid.frame_of_reference)
        if not self._drawing.rois:
            raise InputError(
                f"{structure_set} has no closed contour in the frame of reference of {dose}. "
                "Give the structure set that the dose was calculated on."
            )

    def roi_names(self, asked: Sequence[str] = ()) -> list[str]:
        """All of them, or those asked for, in any letter case where that is not ambiguous."""
        names = list(self._drawing.rois)
        found = []
        for wanted in asked:
            matches = [wanted] if wanted in names else [name for name in names if name.casefold() == wanted.casefold()]
            if len(matches) != 1:
                raise InputError(f"The structure set has no ROI {wanted!r} with contours. It has: {', '.join(names)}.")
            found += matches
        return found or names

    def measure(self, roi: str, metrics: Sequence[Metric], alpha_beta_gy: float = DEFAULT_ALPHA_BETA_GY) -> RoiDose:
        try:
            drawn = self._drawing.drawn(roi)
        except UnusableRoi as error:
            return RoiDose(roi, None, None, {metric.name: Measured(None, str(error)) for metric in metrics})
        measured = {
            metric.name: Measured(None, reason)
            if (reason := self._refusal(metric))
            else metric.of(self.dvhs.of(drawn.structure, alpha_beta_gy if metric.is_eqd2 else None))
            for metric in metrics
        }
        return RoiDose(roi, drawn.structure, self.dvhs.of(drawn.structure).coverage, measured, drawn.caution)

    def _refusal(self, metric: Metric) -> str | None:
        if not self.is_in_gray:
            return f"The dose is in {self.units or 'unknown'} units, not Gy. Give the Gy that a value of 1 stands for."
        if metric.is_eqd2 and self.dose_type == "EFFECTIVE":
            return "The dose is already an effective dose, so it is not converted to EQD2."
        if metric.is_eqd2 and self.summation.startswith(("BEAM", "CONTROL")):
            return "The file holds single beams, and EQD2 needs the whole dose of each fraction."
        return None


def _read(path: Path, modality: str) -> Dataset:
    try:
        dataset = read_dataset(path)
        with parsing("The file"):
            found = text(dataset, "Modality")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except DamagedFile as error:
        raise InputError(f"{path}: {error}") from None
    if found != modality:
        raise InputError(f"{path} is {found or 'not DICOM'}, where an {modality} belongs. The RTSTRUCT comes first.")
    return dataset
