"""The SR's concepts. The standard has none for dose-volume points or toxicity models, so those are private.

Receivers match on these values: never change the meaning of one.
"""

import re

from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom.sr.coding import Code

from sequela.reports.subject import clipped, one_line

PRIVATE_SCHEME = "99SEQUELA"


def private_scheme() -> CodingSchemeIdentificationItem:
    return CodingSchemeIdentificationItem(PRIVATE_SCHEME, name="Sequela", responsible_organization="Sequela")


def _private(value: str, meaning: str) -> Code:
    return Code(value, PRIVATE_SCHEME, meaning)


GRAY = Code("Gy", "UCUM", "Gy")
PERCENT = Code("%", "UCUM", "%")
CUBIC_CM = Code("cm3", "UCUM", "cm3")
NO_UNITS = Code("1", "UCUM", "no units")

NOT_ATTEMPTED = Code("114007", "DCM", "Measurement not attempted")
COMMENT = Code("121106", "DCM", "Comment")
RISK_ASSESSMENT = _private("RISK", "Radiotherapy toxicity risk assessment")

PLAN = _private("PLAN", "Radiotherapy plan")
FRACTIONS = Code("121386", "DCM", "Number of Fractions Planned")
COURSE_DOSE = _private("COURSE", "Course dose")
EFFECTIVE_COURSE_DOSE = _private("COURSE_EFF", "Effective course dose")
COURSE_DOSE_SOURCE = _private("COURSE_SOURCE", "Source of the course dose")
APPROVAL = _private("APPROVAL", "Plan approval")
REVISION = _private("REVISION", "Report revision")
CAUTION = _private("CAUTION", "Caution")
CHOICE = _private("CHOICE", "Choice made by a person")

PART = _private("PART", "Plan added into this course")
PART_DOSE = _private("PART_DOSE", "Dose of this plan alone")
EFFECTIVE_PART_DOSE = _private("PART_DOSE_EFF", "Effective dose of this plan alone")
PART_FRACTIONS = _private("PART_FRACTIONS", "Fractions of this plan alone")

ORGAN = _private("ORGAN", "Organ at risk")
TARGET = _private("TARGET", "Target volume")
ROIS = _private("ROIS", "Made from ROIs")
VOLUME = Code("118565006", "SCT", "Volume")
COVERAGE = _private("COVERAGE", "Volume inside the dose grid")
GUIDANCE = _private("GUIDANCE", "Published guidance")
WITHHELD = _private("WITHHELD", "Reason for no value")

# A metric -> the start of its private codes, its meaning for physical dose, and its meaning for effective dose.
_METRICS = {
    "Dmean": ("MEAN", "Mean dose", "Mean effective dose"),
    "Dmax": ("MAX", "Maximum dose", "Maximum effective dose"),
    "D95": ("D95", "Dose to 95% of the volume", "Effective dose to 95% of the volume"),
    "fDmean": ("FMEAN", "Ventilation-weighted mean dose", "Ventilation-weighted mean effective dose"),
    "fV20Gy": ("FV20", "Ventilation receiving at least 20 Gy", "Ventilation receiving at least 20 Gy effective dose"),
}
_STANDARD_METRICS = {
    "Dmean": Code("128533", "DCM", "Mean Absorbed Radiation Dose"),
    "Dmax": Code("128531", "DCM", "Maximum Absorbed Radiation Dose"),
}


def metric(name: str, is_effective: bool) -> Code:
    """The standard's codes are for physical dose only."""
    own = _private_metric(name, is_effective)
    return own if is_effective else _STANDARD_METRICS.get(name, own)


def metric_change(name: str, is_effective: bool) -> Code:
    own = _private_metric(name, is_effective)
    return _private(f"{own.value}_CHANGE", f"Change: {own.meaning}")


def unit_of(metric_name: str) -> Code:
    return PERCENT if "V" in metric_name else GRAY


