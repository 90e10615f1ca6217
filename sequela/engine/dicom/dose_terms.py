"""Which dose files make up a plan's whole course, and what each must be multiplied by."""

from collections import Counter
from dataclasses import dataclass

from sequela.engine.assessment import Question
from sequela.engine.choices import Choices
from sequela.engine.dicom.findings import Findings, NotReady, which_of
from sequela.engine.dicom.headers import DoseFacts, FractionGroup, Header, PlanFacts
from sequela.engine.dicom.manifest import DoseTerm

# Best first: a file that holds more of the course is used in place of its parts.
WHOLE_COURSE = ("PLAN", "MULTI_PLAN")
PER_GROUP = ("FRACTION", "BEAM", "FRACTION_SESSION", "BEAM_SESSION")
SCALE_UNUSED = "The RTDOSE is in Gy, so the dose scale that was entered is not used."
_SAME_FRACTION_SIZE = 0.02
_HOW_MANY_FRACTIONS = Question(choice="fractions")


@dataclass(frozen=True)
class CourseDose:
    terms: tuple[DoseTerm, ...]
    fractions: int | None
    physical_only: str | None


def facts(dose: Header) -> DoseFacts:
    assert dose.dose
    return dose.dose


def usable_doses(doses: list[Header], choices: Choices, findings: Findings) -> list[Header]:
    """Leaves out what is no dose volume. With nothing left, the plan is held for the first such file's fault."""
    if choices.dose_uids:
        doses = [dose for dose in doses if dose.uid in choices.dose_uids] or doses
    faults = [_fault(facts(dose)) for dose in doses]
    usable = [dose for dose, fault in zip(doses, faults, strict=True) if not fault]
    if not usable:
        raise NotReady("held", *next(fault for fault in faults if fault))
    findings.notes += dict.fromkeys(f"One dose file was left out. {fault[1]}" for fault in faults if fault)

    if all(facts(dose).is_all_zero for dose in usable) and any(len(facts(dose).beams) == 0 for dose in usable):
        raise NotReady(
            "held", "dose_all_zero", "The RTDOSE is zero everywhere. Calculate the dose and export it again."
        )
    own = [dose for dose in usable if not facts(dose).is_all_zero or len(facts(dose).beams) == 1]
    if own and len(own) < len(usable):
        findings.notes.append("An all-zero total dose was left out.")
    return own or usable


def course_dose(doses: list[Header], plans: list[Header], choices: Choices, findings: Findings) -> CourseDose:
    plan_facts = [plan.plan for plan in plans if plan.plan]
    doses = _of_one_type(doses, plan_facts, findings)
    if wholes := [dose for dose in doses if facts(dose).summation in WHOLE_COURSE]:
        course = _whole_course(_only(wholes, "the whole plan"), plan_facts, choices, findings)
    elif plan_facts and plan_facts[0].groups:
        course = _by_group(doses, plan_facts[0], choices, findings)
    else:
        course = _without_plan(doses, choices, findings)

    terms = tuple(_in_gray(term, plan_facts, choices) for term in course.terms)
    if choices.dose_scale_gy and all(facts(term.header).units == "GY" for term in terms):
        findings.notes.append(SCALE_UNUSED)
    return CourseDose(terms, course.fractions, _no_photon_model(terms, plan_facts) or course.physical_only)


def _fault(dose: DoseFacts) -> tuple[str, str] | None:
    if not dose.fault and dose.summation not in WHOLE_COURSE + PER_GROUP:
        return (
            "dose_summation_unsupported",
            f"The RTDOSE has summation type '{dose.summation}', from which a course cannot be built. "
            "Export the dose of the whole plan, or of each beam.",
        )
    if not dose.fault and dose.units not in ("GY", "RELATIVE"):
        return "dose_units", f"The RTDOSE has Dose Units '{dose.units}', not GY or RELATIVE. Export it in Gy."
    return dose.fault


def _of_one_type(doses: list[Header], plans: list[PlanFacts], findings: Findings) -> list[Header]:
    effective = [dose for dose in doses if facts(dose).dose_type == "EFFECTIVE"]
    physical = [dose for dose in doses if facts(dose).dose_type != "EFFECTIVE"]
    if not effective or not physical:
        return doses
    is_ion = any({"PROTON", "ION"} & set(plan.radiation) for plan in plans)
    findings.notes.append(
        f"Of the plan's physical and effective doses, the {'effective' if is_ion else 'physical'} is used."
    )
    return effective if is_ion else physical


