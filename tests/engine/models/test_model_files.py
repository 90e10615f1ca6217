"""A site's own model file."""

import math
import re
from pathlib import Path

import pytest

from sequela.engine.assess import assess
from sequela.engine.clinical import check_factor
from sequela.engine.dicom.folders import scan
from sequela.engine.dicom.grouping import group
from sequela.engine.errors import InputError
from sequela.engine.models.registry import LIBRARY, load_models
from sequela.engine.phantoms import BlockChest, answers

EXAMPLE = re.search(r"```toml\n(format = 1.*?)```", (Path(__file__).parents[3] / "docs/methods.md").read_text(), re.S)[
    1
]


def loaded(folder, text):
    (folder / "model.toml").write_text(text)
    return load_models([folder])


def test_the_manuals_example_runs_with_its_own_factor(tmp_path):
    models = loaded(tmp_path, EXAMPLE)
    BlockChest().write(tmp_path)
    clinical = dict([check_factor("Immunotherapy", "Y", models)])
    assessment = assess(group(scan([tmp_path]).headers)[0].manifest, models=models, clinical=clinical)
    [ours] = [prediction for prediction in assessment.predictions if prediction.model == "lung-example"]
    logit = -4 + 0.05 * answers()["Lungs-GTV"].v20_pct + math.log(2)
    assert ours.value == pytest.approx(1 / (1 + math.exp(-logit)), abs=0.002)
    assert not ours.leading
    assert assessment.models[-1].origin == "site"
    assert assessment.models[-1].equation == "logit = −4 + 0.05·V20Gy(Lungs-GTV) + ln 2 [immunotherapy]"


def test_a_recalibration_acts_on_the_logit(tmp_path):
    text = (LIBRARY / "lung-quantec-2010.toml").read_text().replace("lung-quantec-2010", "ours")
    model = loaded(tmp_path, text + "\n[recalibration]\nintercept = 0.5\nslope = 0.8\n")[-1]
    assert model.definition.probability([20]) == pytest.approx(1 / (1 + math.exp(-0.5 - 0.8 * (-3.87 + 2.52))))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("intercept =", "intercpt =", "intercpt"),
        ('organ = "Lungs-GTV"', 'organ = "Liver"', "'Liver' is not one of"),
        ('"V20Gy"', '"V20x"', "'V20x' is not a DVH metric"),
        ("yes = 2", "maybe = 2", "'maybe' is no level of immunotherapy"),
        ("yes = 2", "yes = 0", "above 0"),
        ('factor = "immunotherapy"', 'factor = "age"', "give `above`"),
        ("0.05", "0,05", "not TOML"),
        ("0.05", "nan", "finite"),
        ('"lung-example"', '"lung-quantec-2010"', "Two models have the id"),
    ],
)
def test_a_fault_in_the_file_is_named(tmp_path, old, new, cause):
    assert old in EXAMPLE
    with pytest.raises(InputError, match=cause):
        loaded(tmp_path, EXAMPLE.replace(old, new))
