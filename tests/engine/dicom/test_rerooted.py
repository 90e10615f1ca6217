import pytest

from sequela.engine.choices import Choices
from sequela.engine.commissioning import assess_objects
from sequela.engine.phantoms import BlockChest


def under(root, uid):
    return f"{root}.{uid.rpartition('.')[2]}"


@pytest.mark.parametrize(
    ("frame_root", "study_root", "outcome"),
    [("1.2.3", "1.2.3", "frame_rerooted"), ("1.2.3", "1.2.4", "frame_mismatch"), ("1.2.3", "2.25", "frame_mismatch")],
)
def test_a_frame_is_the_same_only_if_the_study_moved_to_the_same_root(frame_root, study_root, outcome):
    chest = BlockChest()
    contours, frame = chest.structure_set, under(frame_root, chest.dose.FrameOfReferenceUID)
    contours.StudyInstanceUID = under(study_root, contours.StudyInstanceUID)
    contours.ReferencedFrameOfReferenceSequence[0].FrameOfReferenceUID = frame
    for roi in contours.StructureSetROISequence:
        roi.ReferencedFrameOfReferenceUID = frame
    [assessment] = assess_objects(chest.datasets, Choices())
    assert [reason.code for reason in assessment.reasons] == [outcome]
