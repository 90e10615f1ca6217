import json
import shlex
from dataclasses import replace

import pypdf
import pytest

from sequela.engine.phantoms import BlockChest, Patient, primary_and_boost, write
from sequela.engine.phantoms.block_chest import ORGANS


@pytest.fixture(scope="module")
def chest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chest")
    BlockChest(patient=Patient("0042", "Phantom^Chest")).write(folder)
    return folder


def test_a_hold_is_answered_with_the_option_that_it_prints_and_the_report_shows_the_choice(sequela, tmp_path):
    organs = {name.replace("Lung_L", "Lung L 2"): solid for name, solid in ORGANS.items()}
    replace(BlockChest(), organs=organs).write(tmp_path / "in")
    held = sequela("assess", tmp_path / "in", "--out", tmp_path / "out", status=3)
    assert not (tmp_path / "out").exists()
    [answer] = [line for line in held.stdout.splitlines() if "--roi" in line]

    done = sequela("assess", tmp_path / "in", "--out", tmp_path / "out", *shlex.split(answer))
    assert "QUANTEC 2010 *" in done.stdout
    [pdf] = (tmp_path / "out").glob("*.pdf")
    assert "Lung_L is Lung L 2" in "".join(page.extract_text() for page in pypdf.PdfReader(pdf).pages)


def test_clinical_factors_narrow_the_risk(sequela, chest, tmp_path):
    table = tmp_path / "factors.csv"
    table.write_text("ID;Age;Smoking;Lung comorbidity;Tumor location;Sequential chemo\n0042;50;never;no;upper;no\n")
    [result] = json.loads(sequela("assess", chest, "--clinical", table, "--json").stdout)
    assert [each["model"] for each in result["predictions"] if each["leading"]] == ["lung-appelt-2014"]

    table.write_text(table.read_text().replace("0042", "42"))
    assert "leading zeros" in sequela("assess", chest, "--clinical", table, status=2).stderr


def test_a_choice_is_about_one_plan(sequela, tmp_path):
    write(primary_and_boost().datasets, tmp_path)
    assert "--only" in sequela("assess", tmp_path, "--fractions", 4, status=2).stderr
    [result] = json.loads(sequela("assess", tmp_path, "--only", "Boost", "--fractions", 4, "--json").stdout)
    assert (result["plan"]["label"], result["plan"]["fractions"]) == ("Boost", 4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent"], "absent does not exist"),
        (["--fractions", "0"], "fractions cannot be 0"),
        (["--roi", "Liver=x"], "'Liver' is not an organ"),
        (["--structure-set", "1.2.3"], "no object or series with the UID 1.2.3"),
        (["--only", "Other"], "No plan is called 'Other'"),
        (["--model", "absent"], "absent cannot be read"),
    ],
)
def test_a_bad_call_names_its_cause(sequela, chest, arguments, cause):
    assert cause in sequela("assess", chest, *arguments, status=2).stderr


def test_a_folder_with_no_plan(sequela, tmp_path):
    write(BlockChest().ct, tmp_path)
    assert "only CT" in sequela("assess", tmp_path, status=2).stderr
