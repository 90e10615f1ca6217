import json

import pytest
from PIL import Image

from sequela.engine.phantoms import BlockChest, rt_objects, write
from sequela.engine.phantoms.analytic import Ramp


@pytest.fixture(scope="module")
def ramp(tmp_path_factory):
    """In the left lung, an 88 × 116 × 180 mm box, the dose runs evenly from 17 to 34.6 Gy."""
    chest = BlockChest(dose_gy=Ramp(10, (0.2, 0, 0)))
    values = chest.dose_gy.at(*chest.dose_grid.mesh()).clip(0)

    folder = tmp_path_factory.mktemp("ramp")
    dose = rt_objects.dose(chest.scan, chest.plan, chest.dose_grid, values)
    return [write([dataset], folder / dataset.Modality)[0] for dataset in (chest.structure_set, dose)]


def test_every_kind_of_metric_has_its_closed_form(sequela, ramp):
    low, high, volume_cc = 17, 34.6, 88 * 116 * 180 / 1000

    def power_mean(a):
        return (high ** (a + 1) - low ** (a + 1)) / (a + 1) / (high - low)

    expected = {
        "Dmean": 25.8,
        "dmin": low,
        "Dmax": high,
        "D95": low + 0.05 * (high - low),
        "D100cc": high - 100 / volume_cc * (high - low),
        "V20Gy": 100 * (high - 20) / (high - low),
        "V20Gy_cc": volume_cc * (high - 20) / (high - low),
        "gEUD(4)": power_mean(4) ** (1 / 4),
        "gEUD(-10)": power_mean(-10) ** (-1 / 10),
        "EQD2": (power_mean(2) / 5 + 10 * power_mean(1)) / 12,
    }
    arguments = "--roi", "lung_l", "--metrics", ", ".join(expected), "--fractions", 5, "--alpha-beta", 10, "--json"
    [found] = json.loads(sequela("dvh", *ramp, *arguments).stdout)
    assert (found["roi"], found["dose_summation"], found["dose_units"]) == ("Lung_L", "PLAN", "GY")
    assert found["volume_cc"] == pytest.approx(volume_cc)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.003)


def test_table_and_plot(sequela, ramp, tmp_path):
    lines = sequela("dvh", *ramp, "--plot", tmp_path / "dvh.png").stdout.splitlines()
    assert lines[0] == "Dose file: summation PLAN, units GY, type PHYSICAL"
    assert next(line for line in lines if line.startswith("Lung_L")).split()[1:4] == ["1837.44", "100.00", "25.80"]
    assert Image.open(tmp_path / "dvh.png").width > 800


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--roi", "Liver"], "Lung_R, Lung_L, GTV, Heart"),
        (["--metrics", "D120"], "'D120' is not a DVH metric"),
        (["--metrics", "EQD2"], "--fractions"),
        (["--dose-scale", "60"], "already in Gy"),
    ],
)
def test_a_bad_call_names_its_cause(sequela, ramp, arguments, cause):
    assert cause in sequela("dvh", *ramp, *arguments, status=2).stderr


def test_files_in_the_wrong_order_or_frame(sequela, ramp, tmp_path):
    assert "The RTSTRUCT comes first" in sequela("dvh", *ramp[::-1], status=2).stderr
    [other] = write([BlockChest("other").dose], tmp_path)
    assert "frame of reference" in sequela("dvh", ramp[0], other, status=2).stderr


def test_relative_units_are_never_shown_as_gray(sequela, ramp, tmp_path):
    chest = BlockChest(dose_gy=Ramp(0.5, (0, 0, 0)))
    chest.dose.DoseUnits = "RELATIVE"
    call = "dvh", ramp[0], *write([chest.dose], tmp_path), "--roi", "Heart", "--json"
    [found] = json.loads(sequela(*call).stdout)
    assert found["Dmean"] is found["V20Gy"] is None
    assert "RELATIVE" in found["reasons"]["Dmean"]
    assert json.loads(sequela(*call, "--dose-scale", 60).stdout)[0]["Dmean"] == pytest.approx(30, rel=1e-4)


def test_a_skull_far_larger_than_its_dose_grid(sequela, public_data):
    folder = public_data("vendors") / "gammaplan-descending-offsets"
    [found] = json.loads(sequela("dvh", folder / "RTSS.dcm", folder / "RTDOSE0000000000.dcm", "--json").stdout)
    assert (found["roi"], found["Dmean"]) == ("*Skull", None)
    assert found["coverage"] < 0.05
    assert "Enlarge the grid" in found["reasons"]["Dmean"]
