"""From a file to its `Header`, and whether two files with one UID say the same."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom.dataset import Dataset
from pydicom.filereader import read_partial
from pydicom.uid import UID, EnhancedCTImageStorage, LegacyConvertedEnhancedCTImageStorage

from sequela.engine.assessment import Patient, Study
from sequela.engine.dicom.breathing import phase_named, projection_named
from sequela.engine.dicom.dose_file import check_dose
from sequela.engine.dicom.files import (
    TRANSFER_SYNTAXES,
    DamagedFile,
    items,
    number,
    numbers,
    parsing,
    read_dataset,
    read_pixels,
    text,
    whole_number,
)
from sequela.engine.dicom.frames import image_plane
from sequela.engine.dicom.headers import (
    ION_PLAN,
    MODALITY_OF_CLASS,
    DoseFacts,
    FractionGroup,
    Header,
    PlanFacts,
    SliceFacts,
    StructureSetFacts,
)
from sequela.engine.dicom.structure_set import read_rois
from sequela.engine.errors import Hold

__all__ = ["TRANSFER_SYNTAXES", "read_header", "read_patient_id", "same_content"]

PHANTOM_MODEL_NAME = "Sequela phantom"
_PATIENT_ID, _START_BYTES = 0x00100020, 2**16
_NOT_TREATMENT = ("SETUP", "OPEN_PORTFILM", "TRMT_PORTFILM")
_FUSED_IMAGES = ("MR", "EnhancedMR", "PositronEmission", "EnhancedPET", "NuclearMedicine")  # SOP class keywords
_ENCODING_ONLY = {
    "SpecificCharacterSet",
    "PixelData",
    "DataSetTrailingPadding",
    "DerivationDescription",  # compressors write themselves in here
    "DerivationCodeSequence",
    "LossyImageCompression",
    "ExtendedOffsetTable",
    "ExtendedOffsetTableLengths",
}


def read_header(source: Path | BinaryIO, location: str, received_at: float = 0.0) -> Header | None:
    """None for a class of object that plays no part in a plan. Raises `DamagedFile`."""
    dataset = read_dataset(source)
    with parsing("The file"):
        sop_class = text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")
        if not sop_class:
            raise DamagedFile("The file has no SOP Class UID: it is damaged or cut off. Export it again.")
        if sop_class in (EnhancedCTImageStorage, LegacyConvertedEnhancedCTImageStorage):
            raise DamagedFile("The file is a multi-frame CT. Export the CT as single slices (CT Image Storage).")
        if not (modality := MODALITY_OF_CLASS.get(sop_class)):
            return None
        if not text(dataset, "SOPInstanceUID"):
            raise DamagedFile(f"The {modality} has no SOP Instance UID. Export it again.")
        fields = {
            "frame_of_reference": text(dataset, "FrameOfReferenceUID"),
            **_FIELDS_OF_MODALITY[modality](dataset),
        }
        study = _study(dataset)
        return Header(
            location=location,
            received_at=received_at,
            modality=modality,
            sop_class_uid=sop_class,
            uid=text(dataset, "SOPInstanceUID"),
            series_uid=text(dataset, "SeriesInstanceUID"),
            patient=_patient(dataset, fields["date"] or study.date),
            study=study,
            **fields,
        )


def read_patient_id(path: Path) -> str:
    """From the file's start where possible, which is quick and also places a file that is cut off further on."""
    with path.open("rb") as file:
        start = io.BytesIO(file.read(_START_BYTES))
    with suppress(DamagedFile), parsing("The file"):
        dataset: Dataset = read_partial(start, lambda tag, *_: tag > _PATIENT_ID, force=True)
        if "PatientID" in dataset and start.read(1):
            return text(dataset, "PatientID")
    dataset = read_dataset(path)
    with parsing("The file"):
        return text(dataset, "PatientID")


def same_content(first: Path, second: Path) -> bool:
    """Whether the public elements and the pixels agree, in whatever transfer syntaxes."""
    if first.stat().st_size == second.stat().st_size and first.read_bytes() == second.read_bytes():
        return True
    ours, theirs = read_dataset(first), read_dataset(second)
    with parsing("The file"):
        if _content(ours) != _content(theirs) or ("PixelData" in ours) != ("PixelData" in theirs):
            return False
        return "PixelData" not in ours or np.array_equal(read_pixels(ours, "the file"), read_pixels(theirs, "the file"))


def _content(dataset: Dataset) -> dict[int, object]:
    from_bytes = {0x30060050}  # ContourData, which may be UN in one syntax and DS in another
    content: dict[int, object] = {}
    for tag in dataset.keys():  # noqa: SIM118 - iterating a dataset would parse every value
        if tag in from_bytes:
            content[tag] = numbers(dataset, "ContourData").tobytes()
        elif not tag.is_private and tag.element and (element := dataset[tag]).keyword not in _ENCODING_ONLY:
            content[tag] = [_content(item) for item in element.value] if element.VR == "SQ" else element.value
    return content


