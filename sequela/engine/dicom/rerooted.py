"""A structure set that was de-identified apart from its dose, so that their UIDs differ in the root alone."""

from sequela.engine.dicom.findings import Findings
from sequela.engine.dicom.headers import Header

_UNIQUE_DIGITS = 30  # a last component this long is a hash or a UUID, and never the same by chance


def in_frame_of_dose(header: Header, doses: list[Header]) -> Header:
    """Both the study and the frame of reference must show the same change of root, or the header stays as it is."""
    if not header.structure_set or any(dose.frame_of_reference == header.frame_of_reference for dose in doses):
        return header
    for dose in doses:
        change = _change_of_root(header.frame_of_reference, dose.frame_of_reference)
        if change and change == _change_of_root(header.study.uid, dose.study.uid):
            facts = header.structure_set.model_copy(update={"drawn_in": header.frame_of_reference})
            return header.model_copy(update={"frame_of_reference": dose.frame_of_reference, "structure_set": facts})
    return header


def frame_in_file(structure_set: Header) -> str:
    assert structure_set.structure_set
    return structure_set.structure_set.drawn_in or structure_set.frame_of_reference


def caution_if_rerooted(structure_set: Header, findings: Findings) -> None:
    if frame_in_file(structure_set) != structure_set.frame_of_reference:
        findings.caution(
            "frame_rerooted",
            "The structure set's study and frame of reference have the dose's UIDs under another root, as after a "
            "separate de-identification, and were taken to be the same. Check the contours on the CT slice.",
        )


def _change_of_root(ours: str, theirs: str) -> tuple[str, str] | None:
    (our_root, _, our_end), (their_root, _, their_end) = ours.rpartition("."), theirs.rpartition(".")
    return (our_root, their_root) if our_end == their_end and len(our_end) >= _UNIQUE_DIGITS else None
