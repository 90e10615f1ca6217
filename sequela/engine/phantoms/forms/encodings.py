"""The same objects in each transfer syntax."""

import gdcm  # type: ignore[import-untyped]
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from sequela.engine.phantoms.forms.form import Build, Form
from sequela.engine.phantoms.scan import Array

SYNTAXES = {
    "Implicit VR": uid.ImplicitVRLittleEndian,
    "Explicit VR": uid.ExplicitVRLittleEndian,
    "Big-endian": uid.ExplicitVRBigEndian,
    "Deflated": uid.DeflatedExplicitVRLittleEndian,
    "RLE": uid.RLELossless,
    "JPEG lossless": uid.JPEGLosslessSV1,
    "JPEG-LS": uid.JPEGLSLossless,
    "JPEG 2000": uid.JPEG2000Lossless,
}


def encode(dataset: Dataset, syntax: uid.UID) -> Dataset:
    """Changes an object with 16-bit pixels in place, and keeps its UID. One with no pixels is never compressed."""
    if "PixelData" not in dataset:
        if not syntax.is_compressed:
            dataset.file_meta.TransferSyntaxUID = syntax
        return dataset
    if syntax == uid.JPEGLosslessSV1:
        frames = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
        dataset.add_new("PixelData", "OB", encapsulate([_lossless_jpeg(frame) for frame in frames]))
    elif syntax.is_compressed:
        dataset.compress(syntax, generate_instance_uid=False)
    elif not syntax.is_little_endian:
        dataset.PixelData = dataset.pixel_array.byteswap().tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def _lossless_jpeg(frame: Array) -> bytes:
    """pydicom has no encoder for this syntax, so it calls for GDCM's own interface."""
    owner = gdcm.ImageWriter()  # an Image made alone is freed twice
    image = owner.GetImage()
    image.SetNumberOfDimensions(2)
    image.SetDimensions((frame.shape[1], frame.shape[0], 1))
    image.SetPhotometricInterpretation(gdcm.PhotometricInterpretation(gdcm.PhotometricInterpretation.MONOCHROME2))
    image.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.ImplicitVRLittleEndian))
    image.SetPixelFormat(gdcm.PixelFormat(1, 16, 16, 15, 0))
    pixels = gdcm.DataElement(gdcm.Tag(0x7FE0, 0x0010))
    pixels.SetByteStringValue(frame.tobytes())
    image.SetDataElement(pixels)
    converter = gdcm.ImageChangeTransferSyntax()
    converter.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
    converter.SetInput(image)
    converter.Change()
    fragment = converter.GetOutput().GetDataElement().GetSequenceOfFragments().GetFragment(0)
    return fragment.GetByteValue().GetBuffer().encode("utf-8", "surrogateescape")


def _encoded(syntax: uid.UID) -> Build:
    return lambda chest: [encode(dataset, syntax) for dataset in chest.datasets]


FORMS = tuple(Form(name, _encoded(syntax)) for name, syntax in SYNTAXES.items())