def _patient(dataset: Dataset, on_date: str) -> Patient:
    born, stated = text(dataset, "PatientBirthDate"), re.fullmatch(r"(\d{1,3})([DWMY])", text(dataset, "PatientAge"))
    age = None
    if stated:
        age = int(stated[1]) // {"D": 365, "W": 52, "M": 12, "Y": 1}[stated[2]]
        age = age if int(stated[1]) else None  # de-identifiers write 000Y
    if age is None and re.fullmatch(r"\d{8}", born) and re.fullmatch(r"\d{8}", on_date) and born < on_date:
        age = (int(on_date) - int(born)) // 10_000
    return Patient(
        id=text(dataset, "PatientID"),
        issuer=text(dataset, "IssuerOfPatientID"),
        name=text(dataset, "PatientName"),
        birth_date=born,
        sex=text(dataset, "PatientSex").upper(),
        age_years=age if age is not None and age < 115 else None,  # 19000101 stands for an unknown birth date
        is_phantom=text(dataset, "ManufacturerModelName") == PHANTOM_MODEL_NAME,
    )


def _study(dataset: Dataset) -> Study:
    return Study(
        uid=text(dataset, "StudyInstanceUID"),
        id=text(dataset, "StudyID"),
        date=text(dataset, "StudyDate"),
        time=text(dataset, "StudyTime"),
        accession_number=text(dataset, "AccessionNumber"),
    )


def _uids(dataset: Dataset, *keywords: str) -> tuple[str, ...]:
    return tuple(
        filter(None, dict.fromkeys(text(item, "ReferencedSOPInstanceUID") for item in items(dataset, *keywords)))
    )


def _ct_uids(holder: Dataset) -> Iterator[str]:
    """A fused PET or MR image may be named too. The node takes none, so it must not wait for one."""
    for image in items(holder, "ContourImageSequence"):
        is_other = UID(text(image, "ReferencedSOPClassUID")).keyword.startswith(_FUSED_IMAGES)
        if not is_other and (uid := text(image, "ReferencedSOPInstanceUID")):
            yield uid


def _ct_fields(dataset: Dataset) -> dict[str, Any]:
    if not dataset.get("PixelData"):
        raise DamagedFile("The CT slice has no pixel data: it is damaged or cut off. Export it again.")
    plane = None if "LOCALIZER" in text(dataset, "ImageType") else image_plane(dataset)
    label, comments = text(dataset, "SeriesDescription"), text(dataset, "ImageComments")
    projection = projection_named(text(dataset, "ImageType"), label, comments)
    stated_phase = dataset.get("NominalPercentageOfRespiratoryPhase")
    facts = SliceFacts(
        z_mm=plane.position_mm[2] if plane and plane.is_axial else None,
        thickness_mm=number(dataset, "SliceThickness"),
        phase_pct=None if projection else phase_named(label, comments) if stated_phase is None else stated_phase,
        projection=projection,
    )
    date = text(dataset, "AcquisitionDate") or text(dataset, "SeriesDate") or text(dataset, "StudyDate")
    return {"slice": facts, "label": label, "date": date}


def _structure_set_fields(dataset: Dataset) -> dict[str, Any]:
    if "ROIContourSequence" not in dataset:
        raise DamagedFile("The RTSTRUCT has no ROI Contour Sequence: it is empty or cut off. Export it again.")
    rois = read_rois(dataset)
    frames = items(dataset, "ReferencedFrameOfReferenceSequence")
    uses = Counter([roi.frame_of_reference for roi in rois] or [text(item, "FrameOfReferenceUID") for item in frames])
    frame = max(uses, key=lambda uid: uses[uid], default="")
    rois = [roi for roi in rois if roi.frame_of_reference == frame]
    series = [
        one
        for item in frames
        if text(item, "FrameOfReferenceUID") == frame
        for one in items(item, "RTReferencedStudySequence", "RTReferencedSeriesSequence")
    ]
    holders = [one for one in series if one.get("ContourImageSequence")] or [c for roi in rois for c in roi.contours]
    facts = StructureSetFacts(
        slice_uids=tuple(dict.fromkeys(uid for holder in holders for uid in _ct_uids(holder))),
        series_uids=tuple(text(one, "SeriesInstanceUID") for one in series),
        roi_names=tuple(roi.name for roi in rois),
        z_range_mm=(min(roi.z_mm.min() for roi in rois), max(roi.z_mm.max() for roi in rois)) if rois else None,
    )
    label, date = text(dataset, "StructureSetLabel"), text(dataset, "StructureSetDate")
    return {"structure_set": facts, "frame_of_reference": frame, "label": label, "date": date}


