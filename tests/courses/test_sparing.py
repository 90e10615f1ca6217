"""The dose that five points of risk would take, against the published equations solved by hand."""

import math
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from sequela.engine.assessment import DoseResponse
from sequela.engine.phantoms import TINY_MM, BlockChest, HeadNeck
from sequela.engine.sparing import sparing
from sequela.reports import wording
from sequela.reports.identity import ReportIdentity
from sequela.reports.pdf import render_pdf
from sequela.reports.sr import structured_report
from tests.courses.plans import assessed, grouped, number, pdf_text, prediction, sr_groups


def quantec(plan_gy, low=0.0, high=0.0):
    def curve(effect):
        return tuple((gy, expit(-3.87 + 0.126 * gy + effect)) for gy in np.linspace(0, 80, 81))

    return DoseResponse(axis="Mean dose of Lungs", plan_gy=plan_gy, lowest=curve(low), highest=curve(high))


def test_at_20_gy_quantec_needs_2_7_gy_less():
    found = sparing(quantec(20))
    assert found.less_gy == pytest.approx(20 - (math.log(0.1559 / 0.8441) + 3.87) / 0.126, abs=0.005)
    assert (
        wording.sparing(found)
        == "The risk would be 5 points lower with the mean dose of Lungs at 17.3\xa0Gy (2.7\xa0Gy less)."
    )


@pytest.mark.parametrize("plan_gy", [0, 4, 10])
def test_no_dose_buys_five_points_near_the_curves_floor(plan_gy):
    """At 10 Gy the risk is 6.9%, but the model gives 2.0% at 0 Gy."""
    found = sparing(quantec(plan_gy))
    assert (found.less_gy, found.depends_on_factors) == (None, False)
    assert "not even 0" in wording.sparing(found)


def test_with_unknown_factors_it_may_hold_for_some_patients_only():
    found = sparing(quantec(8, high=2))
    assert (found.less_gy, found.depends_on_factors) == (None, True)
    assert "depends on the unknown factors" in wording.sparing(found)


@given(st.floats(12, 50), st.floats(0.01, 3), st.floats(0, 1))
def test_the_dose_is_enough_whatever_the_unknown_factors_are(plan_gy, most, share):
    less_gy = sparing(quantec(plan_gy, high=most)).less_gy

    def gain(effect):
        return expit(-3.87 + 0.126 * plan_gy + effect) - expit(-3.87 + 0.126 * (plan_gy - less_gy) + effect)

    assert gain(share * most) > 0.05 - 1e-9
    assert min(gain(0), gain(most)) == pytest.approx(0.05)


def test_page_one_and_the_sr_give_it(tmp_path, program):
    [plan] = assessed(grouped(tmp_path, BlockChest().datasets))
    risk = prediction(plan, "lung-quantec-2010")
    less_gy = (logit(risk.value) - logit(risk.value - 0.05)) / 0.126
    identity = ReportIdentity.new(plan)
    assert f"({less_gy:.1f} Gy less)" in pdf_text(program, render_pdf(plan, identity))
    in_sr = sr_groups(structured_report(plan, identity))["Pneumonitis, QUANTEC 2010"]["SPARING"]
    assert number(in_sr) == pytest.approx(less_gy, abs=0.001)

    lkb = prediction(plan, "lung-seppenwoolde-2003")
    lower_gy = NormalDist(30.8, 0.37 * 30.8).inv_cdf(lkb.value - 0.05)
    assert lkb.sparing.plan_gy - lkb.sparing.less_gy == pytest.approx(lower_gy, abs=0.01)


def test_several_glands_are_spared_in_step(tmp_path):
    datasets = HeadNeck(voxel_mm=TINY_MM).export().datasets
    [plan] = assessed(grouped(tmp_path, datasets), clinical={"baseline_dry_mouth": "none"})
    risk = prediction(plan, "xerostomia-lipp-2.2")
    share = 1 - risk.sparing.less_gy / risk.sparing.plan_gy
    left, right, below = (share * plan.organs[name].mean_gy for name in ("Parotid_L", "Parotid_R", "Glnd_Submands"))
    spared = expit(-2.2951 + 0.0996 * (left**0.5 + right**0.5) + 0.0182 * below)
    assert spared == pytest.approx(risk.value - 0.05, abs=1e-4)
