"""What the plan's site makes of its organs: a hold, cautions, or only notes."""

from sequela.engine.assessment import Question, Site
from sequela.engine.choices import Choices
from sequela.engine.dicom.findings import Findings
from sequela.engine.errors import Hold
from sequela.engine.organs.building import Anatomy
from sequela.engine.organs.names import GLANDS, GTV, LUNG_PAIR, LUNG_VOLUMES, LUNGS, PAROTIDS

_CHEST = (*LUNGS, "Heart")
_AT_RISK: dict[Site | None, tuple[str, ...]] = {
    "thorax": _CHEST,
    "breast": _CHEST,
    "head and neck": GLANDS,
    None: (*_CHEST, *GLANDS),
}


def matters(organ: str, site: Site | None) -> bool:
    """A lung apex in a neck plan, cut off and outside the dose grid, is an ordinary export and needs no caution."""
    return organ == GTV or organ in _AT_RISK[site]


def review(anatomy: Anatomy, site: Site | None, choices: Choices, findings: Findings) -> None:
    lacking = _lacking(anatomy, site)
    _hold_for_a_choice(anatomy, choices, lacking)
    for remark in anatomy.remarks:
        if matters(remark.organ, site):
            findings.caution(remark.reason.code, remark.reason.message, *remark.questions)
        else:
            findings.notes.append(remark.reason.message)
    for organ in anatomy.naming.rivals:
        if organ not in anatomy.organs and matters(organ, site) and not (organ in LUNGS and anatomy.lungs):
            findings.caution("roi_ambiguous", _rivals(anatomy, organ), anatomy.which_roi(organ))
    _say_what_is_missing(anatomy, site, lacking, findings)
    if anatomy.lungs and matters("Lungs", site):
        _say_which_lungs(anatomy.lungs.name, findings)


def _lacking(anatomy: Anatomy, site: Site | None) -> list[str]:
    """The organs that this site's models need, and that were not found."""
    has_lungs, has_glands = (any(name in anatomy.organs for name in names) for names in (LUNGS, PAROTIDS))
    wanted: list[str] = []
    if not anatomy.lungs and matters("Lungs", site) and (has_lungs or not has_glands):
        wanted += [*LUNG_PAIR, *LUNG_VOLUMES]
    if site == "head and neck" or (site is None and not has_glands and not has_lungs):
        wanted += PAROTIDS
    return [name for name in wanted if name not in anatomy.organs]


def _hold_for_a_choice(anatomy: Anatomy, choices: Choices, lacking: list[str]) -> None:
    if any(name in choices.rois for name in lacking):
        return  # a person has looked, and said that it is not drawn
    if rivalled := [name for name in lacking if name in anatomy.naming.rivals]:
        raise Hold("roi_ambiguous", _rivals(anatomy, rivalled[0]), *map(anatomy.which_roi, rivalled))
    if questions := [question for name in lacking if (question := anatomy.which_roi(name)).candidates]:
        names = dict.fromkeys(candidate.value for question in questions for candidate in question.candidates)
        organs = ", ".join(question.organ or "" for question in questions)
        raise Hold(
            "roi_unmatched",
            f"No ROI is known as {organs}, but {_quoted(list(names))} may be. Choose each organ's ROI, or none.",
            *questions,
        )


def _say_what_is_missing(anatomy: Anatomy, site: Site | None, lacking: list[str], findings: Findings) -> None:
    lungs, glands = ([name for name in pair if name in lacking] for pair in (LUNG_PAIR, PAROTIDS))
    questions = [anatomy.which_roi(name) for name in (*lungs, *glands)]
    if len(lungs) == 1 and site == "breast":  # where it is usual to draw the treated side alone
        message = (
            f"{lungs[0]} was not found, and the lung model and limits are for both lungs. If drawn, choose its ROI."
        )
        findings.caution("one_lung", message, *questions)
    elif len(lungs) == 1:
        message = (
            f"{lungs[0]} was not found, and one lung is not both lungs. Choose its ROI, or confirm a pneumonectomy."
        )
        findings.caution("one_lung", message, *questions, Question(choice="pneumonectomy"))
    elif lungs or len(glands) == 2:
        message = "No lung or parotid was found among the ROI names, so no model applies. If drawn, choose their ROIs."
        findings.caution("organ_missing", message, *questions)
    elif glands:
        message = f"{glands[0]} was not found, and a missing gland is not 0 Gy. If it is drawn, choose its ROI."
        findings.caution("organ_missing", message, *questions)


def _say_which_lungs(name: str, findings: Findings) -> None:
    if name == "Lungs-PTV":
        findings.caution(
            "lungs_less_ptv",
            "Only Lungs-PTV is drawn. It leaves out the most irradiated lung, so doses and risks read lower than for "
            "Lungs-GTV. Draw both whole lungs.",
        )
    elif name != "Lungs-GTV":
        absent = "GTV or ITV" if name == "Lungs" else "GTV"
        findings.notes.append(f"With no {absent} to take from the whole lungs, {name} stands in for Lungs-GTV.")


def _rivals(anatomy: Anatomy, organ: str) -> str:
    return f"{_quoted(list(anatomy.naming.rivals[organ]))} could each be {organ}. Choose one."


def _quoted(names: list[str]) -> str:
    return " and ".join(f"'{name}'" for name in names)
