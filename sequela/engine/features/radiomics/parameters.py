"""PyRadiomics' parameter files. Whatever is not supported is refused by name."""

import difflib
import json
import reprlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import pywt
import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)
from pydantic.alias_generators import to_camel

from sequela.engine.errors import InputError
from sequela.engine.features.radiomics import first_order, shape, shape2d
from sequela.engine.features.radiomics.extraction import STANDARD, Selection
from sequela.engine.features.radiomics.region import Weighting

IMAGE_TYPES = ("Original", "LoG", "Wavelet", "Square", "SquareRoot", "Logarithm", "Exponential", "Gradient")
_USUAL = {**STANDARD, "shape2D": shape2d.NAMES}
_ON_REQUEST = {"shape": shape.ON_REQUEST, "shape2D": shape2d.ON_REQUEST, "firstorder": first_order.ON_REQUEST}


# By name only: the numbers that PyRadiomics also takes mean different things in different SimpleITK versions.
Interpolator = Literal[
    "sitkNearestNeighbor",
    "sitkLinear",
    "sitkBSpline",
    "sitkGaussian",
    "sitkLabelGaussian",
    "sitkHammingWindowedSinc",
    "sitkCosineWindowedSinc",
    "sitkWelchWindowedSinc",
    "sitkLanczosWindowedSinc",
    "sitkBlackmanWindowedSinc",
]


class ImageSettings(BaseModel):
    """The settings that may differ between image types."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, allow_inf_nan=False)

    bin_width: PositiveFloat = 25
    bin_count: PositiveInt | None = None
    bin_origin: float | None = None
    distances: tuple[Annotated[int, Field(ge=1, le=10)], ...] = Field(default=(1,), min_length=1)
    force_2d: bool = Field(default=False, alias="force2D")
    force_2d_dimension: int = Field(default=0, ge=0, le=2, alias="force2Ddimension")
    weighting_norm: Weighting | None = None
    symmetrical_glcm: bool = Field(default=True, alias="symmetricalGLCM")
    gldm_a: NonNegativeInt = Field(default=0, alias="gldm_a")
    voxel_array_shift: float = 0
    sigma: tuple[PositiveInt | PositiveFloat, ...] = ()  # 1 and 1.0 give different names, as in PyRadiomics.
    wavelet: str = "coif1"
    level: int = Field(default=1, ge=1, le=8)
    start_level: int = Field(default=0, ge=0, le=8, alias="start_level")
    gradient_use_spacing: bool = True

    @field_validator("wavelet")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in pywt.wavelist(kind="discrete"):
            raise ValueError("expected one of PyWavelets' discrete wavelets, such as coif1, db2 or haar")
        return name


class FileSettings(ImageSettings):
    """The whole `setting` section."""

    label: PositiveInt = 1
    label_channel: NonNegativeInt = Field(default=0, alias="label_channel")
    minimum_dimensions: int = Field(default=2, ge=1, le=3, alias="minimumROIDimensions")
    minimum_size: PositiveInt | None = Field(default=None, alias="minimumROISize")
    geometry_tolerance: PositiveFloat = 1e-3
    correct_mask: bool = False
    additional_info: bool = False
    normalize: bool = False
    normalize_scale: PositiveFloat = 1
    remove_outliers: PositiveFloat | None = None
    resampled_pixel_spacing: tuple[NonNegativeFloat, ...] | None = None
    interpolator: Interpolator = "sitkBSpline"
    grid_alignment: Literal["corner", "centre"] = "corner"
    mask_interpolator: Literal["sitkNearestNeighbor", "sitkLinear"] = "sitkNearestNeighbor"
    round_intensities: bool = False
    pad_distance: NonNegativeInt = 5
    pre_crop: bool = False
    resegment_range: tuple[float, ...] | None = Field(default=None, min_length=1, max_length=2)
    resegment_mode: Literal["absolute", "relative", "sigma"] = "absolute"
    resegment_shape: bool = False


@dataclass(frozen=True)
class Parameters:
    settings: FileSettings
    image_types: Mapping[str, ImageSettings]
    wanted: Selection | None
    """None stands for every family that suits the image."""


def read_parameters(path: Path) -> Any:
    try:
        text = path.read_bytes()
        return json.loads(text) if path.suffix.lower() == ".json" else yaml.load(text, _StrictLoader)
    except OSError as error:
        raise InputError(f"Cannot read the parameter file {path}: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"The parameter file {path} is not valid YAML or JSON: {error}") from error


def parse_parameters(document: Any, overrides: Mapping[str, Any]) -> Parameters:
    """Check a parameter file's contents. `overrides` are laid over its `setting` section."""
    sections = _section(document, "the parameters")
    _refuse_unknown(sections, ("setting", "imageType", "featureClass"), "section")
    shared = {**_section(sections.get("setting"), "setting"), **overrides}
    settings = _validated(FileSettings, shared, "setting")
    inherited = {name: value for name, value in shared.items() if name in _names(ImageSettings)}
    requested = _section(sections.get("imageType"), "imageType") or {"Original": {}}
    _refuse_unknown(requested, IMAGE_TYPES, "image type")
    image_types = {
        name: _validated(ImageSettings, inherited | _section(own, name), f"{name} setting")
        for name, own in requested.items()
    }
    if "LoG" in image_types and not image_types["LoG"].sigma:
        raise InputError("The image type LoG has no sigma. Add one or more in millimetres, such as `sigma: [1.0]`.")
    if any(own.bin_count and own.bin_origin is not None for own in image_types.values()):
        raise InputError("binOrigin applies to binWidth, but binCount is set. Remove one of the two.")
    families = _section(sections.get("featureClass"), "featureClass")
    _refuse_unknown(families, _USUAL, "feature class")
    wanted = {family: _feature_names(family, names) for family, names in families.items()}
    return Parameters(settings, image_types, wanted or None)


