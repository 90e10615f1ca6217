"""Whether a plan's measured dose can be that of its course: beside its prescription, or with none beside any course."""

from sequela.engine.assessment import Question
from sequela.engine.dicom.dose_terms import SCALE_UNUSED, facts
from sequela.engine.dicom.findings import Findings
from sequela.engine.dicom.manifest import Manifest
from sequela.engine.errors import Hold

_STEREOTACTIC_GY = 5  # a fraction
_CAUTION_SHARE, _HOLD_FACTOR = 0.15, 2
_STEREOTACTIC_HOT_SHARE = 0.5
_LEAST_FRACTION_GY = 0.25  # benign disease gets 0.5
_MOST_COURSE_GY = 200
_CONFIRM = Question(choice="dose_confirmed")


def prescription_gy(manifest: Manifest) -> float | None:
    """A sum of plans has none: theirs may be for different targets, or each for the whole course."""
    named = {uid for term in manifest.doses for uid in facts(term.header).plan_uids}
    if manifest.parts or len(manifest.plans) != 1 or len(named) > 1:
        return None
    return manifest.plans[0].plan.prescription_gy if manifest.plans[0].plan else None


def misses_targets(hottest: str, median_gy: float, d2cc_gy: float, manifest: Manifest, findings: Findings) -> bool:
    """Whether even the hottest target lies outside the treated volume: it is another plan's, or the dose is shifted."""
    prescribed_gy = prescription_gy(manifest)
    if _is_brachytherapy(manifest) or median_gy * _HOLD_FACTOR >= min(d2cc_gy, prescribed_gy or d2cc_gy):
        return False
    message = (
        f"The dose misses every target: D2cc is {_gy(d2cc_gy)}, but the highest median is {_gy(median_gy)}, in "
        f"{hottest}. The targets may be another plan's, or the dose may be out of place."
    )
    if manifest.choices.dose_confirmed:
        findings.notes.append(message)
    elif prescribed_gy:
        raise Hold("targets_missed", f"{message} Check the export, or confirm this dose.", _CONFIRM)
    else:
        findings.caution("targets_missed", f"{message} Check the picture.")
    return True


def check_level(found_gy: float, source: str, manifest: Manifest, findings: Findings) -> None:
    if prescribed_gy := prescription_gy(manifest):
        ratio = found_gy / prescribed_gy
        is_stereotactic = manifest.fractions and prescribed_gy / manifest.fractions >= _STEREOTACTIC_GY
        if 1 - _CAUTION_SHARE <= ratio <= 1 + (_STEREOTACTIC_HOT_SHARE if is_stereotactic else _CAUTION_SHARE):
            return
        code, is_low, is_far = "prescription_differs", ratio < 1, not 1 / _HOLD_FACTOR <= ratio <= _HOLD_FACTOR
        message = f"The plan prescribes {prescribed_gy:.4g} Gy, but the {source} is {_gy(found_gy)}."
    else:
        fractions = manifest.fractions or 1
        code, is_low, is_far = "dose_implausible", fractions > 1 and found_gy / fractions < _LEAST_FRACTION_GY, True
        if manifest.parts or _is_brachytherapy(manifest) or not (is_low or found_gy > _MOST_COURSE_GY):
            return
        over = f" over {fractions} fractions" * is_low
        message = f"The {source} is {_gy(found_gy)}{over}, far {'below' if is_low else 'above'} any usual course."

    if manifest.choices.dose_confirmed:
        findings.notes.append(message)
    elif is_far:
        raise _hold(code, message, is_low, manifest)
    else:
        findings.caution(code, f"{message} Check that the dose is the whole of this plan.")


def _hold(code: str, message: str, is_low: bool, manifest: Manifest) -> Hold:
    if any(facts(term.header).units != "GY" for term in manifest.doses):
        advice = "Check the dose scale: for a file in percent it is a hundredth of the prescription."
        return Hold(code, f"{message} {advice} Or confirm this dose.", Question(choice="dose_scale_gy"), _CONFIRM)
    cause = "hold one fraction or one beam" if is_low else "be in cGy, or hold more than this plan"
    unused = f" {SCALE_UNUSED}" * (SCALE_UNUSED in manifest.notes)
    advice = "Export the whole plan's dose, or confirm this one."
    return Hold(code, f"{message}{unused} The file may {cause}. {advice}", _CONFIRM)


def _is_brachytherapy(manifest: Manifest) -> bool:
    """Its dose has no upper bound beside a source."""
    return any("BRACHY" in plan.plan.radiation for plan in manifest.plans if plan.plan)


def _gy(dose_gy: float) -> str:
    return f"{dose_gy:,.0f} Gy" if dose_gy >= 100 else f"{dose_gy:.3g} Gy"
