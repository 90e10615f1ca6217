"""Each patient's plans from some folders, added up into a course."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from sequela.engine.case import Case
from sequela.engine.choices import Choices
from sequela.engine.dicom.loading import LastScan, load_case
from sequela.engine.dicom.manifest import Manifest, Plan
from sequela.engine.dicom.sums import Part, course_key, course_manifest, on_one_ct, plan_uids
from sequela.engine.errors import Hold, Reason
from sequela.engine.organs.names import NO_ALIASES, Aliases

_Load = Callable[[Manifest], Case]


def summed(
    plans: Sequence[Plan],
    choices: Choices | None = None,
    aliases: Aliases = NO_ALIASES,
    last_scan: LastScan | None = None,
) -> list[Plan]:
    """A course stands in place of its parts. A refused one is held with the reason, and its parts follow it."""
    by_patient = defaultdict(list)
    for plan in plans:
        by_patient[plan.patient.id].append(plan)
    load = partial(load_case, aliases=aliases, last_scan=last_scan or LastScan())
    return [plan for own in by_patient.values() for plan in _of_one_patient(own, choices or Choices(), load)]


def _of_one_patient(plans: list[Plan], choices: Choices, load: _Load) -> list[Plan]:
    wanted = [plan for plan in plans if plan.state != "ignored" and not _repeats_others(plan, plans)]
    if len(wanted) < 2:
        return plans
    sets = _by_ct(wanted)
    courses = [_course(members, wanted, choices, load) for members in sets]
    added = {plan.key for course, members in zip(courses, sets, strict=True) if course.manifest for plan in members}
    return [*courses, *(plan for plan in plans if plan.key not in added)]


def _repeats_others(plan: Plan, plans: list[Plan]) -> bool:
    """The planning system's own sum, where its parts came too. Only they can each be converted to EQD2."""
    held_in_it = plan_uids(plan.manifest) - {plan.key} if plan.manifest else set()
    return len(held_in_it) > 1 and held_in_it <= {other.key for other in plans if other.manifest}


def _by_ct(plans: list[Plan]) -> list[list[Plan]]:
    """The sets that share a CT. Where there is none, or a plan's CT is not known yet, all: to be refused together."""
    sets: list[list[tuple[Plan, Manifest]]] = []
    for plan in plans:
        if not plan.manifest:
            return [plans]
        if fitting := next((members for members in sets if on_one_ct(members[0][1], plan.manifest)), None):
            fitting.append((plan, plan.manifest))
        else:
            sets.append([(plan, plan.manifest)])
    return [[plan for plan, _ in members] for members in sets if len(members) > 1] or [plans]


def _course(members: list[Plan], wanted: list[Plan], choices: Choices, load: _Load) -> Plan:
    try:
        manifest = course_manifest([_part(plan, load) for plan in members], choices)
    except Hold as hold:
        return Plan(
            key=course_key(plan.key for plan in members),
            label=" + ".join(plan.label for plan in members),
            patient=members[0].patient,
            study=members[0].study,
            state="held",
            reasons=(hold.reason,),
            questions=hold.questions,
        )
    if elsewhere := [f"'{plan.label}'" for plan in wanted if plan.key not in {member.key for member in members}]:
        message = f"The course leaves out {' and '.join(elsewhere)}, planned on another CT. That dose is not counted."
        manifest = manifest.model_copy(update={"cautions": (*manifest.cautions, Reason("different_cts", message))})
    return Plan(
        key=manifest.key,
        label=manifest.label,
        patient=manifest.patient,
        study=manifest.study,
        state="ready",
        manifest=manifest,
    )


def _part(plan: Plan, load: _Load) -> Part:
    if not plan.manifest:
        raise _unfit(plan, plan.reasons[0])
    try:
        case = load(plan.manifest)
    except Hold as hold:
        raise _unfit(plan, hold.reason) from None
    return Part(plan.manifest, case.plan, case.cautions)


def _unfit(plan: Plan, reason: Reason) -> Hold:
    return Hold(
        "part_not_ready",
        f"Plan '{plan.label}' cannot be assessed, so the course cannot be either. {reason.message} "
        "If it is no part of the course, name those that are with --only.",
    )
