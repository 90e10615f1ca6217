"""Plans that a person asked to add up, as the manifest of one course. A pure function of the parts' manifests."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sequela.engine.assessment import CoursePart, PlanSummary, Question
from sequela.engine.choices import Choices
from sequela.engine.dicom.dose_terms import facts
from sequela.engine.dicom.findings import Findings, which_of
from sequela.engine.dicom.manifest import DoseTerm, Manifest
from sequela.engine.dicom.sums_due import SUM_DUE, WHOLE_COURSE_GY
from sequela.engine.errors import Hold, Reason

COURSE_KEY_START = "course:"
MOST_PARTS = 10
_CHOICES_OF_A_COURSE = {"structure_set_uid", "fractions", "rois", "pneumonectomy"}
_IN_THE_SAME_SESSIONS = Question(choice="fractions")


@dataclass(frozen=True)
class Part:
    """A plan that can be assessed alone, with what that found: its dose is checked against its prescription."""

    manifest: Manifest
    plan: PlanSummary
    cautions: tuple[Reason, ...]
    revision: int = 1

    @property
    def name(self) -> str:
        return f"'{self.plan.label}'"

    @property
    def dose_gy(self) -> float:
        return self.plan.course_dose_gy or 0


def course_key(part_keys: Iterable[str]) -> str:
    """The same plans make the same course, in whichever order they are named."""
    return COURSE_KEY_START + hashlib.sha256("\n".join(sorted(part_keys)).encode()).hexdigest()[:24]


def course_manifest(parts: Sequence[Part], choices: Choices) -> Manifest:
    """`choices` are about the course. Raises `Hold` when the plans cannot be added."""
    parts = sorted(parts, key=lambda part: (-part.dose_gy, part.plan.label, part.plan.key))
    _check_choices(choices)
    _check_addable(parts)
    findings = _carried_over(parts)
    contoured = _contoured(parts, choices, findings)
    terms, fractions = _terms(parts, choices, findings)
    if len(whole := [part.name for part in parts if part.dose_gy >= WHOLE_COURSE_GY]) > 1:
        findings.caution(
            "parts_may_be_alternatives",
            f"{' and '.join(whole)} each give {WHOLE_COURSE_GY} Gy or more, so they may be alternatives. The sum takes "
            "each as given in full, with no recovery between them. Check that the patient gets them all.",
        )
    return contoured.model_copy(
        update={
            "key": course_key(part.plan.key for part in parts),
            "label": " + ".join(part.plan.label for part in parts),
            "doses": terms,
            "plans": tuple(plan for part in parts for plan in part.manifest.plans),
            "parts": tuple(_described(part, choices) for part in parts),
            "fractions": fractions,
            "physical_only": next(filter(None, (part.manifest.physical_only for part in parts)), None),
            "cautions": tuple(findings.cautions),
            "notes": tuple(findings.notes),
            "questions": tuple(findings.questions),
            "choices": _with_those_on_the_contours(choices, parts, contoured),
            "needs_confirmation": any(part.manifest.needs_confirmation for part in parts),
        }
    )


def plan_uids(manifest: Manifest) -> set[str]:
    """The plans whose dose is in it."""
    named = {uid for term in manifest.doses for uid in facts(term.header).plan_uids}
    return {manifest.key, *named, *(plan.uid for plan in manifest.plans)}


def on_one_ct(one: Manifest, other: Manifest) -> bool:
    """Two scans of one session share a frame of reference, though one may be in breath-hold."""
    if one.structure_set.frame_of_reference != other.structure_set.frame_of_reference:
        return False
    ours, theirs = _ct_series(one), _ct_series(other)
    return not ours or not theirs or not ours.isdisjoint(theirs)


def _ct_series(manifest: Manifest) -> set[str]:
    assert manifest.structure_set.structure_set
    return {image.series_uid for image in manifest.ct} or set(manifest.structure_set.structure_set.series_uids)


def _check_choices(choices: Choices) -> None:
    if strays := choices.model_dump(exclude_defaults=True, exclude=_CHOICES_OF_A_COURSE):
        raise Hold(
            "choice_is_for_a_part",
            f"'{Choices.model_validate(strays).described()[0]}' is a choice about one plan, not about a course. "
            "Withdraw it here, and make it for that plan.",
        )


def _check_addable(parts: Sequence[Part]) -> None:
    if not 2 <= len(parts) <= MOST_PARTS:
        raise Hold(
            "course_size", f"A course is 2 to {MOST_PARTS} plans, not {len(parts)}. Choose those that are given."
        )
    for place, part in enumerate(parts):
        for other in parts[:place]:
            _check_pair(other, part)


def _check_pair(one: Part, other: Part) -> None:
    both = f"{one.name} and {other.name}"
    if one.manifest.patient.id != other.manifest.patient.id:
        raise Hold("patient_mismatch", f"{both} have different patient ids. Only one patient's plans can be added.")
    if not on_one_ct(one.manifest, other.manifest):
        raise Hold(
            "different_cts",
            f"{both} were planned on different CTs, so a point in one dose is not the same tissue in the other. "
            "Adding them needs an image registration, which Sequela does not do for dose. Recalculate one plan on "
            "the other's CT, or register and add them in the planning system, and export that.",
        )
    if plan_uids(one.manifest) & plan_uids(other.manifest):
        raise Hold("dose_overlap", f"{both} hold the dose of the same plan, and adding them would count it twice.")
    if (one.plan.dose_type == "EFFECTIVE") != (other.plan.dose_type == "EFFECTIVE"):
        raise Hold(
            "dose_types_differ",
            f"Of {both}, one has an effective (biologically weighted) dose and the other a physical dose, so their "
            "sum would be neither. Export both as the same type.",
        )


def _carried_over(parts: Sequence[Part]) -> Findings:
    """What is said of a part's files holds for the course. Its organs are checked afresh, under the summed dose."""
    findings = Findings()
    cautions = [
        [
            reason
            for reason in part.cautions
            if reason in part.manifest.cautions or reason.code == "prescription_differs"
        ]
        for part in parts
    ]
    counts = Counter(said for part, own in zip(parts, cautions, strict=True) for said in (*own, *part.manifest.notes))
    for part, own in zip(parts, cautions, strict=True):
        name = f"Plan {part.name}: "
        findings.cautions += [
            Reason(reason.code, name * (counts[reason] < len(parts)) + reason.message)
            for reason in own
            if reason.code != SUM_DUE
        ]
        findings.notes += [name * (counts[note] < len(parts)) + note for note in part.manifest.notes]
        on_its_files = part.manifest.choices.model_copy(update={"rois": {}, "pneumonectomy": False})
        findings.notes += [f"Chosen for plan {part.name}: {line}." for line in on_its_files.described()]
    return Findings(list(dict.fromkeys(findings.cautions)), list(dict.fromkeys(findings.notes)))


