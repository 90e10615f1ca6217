"""Structure sets, plans and doses as DICOM objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydicom import Dataset
from pydicom.charset import default_encoding
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.uid import RTDoseStorage, RTPlanStorage, RTStructureSetStorage

from sequela.engine.phantoms.scan import ORIENTATIONS, Array, Axes, Scan, as_stored, item, reference

CONTOUR_DATA = Tag("ContourData")
STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"


@dataclass(frozen=True, eq=False)
class Contour:
    z_mm: float
    xy_mm: Array
    kind: str = "CLOSED_PLANAR"


@dataclass(frozen=True, eq=False)
class Roi:
    name: str
    contours: Sequence[Contour]
    kind: str = "ORGAN"
    colour: tuple[int, int, int] = (255, 255, 0)


@dataclass(frozen=True)
class Group:
    """A fraction group: how often it is given, and its beams' gantry angles by beam number."""

    fractions: int | None
    gantry_deg: Mapping[int, float]


def structure_set(scan: Scan, ct: Sequence[Dataset], rois: Sequence[Roi], label: str = "Contours") -> Dataset:
    slice_z = np.array([image.ImagePositionPatient[2] for image in ct], float)
    series = item(SeriesInstanceUID=ct[0].SeriesInstanceUID, ContourImageSequence=[reference(image) for image in ct])
    study = item(
        ReferencedSOPClassUID=STUDY_CLASS,
        ReferencedSOPInstanceUID=ct[0].StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    frame = scan.frame_of_reference
    return scan.instance(
        RTStructureSetStorage,
        "RTSTRUCT",
        label,
        ct[0].SeriesInstanceUID,
        StructureSetLabel=label,
        StructureSetDate=scan.date,
        StructureSetTime="100000",
        ReferencedFrameOfReferenceSequence=[item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])],
        StructureSetROISequence=[
            item(ROINumber=number, ReferencedFrameOfReferenceUID=frame, ROIName=roi.name, ROIGenerationAlgorithm="")
            for number, roi in enumerate(rois, 1)
        ],
        ROIContourSequence=[
            item(
                ReferencedROINumber=number,
                ROIDisplayColor=list(roi.colour),
                ContourSequence=[_contour(one, ct[np.abs(slice_z - one.z_mm).argmin()]) for one in roi.contours],
            )
            for number, roi in enumerate(rois, 1)
        ],
        RTROIObservationsSequence=[
            item(ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType=roi.kind, ROIInterpreter="")
            for number, roi in enumerate(rois, 1)
        ],
    )


def _contour(contour: Contour, image: Dataset) -> Dataset:
    dataset = item(
        ContourImageSequence=[reference(image)],
        ContourGeometricType=contour.kind,
        NumberOfContourPoints=len(contour.xy_mm),
    )
    text = "\\".join(f"{x:.3f}\\{y:.3f}\\{contour.z_mm:.3f}" for x, y in contour.xy_mm.tolist())
    # Left as bytes, as if read from a file: an object for each number would take most of a phantom's time.
    value = text.encode() + b" " * (len(text) % 2)
    vr = "DS" if len(value) <= 0xFFFF else "UN"  # explicit VR gives a DS only two bytes for its length
    dataset[CONTOUR_DATA] = RawDataElement(CONTOUR_DATA, vr, len(value), value, 0, False, True)
    dataset.set_original_encoding(False, True, default_encoding)
    return dataset


def plan(
    scan: Scan, contours: Dataset, label: str, prescription_gy: float, groups: Sequence[Group], key: object = None
) -> Dataset:
    """`key` holds whatever else sets this plan apart from another."""
    return scan.instance(
        RTPlanStorage,
        "RTPLAN",
        label,
        (contours.SOPInstanceUID, prescription_gy, groups, key),
        RTPlanLabel=label,
        RTPlanDate=scan.date,
        RTPlanTime="110000",
        RTPlanGeometry="PATIENT",
        PlanIntent="CURATIVE",
        ApprovalStatus="APPROVED",
        ReviewDate=scan.date,
        ReviewTime="120000",
        ReviewerName="",
        ReferencedStructureSetSequence=[reference(contours)],
        PatientSetupSequence=[item(PatientSetupNumber=1, PatientPosition=scan.position)],
        DoseReferenceSequence=[
            item(
                DoseReferenceNumber=1,
                DoseReferenceStructureType="SITE",
                DoseReferenceDescription="Target",
                DoseReferenceType="TARGET",
                TargetPrescriptionDose=round(prescription_gy, 3),
            )
        ],
        FractionGroupSequence=[
            item(
                FractionGroupNumber=number,
                NumberOfFractionsPlanned=group.fractions,
                NumberOfBeams=len(group.gantry_deg),
                NumberOfBrachyApplicationSetups=0,
                ReferencedBeamSequence=[item(ReferencedBeamNumber=beam) for beam in group.gantry_deg],
            )
            for number, group in enumerate(groups, 1)
        ],
        BeamSequence=[_beam(number, angle) for group in groups for number, angle in group.gantry_deg.items()],
    )


