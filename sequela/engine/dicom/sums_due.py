"""When two plans look like parts of one course, and not like alternatives. It is only ever pointed out."""

import re
from collections.abc import Mapping, Sequence

from sequela.engine.dicom.findings import Findings
from sequela.engine.dicom.headers import Header

SUM_DUE = "sum_due"
WHOLE_COURSE_GY = 40
_STEREOTACTIC_GY = 5
_HIGHEST_COURSE_GY = 85
_NAMES_A_PART = re.compile(r"boost|(?<![a-z])(bst|cone.?down|(phase|ph)\W?_?([1-4]|i{1,3})(?![a-z0-9]))", re.IGNORECASE)


def point_out_other_parts(
    plans: Sequence[Header], structure_set: Header, objects: Mapping[str, Header], findings: Findings
) -> None:
    """`objects` are the patient's, by UID. The other part's RTPLAN is enough, since its dose may come much later."""
    if len(plans) != 1:
        return
    others = [
        other
        for other in objects.values()
        if other.is_for_a_patient
        if _frame(other, objects) == structure_set.frame_of_reference and look_like_one_course(plans[0], other)
    ]
    if others:
        findings.caution(
            SUM_DUE,
            f"This plan may be one part of a course with {' and '.join(repr(other.label) for other in others)}. "
            "These figures count this plan alone. If the patient gets the other too, add them up in the console, "
            "or with assess --sum.",
        )


def look_like_one_course(one: Header, other: Header) -> bool:
    """Alternatives share a schedule, or are each a whole course. A boost is short, and says so or is not ablative."""
    if _part_name(one) or _part_name(other):
        return _part_name(one) != _part_name(other)
    schedules = _schedule(one), _schedule(other)
    if not all(fractions for fractions, _ in schedules) or schedules[0][0] == schedules[1][0]:
        return False
    (fewer, short_gy), (more, long_gy) = sorted(schedules, key=lambda schedule: schedule[0])
    if short_gy is None:
        return 2 * fewer <= more
    is_a_boost = short_gy < WHOLE_COURSE_GY and short_gy / fewer < _STEREOTACTIC_GY
    return is_a_boost and short_gy + (long_gy or 0) <= _HIGHEST_COURSE_GY


def _part_name(plan: Header) -> str | None:
    found = _NAMES_A_PART.search(plan.label)
    return found and found[0].lower()


def _schedule(plan: Header) -> tuple[int, float | None]:
    """The fractions, 0 if unknown, and the prescription."""
    assert plan.plan
    return sum(group.fractions or 0 for group in plan.plan.groups), plan.plan.prescription_gy


def _frame(plan: Header, objects: Mapping[str, Header]) -> str:
    """A plan need not state its frame of reference, but its structure set does."""
    structure_set = objects.get(next(iter(plan.references), ""))
    return (structure_set or plan).frame_of_reference