def _only(doses: list[Header], what: str) -> Header:
    if len(doses) > 1:
        message = f"{len(doses)} RTDOSE files each hold {what}, and adding them would count it twice. Choose one."
        raise NotReady("held", "dose_overlap", message, which_of("dose_uids", doses))
    return doses[0]


def _treating(plan: PlanFacts) -> list[FractionGroup]:
    return [group for group in plan.groups if group.treatment_beams] or list(plan.groups)


def _planned_fractions(plan: PlanFacts) -> int | None:
    numbers = [group.fractions or 0 for group in _treating(plan)]
    return sum(numbers) if numbers and all(numbers) else None


def _whole_course(dose: Header, plans: list[PlanFacts], choices: Choices, findings: Findings) -> CourseDose:
    fractions = choices.fractions
    is_a_sum = facts(dose).summation == "MULTI_PLAN" or len(facts(dose).plan_uids) > 1
    if is_a_sum and not fractions:
        numbers = [_planned_fractions(plan) or 0 for plan in plans]
        sizes = [plan.prescription_gy / n for plan, n in zip(plans, numbers, strict=True) if n and plan.prescription_gy]
        if not sizes or len(sizes) < len(facts(dose).plan_uids) or max(sizes) > min(sizes) * (1 + _SAME_FRACTION_SIZE):
            reason = (
                "The dose is a sum of several plans that are not known to share one dose per fraction. "
                "Export each plan with its own dose."
            )
            return CourseDose((DoseTerm(header=dose),), None, reason)
        fractions = sum(numbers)
        findings.notes.append(f"The dose is a sum of {len(plans)} plans, each of {sizes[0]:.3g} Gy a fraction.")
    elif plans and not fractions:
        fractions = _planned_fractions(plans[0])
        if fractions and len(groups := _treating(plans[0])) > 1:
            findings.caution(
                "fraction_groups_merged",
                f"The plan has {len(groups)} fraction groups in one dose file, so the dose per fraction is an average "
                "and there is no EQD2. Export a dose for each group or beam, or enter the fractions if all are alike.",
                _HOW_MANY_FRACTIONS,
            )
            return CourseDose((DoseTerm(header=dose),), fractions, None)
    return CourseDose((DoseTerm(header=dose, fractions=fractions),), fractions, None)


def _by_group(doses: list[Header], plan: PlanFacts, choices: Choices, findings: Findings) -> CourseDose:
    groups = _treating(plan)
    if strays := [dose for dose in doses if not any(_belongs(facts(dose), group, plan) for group in plan.groups)]:
        raise NotReady(
            "held",
            "dose_group_unknown",
            f"{len(strays)} RTDOSE file(s) name no single fraction group of the plan. Export the whole plan's dose.",
        )
    terms = []
    for place, group in enumerate(groups, 1):
        own = [dose for dose in doses if _belongs(facts(dose), group, plan)]
        if not own:
            raise NotReady(
                "waiting",
                "fraction_group_dose_missing",
                f"Waiting for the dose of fraction group {place} of {len(groups)}. Send it, or the whole plan's dose.",
            )
        summation = min((facts(dose).summation for dose in own), key=PER_GROUP.index)
        own = [dose for dose in own if facts(dose).summation == summation]
        if summation.startswith("BEAM") or all(facts(dose).beams for dose in own):
            own = _each_beam_once(own, group, findings)
        else:
            own = [_only(own, f"fraction group {group.number}")]
        planned = (choices.fractions if len(groups) == 1 else None) or group.fractions
        multiplier = _sessions(planned, findings) if summation.endswith("SESSION") else 1
        delivery = (
            {"fractions": choices.fractions} if choices.fractions else {"group": group.number, "fractions": planned}
        )
        terms += [DoseTerm(header=dose, multiplier=multiplier, **delivery) for dose in own]
    if len(groups) > 1:
        findings.notes.append(f"The doses of {len(groups)} fraction groups were added.")
    return CourseDose(tuple(terms), choices.fractions or _planned_fractions(plan), None)


def _belongs(dose: DoseFacts, group: FractionGroup, plan: PlanFacts) -> bool:
    if dose.groups:
        return dose.groups == (group.number,)
    return len(plan.groups) == 1


