"""What a dose file stands for: the plan, a fraction group, a beam or one session, in Gy or not."""

from dataclasses import replace

from pydicom import Dataset

from sequela.engine.choices import Choices
from sequela.engine.phantoms import rt_objects
from sequela.engine.phantoms.analytic import Ramp
from sequela.engine.phantoms.block_chest import BEAMS, FRACTIONS, PRESCRIPTION_GY, TOTAL, BlockChest, answers
from sequela.engine.phantoms.forms.form import Build, Expected, Form, Objects, edited, stopped, varied
from sequela.engine.phantoms.rt_objects import Group
from sequela.engine.phantoms.scan import Axes, item, reference, steps

TWO_GROUPS = (Group(22, {1: 270, 2: 180, 3: 0}), Group(8, {4: 270, 5: 180, 6: 0}))
UNLIKE_GROUPS = ((TOTAL * 0.68, 22), (TOTAL * 0.32, 8))
HEAVY_BOOST = ((TOTAL * 0.56, 22), (TOTAL * 0.44, 8))  # 2 Gy a fraction on average, but 3.3 Gy in the boost
UNKNOWN_FRACTIONS = (Group(None, {1: 270, 2: 180, 3: 0}),)


def split(chest: BlockChest, summation: str) -> list[Dataset]:
    """A dose for each group or beam. Every fraction is the same, so every split has the same physical and EQD2 sum."""
    doses = []
    for number, group in enumerate(chest.groups, 1):
        share = (1 if summation.endswith("SESSION") else group.fractions or FRACTIONS) / FRACTIONS
        if summation.startswith("FRACTION"):
            doses.append(chest.dose_of(TOTAL * share, summation, number))
        else:
            beams = zip(group.gantry_deg, BEAMS.values(), strict=True)
            doses += [chest.dose_of(dose * share, summation, number, beam) for beam, dose in beams]
    return doses


def _split(summation: str, groups: tuple[Group, ...] = (), less: int = 0, plan: bool = True) -> Build:
    def build(chest: BlockChest) -> Objects:
        chest = replace(chest, groups=groups or chest.groups)
        doses = split(chest, summation)[less:]
        return chest.with_doses(*doses) if plan else (*chest.ct, chest.structure_set, *doses)

    return build


def _unlike_groups(deliveries: tuple[tuple[Ramp, int], ...]) -> Build:
    def build(chest: BlockChest) -> Objects:
        chest = replace(chest, groups=TWO_GROUPS)
        return chest.with_doses(*(chest.dose_of(dose, "FRACTION", n) for n, (dose, _) in enumerate(deliveries, 1)))

    return build


def _first_two_beams(chest: BlockChest) -> Dataset:
    return chest.dose_of(BEAMS[1] + BEAMS[2], "BEAM", 1, 1, 2)


def _beams_on_their_own_grids(chest: BlockChest) -> Objects:
    other = replace(chest, dose_grid=Axes(steps(-140, 140, 5), steps(-90, 90, 9), steps(-111, 110, 6)))
    return chest.with_doses(_first_two_beams(chest), split(other, "BEAM")[2])


def _with_imaging_beams(chest: BlockChest) -> Objects:
    doses = split(chest, "BEAM")
    imaged = chest.plan_named("Blocks", PRESCRIPTION_GY, Group(FRACTIONS, {1: 270, 2: 180, 3: 0, 4: 0, 5: 90}))
    imaged.BeamSequence[3].TreatmentDeliveryType = "SETUP"
    imaged.BeamSequence[4].TreatmentDeliveryType = "OPEN_PORTFILM"
    chest.plan.BeamSequence, chest.plan.FractionGroupSequence = imaged.BeamSequence, imaged.FractionGroupSequence
    return chest.with_doses(*doses)


def _multi_plan(*parts: tuple[float, int]) -> Build:
    def build(chest: BlockChest) -> Objects:
        plans = [chest.plan_named(f"Part {n}", gy, Group(count, {1: 0})) for n, (gy, count) in enumerate(parts, 1)]
        chest.dose.DoseSummationType = "MULTI_PLAN"
        chest.dose.ReferencedRTPlanSequence = [reference(plan) for plan in plans]
        return *chest.without(chest.plan), *plans

    return build


def _control_point(chest: BlockChest) -> Objects:
    dose = chest.dose_of(BEAMS[1], "CONTROL_POINT", 1, 1)
    beam = dose.ReferencedRTPlanSequence[0].ReferencedFractionGroupSequence[0].ReferencedBeamSequence[0]
    beam.ReferencedControlPointSequence = [item(ReferencedStartControlPointIndex=0, ReferencedStopControlPointIndex=1)]
    return chest.with_doses(dose)


def _relative(chest: BlockChest) -> Objects:
    dose = chest.dose_of(TOTAL * (1 / PRESCRIPTION_GY))
    dose.DoseUnits = "RELATIVE"
    return chest.with_doses(dose)