def _private_metric(name: str, is_effective: bool) -> Code:
    """Any other is a VxGy."""
    volume = f"Volume receiving at least {name[1:-2]} Gy"
    value, physical, effective = _METRICS.get(name, (name[:-2], volume, f"{volume} effective dose"))
    return _private(f"{value}_EFF", effective) if is_effective else _private(value, physical)


PREDICTION = _private("PREDICTION", "Toxicity prediction")
ENDPOINT = _private("ENDPOINT", "Endpoint")
OUTCOME = _private("OUTCOME", "Predicted outcome")
LEADING = _private("LEADING", "Leading result for its endpoint")
YES = Code("373066001", "SCT", "Yes")
NO = Code("373067005", "SCT", "No")
CONDITION = _private("CONDITION", "Holds only")
UNKNOWN_FACTOR = _private("UNKNOWN_FACTOR", "Unknown clinical factor")
SPARING = _private("SPARING", "Less dose needed for five points less risk")
INTERVAL = (
    _private("CI95_LOW", "Lower end of the 95% interval"),
    _private("CI95_HIGH", "Upper end of the 95% interval"),
)

# The ends of a range have concepts of their own, so that no receiver takes one for the estimate.
RESULT = {
    "probability": Code("122157", "DCM", "Probability"),
    "score": _private("SCORE", "Score, not a probability"),
    "quantity": _private("QUANTITY", "Predicted quantity"),
}
RANGE = {
    kind: (
        _private(f"{kind.upper()}_LOW", f"Lowest {kind} over the unknown factors"),
        _private(f"{kind.upper()}_HIGH", f"Highest {kind} over the unknown factors"),
    )
    for kind in RESULT
}

# A comparison's groups have findings of their own, so that no receiver takes an alternative for the patient's report.
PLAN_COMPARISON = _private("COMPARISON", "Radiotherapy plan comparison")
COMPARED_PLAN = _private("COMPARED_PLAN", "Plan in a comparison")
COMPARED_RISK = _private("COMPARED_RISK", "Toxicity prediction in a comparison")
COMPARED_ORGAN = _private("COMPARED_ORGAN", "Organ at risk in a comparison")
COMPARED_TARGET = _private("COMPARED_TARGET", "Target volume in a comparison")
PLAN_LETTER = _private("PLAN_LETTER", "Plan; changes are from plan A")
CHANGE = {
    "probability": _private("RISK_CHANGE", "Change in probability, in percentage points"),
    "score": _private("SCORE_CHANGE", "Change in score"),
    "quantity": _private("QUANTITY_CHANGE", "Change in predicted quantity"),
}
CHANGE_RANGE = (
    _private("RISK_CHANGE_LOW", "Lowest change in points over the unknown factors"),
    _private("RISK_CHANGE_HIGH", "Highest change in points over the unknown factors"),
)

# By the start of the TG-263 name.
SITES = {
    "Lung": Code("39607008", "SCT", "Lung"),
    "Heart": Code("80891009", "SCT", "Heart"),
    "Esophagus": Code("32849002", "SCT", "Esophagus"),
    "SpinalCord": Code("2748008", "SCT", "Spinal cord"),
    "Parotid": Code("45289007", "SCT", "Parotid gland"),
    "Glnd_Submand": Code("54019009", "SCT", "Submandibular gland"),
}
SIDES = {"_L": Code("7771000", "SCT", "Left"), "_R": Code("24028007", "SCT", "Right")}


_UCUM_UNITS = ("%", "g", "mg", "ml", "mL", "g/min", "ml/min", "mL/min")


def unit(name: str | None) -> Code:
    """A site's model names its own unit. One that is not known UCUM goes as an annotation, in braces."""
    if not name:
        return NO_UNITS
    if name in _UCUM_UNITS:
        return Code(name, "UCUM", name)
    annotation = re.sub(r"[^A-Za-z0-9/%.]", "_", name)[:14]
    return Code(f"{{{annotation}}}", "UCUM", clipped(one_line(name), 64))