def _each_beam_once(doses: list[Header], group: FractionGroup, findings: Findings) -> list[Header]:
    wanted = group.treatment_beams
    if not wanted or not all(facts(dose).beams for dose in doses):
        message = "The RTDOSE is of single beams, but it or the plan does not say which. Export the whole plan's dose."
        raise NotReady("held", "dose_beams_unknown", message)
    doses = [dose for dose in doses if any(beam in wanted for _, beam in facts(dose).beams)]
    if any(facts(dose).is_all_zero and len(facts(dose).beams) > 1 for dose in doses):
        doses = []  # an empty total that came ahead of its beams
    uses = Counter(beam for dose in doses for _, beam in set(facts(dose).beams) if beam in wanted)
    if repeated := sorted(beam for beam in uses if uses[beam] > 1):
        raise NotReady(
            "held",
            "dose_overlap",
            f"Beam {_listed(repeated)} is in more than one RTDOSE file, and adding them would count it twice. "
            "Choose the files that hold each beam once.",
            which_of("dose_uids", doses),
        )
    if missing := [place for place, beam in enumerate(wanted, 1) if beam not in uses]:
        beams = f"beam{'s' * (len(missing) > 1)} {_listed(missing)} of {len(wanted)}"
        raise NotReady(
            "waiting", "beam_dose_missing", f"Waiting for the dose of {beams}. Send it, or the whole plan's dose."
        )
    if empty := [facts(dose).beams[0][1] for dose in doses if facts(dose).is_all_zero]:
        findings.caution("beam_dose_zero", f"The dose of beam {_listed(empty)} is zero. Check that it was calculated.")
    if len(doses) > 1:
        findings.notes.append(f"The doses of {len(wanted)} beams were added.")
    return doses


def _without_plan(doses: list[Header], choices: Choices, findings: Findings) -> CourseDose:
    summation = min((facts(dose).summation for dose in doses), key=PER_GROUP.index)
    doses = [dose for dose in doses if facts(dose).summation == summation]
    part = "beam" if summation.startswith("BEAM") else "fraction group"
    if (part == "beam" or len(doses) > 1) and set(choices.dose_uids) != {dose.uid for dose in doses}:
        raise NotReady(
            "waiting",
            "plan_missing",
            f"Waiting for the RTPLAN: the dose came in {len(doses)} file(s) by {part}, and only the plan says whether "
            "that is all of them. Send the plan, or the whole plan's dose.",
            which_of("dose_uids", doses),
        )
    multiplier = _sessions(choices.fractions, findings) if summation.endswith("SESSION") else 1
    findings.caution(
        "dose_may_be_partial",
        f"The dose is by {part}, and with no RTPLAN nothing shows that it is the whole course. Send the plan.",
    )
    terms = tuple(DoseTerm(header=dose, multiplier=multiplier, fractions=choices.fractions) for dose in doses)
    return CourseDose(terms, choices.fractions, None)


def _sessions(fractions: int | None, findings: Findings) -> int:
    if not fractions:
        message = "The RTDOSE holds one fraction, and the number of fractions is unknown. Send the RTPLAN, or enter it."
        raise NotReady("held", "fractions_unknown", message, _HOW_MANY_FRACTIONS)
    findings.notes.append(f"The dose of one fraction was multiplied by its {fractions} fractions.")
    return fractions


def _in_gray(term: DoseTerm, plans: list[PlanFacts], choices: Choices) -> DoseTerm:
    if facts(term.header).units == "GY":
        return term
    if not choices.dose_scale_gy:
        peak, prescribed_gy = facts(term.header).relative_peak, plans[0].prescription_gy if len(plans) == 1 else None
        found = f" It peaks at {peak:.3g}" if peak else ""
        found += f", and the plan prescribes {prescribed_gy:.4g} Gy." if found and prescribed_gy else "." * bool(found)
        raise NotReady(
            "held",
            "dose_relative",
            f"The RTDOSE is in relative units, not Gy.{found} Export it in Gy, or give the dose scale: "
            "the Gy that a value of 1 stands for.",
            Question(choice="dose_scale_gy"),
        )
    return term.model_copy(update={"multiplier": term.multiplier * choices.dose_scale_gy})


def _no_photon_model(terms: tuple[DoseTerm, ...], plans: list[PlanFacts]) -> str | None:
    if others := sorted({kind for plan in plans for kind in plan.radiation} - {"PHOTON"}):
        kinds = " and ".join("brachytherapy" if kind == "BRACHY" else f"{kind.lower()}s" for kind in others)
        return f"The plan uses {kinds}, and the models are for photon beams."
    if any(facts(term.header).dose_type == "EFFECTIVE" for term in terms):
        return "The dose is an effective (biologically weighted) dose, and the models need physical photon dose."
    return None


def _listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers))
