"""What a planning system sends for one plan, and writing it to a folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, dcmwrite


@dataclass(frozen=True, eq=False)
class Contoured:
    """A CT series and its structure set."""

    ct: tuple[Dataset, ...]
    structure_set: Dataset

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return *self.ct, self.structure_set

    def write(self, folder: Path) -> list[Path]:
        return write(self.datasets, folder)


@dataclass(frozen=True, eq=False)
class Export(Contoured):
    """A contoured CT with a plan and its dose."""

    plan: Dataset
    dose: Dataset

    @property
    def datasets(self) -> tuple[Dataset, ...]:
        return *self.ct, self.structure_set, self.plan, self.dose


def write(datasets: Iterable[Dataset], folder: Path) -> list[Path]:
    """One file for each object, named by modality and UID. Of two objects with one UID, both are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    paths: list[Path] = []
    for dataset in datasets:
        path = folder / f"{dataset.Modality}.{dataset.SOPInstanceUID}.dcm"
        if path in paths:
            path = path.with_suffix(f".{len(paths)}.dcm")
        dcmwrite(path, dataset, enforce_file_format=True)
        paths.append(path)
    return paths