def _wide_pixels(chest: BlockChest) -> Objects:
    values = TOTAL.at(*chest.dose_grid.mesh())
    return chest.with_doses(rt_objects.dose(chest.scan, chest.plan, chest.dose_grid, values, bits=32))


def _no_pixels(chest: BlockChest) -> Objects:
    del chest.dose.PixelData
    return chest.datasets


FORMS = (
    Form("Plan dose", varied()),
    Form("Plan dose in 32 bits", _wide_pixels),
    Form("Plan dose beside its beam doses", lambda chest: chest.with_doses(chest.dose, *split(chest, "BEAM"))),
    Form("One fraction group", _split("FRACTION")),
    Form(
        "One fraction group, no plan",
        _split("FRACTION", plan=False),
        Expected("cautions", ("dose_may_be_partial", "structure_set_matched_by_frame"), risks="conditional"),
    ),
    Form("Two fraction groups", _split("FRACTION", TWO_GROUPS)),
    Form(
        "One of two fraction groups",
        _split("FRACTION", TWO_GROUPS, less=1),
        stopped("waiting", "fraction_group_dose_missing"),
    ),
    Form(
        "Groups with different fraction sizes",
        _unlike_groups(UNLIKE_GROUPS),
        Expected(organs=answers(deliveries=UNLIKE_GROUPS)),
    ),
    Form(
        "One group's fractions too large for the models",
        _unlike_groups(HEAVY_BOOST),
        Expected(organs=answers(deliveries=HEAVY_BOOST), risks="none"),
    ),
    Form("Beam doses", _split("BEAM")),
    Form("Beam doses of two groups", _split("BEAM", TWO_GROUPS)),
    Form("Two beams in one file", lambda chest: chest.with_doses(_first_two_beams(chest), split(chest, "BEAM")[2])),
    Form("Beam doses on different grids", _beams_on_their_own_grids),
    Form("Setup and port-film beams with no dose", _with_imaging_beams),
    Form(
        "Beam doses beside an all-zero total",
        lambda chest: chest.with_doses(chest.dose_of(TOTAL * 0, "BEAM", 1, 1, 2, 3), *split(chest, "BEAM")),
    ),
    Form(
        "Beam doses beside an all-zero plan dose",
        lambda chest: chest.with_doses(chest.dose_of(TOTAL * 0), *split(chest, "BEAM")),
    ),
    Form("A beam dose missing", _split("BEAM", less=1), stopped("waiting", "beam_dose_missing")),
    Form("Beam doses, no plan", _split("BEAM", plan=False), stopped("waiting", "plan_missing")),
    Form(
        "A beam in two files",
        lambda chest: chest.with_doses(_first_two_beams(chest), *split(chest, "BEAM")[1:]),
        stopped("held", "dose_overlap"),
    ),
    Form("Session dose", _split("FRACTION_SESSION")),
    Form("Session dose, no plan", _split("FRACTION_SESSION", plan=False), stopped("held", "fractions_unknown")),
    Form("Session doses of two groups", _split("FRACTION_SESSION", TWO_GROUPS)),
    Form(
        "Session dose of one of two groups",
        _split("FRACTION_SESSION", TWO_GROUPS, less=1),
        stopped("waiting", "fraction_group_dose_missing"),
    ),
    Form("Session doses of the beams of two groups", _split("BEAM_SESSION", TWO_GROUPS)),
    Form("A beam's session dose missing", _split("BEAM_SESSION", less=1), stopped("waiting", "beam_dose_missing")),
    Form(
        "Session dose, fractions unknown",
        _split("FRACTION_SESSION", UNKNOWN_FRACTIONS),
        stopped("held", "fractions_unknown"),
    ),
    Form(
        "Session dose, fractions entered",
        _split("FRACTION_SESSION", UNKNOWN_FRACTIONS),
        choices=lambda chest: Choices(fractions=FRACTIONS),
    ),
    Form("Sum of plans with one fractionation", _multi_plan((30, 15), (30, 15))),
    Form(
        "Sum of plans with two fractionations",
        _multi_plan((45, 25), (15, 5)),
        Expected("cautions", ("physical_only",), risks="none"),
    ),
    Form("Control point dose", _control_point, stopped("held", "dose_summation_unsupported")),
    Form("Dose of type ERROR", edited("RTDOSE", DoseType="ERROR"), stopped("held", "dose_type_error")),
    Form("Dose with no pixel data", _no_pixels, stopped("held", "dose_no_pixels")),
    Form(
        "Effective dose", edited("RTDOSE", DoseType="EFFECTIVE"), Expected("cautions", ("physical_only",), risks="none")
    ),
    Form("Relative dose", _relative, stopped("held", "dose_relative")),
    Form("Relative dose, scale entered", _relative, choices=lambda chest: Choices(dose_scale_gy=PRESCRIPTION_GY)),
)