def _dose_fields(dataset: Dataset) -> dict[str, Any]:
    groups = items(dataset, "ReferencedRTPlanSequence", "ReferencedFractionGroupSequence")
    beams = tuple(
        (whole_number(group, "ReferencedFractionGroupNumber"), beam_number)
        for group in groups
        for beam in items(group, "ReferencedBeamSequence")
        if (beam_number := whole_number(beam, "ReferencedBeamNumber")) is not None
    )
    fault, is_all_zero, relative_peak = None, False, None
    try:
        check_dose(dataset)
        # The receiver stays clear of decoders except where a total may stand beside its beams.
        if not dataset.file_meta.TransferSyntaxUID.is_encapsulated:
            is_all_zero = not np.frombuffer(dataset.PixelData, np.uint8).any()
            if text(dataset, "DoseUnits").upper() == "RELATIVE":
                relative_peak = float(read_pixels(dataset, "the RTDOSE").max()) * float(dataset.DoseGridScaling)
        elif len(beams) > 1:
            is_all_zero = not read_pixels(dataset, "the RTDOSE").any()
    except Hold as hold:
        fault = hold.reason.code, hold.reason.message
    group_numbers = [whole_number(group, "ReferencedFractionGroupNumber") for group in groups]
    facts = DoseFacts(
        summation=text(dataset, "DoseSummationType").upper(),
        dose_type=text(dataset, "DoseType").upper(),
        units=text(dataset, "DoseUnits").upper(),
        plan_uids=_uids(dataset, "ReferencedRTPlanSequence"),
        groups=tuple(dict.fromkeys(group for group in group_numbers if group is not None)),
        beams=beams,
        structure_set_uid=next(iter(_uids(dataset, "ReferencedStructureSetSequence")), None),
        is_all_zero=is_all_zero,
        fault=fault,
        relative_peak=relative_peak,
    )
    return {"dose": facts, "label": text(dataset, "SeriesDescription"), "date": text(dataset, "ContentDate")}


def _plan_fields(dataset: Dataset) -> dict[str, Any]:
    beams = items(dataset, "BeamSequence") + items(dataset, "IonBeamSequence")
    treating = [beam for beam in beams if text(beam, "TreatmentDeliveryType") not in _NOT_TREATMENT]
    passive = {whole_number(beam, "BeamNumber") for beam in beams} - {whole_number(b, "BeamNumber") for b in treating}
    radiation = {text(beam, "RadiationType") for beam in treating} - {""}
    if text(dataset, "SOPClassUID") == ION_PLAN:
        radiation = radiation - {"PHOTON"} or {"ION"}
    if items(dataset, "ApplicationSetupSequence"):
        radiation.add("BRACHY")
    targets = [item for item in items(dataset, "DoseReferenceSequence") if text(item, "DoseReferenceType") == "TARGET"]
    facts = PlanFacts(
        intent=text(dataset, "PlanIntent").upper(),
        approval=text(dataset, "ApprovalStatus").upper(),
        structure_set_uid=next(iter(_uids(dataset, "ReferencedStructureSetSequence")), None),
        groups=tuple(_fraction_group(group, passive) for group in items(dataset, "FractionGroupSequence")),
        radiation=tuple(sorted(radiation)),
        prescription_gy=max([0, *(number(item, "TargetPrescriptionDose") or 0 for item in targets)]) or None,
    )
    label = text(dataset, "RTPlanLabel") or text(dataset, "RTPlanName")
    return {"plan": facts, "label": label, "date": text(dataset, "RTPlanDate")}


def _fraction_group(group: Dataset, passive_beams: set[int | None]) -> FractionGroup:
    metersets = {
        beam_number: number(beam, "BeamMeterset")
        for beam in items(group, "ReferencedBeamSequence")
        if (beam_number := whole_number(beam, "ReferencedBeamNumber")) is not None and beam_number not in passive_beams
    }
    # Some systems mark a setup field only by giving it no monitor units.
    beams = [beam for beam, meterset in metersets.items() if meterset != 0 or not any(metersets.values())]
    return FractionGroup(
        number=whole_number(group, "FractionGroupNumber") or 0,
        fractions=max(whole_number(group, "NumberOfFractionsPlanned") or 0, 0) or None,
        treatment_beams=tuple(sorted(beams)),
    )


_FIELDS_OF_MODALITY = {
    "CT": _ct_fields,
    "RTSTRUCT": _structure_set_fields,
    "RTDOSE": _dose_fields,
    "RTPLAN": _plan_fields,
}
