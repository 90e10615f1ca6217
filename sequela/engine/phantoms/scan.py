"""Who was scanned, where the voxels lie, and the CT objects that say so."""

import uuid
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import UID, CTImageStorage, ExplicitVRLittleEndian

Array = NDArray[Any]

MANUFACTURER = "Sequela"
MODEL_NAME = "Sequela phantom"

# Image Orientation (Patient) of an axial image, for each patient position.
ORIENTATIONS = {
    "HFS": (1, 0, 0, 0, 1, 0),
    "HFP": (-1, 0, 0, 0, -1, 0),
    "FFS": (-1, 0, 0, 0, 1, 0),
    "FFP": (1, 0, 0, 0, -1, 0),
    "HFDL": (0, -1, 0, 1, 0, 0),
    "HFDR": (0, 1, 0, -1, 0, 0),
    "FFDL": (0, 1, 0, 1, 0, 0),
    "FFDR": (0, -1, 0, -1, 0, 0),
}


@dataclass(frozen=True)
class Patient:
    id: str = "PHANTOM"
    name: str = "Phantom^Test"
    sex: str = "F"
    birth_date: str = "19580314"


class Axes(NamedTuple):
    """Ascending voxel centres in patient millimetres. Arrays on them are indexed [z, y, x]."""

    x: Array
    y: Array
    z: Array

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.z), len(self.y), len(self.x)

    def mesh(self) -> tuple[Array, Array, Array]:
        """x, y and z, shaped to broadcast over the grid."""
        return self.x[None, None, :], self.y[None, :, None], self.z[:, None, None]


def steps(low_mm: float, high_mm: float, step_mm: float) -> Array:
    """Even positions from `low_mm` that reach or just pass `high_mm`."""
    return np.round(low_mm + step_mm * np.arange(np.ceil((high_mm - low_mm) / step_mm) + 1), 3)


def item(**elements: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset


def reference(target: Dataset, **more: Any) -> Dataset:
    return item(ReferencedSOPClassUID=target.SOPClassUID, ReferencedSOPInstanceUID=target.SOPInstanceUID, **more)


@dataclass(frozen=True)
class Scan:
    """One study with one frame of reference. `key` holds whatever sets it apart, and every UID follows from it."""

    patient: Patient
    key: str
    body_part: str
    position: str = "HFS"
    date: str = "20240108"

    def uid(self, *parts: object) -> UID:
        return UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, repr((self, parts))).int}")

    @property
    def frame_of_reference(self) -> str:
        return self.uid("frame")

    def instance(self, sop_class: str, modality: str, description: str, key: object, /, **elements: Any) -> Dataset:
        """An object in the series that `description` names, with the modules that all objects share."""
        dataset = item(
            SpecificCharacterSet="ISO_IR 192",
            SOPClassUID=sop_class,
            SOPInstanceUID=self.uid(modality, description, key),
            PatientName=self.patient.name,
            PatientID=self.patient.id,
            PatientBirthDate=self.patient.birth_date,
            PatientSex=self.patient.sex,
            StudyInstanceUID=self.uid("study"),
            StudyDate=self.date,
            StudyTime="090000",
            StudyID="1",
            AccessionNumber="",
            ReferringPhysicianName="",
            SeriesInstanceUID=self.uid(modality, description),
            SeriesDescription=description,
            SeriesNumber=1,
            Modality=modality,
            OperatorsName="",
            FrameOfReferenceUID=self.frame_of_reference,
            PositionReferenceIndicator="",
            Manufacturer=MANUFACTURER,
            ManufacturerModelName=MODEL_NAME,
            **elements,
        )
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
        dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        return dataset


def as_stored(axes: Axes, values: Array, position: str) -> tuple[Array, list[float], dict[str, Any]]:
    """Planes turned as that patient position stores them, their first pixel's x and y, and their shared elements."""
    orientation = ORIENTATIONS[position]
    x_sign, y_sign = orientation[0] + orientation[3], orientation[1] + orientation[4]
    planes = values[:, ::y_sign, ::x_sign]
    spacing = [round(float(axis[1] - axis[0]), 3) for axis in (axes.y, axes.x)]
    if orientation[0] == 0:
        planes, spacing = planes.swapaxes(1, 2), spacing[::-1]
    elements = {
        "ImageOrientationPatient": list(orientation),
        "PixelSpacing": spacing,
        "Rows": planes.shape[1],
        "Columns": planes.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * values.itemsize,
        "BitsStored": 8 * values.itemsize,
        "HighBit": 8 * values.itemsize - 1,
        "PixelRepresentation": 0,
    }
    return planes, [float(axes.x[::x_sign][0]), float(axes.y[::y_sign][0])], elements


def ct_series(scan: Scan, axes: Axes, hu: Array, description: str = "Planning CT") -> tuple[Dataset, ...]:
    """The slices, from the feet up."""
    planes, corner, elements = as_stored(axes, np.rint(np.maximum(hu + 1024, 0)).astype("<u2"), scan.position)
    slices = []
    for number, (plane, z_mm, thickness_mm) in enumerate(zip(planes, axes.z, np.gradient(axes.z), strict=True), 1):
        dataset = scan.instance(
            CTImageStorage,
            "CT",
            description,
            number,
            ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
            InstanceNumber=number,
            AcquisitionNumber=1,
            BodyPartExamined=scan.body_part,
            PatientPosition=scan.position,
            KVP=120,
            ImagePositionPatient=[*corner, float(z_mm)],
            SliceThickness=round(float(thickness_mm), 3),
            RescaleIntercept=-1024,
            RescaleSlope=1,
            **elements,
        )
        dataset.add_new("PixelData", "OW", plane.tobytes())
        slices.append(dataset)
    return tuple(slices)