class _StrictLoader(yaml.SafeLoader):
    """PyYAML would keep the last of two equal keys and drop the first without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise yaml.YAMLError(f"{repeated[0]} is given twice. Remove one.")
        return super().construct_mapping(node, deep)


def _section(found: Any, name: str) -> dict[str, Any]:
    if found is not None and not isinstance(found, Mapping):
        raise InputError(f"Expected `name: value` lines in {name}, but found {reprlib.repr(found)}.")
    return {str(key): value for key, value in (found or {}).items()}


def _names(model: type[BaseModel]) -> list[str]:
    return [str(field.alias) for field in model.model_fields.values()]


def _validated[Model: BaseModel](model: type[Model], given: Mapping[str, Any], kind: str) -> Model:
    _refuse_unknown(given, _names(model), kind)
    try:
        # An empty value, as in `weightingNorm:`, leaves the default.
        return model.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name, expected = fault["loc"][0], fault["msg"].removeprefix("Value error, ").replace("tuple", "list")
        raise InputError(f"The {kind} {name} cannot be {reprlib.repr(given[str(name)])}: {expected}.") from error


def _feature_names(family: str, names: Any) -> tuple[str, ...]:
    if names is not None and not isinstance(names, list | tuple):
        raise InputError(f"Expected a list of features under {family}, or nothing for all, but found {names!r}.")
    _refuse_unknown(map(str, names or ()), (*_USUAL[family], *_ON_REQUEST.get(family, ())), f"{family} feature")
    return tuple(names or _USUAL[family])


def _refuse_unknown(given: Iterable[str], known: Collection[str], kind: str) -> None:
    spellings = {name.lower(): name for name in known}
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.8)
            advice = f"Did you mean {spellings[close[0]]}?" if close else f"Remove it. Supported: {', '.join(known)}."
            raise InputError(f"The {kind} {name} is not supported. {advice}")
