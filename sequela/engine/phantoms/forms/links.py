"""Objects that are absent, repeated or wrongly linked. The outcomes are those once nothing more will arrive."""

from copy import deepcopy
from dataclasses import replace

from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian

from sequela.engine.choices import Choices
from sequela.engine.phantoms.block_chest import ORGANS, TOTAL, BlockChest
from sequela.engine.phantoms.forms.encodings import encode
from sequela.engine.phantoms.forms.form import Expected, Form, Objects, edited, stopped

OTHER_UID = "2.25.1234567890"


def _give_new_uids(chest: BlockChest, *datasets: Dataset) -> None:
    """As a de-identifier does that leaves the references alone."""
    for dataset in datasets:
        dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = chest.scan.uid(dataset.SOPInstanceUID)
        dataset.SeriesInstanceUID = chest.scan.uid(dataset.SeriesInstanceUID)


def _slice_references_lost(chest: BlockChest) -> Objects:
    datasets = chest.datasets
    _give_new_uids(chest, *chest.ct)
    return datasets


def _no_reference_resolves(chest: BlockChest) -> Objects:
    datasets = chest.datasets
    _give_new_uids(chest, *datasets)
    return datasets


def _second_structure_set(chest: BlockChest) -> Objects:
    other = replace(chest, organs=ORGANS | {"Lung_L": ORGANS["Heart"]})
    return *chest.datasets, other.structure_set_named("Draft")


def _two_candidates(chest: BlockChest) -> Objects:
    return [dataset for dataset in _second_structure_set(chest) if dataset.Modality != "RTPLAN"]


def _structure_set_replaced(chest: BlockChest) -> Objects:
    return *chest.without(chest.structure_set), chest.structure_set_named("Earlier")


def _second_ct_series(chest: BlockChest) -> Objects:
    other = replace(chest, lungs=())
    _give_new_uids(chest, *other.ct)
    return *other.ct, *chest.datasets


def _sent_twice(chest: BlockChest) -> Objects:
    again = deepcopy([chest.dose, chest.plan, chest.structure_set, chest.ct[5]])
    return *chest.datasets, *(encode(dataset, ImplicitVRLittleEndian) for dataset in again)


def _dose_changed_under_its_uid(chest: BlockChest) -> Objects:
    changed = deepcopy(chest.dose)
    changed.DoseGridScaling = round(changed.DoseGridScaling * 0.9, 9)
    return *chest.datasets, changed


FORMS = (
    Form("Structure set in another study", edited("RTSTRUCT", StudyInstanceUID=OTHER_UID)),
    Form(
        "Slice references that do not resolve", _slice_references_lost, Expected("cautions", ("ct_matched_by_frame",))
    ),
    Form(
        "No reference resolves",
        _no_reference_resolves,
        Expected(
            "cautions",
            ("ct_matched_by_frame", "plan_matched_by_frame", "structure_set_unconfirmed"),
            needs_confirmation=True,
        ),
    ),
    Form("A second structure set that no plan names", _second_structure_set),
    Form("A second CT series in the same frame", _second_ct_series),
    Form("Two candidate structure sets", _two_candidates, stopped("held", "structure_set_ambiguous")),
    Form(
        "Two candidate structure sets, one chosen",
        _two_candidates,
        Expected(risks="conditional"),
        lambda chest: Choices(structure_set_uid=chest.structure_set.SOPInstanceUID),
    ),
    Form(
        "Plan names an absent structure set",
        _structure_set_replaced,
        Expected("cautions", ("structure_set_unconfirmed",), needs_confirmation=True),
    ),
    Form(
        "No structure set",
        lambda chest: chest.without(chest.structure_set),
        stopped("waiting", "structure_set_missing"),
    ),
    Form("No CT", lambda chest: chest.without(*chest.ct), Expected("cautions", ("ct_missing",))),
    Form("Part of the CT", lambda chest: chest.without(*chest.ct[8:14]), Expected("cautions", ("ct_slices_missing",))),
    Form("Objects sent twice, in two syntaxes", _sent_twice),
    Form("One UID with two contents", _dose_changed_under_its_uid, stopped("held", "uid_conflict")),
    Form(
        "Two different doses of one plan",
        lambda chest: (*chest.datasets, chest.dose_of(TOTAL * 0.9)),
        stopped("held", "dose_overlap"),
    ),
    Form(
        "Structure set of another patient",
        edited("RTSTRUCT", PatientID="PHANTOM-OTHER"),
        stopped("held", "patient_mismatch"),
    ),
    Form("CT of another patient", edited("CT", PatientID="PHANTOM-OTHER"), stopped("held", "patient_mismatch")),
    Form(
        "Dose in another frame of reference",
        edited("RTDOSE", FrameOfReferenceUID=OTHER_UID),
        stopped("held", "frame_mismatch"),
    ),
    Form(
        "CT in another frame of reference",
        edited("CT", FrameOfReferenceUID=OTHER_UID),
        stopped("held", "frame_mismatch"),
    ),
)
