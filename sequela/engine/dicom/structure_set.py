"""One RTSTRUCT file: its ROIs, each built into a structure when it is asked for."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from pydicom.dataset import Dataset

from sequela.engine.dicom.files import DamagedFile, items, numbers, parsing, text, whole_number
from sequela.engine.errors import InputError
from sequela.engine.geometry import Floats
from sequela.engine.slabs import Slices
from sequela.engine.structures import Slab, Structure

MAX_COORDINATE_MM = 10_000
_CLOSED = ("CLOSED", "INTERPOLATED_PLANAR")  # the second is not in the standard, but some systems write it
_FLAT_MM = 0.5  # how far one contour's points may stray from a single z
_LEAST_VOLUME_CC = 1e-4
_OVERLAP_ROWS = 16
_FIRST_LESS_SECOND = np.array([False, True])


class UnusableRoi(InputError):
    """This ROI has no volume that can be trusted. The others are not affected."""


@dataclass(frozen=True, eq=False)
class Roi:
    number: int
    name: str  # unique in its set
    frame_of_reference: str
    contours: tuple[Dataset, ...]  # the closed ones
    z_mm: Floats  # of each contour's first point


@dataclass(frozen=True, eq=False)
class DrawnRoi:
    structure: Structure
    caution: str | None  # two of its contours partly overlap


def read_rois(dataset: Dataset) -> list[Roi]:
    """Every ROI that has a closed contour."""
    closed: dict[int | None, list[tuple[Dataset, float]]] = defaultdict(list)
    for drawn in items(dataset, "ROIContourSequence"):
        roi_number = whole_number(drawn, "ReferencedROINumber")
        for contour in items(drawn, "ContourSequence"):
            if text(contour, "ContourGeometricType").startswith(_CLOSED) and (z_mm := _first_z_mm(contour)) is not None:
                closed[roi_number].append((contour, z_mm))

    listed = [(whole_number(roi, "ROINumber"), roi) for roi in items(dataset, "StructureSetROISequence")]
    if len({roi_number for roi_number, _ in listed}) < len(listed):
        raise DamagedFile("Two ROIs of the RTSTRUCT share a number, so their contours are mixed. Export it again.")
    with_contours = [(roi_number or 0, roi) for roi_number, roi in listed if roi_number in closed]
    uses = Counter(text(roi, "ROIName") for _, roi in with_contours)
    frames = [text(frame, "FrameOfReferenceUID") for frame in items(dataset, "ReferencedFrameOfReferenceSequence")]
    rois = []
    for roi_number, roi in with_contours:
        name = text(roi, "ROIName")
        contours, planes_mm = zip(*closed[roi_number], strict=True)
        frame = text(roi, "ReferencedFrameOfReferenceUID") or "".join(frames[:1])
        unique_name = name if name and uses[name] == 1 else f"{name} [ROI {roi_number}]".strip()
        rois.append(Roi(roi_number, unique_name, frame, contours, np.array(planes_mm)))
    return rois


class StructureSet:
    """The ROIs in one frame of reference."""

    def __init__(self, dataset: Dataset, frame_of_reference: str, ct_z_mm: Floats | None = None) -> None:
        with parsing("The RTSTRUCT"):
            self.rois = {roi.name: roi for roi in read_rois(dataset) if roi.frame_of_reference == frame_of_reference}
        self._slices = Slices([roi.z_mm for roi in self.rois.values()], ct_z_mm)
        self._drawn: dict[str, DrawnRoi] = {}

    def drawn(self, name: str) -> DrawnRoi:
        if name not in self._drawn:
            self._drawn[name] = self._build(self.rois[name])
        return self._drawn[name]

    def _build(self, roi: Roi) -> DrawnRoi:
        bounds_mm = self._slices.bounds_mm(roi.z_mm)
        if bounds_mm is None:
            raise UnusableRoi(f"'{roi.name}' lies on one plane, and nothing gives its thickness. Include the CT.")
        planes: dict[tuple[float, float], list[Floats]] = defaultdict(list)
        for contour, (low, high) in zip(roi.contours, bounds_mm.tolist(), strict=True):
            planes[low, high].append(_polygon_mm(contour, roi.name))
        slabs = []
        for (low, high), polygons in sorted(planes.items()):
            distinct = _without_repeats(polygons)
            slabs.append(Slab(low, high, distinct, (0,) * len(distinct)))
        structure = Structure(roi.name, tuple(slabs))
        if structure.volume_cc < _LEAST_VOLUME_CC:
            raise UnusableRoi(f"The contours of '{roi.name}' enclose no volume. Check them in the planning system.")
        is_xor = all(text(contour, "ContourGeometricType") == "CLOSEDPLANAR_XOR" for contour in roi.contours)
        overlap = None if is_xor else next(filter(_partly_overlap, slabs), None)
        if overlap is None:
            return DrawnRoi(structure, None)
        return DrawnRoi(
            structure,
            f"Two contours of '{roi.name}' partly overlap at z = {(overlap.z_low_mm + overlap.z_high_mm) / 2:.1f} mm, "
            "and the overlap was counted as outside. Merge them in the planning system.",
        )


def _first_z_mm(contour: Dataset) -> float | None:
    """None for fewer than three points. Reads no further, since most ROIs are never needed."""
    value = contour.get_item("ContourData").value if "ContourData" in contour else None
    values = value.split(b"\\", 9) if isinstance(value, bytes) else value or []
    if len(values) < 9:
        return None
    if not abs(z_mm := float(values[2])) <= MAX_COORDINATE_MM:
        raise DamagedFile(f"The RTSTRUCT has a contour over {MAX_COORDINATE_MM} mm from the origin. Export it again.")
    return z_mm


def _polygon_mm(contour: Dataset, name: str) -> Floats:
    try:
        values = numbers(contour, "ContourData")
    except DamagedFile as error:
        raise UnusableRoi(f"A contour of '{name}' is damaged: {error}") from None
    if len(values) % 3 or np.abs(values).max() > MAX_COORDINATE_MM:
        raise UnusableRoi(f"A contour of '{name}' is not a list of (x, y, z) points. Export the RTSTRUCT again.")
    points = values.reshape(-1, 3)
    if np.ptp(points[:, 2]) > _FLAT_MM:
        raise UnusableRoi(f"'{name}' is drawn on planes that are not axial. Copy it onto an axial CT and export that.")
    return np.ascontiguousarray(points[:, :2])


def _without_repeats(polygons: list[Floats]) -> tuple[Floats, ...]:
    """A repeat has the same vertices, from any start and in either direction."""
    if len(polygons) == 1:
        return (polygons[0],)
    return tuple({np.unique(polygon.view(complex)).tobytes(): polygon for polygon in polygons}.values())


def _partly_overlap(slab: Slab) -> bool:
    """Whether some polygon is neither inside another nor clear of it."""
    if len(slab.polygons_mm) == 1:
        return False
    boxes = [(*polygon.min(axis=0).tolist(), *polygon.max(axis=0).tolist(), polygon) for polygon in slab.polygons_mm]
    boxes.sort(key=lambda box: (box[2] - box[0]) * (box[3] - box[1]))
    for small, large in combinations(boxes, 2):
        if small[0] < large[2] and large[0] < small[2] and small[1] < large[3] and large[1] < small[3]:
            rows_mm = small[1] + (np.arange(_OVERLAP_ROWS) + 0.5) * (small[3] - small[1]) / _OVERLAP_ROWS
            whole, outside = (
                np.diff(Slab(0, 1, polygons, (0, 1)[: len(polygons)]).runs(_FIRST_LESS_SECOND, rows_mm)[1]).sum()
                for polygons in ((small[4],), (small[4], large[4]))
            )
            if 0.02 * whole < outside < 0.98 * whole:
                return True
    return False
