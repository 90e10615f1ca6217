"""The answer does not depend on arrival order, position, frame order, transfer syntax or the split into beams."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sequela.engine.choices import Choices
from sequela.engine.commissioning import assess_objects, compare
from sequela.engine.dicom.grouping import Clock, group
from sequela.engine.dicom.reading import read_header
from sequela.engine.phantoms import BlockChest, rt_objects, write
from sequela.engine.phantoms.block_chest import FRACTIONS, TOTAL
from sequela.engine.phantoms.forms import FORMS, Expected
from sequela.engine.phantoms.forms.encodings import SYNTAXES, encode
from sequela.engine.phantoms.forms.grids import reverse_frames
from sequela.engine.phantoms.rt_objects import Group
from sequela.engine.phantoms.scan import ORIENTATIONS, Axes, steps

positions = st.sampled_from(list(ORIENTATIONS))
seeds = st.integers(0, 2**32)


def figures(datasets):
    [assessment] = assess_objects(datasets, Choices())
    assert assessment.status == "complete", assessment.reasons
    metrics = "volume_cc", "mean_gy", "max_gy", "d95_gy", "v20_pct"
    found = {(name, metric): getattr(organ, metric) for name, organ in assessment.organs.items() for metric in metrics}
    return found | {one.model: 100 * one.value for one in assessment.predictions if one.value is not None}


def rough_dose(chest):
    """The ramp with noise on top: unlike a ramp, it shows any two voxels that change places."""
    return TOTAL.at(*chest.dose_grid.mesh()) * np.random.default_rng(0).uniform(0.8, 1.2, chest.dose_grid.shape)


@cache
def plain_figures():
    chest = BlockChest()
    return figures(chest.with_doses(rt_objects.dose(chest.scan, chest.plan, chest.dose_grid, rough_dose(chest))))


@given(positions, st.booleans(), st.lists(st.sampled_from(list(SYNTAXES.values())), min_size=4, max_size=4))
def test_position_frame_order_and_syntax_change_nothing(position, descending, syntaxes):
    chest = BlockChest(position=position)
    dose = rt_objects.dose(chest.scan, chest.plan, chest.dose_grid, rough_dose(chest))
    if descending:
        reverse_frames(dose)
    syntax_of = dict(zip(("CT", "RTSTRUCT", "RTPLAN", "RTDOSE"), syntaxes, strict=True))

    found = figures([encode(dataset, syntax_of[dataset.Modality]) for dataset in chest.with_doses(dose)])

    assert found == pytest.approx(plain_figures(), rel=1e-6)


@given(
    cuts=st.sets(st.integers(1, FRACTIONS - 1), max_size=2),
    beam_count=st.integers(1, 5),
    summation=st.sampled_from(["BEAM", "BEAM_SESSION"]),
    seed=seeds,
)
def test_the_split_into_groups_beams_and_files_changes_nothing(cuts, beam_count, summation, seed):
    random = np.random.default_rng(seed)
    counts = np.diff([0, *sorted(cuts), FRACTIONS]).tolist()
    groups = [Group(count, {10 * n + beam: 0 for beam in range(1, beam_count + 1)}) for n, count in enumerate(counts)]
    chest = BlockChest(groups=tuple(groups))
    doses = []
    for number, one in enumerate(groups, 1):
        whole = rough_dose(chest) / FRACTIONS * (one.fractions if summation == "BEAM" else 1)
        files = np.array_split(random.permutation(list(one.gantry_deg)), random.integers(1, beam_count + 1))
        shares = random.uniform(0.1, 1, (len(files), *whole.shape))
        for beams, share in zip(files, shares / shares.sum(axis=0), strict=True):
            part = whole * share
            doses.append(
                rt_objects.dose(chest.scan, chest.plan, chest.dose_grid, part, summation, number, beams.tolist())
            )

    # Each file rounds its dose to 16 bits.
    assert figures(chest.with_doses(*doses)) == pytest.approx(plain_figures(), rel=1e-3)


@given(positions, st.tuples(st.floats(2, 10), st.floats(2, 10)), seeds)
def test_any_dose_grid_that_covers_the_organs_gives_the_analytic_answer(position, pixel_mm, seed):
    random = np.random.default_rng(seed)
    x, y = (steps(round(random.uniform(-145, -130), 2), 130, round(step, 2)) for step in pixel_mm)
    z = np.round(-110 + np.r_[0, np.cumsum(random.uniform(2, 9, 110))], 2)
    chest = replace(BlockChest(position=position), dose_grid=Axes(x, y, z[z < 115]))

    checks = compare(assess_objects(chest.datasets, Choices()), Expected())

    assert [check for check in checks if not check.passed] == []


@pytest.mark.parametrize(
    "name",
    [
        "Plan dose",
        "Beam doses of two groups",
        "Beam doses beside an all-zero total",
        "Beam doses beside an all-zero plan dose",
        "Session doses of two groups",
        "A second CT series in the same frame",
    ],
)
def test_in_any_order_a_plan_is_ready_once_its_inputs_are_in_and_never_before(name, tmp_path):
    headers = [read_header(path, str(path)) for path in write(FORMS[name].datasets(), tmp_path)]
    [offline] = group(headers)
    needed = {header.uid for header in offline.manifest.headers}

    @settings(max_examples=10)
    @given(st.permutations(headers))
    def arrive(order):
        # One object a second, and a look half a second later: past the settling time, short of any fallback.
        arrived = []
        for second, header in enumerate(order):
            arrived.append(header.model_copy(update={"received_at": second}))
            plans = group(arrived, clock=Clock(now=second + 0.5, settle_s=0.1, link_wait_s=1000))
            is_complete = needed <= {one.uid for one in arrived}
            assert [plan.manifest.digest for plan in plans if plan.manifest] == [offline.manifest.digest] * is_complete
            assert not any(plan.state == "held" for plan in plans)

    arrive()


@pytest.mark.parametrize(
    ("name", "code"),
    [("Beam doses beside an all-zero plan dose", "dose_all_zero"), ("Session dose", "fractions_unknown")],
)
def test_a_dose_that_needs_the_rest_of_its_export_is_held_only_once_that_is_overdue(name, code, tmp_path):
    first = next(dataset for dataset in FORMS[name].datasets() if dataset.Modality == "RTDOSE")
    headers = [read_header(path, str(path)) for path in write([first], tmp_path)]
    [early], [late] = (group(headers, clock=Clock(now=now)) for now in (59, 61))
    assert (early.state, early.recheck_at) == ("waiting", 60)
    assert (late.state, late.reasons[0].code) == ("held", code)
