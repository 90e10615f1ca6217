"""The PDF report as DICOM: encapsulated whole, or as an image of each page for viewers that show no PDF."""

import io

import numpy as np
from highdicom import SOPClass
from highdicom.sc import SCImage
from highdicom.sr import CodedConcept
from PIL import Image
from pydicom import Dataset
from pydicom.uid import EncapsulatedPDFStorage, ExplicitVRLittleEndian

from sequela.engine.assessment import Assessment, Input
from sequela.reports import codes, wording
from sequela.reports.identity import MANUFACTURER, ReportIdentity, can_be_referenced
from sequela.reports.pdf import render_pages
from sequela.reports.subject import stamp

_PDF_SERIES_NUMBER = 9002
_CAPTURE_SERIES_NUMBER = 9003


def encapsulated_pdf(assessment: Assessment, identity: ReportIdentity, pdf: bytes) -> Dataset:
    document = SOPClass(
        study_instance_uid=identity.study_uid,
        series_instance_uid=identity.pdf.series_uid,
        series_number=_PDF_SERIES_NUMBER,
        sop_instance_uid=identity.pdf.instance_uid,
        sop_class_uid=EncapsulatedPDFStorage,
        instance_number=identity.revision,
        modality="DOC",
        transfer_syntax_uid=ExplicitVRLittleEndian,
        coding_schemes=[codes.private_scheme()],
    )
    stamp(document, assessment, identity)
    document.ConversionType = "WSD"
    document.AcquisitionDateTime = ""
    document.BurnedInAnnotation = "YES"
    document.DocumentTitle = f"{wording.TITLE} (research use only). {wording.revision(identity)}"
    document.ConceptNameCodeSequence = [CodedConcept.from_code(codes.RISK_ASSESSMENT)]
    if sources := [_source(item) for item in assessment.inputs if can_be_referenced(item)]:
        document.SourceInstanceSequence = sources
    document.VerificationFlag = "UNVERIFIED"
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    document.EncapsulatedDocumentLength = len(pdf)
    return document


def _source(item: Input) -> Dataset:
    reference = Dataset()
    reference.ReferencedSOPClassUID = item.sop_class_uid
    reference.ReferencedSOPInstanceUID = item.sop_instance_uid
    return reference


def secondary_captures(assessment: Assessment, identity: ReportIdentity) -> list[Dataset]:
    """One RGB image for each page, in one series."""
    pages = render_pages(assessment, identity)
    return [_capture(assessment, identity, number, png) for number, png in enumerate(pages, start=1)]


def _capture(assessment: Assessment, identity: ReportIdentity, page: int, png: bytes) -> Dataset:
    image = SCImage(
        pixel_array=np.asarray(Image.open(io.BytesIO(png)).convert("RGB")),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        patient_orientation=("L", "P"),
        study_instance_uid=identity.study_uid,
        series_instance_uid=identity.captures.series_uid,
        series_number=_CAPTURE_SERIES_NUMBER,
        sop_instance_uid=identity.page_uid(page),
        instance_number=page,
        transfer_syntax_uid=ExplicitVRLittleEndian,
        manufacturer=MANUFACTURER,
    )
    stamp(image, assessment, identity)
    image.PatientOrientation = []  # highdicom demands one, but a viewer would letter the page's edges with it
    image.Laterality = ""
    image.ConversionType = "WSD"
    image.BurnedInAnnotation = "YES"
    image.DateOfSecondaryCapture = image.ContentDate
    image.TimeOfSecondaryCapture = image.ContentTime
    return image
