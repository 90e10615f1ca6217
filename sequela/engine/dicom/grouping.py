"""From headers to plans, each ready, waiting, held or ignored. A pure function of the headers, choices and clock."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from types import MappingProxyType

from sequela.engine.assessment import Candidate
from sequela.engine.choices import NO_PLAN, Choices
from sequela.engine.dicom.breathing import breathing_cycle
from sequela.engine.dicom.ct_series import planning_ct
from sequela.engine.dicom.dose_terms import CourseDose, course_dose, facts, usable_doses
from sequela.engine.dicom.findings import Clock, Findings, NotReady, wait_for_link, which_of
from sequela.engine.dicom.headers import QA_INTENTS, Header, Modality, merged_patient
from sequela.engine.dicom.manifest import REPEAT_CT_FRACTION, Manifest, Plan
from sequela.engine.dicom.repeat_scans import repeat_scans
from sequela.engine.dicom.rerooted import caution_if_rerooted, in_frame_of_dose
from sequela.engine.dicom.sums_due import point_out_other_parts

__all__ = ["Clock", "group"]


def group(
    headers: Iterable[Header], choices: Mapping[str, Choices] = MappingProxyType({}), clock: Clock | None = None
) -> list[Plan]:
    """`choices` are by plan key. With no clock nothing more will come. Headers that share a UID differ in content."""
    by_patient = defaultdict(list)
    owners = {}
    for header in headers:
        by_patient[header.patient.id].append(header)
        owners[header.uid] = header.patient.id
    return [
        plan for _, own in sorted(by_patient.items()) for plan in _PatientObjects(own, owners, choices, clock).plans()
    ]


class _PatientObjects:
    def __init__(
        self, headers: list[Header], owners: Mapping[str, str], choices: Mapping[str, Choices], clock: Clock | None
    ) -> None:
        self.owners, self.choices, self.clock = owners, choices, clock
        self.versions: dict[str, list[Header]] = defaultdict(list)
        for header in sorted(headers, key=lambda header: (header.uid, -header.received_at, header.location)):
            self.versions[header.uid].append(header)
        self.latest = {uid: versions[0] for uid, versions in self.versions.items()}
        doses = self._all("RTDOSE")
        self.latest = {uid: in_frame_of_dose(header, doses) for uid, header in self.latest.items()}
        self.doses_by_key: dict[str, list[Header]] = defaultdict(list)
        for dose in self._all("RTDOSE"):
            named = facts(dose).plan_uids
            self.doses_by_key[named[0] if len(named) == 1 else dose.uid].append(dose)
        self.claimed = {uid for dose in self._all("RTDOSE") for uid in facts(dose).plan_uids}
        self.paired: set[str] = set()

    def plans(self) -> list[Plan]:
        plans = [self._plan(key, doses) for key, doses in self.doses_by_key.items()]
        plans += [
            self._plan(plan.uid, []) for plan in self._all("RTPLAN") if plan.uid not in self.claimed | self.paired
        ]
        return sorted(plans, key=lambda plan: (plan.label, plan.key))

    def _all(self, modality: Modality, frame: str | None = None) -> list[Header]:
        found = [header for header in self.latest.values() if header.modality == modality]
        return found if frame is None else [header for header in found if header.frame_of_reference in (frame, "")]

    def _find(self, uid: str | None, modality: Modality) -> Header | None:
        if uid in self.owners and uid not in self.latest:
            raise NotReady(
                "held",
                "patient_mismatch",
                f"The {modality} that this plan names has another patient id. "
                "Correct the id and export the plan again.",
            )
        found = self.latest.get(uid or "")
        return found if found and found.modality == modality else None

    def _plan(self, key: str, doses: list[Header]) -> Plan:
        known = [header for header in (self.latest.get(key), *doses) if header]
        label = known[0].label or f"Dose …{known[0].uid[-6:]}"
        try:
            manifest = self._manifest(key, label, doses)
        except NotReady as stop:
            return Plan(
                key=key,
                label=label,
                patient=merged_patient(known),
                study=known[0].study,
                state=stop.state,
                reasons=(stop.reason,),
                questions=stop.questions,
                recheck_at=stop.recheck_at,
            )
        return Plan(
            key=key,
            label=manifest.label,
            patient=manifest.patient,
            study=manifest.study,
            state="ready",
            manifest=manifest,
        )

    def _manifest(self, key: str, label: str, doses: list[Header]) -> Manifest:
        choices, findings = self.choices.get(key, Choices()), Findings()
        plans = self._rt_plans(doses, choices, findings) if doses else [self.latest[key]]
        _ignore_unless_for_a_patient(plans)
        if not doses:
            raise NotReady("waiting", "dose_missing", "Waiting for the RTDOSE. Send the plan's dose.")
        course = self._course(doses, plans, choices, findings)
        doses = [term.header for term in course.terms]
        structure_set, needs_confirmation = self._structure_set(doses, plans, choices, findings)
        _check_frames([*doses, *plans, structure_set])
        caution_if_rerooted(structure_set, findings)
        assert structure_set.structure_set
        for uid in structure_set.structure_set.slice_uids[:1]:
            self._find(uid, "CT")
        ct = planning_ct(structure_set, self._all("CT"), choices, self.clock, findings)

        used = [*doses, *plans, structure_set, *ct]
        if len(plans) < max(len(facts(doses[0]).plan_uids), 1) and not (choices.fractions or choices.plan_uid):
            wait_for_link(self.clock, used, "plan_missing", "Waiting for the RTPLAN. The plan will go on without it.")
        self._check_versions(used, findings)
        point_out_other_parts(plans, structure_set, self.latest, findings)
        phases = breathing_cycle(self._all("CT", structure_set.frame_of_reference)) if ct else ()
        if repeats := repeat_scans(structure_set, ct, self._all("RTSTRUCT"), self._all("CT")):
            findings.notes.append(
                f"A later CT with parotid contours is here ({', '.join(scan.date for scan in repeats)}). "
                f"Features use it as the repeat scan if its fraction number is entered as {REPEAT_CT_FRACTION}."
            )
        manifest = Manifest(
            key=key,
            label=" + ".join(plan.label for plan in plans if plan.label) or label,
            doses=course.terms,
            plans=tuple(plans),
            structure_set=structure_set,
            ct=tuple(ct),
            fractions=course.fractions,
            physical_only=course.physical_only,
            cautions=tuple(findings.cautions),
            notes=tuple(dict.fromkeys(findings.notes)),
            questions=tuple(findings.questions),
            choices=choices,
            needs_confirmation=needs_confirmation,
            phases=phases,
            repeat_scans=repeats,
        )
        if self.clock and self.clock.now < (
            settled := max(header.received_at for header in manifest.all_headers) + self.clock.settle_s
        ):
            raise NotReady("waiting", "settling", "Waiting a moment for the rest of the export.", recheck_at=settled)
        return manifest

    def _course(self, doses: list[Header], plans: list[Header], choices: Choices, findings: Findings) -> CourseDose:
        """What the rest of the export may yet mend is no reason to call a person."""
        try:
            return course_dose(usable_doses(doses, choices, findings), plans, choices, findings)
        except NotReady as stop:
            if stop.reason.code == "dose_all_zero":
                wait_for_link(
                    self.clock, doses, "beam_dose_missing", "Waiting for the beams' doses: the total is zero."
                )
            if stop.reason.code == "fractions_unknown" and not plans and not choices.plan_uid:
                wait_for_link(self.clock, doses, "plan_missing", "Waiting for the RTPLAN, which gives the fractions.")
            raise

    def _rt_plans(self, doses: list[Header], choices: Choices, findings: Findings) -> list[Header]:
        named = facts(doses[0]).plan_uids
        if (found := [plan for uid in named if (plan := self._find(uid, "RTPLAN"))]) or len(named) > 1:
            return found
        if choices.plan_uid == NO_PLAN:
            return []
        if chosen := self._find(choices.plan_uid, "RTPLAN"):
            self.paired.add(chosen.uid)
            return [chosen]

        frame = doses[0].frame_of_reference
        taken = self.claimed | {choice.plan_uid for key in self.doses_by_key if (choice := self.choices.get(key))}
        candidates = [plan for plan in self._all("RTPLAN", frame) if plan.uid not in taken and self._fits(plan, frame)]
        if not candidates or all(facts(dose).fault for dose in doses):
            return []
        wait_for_link(self.clock, doses + candidates, "plan_missing", "Waiting for the RTPLAN that the dose names.")
        orphans = [
            key
            for key, others in self.doses_by_key.items()
            if key not in self.latest or self.latest[key].modality != "RTPLAN"
            if others[0].frame_of_reference == frame and not self.choices.get(key, Choices()).plan_uid
        ]
        question = which_of("plan_uid", candidates, Candidate(value=NO_PLAN, label="None of these"))
        # A guess may bring a caution, but must not be why a dose is ignored.
        if len(candidates) > 1 or len(orphans) > 1 or not candidates[0].is_for_a_patient:
            raise NotReady(
                "held",
                "plan_ambiguous",
                f"The RTPLAN that the dose names is absent. {len(candidates)} other plan(s) and {len(orphans)} dose(s) "
                "in its frame of reference are unpaired. Choose this dose's plan, or none.",
                question,
            )
        findings.caution(
            "plan_matched_by_frame",
            f"The RTPLAN that the dose names is absent. '{candidates[0].label}', the one plan without a dose for this "
            "patient and frame of reference, was used. Check the dose and fractions.",
            question,
        )
        self.paired.add(candidates[0].uid)
        return candidates

    def _fits(self, plan: Header, frame: str) -> bool:
        """A plan need not state its frame of reference, but its structure set does."""
        structure_set = self.latest.get(next(iter(plan.references), ""))
        return structure_set is None or structure_set.frame_of_reference == frame

    def _structure_set(
        self, doses: list[Header], plans: list[Header], choices: Choices, findings: Findings
    ) -> tuple[Header, bool]:
        """The structure set, and whether a person must confirm it before the report is sent."""
        named_by_plan = next((uid for plan in plans for uid in plan.references), None)
        named = named_by_plan or facts(doses[0]).structure_set_uid
        if found := self._find(choices.structure_set_uid, "RTSTRUCT") or self._find(named, "RTSTRUCT"):
            return found, False

        candidates = [
            header
            for header in self._all("RTSTRUCT")
            if header.frame_of_reference == doses[0].frame_of_reference
            if header.structure_set and header.structure_set.roi_names
        ]
        awaited = "the RTSTRUCT that the plan names" if named or plans else "the RTPLAN, which names the structure set"
        if not candidates:
            raise NotReady(
                "waiting",
                "structure_set_missing",
                "Waiting for the RTSTRUCT: none has this patient id and the dose's frame of reference. Send it.",
            )
        if not (choices.plan_uid == NO_PLAN or (choices.fractions and not plans)):
            code = "structure_set_missing" if named or plans else "plan_missing"
            wait_for_link(self.clock, doses + plans + candidates, code, f"Waiting for {awaited}.")
        question = which_of("structure_set_uid", candidates)
        if len(candidates) > 1:
            raise NotReady(
                "held",
                "structure_set_ambiguous",
                f"No reference leads to a structure set, and {len(candidates)} fit this patient and frame of "
                "reference. Choose the one that the plan was made on.",
                question,
            )
        used = f"'{candidates[0].label}', the only one for this patient and frame of reference, was used"
        if named_by_plan:
            message = (
                f"The structure set that the plan names is absent, so this may be a replan on new contours. {used}. "
                "Send the right one, or confirm this one; until then the report is not sent."
            )
            findings.caution("structure_set_unconfirmed", message, question)
        else:
            findings.caution("structure_set_matched_by_frame", f"No reference leads to a structure set. {used}.")
        return candidates[0], bool(named_by_plan)

    def _check_versions(self, used: list[Header], findings: Findings) -> None:
        for header in used:
            if len(versions := self.versions[header.uid]) > 1 and versions[0].received_at == versions[1].received_at:
                raise NotReady(
                    "held",
                    "uid_conflict",
                    f"Two {header.modality} files share the UID {header.uid} but differ in content: "
                    f"{versions[0].location} and {versions[1].location}. Remove the outdated one.",
                )
        if changed := sorted({header.modality for header in used if len(self.versions[header.uid]) > 1}):
            findings.caution(
                "uid_conflict",
                f"The {' and '.join(changed)} came again under the same UID with other content. The latest was used.",
            )


def _ignore_unless_for_a_patient(plans: list[Header]) -> None:
    for plan in (header.plan for header in plans if header.plan):
        if plan.intent in QA_INTENTS:
            raise NotReady("ignored", "qa_plan", f"The plan's intent is {plan.intent}, so it treats no patient.")
        if plan.approval == "REJECTED":
            raise NotReady("ignored", "plan_rejected", "The plan is marked as rejected.")


def _check_frames(headers: list[Header]) -> None:
    dose, *others = headers
    for header in others:
        if header.frame_of_reference != dose.frame_of_reference and (header.frame_of_reference or not header.plan):
            raise NotReady(
                "held",
                "frame_mismatch",
                f"The {header.modality} is in another frame of reference than the dose, so their coordinates cannot be "
                "compared. Export the plan again with its own CT and structure set.",
            )
