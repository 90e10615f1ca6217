"""From a structure set to checked organs and targets, and what a reader should be told about them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sequela.engine.assessment import Candidate, Question
from sequela.engine.choices import Choices
from sequela.engine.dicom.structure_set import StructureSet, UnusableRoi
from sequela.engine.errors import Hold, Reason
from sequela.engine.geometry import Volume
from sequela.engine.organs import anatomy
from sequela.engine.organs.names import (
    GTV,
    LANDMARKS,
    LUNG_PAIR,
    LUNG_VOLUMES,
    ORGANS,
    SUBMANDIBULAR_PAIR,
    SUBMANDIBULARS,
    Aliases,
    name_rois,
)
from sequela.engine.organs.organ import Organ
from sequela.engine.structures import Structure, combine


@dataclass(frozen=True)
class Remark:
    """A caution if the plan's site makes the organ matter, and a note otherwise."""

    organ: str  # or GTV, for any target
    reason: Reason
    questions: tuple[Question, ...] = ()


class Anatomy:
    def __init__(self, drawing: StructureSet, ct_hu: Volume | None, choices: Choices, aliases: Aliases) -> None:
        self._drawing, self._choices = drawing, choices
        self._check_chosen_rois_exist()
        self.naming = name_rois(list(drawing.rois), choices.rois, aliases)
        self.remarks: list[Remark] = []
        self.targets = {name: target for name in self.naming.targets if (target := self._drawn(GTV, name))}
        landmarks = {name: found.structure for name in LANDMARKS if (found := self._organ(name))}
        self._around = anatomy.Surroundings(ct_hu, landmarks)
        self.body = landmarks.get("Body")
        self._give_sides()

        drawn = {name: found for name in ORGANS if name not in LUNG_VOLUMES and (found := self._organ(name))}
        organs = {name: self._checked(organ, drawn.get(_opposite(name))) for name, organ in drawn.items()}
        self.lungs = self._lungs([organs[name] for name in LUNG_PAIR if name in organs])
        if SUBMANDIBULARS not in organs and all(name in organs for name in SUBMANDIBULAR_PAIR):
            organs[SUBMANDIBULARS] = self._joined(SUBMANDIBULARS, [organs[name] for name in SUBMANDIBULAR_PAIR])
        if self.lungs:
            organs[self.lungs.name] = self.lungs
        self.organs = {name: organs[name] for name in ORGANS if name in organs}

    def targets_of(self, kind: str) -> list[Structure]:
        return [structure for name, structure in self.targets.items() if self.naming.targets[name] == kind]

    def which_roi(self, organ: str) -> Question:
        names = self.naming.rivals.get(organ) or self.naming.suggestions(organ)
        return Question(choice="rois", organ=organ, candidates=tuple(Candidate(value=n, label=n) for n in names))

    def _check_chosen_rois_exist(self) -> None:
        for organ, names in self._choices.rois.items():
            if absent := [name for name in names if name not in self._drawing.rois]:
                raise Hold(
                    "roi_unknown",
                    f"'{absent[0]}' was chosen for {organ}, but the structure set has no such ROI with contours. "
                    "Choose again.",
                    Question(choice="rois", organ=organ),
                )

    def _give_sides(self) -> None:
        """To the ROIs that are called ipsilateral or contralateral, where no other has that side's name."""
        unsided = self.naming.unsided
        placed: dict[str, list[str]] = {}
        structures = {roi: found for roi, paired in unsided.items() if (found := self._drawn(paired, roi))}
        for roi, structure in structures.items():
            others = [structures[other] for other in structures if other != roi and unsided[other] == unsided[roi]]
            if side := anatomy.side_of(structure, others[0] if len(others) == 1 else None, self._around):
                placed.setdefault(f"{unsided[roi]}_{side}", []).append(roi)
        rois = {
            organ: tuple(found)
            for organ, found in placed.items()
            if len(found) == 1 and organ not in self.naming.rivals
        } | self.naming.rois
        unused = tuple(name for name in self.naming.unused if (name,) not in rois.values())
        self.naming = replace(self.naming, rois=rois, unused=unused)

    def _drawn(self, organ: str, roi: str) -> Structure | None:
        try:
            drawn = self._drawing.drawn(roi)
        except UnusableRoi as error:
            self._remark(organ, Reason("roi_unusable", str(error)))
            return None
        if drawn.caution:
            self._remark(organ, Reason("contours_overlap", drawn.caution))
        return drawn.structure

    def _organ(self, name: str) -> Organ | None:
        rois = self.naming.rois.get(name, ())
        parts = [found for roi in rois if (found := self._drawn(name, roi))]
        if not parts or len(parts) < len(rois):
            return None
        return Organ(name, parts[0] if len(parts) == 1 else combine(name, parts), rois)

    def _checked(self, organ: Organ, opposite: Organ | None = None) -> Organ:
        if fault := anatomy.cut_off(organ, self._around) or anatomy.drawn_in_part(organ, self._around):
            self._remark(organ.name, fault)
            return replace(organ, fault=fault, is_whole=False)
        if fault := anatomy.wrong_side(organ, opposite, self._around) or anatomy.not_lung(organ, self._around):
            self._remark(organ.name, fault, self.which_roi(organ.name))
            return replace(organ, fault=fault)
        if caution := anatomy.odd_volume(organ):
            self._remark(organ.name, caution)
        return organ

    def _lungs(self, sides: list[Organ]) -> Organ | None:
        """The volume that the lung models use: the nearest to `Lungs-GTV` that the ROIs allow."""
        chosen = next((name for name in LUNG_VOLUMES if self._choices.rois.get(name)), None)
        if chosen and chosen != "Lungs":
            return self._as_drawn(chosen)
        is_complete = len(sides) >= (1 if self._choices.pneumonectomy else 2)
        parts = sides if is_complete and not chosen else list(filter(None, [self._as_drawn("Lungs")]))
        for kind in GTV, "ITV":
            if parts and (targets := self.targets_of(kind)):
                return self._joined(f"Lungs-{kind}", parts, targets)
            if drawn := self._as_drawn(f"Lungs-{kind}"):
                return drawn
        if parts:
            return self._joined("Lungs", parts)
        return self._as_drawn("Lungs-PTV")

    def _as_drawn(self, name: str) -> Organ | None:
        if not (organ := self._organ(name)):
            return None
        organ = self._checked(organ)
        if organ.fault or self._choices.pneumonectomy or not anatomy.is_one_lung(organ.structure):
            return organ
        fault = Reason(
            "one_lung",
            f"'{' + '.join(organ.rois)}' has the shape of one lung, not of both. Choose the ROIs of both lungs, "
            "or confirm a pneumonectomy.",
        )
        self._remark(name, fault, *map(self.which_roi, LUNG_PAIR), Question(choice="pneumonectomy"))
        return replace(organ, fault=fault, is_whole=False)

    def _joined(self, name: str, parts: Sequence[Organ], minus: Iterable[Structure] = ()) -> Organ:
        rois, minus = tuple(roi for part in parts for roi in part.rois), tuple(minus)
        structure = combine(name, [self._drawing.drawn(roi).structure for roi in rois], minus)
        if structure.volume_cc < 0.01 * sum(part.structure.volume_cc for part in parts):
            raise Hold(
                "target_fills_organ",
                f"Nothing is left of {name} once '{' + '.join(target.name for target in minus)}' is taken away. "
                "Choose the ROI that is the tumour.",
                Question(choice="rois", organ=GTV),
            )
        return Organ(
            name,
            structure,
            rois,
            tuple(target.name for target in minus),
            next((part.fault for part in parts if part.fault), None),
            all(part.is_whole for part in parts),
        )

    def _remark(self, organ: str, reason: Reason, *questions: Question) -> None:
        if organ not in LANDMARKS:
            self.remarks.append(Remark(organ, reason, questions))


def _opposite(name: str) -> str:
    return name[:-1] + {"_L": "R", "_R": "L"}.get(name[-2:], "")
