"""Each parotid's radiomics at planning and on a repeat CT, and the change between them, for `saliva-delta`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

from pydantic import Field

from sequela.engine.case import Case
from sequela.engine.choices import Choices
from sequela.engine.dicom.ct import read_ct
from sequela.engine.dicom.files import read_dataset
from sequela.engine.dicom.manifest import REPEAT_CT_DATE, REPEAT_CT_FRACTION, RepeatScan
from sequela.engine.dicom.rerooted import frame_in_file
from sequela.engine.dicom.structure_set import StructureSet
from sequela.engine.errors import InputError
from sequela.engine.features.columns import PLANNING_SCAN, REPEAT_SCAN, SCAN_CHANGE
from sequela.engine.features.radiomics import INTENSITY, STANDARD, BinWidth, Region
from sequela.engine.features.sets.images import ORIGINAL, Regions, Wavelet, original_and_wavelets, standard
from sequela.engine.features.sets.protocol import FeatureSet, Found, Layout, Part, Request
from sequela.engine.features.voxels import as_exported, evenly_sliced
from sequela.engine.geometry import Volume
from sequela.engine.organs.building import Anatomy
from sequela.engine.organs.names import PAROTIDS
from sequela.engine.organs.organ import Organ

_GLANDS = dict(zip(("left", "right"), PAROTIDS, strict=True))


def lacks_gland(organs: Mapping[str, Organ], name: str) -> str | None:
    if name not in organs:
        return f"{name} is not drawn."
    return fault.message if (fault := organs[name].fault) else None


@dataclass(frozen=True)
class Parotids(FeatureSet):
    name: ClassVar[str] = "parotids"
    version: ClassVar[int] = 1
    bin_width_hu: Annotated[float, Field(ge=2, le=500)] = 25.0
    wavelet: Wavelet = "coif1"
    repeat_fraction: Annotated[int, Field(ge=1)] = 10
    repeat_within: Annotated[int, Field(ge=0)] = 2  # fractions

    def layout(self) -> Layout:
        return {
            (side, scan + image): STANDARD if image == ORIGINAL else INTENSITY
            for scan in (PLANNING_SCAN, REPEAT_SCAN, SCAN_CHANGE)
            for side in _GLANDS
            for image in original_and_wavelets(self.wavelet)
        }

    def lacks(self, case: Case) -> str | None:
        left, right = (lacks_gland(case.organs, name) for name in PAROTIDS)
        return (left and right and f"{left} {right}") or (None if case.ct_hu else "The planning CT is absent. Send it.")

    def measure(self, request: Request) -> Iterator[Found]:
        case = request.case
        assert case.ct_hu
        before = self._of_scan(case.ct_hu, case.organs, _wanted_of(PLANNING_SCAN, request.wanted), request.threads)
        after = {}
        if wanted := _wanted_of(REPEAT_SCAN, request.wanted):
            try:
                ct_hu, organs = _loaded(self._repeat_scan(request), case)
            except InputError as error:
                after = {part: Found(part, reason=str(error)) for part in wanted}
            else:
                after = self._of_scan(ct_hu, organs, wanted, request.threads, "On the repeat CT: ")
        changes = {part: _change(before[part], after[part]) for part in before.keys() & after.keys()}
        for scan, parts in (PLANNING_SCAN, before), (REPEAT_SCAN, after), (SCAN_CHANGE, changes):
            yield from (replace(found, part=(side, scan + image)) for (side, image), found in parts.items())

    def _of_scan(
        self, ct_hu: Volume, organs: Mapping[str, Organ], wanted: Layout, threads: int, where: str = ""
    ) -> dict[Part, Found]:
        ct_hu = evenly_sliced(ct_hu)
        ct, grid, filters = as_exported(ct_hu), ct_hu.grid, original_and_wavelets(self.wavelet)
        found: dict[Part, Found] = {}
        for side in {side for side, _ in wanted}:
            if reason := lacks_gland(organs, _GLANDS[side]):
                found |= {part: Found(part, reason=where + reason) for part in wanted if part[0] == side}
                continue
            region = Region(organs[_GLANDS[side]].structure.mask(grid), grid.spacing_mm)
            gland = Regions(ct, grid.spacing_mm, region.box, {side: region})
            for piece in gland.measured(filters, wanted, standard(BinWidth(self.bin_width_hu)), threads):
                so_far = found.get(piece.part, piece)
                found[piece.part] = Found(piece.part, {**so_far.values, **piece.values}, piece.reason or so_far.reason)
        return found

    def _repeat_scan(self, request: Request) -> RepeatScan:
        manifest, clinical = request.case.manifest, request.clinical
        if REPEAT_CT_FRACTION not in clinical:
            send = "" if manifest.repeat_scans else "Send the repeat CT with its parotid contours. "
            raise InputError(f"{send}Enter the repeat CT's fraction number as {REPEAT_CT_FRACTION}.")
        if not manifest.repeat_scans:
            raise InputError("No CT from a later day has parotid contours. Send the repeat CT with its structure set.")
        if len(meant := manifest.repeat_scans_meant(clinical)) != 1:
            dates = ", ".join(scan.date for scan in manifest.repeat_scans)
            raise InputError(f"The later CTs are of {dates}. Enter the date of exactly one as {REPEAT_CT_DATE}.")
        if abs(float(clinical[REPEAT_CT_FRACTION]) - self.repeat_fraction) > self.repeat_within:
            raise InputError(
                f"The repeat CT is of fraction {clinical[REPEAT_CT_FRACTION]}, and these features are defined within "
                f"{self.repeat_within} fractions of fraction {self.repeat_fraction}."
            )
        return meant[0]


def _wanted_of(scan: str, wanted: Layout) -> Layout:
    """What one scan must give, for itself and for the change."""
    families: dict[Part, dict[str, dict[str, None]]] = {}
    for (side, image), selection in wanted.items():
        if image.startswith((scan, SCAN_CHANGE)):
            for family, names in selection.items():
                of_image = families.setdefault((side, image.partition("-")[2]), {})
                of_image.setdefault(family, {}).update(dict.fromkeys(names))
    return {part: {family: tuple(names) for family, names in found.items()} for part, found in families.items()}


def _loaded(scan: RepeatScan, case: Case) -> tuple[Volume, Mapping[str, Organ]]:
    """A person's choice of ROIs for the plan holds for the repeat scan too, where it has the same names."""
    try:
        ct_hu = read_ct([case.root / image.location for image in scan.ct])
        dataset = read_dataset(case.root / scan.structure_set.location)
        drawing = StructureSet(dataset, frame_in_file(scan.structure_set), ct_hu.grid.z_mm)
        chosen = {organ: rois for organ, rois in case.manifest.choices.rois.items() if drawing.rois.keys() >= {*rois}}
        return ct_hu, Anatomy(drawing, ct_hu, Choices(rois=chosen), case.aliases).organs
    except InputError as error:
        raise InputError(f"The repeat CT of {scan.date} cannot be used. {error}") from None


def _change(before: Found, after: Found) -> Found:
    values = {
        family: {
            name: value - before.values[family][name] for name, value in found.items() if name in before.values[family]
        }
        for family, found in after.values.items()
        if family in before.values
    }
    return Found(before.part, values, before.reason if not before.values else after.reason or before.reason)
