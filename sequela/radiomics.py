"""Radiomic features of an image file, with PyRadiomics' parameter files, defaults and names.

from sequela import radiomics

result = radiomics.extract("ct.nii.gz", "tumour.nii.gz", "params.yaml")
result.values["original_glcm_Contrast"]
"""

import gzip
import math
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from sequela import __version__
from sequela.engine.errors import InputError
from sequela.engine.features.radiomics import pipeline
from sequela.engine.features.radiomics.parameters import parse_parameters, read_parameters

__all__ = ["InputError", "Result", "extract"]

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Result:
    values: dict[str, float]
    """Every feature asked for, by name. A missing one is NaN."""
    reasons: dict[str, str]
    """Why each missing feature is missing."""
    settings: dict[str, Any]
    """The `setting` section in force, defaults included."""
    image_types: dict[str, dict[str, Any]]
    """The settings in force for each image type."""
    version: str = __version__


def extract(
    image: FilePath | sitk.Image,
    mask: FilePath | sitk.Image,
    parameters: FilePath | Mapping[str, Any] | None = None,
    *,
    threads: int = 1,
    **settings: Any,
) -> Result:
    """The features of the region that `mask` labels in `image`.

    The two are SimpleITK images, or files that it reads, such as NIfTI and NRRD. `parameters` is a PyRadiomics
    parameter file, or its contents. Keyword arguments such as `label=2` or `binCount=32` override its settings.
    Filtered images are shared out among `threads`.

    Raises `InputError`, with the cause, for an unreadable file, an unsupported setting or an unusable mask.
    """
    document = read_parameters(Path(parameters)) if isinstance(parameters, str | os.PathLike) else parameters
    chosen = parse_parameters(document, settings)
    found = pipeline.run(_read(image, "image"), _read(mask, "mask"), chosen, threads)
    return Result(
        found.values,
        found.reasons,
        chosen.settings.model_dump(mode="json", by_alias=True),
        {name: own.model_dump(mode="json", by_alias=True) for name, own in chosen.image_types.items()},
    )


def _read(source: FilePath | sitk.Image, role: str) -> sitk.Image:
    if isinstance(source, sitk.Image):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The {role} is a {type(source).__name__}. Give a path or a SimpleITK image, which carries the spacing."
        )
    if not Path(source).is_file():
        raise InputError(f"The {role} {source} is not a file. Give the path of a NIfTI or NRRD file.")
    try:
        image = sitk.ReadImage(os.fspath(source))
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1].strip()
        raise InputError(f"Cannot read the {role} {source} as NIfTI or NRRD: {cause}") from error
    if Path(source).name.lower().endswith((".nii", ".nii.gz")) and not _is_whole(Path(source), image):
        raise InputError(f"Cannot read the {role} {source}: the file is cut short or damaged. Copy or export it again.")
    return image


def _is_whole(nifti: Path, image: sitk.Image) -> bool:
    """SimpleITK reads a NIfTI file that ends early without complaint, and makes up the missing voxels."""
    sizes = [int(image.GetMetaData(f"dim[{axis + 1}]")) for axis in range(int(image.GetMetaData("dim[0]")))]
    expected = float(image.GetMetaData("vox_offset")) + math.prod(sizes) * int(image.GetMetaData("bitpix")) / 8
    with nifti.open("rb") as file:
        try:
            return (gzip.open(file) if file.peek().startswith(b"\x1f\x8b") else file).seek(0, os.SEEK_END) >= expected
        except EOFError, gzip.BadGzipFile, zlib.error:
            return False
