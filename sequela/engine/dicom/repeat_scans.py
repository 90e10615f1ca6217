"""A patient's later CTs that have parotid contours of their own."""

from sequela.engine.choices import Choices
from sequela.engine.dicom.ct_series import planning_ct
from sequela.engine.dicom.findings import Findings, NotReady
from sequela.engine.dicom.headers import Header
from sequela.engine.dicom.manifest import RepeatScan

_PAROTID_WORDS = ("parot", "parót", "ohrspeichel", "oorspeeksel", "腮腺", "耳下腺")


def repeat_scans(
    planned_on: Header, ct: list[Header], structure_sets: list[Header], images: list[Header]
) -> tuple[RepeatScan, ...]:
    """Complete scans from a later day, in any frame of reference, earliest first. Each has its newest contours."""
    if not (ct and ct[0].date and _names_a_parotid(planned_on)):
        return ()
    by_series = {}
    for contours in sorted(filter(_names_a_parotid, structure_sets), key=lambda one: (one.date, one.received_at)):
        try:
            slices = [] if contours is planned_on else planning_ct(contours, images, Choices(), None, Findings())
        except NotReady:
            continue
        if slices and slices[0].date > ct[0].date:
            by_series[slices[0].series_uid] = RepeatScan(structure_set=contours, ct=tuple(slices))
    return tuple(sorted(by_series.values(), key=lambda scan: (scan.date, scan.structure_set.uid)))


def _names_a_parotid(header: Header) -> bool:
    """Generous, since an offer costs nothing. The glands themselves are resolved when the scan is loaded."""
    names = " ".join(header.structure_set.roi_names if header.structure_set else ()).casefold()
    return any(word in names for word in _PAROTID_WORDS)
