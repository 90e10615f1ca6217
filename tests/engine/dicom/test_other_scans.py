"""4DCT phases and repeat scans, as grouping finds them."""

import io
from copy import deepcopy

import pytest
from pydicom import dcmwrite

from sequela.engine.dicom.breathing import phase_named, projection_named
from sequela.engine.dicom.grouping import Clock, group
from sequela.engine.dicom.reading import read_header
from sequela.engine.phantoms import TINY_MM, HeadNeck, Thorax

AT_FRACTION_10 = {"repeat_ct_fraction": "10"}


def headers(datasets, received_at=0.0):
    found = []
    for dataset in datasets:
        dcmwrite(file := io.BytesIO(), dataset, enforce_file_format=True)
        file.seek(0)
        found.append(read_header(file, dataset.SOPInstanceUID, received_at))
    return found


def manifest(found):
    (plan,) = group(found)
    return plan.manifest


@pytest.fixture(scope="module")
def four_d():
    return Thorax(voxel_mm=TINY_MM).four_d(phases=4)


@pytest.fixture(scope="module")
def neck():
    phantom = HeadNeck(voxel_mm=TINY_MM)
    return headers(phantom.export().datasets), headers(phantom.repeat_scan().datasets)


@pytest.mark.parametrize(
    ("description", "percent"),
    [
        ("Thorax 4D, Gated, 50.0%", 50),
        ("T=30%,PR=28% -> 33%", 30),
        ("CT_RP_70", 70),
        ("Lung T00", 0),
        ("Phase 20", 20),
        ("Resp 3.0 B30f 100% In", 0),
        ("Resp 3.0 B30f 0% Ex", 50),
        ("Resp 3.0 B30f 50% Ex", 25),
        ("Resp 3.0 B30f 50% In", 75),
        ("Chest ASIR 40%", None),
        ("4D 0-90%", None),
        ("Spine T12", None),
        ("CT 2.5 mm", None),
    ],
)
def test_a_description_gives_the_phase(description, percent):
    assert phase_named(description) == percent


@pytest.mark.parametrize(
    ("description", "kind"),
    [("CT_Ave", "average"), ("AVG 0-90%", "average"), ("t-MIP", "maximum"), ("MinIP", "minimum"), ("Wave", None)],
)
def test_a_description_gives_the_projection(description, kind):
    assert projection_named(description) == kind


def test_the_phases_join_a_plan_made_on_their_average(four_d):
    found = manifest(headers(four_d.datasets))
    assert found.ct[0].slice.projection == "average"
    assert {phase.percent: [image.uid for image in phase.ct] for phase in found.phases} == {
        percent: [image.SOPInstanceUID for image in series] for percent, series in four_d.phases.items()
    }
    assert not found.cautions


def test_phases_in_one_series_are_told_apart_by_the_standard_attribute(four_d):
    images = []
    for percent, series in deepcopy(four_d.phases).items():
        for image in series:
            image.SeriesInstanceUID, image.SeriesDescription = "2.25.1", "Respiratory"
            image.NominalPercentageOfRespiratoryPhase = percent
            images.append(image)
    assert [phase.percent for phase in manifest(headers([*four_d.export.datasets, *images])).phases] == [0, 25, 50, 75]


def test_part_of_a_cycle_changes_nothing(four_d):
    whole, plain = headers(four_d.datasets), manifest(headers(four_d.export.datasets))
    assert manifest(whole).digest != plain.digest
    for absent in 1, len(four_d.phases[75]):
        assert manifest(whole[:-absent]) == plain


def test_a_plan_waits_while_phases_still_arrive(four_d):
    found = headers(four_d.export.datasets) + headers(four_d.datasets[len(four_d.export.datasets) :], received_at=100)
    assert [group(found, clock=Clock(now))[0].state for now in (101, 104)] == ["waiting", "ready"]


def test_a_later_ct_with_parotids_is_offered_but_is_no_input_until_its_fraction_is_given(neck):
    planned, repeated = neck
    before, after = manifest(planned), manifest(planned + repeated)
    (offered,) = after.repeat_scans
    assert set(offered.headers) == set(repeated)
    assert after.headers == before.headers
    assert any("repeat_ct_fraction" in note for note in after.notes)
    assert after.digest_with({}) == before.digest_with({})
    assert after.digest_with(AT_FRACTION_10) != before.digest_with(AT_FRACTION_10)


def test_an_incomplete_or_earlier_scan_is_not_offered(neck):
    planned, repeated = neck
    earlier = [header.model_copy(update={"date": "20230101"}) for header in repeated]
    for others in repeated[:-1], repeated[1:], earlier:
        assert manifest(planned + others).repeat_scans == ()


def test_the_date_picks_one_of_several_scans(neck):
    planned, repeated = neck
    third = headers(HeadNeck(voxel_mm=TINY_MM).repeat_scan(shrinkage=0.3).datasets)
    found = manifest(planned + repeated + [header.model_copy(update={"date": "20240205"}) for header in third])
    dated = AT_FRACTION_10 | {"repeat_ct_date": "20240122"}
    assert len(found.repeat_scans_meant(AT_FRACTION_10)) == 2
    assert found.digest_with(dated) == manifest(planned + repeated).digest_with(dated)
