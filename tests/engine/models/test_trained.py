"""A saved model: the same answer anywhere, data only, and no answer outside its cohort."""

import json
import pickle
import subprocess
import sys
from functools import cache

import pytest

from sequela.engine.errors import InputError
from sequela.engine.features import columns as scheme
from sequela.engine.models import trained
from sequela.engine.models.population import Course
from sequela.engine.models.recipes.registry import RECIPES
from sequela.engine.models.trained import load_trained_model
from sequela.engine.training.train import Options, train
from tests.engine.training.cohorts import QUICK, scheme_cohort

USUAL = Course(60, 30, "thorax", phantom=False)
PREDICT = """
import json, sys
from pathlib import Path
from sequela.engine.models.trained import load_trained_model

load_trained_model(Path(sys.argv[1]))  # pydantic compiles its validators on first use
events = set()
sys.addaudithook(lambda event, arguments: events.add(event))
models = [load_trained_model(Path(path)) for path in sys.argv[1:]]
on_loading = sorted(events)
answers = [repr(model.predict(values)) for model, values in zip(models, json.load(sys.stdin))]
print(json.dumps([answers, on_loading, "sklearn" in sys.modules]))
"""


@cache
def fitted(name):
    cohort = scheme_cohort(name)
    model = train(RECIPES[name], cohort, RECIPES[name].configured(QUICK), Options(compare=False)).model
    return model, dict(zip(cohort.names, cohort.x[0].tolist(), strict=True))


def test_a_new_process_predicts_the_same_and_only_opens_a_file(tmp_path):
    for name in RECIPES:
        (tmp_path / name).write_text(fitted(name)[0].to_json())
    command = [sys.executable, "-c", PREDICT, *(tmp_path / name for name in RECIPES)]
    output = subprocess.check_output(command, input=json.dumps([fitted(name)[1] for name in RECIPES]), text=True)
    answers, events, uses_scikit_learn = json.loads(output)
    assert answers == [repr(model.predict(values)) for model, values in map(fitted, RECIPES)]
    assert all(answer.startswith("TrainedPrediction") for answer in answers)
    assert set(events) - {"builtins.id"} == {"open"}
    assert not uses_scikit_learn


def test_files_that_are_not_the_validated_model_are_refused(tmp_path):
    stored = json.loads(fitted("subregion-ridge")[0].to_json())
    short = stored["model"] | {"inputs": [*stored["model"]["inputs"], "another"]}
    files = {
        "cannot be read": pickle.dumps(stored),
        "not a trained model": b"[]",
        "needs a newer Sequela": json.dumps(stored | {"version": 2}).encode(),
        "has changed since": json.dumps(stored | {"model": stored["model"] | {"seed": 9}}).encode(),
        "do not fit the inputs": json.dumps(stored | {"model": short, "sha256": trained._digest(short)}).encode(),
    }
    for message, content in files.items():
        (tmp_path / "model.json").write_bytes(content)
        with pytest.raises(InputError, match=message):
            load_trained_model(tmp_path)


@pytest.mark.parametrize(
    ("course", "settings", "code"),
    [
        (USUAL, "v1", None),
        (Course(61, 30, "thorax", False), "v1", None),
        (Course(60, 8, "thorax", False), "v1", "outside_population"),
        (Course(40, 20, "thorax", False), "v1", "outside_population"),
        (Course(60, 30, "head and neck", False), "v1", "outside_population"),
        (Course(60, None, "thorax", False), "v1", "fractions_unknown"),
        (USUAL, "v2", "feature_settings_differ"),
    ],
)
def test_a_model_is_for_plans_like_its_cohort(course, settings, code):
    reason = fitted("subregion-ridge")[0].refusal(course, {"subregions": settings})
    assert (reason and reason.code) == code


def test_a_phantom_model_refuses_a_patient():
    population = fitted("subregion-ridge")[0].population.model_copy(update={"phantom": True})
    assert population.refusal(USUAL).code == "phantom_trained"
    assert population.refusal(Course(60, 30, "thorax", phantom=True)) is None


def test_a_missing_input_is_named():
    model, values = fitted("betti-svm")
    assert model.predict(values | {scheme.KL6: float("nan")}).message == "This model needs serum KL-6."
    assert model.predict(values | {model.columns[0]: float("nan")}).code == "feature_missing"
    model, values = fitted("saliva-delta")
    planning = {name: value for name, value in values.items() if not scheme.from_repeat_scan(name)}
    assert "the repeat CT" in model.predict(planning).message


def test_a_value_far_outside_the_training_range_gets_no_number():
    model, values = fitted("subregion-ridge")
    reason = model.predict(values | {model.columns[0]: 1000})
    assert reason.code == "outside_training_range"
    assert model.columns[0] in reason.message


def test_a_driver_s_effect_is_the_change_from_the_median():
    model, values = fitted("subregion-ridge")
    result = model.predict(values)
    first = result.drivers[0]
    assert result.interval[0] < result.value < result.interval[1]
    assert first.effect == pytest.approx(
        result.value - model.predict(values | {first.column: first.cohort_median}).value
    )
