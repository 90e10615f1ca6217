"""A revision's images, read again from its inputs so that a person can scroll through them."""

import threading
from dataclasses import dataclass, replace

import numpy as np

from sequela.engine.assessment import Assessment, Raster, SlicePicture
from sequela.engine.case import Case
from sequela.engine.dicom.loading import load_case
from sequela.engine.features.ventilation.maps import air_tissue_product
from sequela.engine.geometry import Grid
from sequela.engine.picture import slice_picture
from sequela.store.instances import require_files
from sequela.workflow import results
from sequela.workflow.aliases import site_aliases
from sequela.workflow.errors import NotFound
from sequela.workflow.node import Node

_KEPT_IN_MEMORY = 2


@dataclass(frozen=True)
class Scan:
    assessment: Assessment
    case: Case

    @property
    def levels_mm(self) -> list[float]:
        """Of the CT's slices, or without a CT of the dose's."""
        return [float(z_mm) for z_mm in (self.case.ct_hu or self.case.dose.total_gy).grid.z_mm]

    def picture(self, index: int) -> SlicePicture:
        levels_mm = self.levels_mm
        if not 0 <= index < len(levels_mm):
            raise NotFound(f"There is no slice {index}; they run from 0 to {len(levels_mm) - 1}")
        return slice_picture(self.case, levels_mm[index])

    def ventilation(self, picture: SlicePicture) -> Raster:
        """The report's map on the picture's CT, and NaN outside the ventilated lung."""
        reported, lungs, ct_hu = self.assessment.ventilation, self.case.lungs, picture.ct_hu
        if not (reported and reported.picture and lungs and ct_hu and lungs.name in self.case.organs):
            raise NotFound("This revision has no ventilation map to draw")
        (left, right, front, back), (rows, columns) = ct_hu.extent_mm, ct_hu.values.shape
        x_mm, y_mm = (
            np.linspace(*span, 2 * n + 1)[1::2] for span, n in (((left, right), columns), ((front, back), rows))
        )
        in_lung = lungs.structure.mask(Grid(x_mm, y_mm, np.array([picture.z_mm]), ""))[0]
        values = air_tissue_product(ct_hu.values.astype(np.float32))
        return Raster(values=np.where(in_lung & (values > 0), values, np.nan), extent_mm=ct_hu.extent_mm)


class Scans:
    """Threads may share it. It loads one scan at a time, since a CT takes hundreds of megabytes."""

    def __init__(self, node: Node) -> None:
        self._node, self._turn = node, threading.Lock()
        self._kept: dict[tuple[int, int], Scan] = {}

    def of(self, plan_id: int, number: int) -> Scan:
        # Asked every time, so that an erased patient is not served from memory.
        if not any(each.number == number and each.has_report for each in results.revisions_of(self._node, plan_id)):
            raise NotFound(f"Plan {plan_id} has no report in revision {number}")
        key = plan_id, number
        if scan := self._kept.get(key):  # whoever scrolls need not wait for another's scan to load
            return scan
        with self._turn:
            if key not in self._kept:
                if len(self._kept) == _KEPT_IN_MEMORY:
                    del self._kept[next(iter(self._kept))]
                self._kept[key] = self._load(*key)
            return self._kept[key]

    def _load(self, plan_id: int, number: int) -> Scan:
        node = self._node
        assessment, manifest = (
            results.result_of(node, plan_id, number).assessment,
            results.manifest_of(node, plan_id, number),
        )
        require_files(node.store, manifest.headers)
        case = load_case(manifest, node.store.root, site_aliases(node))
        # The site's aliases may have changed since. No ROI is drawn as an organ that it was not in the report.
        reported = {name: organ.rois for name, organ in assessment.organs.items()}
        organs = {name: organ for name, organ in case.organs.items() if reported.get(name) == tuple(organ.rois)}
        return Scan(assessment, replace(case, organs=organs))
