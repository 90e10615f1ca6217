"""From a manifest's files to a checked case."""

from pathlib import Path

from sequela.engine.assessment import PlanSummary, Question, Site
from sequela.engine.case import Case
from sequela.engine.course import Course, describe_course
from sequela.engine.dicom.ct import read_ct
from sequela.engine.dicom.dose_file import read_dose
from sequela.engine.dicom.dose_terms import facts
from sequela.engine.dicom.files import DamagedFile, read_dataset
from sequela.engine.dicom.findings import Findings
from sequela.engine.dicom.manifest import Manifest
from sequela.engine.dicom.rerooted import frame_in_file
from sequela.engine.dicom.structure_set import StructureSet
from sequela.engine.dose import Delivery, Dose
from sequela.engine.errors import Hold, InputError
from sequela.engine.features.dvh import Dvhs
from sequela.engine.geometry import Volume
from sequela.engine.organs.building import Anatomy
from sequela.engine.organs.names import GTV, NO_ALIASES, Aliases
from sequela.engine.organs.review import review
from sequela.engine.organs.site import treated_site


class LastScan:
    """Keeps the CT and contours that were read last, since the plans of a course or a comparison share them."""

    def __init__(self) -> None:
        self._read: dict[tuple[object, ...], tuple[Volume | None, StructureSet]] = {}

    def of(self, manifest: Manifest, root: Path) -> tuple[Volume | None, StructureSet]:
        key = (root, *(header.location for header in (manifest.structure_set, *manifest.ct)))
        if key not in self._read:
            self._read.clear()
            ct_hu = _ct(manifest, root)
            dataset = read_dataset(root / manifest.structure_set.location)
            drawing = StructureSet(dataset, frame_in_file(manifest.structure_set), ct_hu.grid.z_mm if ct_hu else None)
            self._read[key] = ct_hu, drawing
        return self._read[key]


def load_case(
    manifest: Manifest, root: Path = Path(), aliases: Aliases = NO_ALIASES, last_scan: LastScan | None = None
) -> Case:
    """Raises `Hold` when a person must act first."""
    findings = Findings(list(manifest.cautions), list(manifest.notes), list(manifest.questions))
    try:
        dvhs = Dvhs(_dose(manifest, root))
        ct_hu, drawing = (last_scan or LastScan()).of(manifest, root)
    except DamagedFile as error:
        raise Hold("file_damaged", str(error)) from None
    anatomy = Anatomy(drawing, ct_hu, manifest.choices, aliases)
    course = describe_course(manifest, dvhs, anatomy.targets, findings)
    site = treated_site(course.treated_mm, course.treated_shares, anatomy.organs)
    review(anatomy, site, manifest.choices, findings)
    if manifest.physical_only:
        findings.caution("physical_only", manifest.physical_only)
    return Case(
        manifest=manifest,
        root=root,
        aliases=aliases,
        plan=_summary(manifest, course, dvhs.dose, site),
        course=course,
        ct_hu=ct_hu,
        drawing=drawing,
        organs=anatomy.organs,
        lungs=anatomy.lungs,
        targets=anatomy.targets,
        gtvs=tuple(anatomy.targets_of(GTV)),
        body=anatomy.body,
        dvhs=dvhs,
        cautions=tuple(findings.cautions),
        notes=tuple(findings.notes),
        questions=tuple(findings.questions),
    )


def plan_as_exported(manifest: Manifest) -> PlanSummary:
    """What the headers alone say."""
    plans, dose = [plan.plan for plan in manifest.plans if plan.plan], facts(manifest.doses[0].header)
    approvals = {plan.approval for plan in plans} | {part.approval for part in manifest.parts}
    return PlanSummary(
        key=manifest.key,
        label=manifest.label,
        approval=None if not any(approvals) else "APPROVED" if approvals == {"APPROVED"} else "UNAPPROVED",
        fractions=manifest.fractions,
        radiation=" + ".join(sorted({kind for plan in plans for kind in plan.radiation})) or None,
        dose_summation=dose.summation,
        dose_type=dose.dose_type or None,
        parts=manifest.parts,
    )


def _summary(manifest: Manifest, course: Course, dose: Dose, site: Site | None) -> PlanSummary:
    sizes_gy = course.fraction_doses_gy
    is_even = bool(sizes_gy and manifest.fractions) and max(sizes_gy) <= 1.02 * min(sizes_gy)
    measured = {
        "course_dose_gy": course.dose_gy,
        "course_dose_source": course.source,
        "dose_per_fraction_gy": sum(sizes_gy) / len(sizes_gy) if is_even else None,
        "fraction_doses_gy": sizes_gy,
        "max_dose_gy": dose.total_gy.peak,
        "site": site,
    }
    return plan_as_exported(manifest).model_copy(update=measured)


def _ct(manifest: Manifest, root: Path) -> Volume | None:
    try:
        return read_ct([root / header.location for header in manifest.ct]) if manifest.ct else None
    except InputError as error:
        raise Hold("ct_unreadable", f"{error} Or go on without the CT.", Question(choice="without_ct")) from None


def _dose(manifest: Manifest, root: Path) -> Dose:
    deliveries: dict[tuple[int | None, int | None], list[Volume]] = {}
    for term in manifest.doses:
        volume = read_dose(read_dataset(root / term.header.location), term.multiplier)
        together = deliveries.setdefault((term.group, term.fractions), [])
        # Beams on one grid are added at once, so that time and memory do not grow with their number.
        if same := next((other for other in together if other.grid.matches(volume.grid)), None):
            same.values[...] += volume.values
        else:
            together.append(volume)
    return Dose(tuple(Delivery(tuple(volumes), fractions) for (_, fractions), volumes in deliveries.items()))
