"""Kinds of plan, and prescriptions that no conventional model fits or that disagree with the dose."""

from dataclasses import replace

from pydicom import Dataset
from pydicom.uid import UID, RTIonPlanStorage

from sequela.engine.choices import Choices
from sequela.engine.phantoms.block_chest import FRACTIONS, PRESCRIPTION_GY, TOTAL, BlockChest, answers
from sequela.engine.phantoms.forms.form import Expected, Form, Objects, edited, stopped, varied
from sequela.engine.phantoms.rt_objects import Group
from sequela.engine.phantoms.scan import item

VARIAN_PLAN = UID("1.2.246.352.70.1.70")


def _of_class(chest: BlockChest, sop_class: UID) -> Objects:
    chest.plan.SOPClassUID = chest.plan.file_meta.MediaStorageSOPClassUID = sop_class
    return chest.datasets


def _proton_plan(chest: BlockChest) -> Objects:
    chest.plan.IonBeamSequence = [_proton_beam(beam) for beam in chest.plan.BeamSequence]
    del chest.plan.BeamSequence
    return _of_class(chest, RTIonPlanStorage)


def _proton_beam(beam: Dataset) -> Dataset:
    start, end = beam.ControlPointSequence
    del beam.ControlPointSequence, beam.BeamLimitingDeviceSequence, start.BeamLimitingDevicePositionSequence
    del start.TableTopEccentricAngle, start.TableTopEccentricRotationDirection
    start.NominalBeamEnergy = 150
    for angle in "GantryPitch", "TableTopPitch", "TableTopRoll":
        start.update({f"{angle}Angle": 0.0, f"{angle}RotationDirection": "NONE"})
    start.SnoutPosition = None
    beam.update(
        item(
            RadiationType="PROTON",
            ScanMode="NONE",
            PrimaryDosimeterUnit="MU",
            PatientSupportType="TABLE",
            VirtualSourceAxisDistances=[2000.0, 2000.0],
            NumberOfRangeShifters=0,
            NumberOfLateralSpreadingDevices=0,
            NumberOfRangeModulators=0,
            IonControlPointSequence=[start, end],
        )
    )
    return beam


def _outside_the_models(name: str, dose_gy: float, fractions: int) -> Form:
    dose = TOTAL * (dose_gy / PRESCRIPTION_GY)
    build = varied(dose_gy=dose, prescription_gy=dose_gy, groups=(Group(fractions, {1: 0}),))
    return Form(name, build, Expected(organs=answers(deliveries=[(dose, fractions)]), risks="none"))


def _child(chest: BlockChest) -> Objects:
    return replace(chest, patient=replace(chest.patient, birth_date="20150601")).datasets


FORMS = (
    Form("Varian's private plan class", lambda chest: _of_class(chest, VARIAN_PLAN)),
    Form("Proton plan", _proton_plan, Expected("cautions", ("physical_only",), risks="none")),
    *(
        Form(f"Plan intent {intent}", edited("RTPLAN", PlanIntent=intent), stopped("ignored", "qa_plan"))
        for intent in ("VERIFICATION", "MACHINE_QA", "SERVICE")
    ),
    Form("Rejected plan", edited("RTPLAN", ApprovalStatus="REJECTED"), stopped("ignored", "plan_rejected")),
    Form(
        "No plan",
        lambda chest: chest.without(chest.plan),
        Expected("cautions", ("structure_set_matched_by_frame",), risks="conditional"),
    ),
    Form(
        "No plan, fractions entered",
        lambda chest: chest.without(chest.plan),
        Expected("cautions", ("structure_set_matched_by_frame",)),
        lambda chest: Choices(fractions=FRACTIONS),
    ),
    Form(
        "Dose 20% under the prescription", varied(prescription_gy=75), Expected("cautions", ("prescription_differs",))
    ),
    Form(
        "One fraction's dose called the plan's",
        varied(dose_gy=TOTAL * (1 / FRACTIONS)),
        stopped("held", "prescription_differs"),
    ),
    _outside_the_models("Stereotactic course, 54 Gy in 3", 54, 3),
    _outside_the_models("Boost alone, 16 Gy in 8", 16, 8),
    Form("A child's plan", _child, Expected(risks="none")),
)
