"""Which CT slices a structure set was drawn on."""

from collections import defaultdict
from itertools import pairwise

from sequela.engine.assessment import Candidate, Question
from sequela.engine.choices import Choices
from sequela.engine.dicom.findings import Clock, Findings, NotReady, wait_for_link
from sequela.engine.dicom.headers import Header, StructureSetFacts

_SAME_SLICE_MM = 0.01
_GAP_RATIO = 1.5
_GO_ON_WITHOUT = Question(choice="without_ct")
_DOSE_VOLUME_ONLY = "The results are from the dose and contours alone, unchecked against the images."


def axial_series(images: list[Header]) -> dict[str, list[Header]]:
    """Each series' axial slices, ascending."""
    series = defaultdict(list)
    for image in sorted(filter(_is_axial, images), key=lambda image: (z_of(image), image.uid)):
        series[image.series_uid].append(image)
    return dict(sorted(series.items()))


def z_of(image: Header) -> float:
    assert image.slice and image.slice.z_mm is not None
    return image.slice.z_mm


def is_gap_free(slices: list[Header]) -> bool:
    """One slice at each position, and no step that both its neighbours and the slice thickness call too wide."""
    steps = [z_of(upper) - z_of(lower) for lower, upper in pairwise(slices)]
    if not steps or min(steps) < _SAME_SLICE_MM:
        return False
    for index, step in enumerate(steps):
        beside = steps[max(index - 1, 0) : index] + steps[index + 1 : index + 2] or [step]
        thickness = max(image.slice.thickness_mm or 0 for image in slices[index : index + 2] if image.slice)
        if step > _GAP_RATIO * (max(thickness, min(beside)) if thickness else max(beside)):
            return False
    return True


def planning_ct(
    structure_set: Header, images: list[Header], choices: Choices, clock: Clock | None, findings: Findings
) -> list[Header]:
    """`images` are the patient's CT images in any frame of reference. An empty result means: go on without."""
    facts = structure_set.structure_set
    assert facts
    try:
        named = set(facts.slice_uids)
        if not choices.ct_series_uid and (found := [image for image in images if image.uid in named]):
            return _by_reference(found, images, structure_set, findings)
        in_frame = [image for image in images if image.frame_of_reference == structure_set.frame_of_reference]
        return _by_position(in_frame, structure_set, choices, clock, findings)
    except NotReady as stop:
        if not choices.without_ct and (clock or stop.state != "waiting"):
            raise
        found_text = stop.reason.message.partition(". ")[0].replace("Waiting for", "The export lacks")
        findings.caution(stop.reason.code, f"{found_text}. {_DOSE_VOLUME_ONLY}")
        return []


def _by_reference(found: list[Header], images: list[Header], structure_set: Header, findings: Findings) -> list[Header]:
    assert structure_set.structure_set
    if any(image.frame_of_reference != structure_set.frame_of_reference for image in found):
        message = "The CT is in another frame of reference than the contours that name it. Export both again, together."
        raise NotReady("held", "frame_mismatch", message, _GO_ON_WITHOUT)
    wanted = len(structure_set.structure_set.slice_uids)
    if missing := wanted - len(found):
        message = (
            f"Waiting for {missing} CT slice{'s' * (missing > 1)} of {wanted}. Send the rest, or go on without the CT."
        )
        raise NotReady("waiting", "ct_slices_missing", message, _GO_ON_WITHOUT)
    # A structure set may name only the slices that it has contours on, and a series may hold several phases.
    series = axial_series(images).get(found[0].series_uid, [])
    if is_gap_free(series) and {image.uid for image in filter(_is_axial, found)} <= {image.uid for image in series}:
        return series
    slices = sorted(filter(_is_axial, found), key=z_of)
    if len(slices) > 1 and all(z_of(upper) - z_of(lower) >= _SAME_SLICE_MM for lower, upper in pairwise(slices)):
        return slices
    findings.caution("ct_unusable", f"The CT is not one stack of axial slices. {_DOSE_VOLUME_ONLY}")
    return []


def _by_position(
    images: list[Header], structure_set: Header, choices: Choices, clock: Clock | None, findings: Findings
) -> list[Header]:
    facts = structure_set.structure_set
    assert facts
    fitting = {
        uid: slices for uid, slices in axial_series(images).items() if is_gap_free(slices) and _spans(slices, facts)
    }
    if choices.ct_series_uid in fitting:
        return fitting[choices.ct_series_uid]
    if not fitting:
        what = "the rest of the CT, as no series spans the contours without a gap" if images else "the CT"
        raise NotReady(
            "waiting", "ct_missing", f"Waiting for {what}. Send it, or go on without the CT.", _GO_ON_WITHOUT
        )
    wait_for_link(
        clock,
        [structure_set, *images],
        "ct_missing",
        "Waiting for the CT slices that the structure set names. Another CT fits.",
    )
    fitting = {uid: fitting[uid] for uid in facts.series_uids if uid in fitting} or fitting
    if len(fitting) > 1:
        candidates = [
            Candidate(value=uid, label=f"{slices[0].label or 'CT'}, {slices[0].date}, {len(slices)} slices")
            for uid, slices in fitting.items()
        ]
        raise NotReady(
            "held",
            "ct_ambiguous",
            f"The slices that the structure set names are absent, and {len(fitting)} CT series fit it. Choose one.",
            Question(choice="ct_series_uid", candidates=tuple(candidates)),
            _GO_ON_WITHOUT,
        )
    findings.caution(
        "ct_matched_by_frame",
        "The structure set names none of the CT's slices. The one series that spans the contours, for the same "
        "patient and frame of reference, was used. Check the picture.",
    )
    return next(iter(fitting.values()))


def _is_axial(image: Header) -> bool:
    return image.slice is not None and image.slice.z_mm is not None


def _spans(slices: list[Header], facts: StructureSetFacts) -> bool:
    lowest, second, *_ = map(z_of, slices[:2])
    next_highest, highest = map(z_of, slices[-2:])
    first, last = facts.z_range_mm or (lowest, highest)
    return lowest - (second - lowest) / 2 <= first and last <= highest + (highest - next_highest) / 2