def _contoured(parts: Sequence[Part], choices: Choices, findings: Findings) -> Manifest:
    """The part whose contours the course uses. A boost's structure set is often the first one with more targets."""
    sets = {part.manifest.structure_set.uid: part.manifest.structure_set for part in parts}
    question = which_of("structure_set_uid", list(sets.values()))
    if choices.structure_set_uid not in (None, *sets):
        message = "The chosen structure set belongs to none of the course's plans. Choose one of theirs."
        raise Hold("structure_set_ambiguous", message, question)
    manifests = [
        part.manifest for part in parts if choices.structure_set_uid in (None, part.manifest.structure_set.uid)
    ]
    contoured = max(manifests, key=lambda manifest: (_roi_count(manifest), len(manifest.ct)))
    if len(sets) > 1 and not choices.structure_set_uid:
        findings.caution(
            "structure_sets_differ",
            f"The plans have different structure sets on the same CT. '{contoured.structure_set.label}' of plan "
            f"'{contoured.label}' was used for the whole course. Confirm it, or choose another.",
            question,
        )
    return contoured


def _roi_count(manifest: Manifest) -> int:
    assert manifest.structure_set.structure_set
    return len(manifest.structure_set.structure_set.roi_names)


def _with_those_on_the_contours(choices: Choices, parts: Sequence[Part], contoured: Manifest) -> Choices:
    """Nobody should have to name an ROI again for the course."""
    earlier = [
        part.manifest.choices for part in parts if part.manifest.structure_set.uid == contoured.structure_set.uid
    ]
    rois = {organ: names for chosen in (*reversed(earlier), choices) for organ, names in chosen.rois.items()}
    one_lung = choices.pneumonectomy or any(part.manifest.choices.pneumonectomy for part in parts)
    return choices.model_copy(update={"rois": rois, "pneumonectomy": one_lung})


def _terms(parts: Sequence[Part], choices: Choices, findings: Findings) -> tuple[tuple[DoseTerm, ...], int | None]:
    """The dose terms and the course's fractions. Each part keeps its own fractions, for its own EQD2."""
    numbers = {part.plan.fractions for part in parts}
    if choices.fractions:
        if numbers != {choices.fractions} or any(len(part.plan.fraction_doses_gy) > 1 for part in parts):
            raise Hold(
                "course_fractions",
                "A course's fractions are entered only when all its plans are given in the same sessions, so each "
                f"must have {choices.fractions} alike. Withdraw the number here. Enter a plan's own for that plan.",
            )
        findings.notes.append(f"The plans are given together, in the same {choices.fractions} sessions.")
        together = tuple(term.model_copy(update={"group": None}) for part in parts for term in part.manifest.doses)
        return together, choices.fractions

    findings.notes.append("The plans are taken as given one after another. For EQD2, each is converted before the sum.")
    if unknown := [part.name for part in parts if not part.plan.fractions]:
        findings.caution(
            "part_fractions_unknown",
            f"The fractions of {' and '.join(unknown)} are unknown, so the course has no EQD2. Send the RTPLAN, or "
            "enter the fractions for that plan.",
        )
    elif len(numbers) == 1:
        findings.caution(
            "parts_may_be_concurrent",
            f"Each plan has {parts[0].plan.fractions} fractions, and they were taken as given one after another. If "
            f"they are given in the same sessions, enter {parts[0].plan.fractions} as the course's fractions; if not, "
            "the figures stand.",
            _IN_THE_SAME_SESSIONS,
        )
    deliveries: dict[tuple[str, int | None], int] = {}
    terms = tuple(
        term.model_copy(update={"group": deliveries.setdefault((part.plan.key, term.group), len(deliveries))})
        for part in parts
        for term in part.manifest.doses
    )
    return terms, None if unknown else sum(part.plan.fractions or 0 for part in parts)


def _described(part: Part, choices: Choices) -> CoursePart:
    """Given together, the parts have no fraction size of their own: the course's is measured from the sum."""
    return CoursePart(
        key=part.plan.key,
        label=part.plan.label,
        revision=part.revision,
        approval=part.plan.approval,
        course_dose_gy=part.dose_gy,
        fractions=part.plan.fractions,
        fraction_doses_gy=() if choices.fractions else part.plan.fraction_doses_gy,
    )