def _beam(number: int, gantry_deg: float) -> Dataset:
    start = item(
        ControlPointIndex=0,
        CumulativeMetersetWeight=0,
        NominalBeamEnergy=6,
        BeamLimitingDevicePositionSequence=[
            item(RTBeamLimitingDeviceType=jaw, LeafJawPositions=[-60, 60]) for jaw in "XY"
        ],
        GantryAngle=round(gantry_deg % 360, 1),
        GantryRotationDirection="NONE",
        BeamLimitingDeviceAngle=0,
        BeamLimitingDeviceRotationDirection="NONE",
        PatientSupportAngle=0,
        PatientSupportRotationDirection="NONE",
        TableTopEccentricAngle=0,
        TableTopEccentricRotationDirection="NONE",
        TableTopVerticalPosition=None,
        TableTopLongitudinalPosition=None,
        TableTopLateralPosition=None,
        IsocenterPosition=None,
    )
    return item(
        BeamNumber=number,
        BeamName=f"Field {number}",
        BeamType="STATIC",
        RadiationType="PHOTON",
        TreatmentDeliveryType="TREATMENT",
        TreatmentMachineName="Phantom",
        BeamLimitingDeviceSequence=[item(RTBeamLimitingDeviceType=jaw, NumberOfLeafJawPairs=1) for jaw in "XY"],
        NumberOfWedges=0,
        NumberOfCompensators=0,
        NumberOfBoli=0,
        NumberOfBlocks=0,
        FinalCumulativeMetersetWeight=1,
        NumberOfControlPoints=2,
        ControlPointSequence=[start, item(ControlPointIndex=1, CumulativeMetersetWeight=1)],
    )


def dose(
    scan: Scan,
    of_plan: Dataset,
    axes: Axes,
    dose_gy: Array,
    summation: str = "PLAN",
    group: int | None = None,
    beams: Sequence[int] = (),
    bits: int = 16,
) -> Dataset:
    """Frames run along row × column, which is towards the feet for a feet-first patient."""
    scaling = float(f"{max(float(dose_gy.max()), 1e-3) / (0.99 * 2**bits):.6e}")
    planes, corner, elements = as_stored(axes, np.rint(dose_gy / scaling).astype(f"<u{bits // 8}"), scan.position)
    orientation = ORIENTATIONS[scan.position]
    direction = int(np.cross(orientation[:3], orientation[3:])[2])
    z_mm = axes.z[::direction]
    link = reference(of_plan)
    if group is not None:
        link.ReferencedFractionGroupSequence = [item(ReferencedFractionGroupNumber=group)]
    if beams:
        link.ReferencedFractionGroupSequence[0].ReferencedBeamSequence = [item(ReferencedBeamNumber=n) for n in beams]
    dataset = scan.instance(
        RTDoseStorage,
        "RTDOSE",
        of_plan.RTPlanLabel,
        (of_plan.SOPInstanceUID, summation, group, tuple(beams), scaling),
        InstanceNumber=1,
        ImagePositionPatient=[*corner, float(z_mm[0])],
        SliceThickness=None,
        NumberOfFrames=len(z_mm),
        FrameIncrementPointer=Tag("GridFrameOffsetVector"),
        GridFrameOffsetVector=np.abs(z_mm - z_mm[0]).round(3).tolist(),
        DoseUnits="GY",
        DoseType="PHYSICAL",
        DoseSummationType=summation,
        DoseGridScaling=scaling,
        ReferencedRTPlanSequence=[link],
        **elements,
    )
    dataset.add_new("PixelData", "OW", planes[::direction].tobytes())
    return dataset
