import io
import shutil

import pytest
from pypdf import PdfReader
from scipy.special import expit
from sqlalchemy import update

from sequela.engine.errors import InputError
from sequela.engine.features.columns import LUNG_MEAN_DOSE
from sequela.engine.models.registry import LIBRARY
from sequela.engine.phantoms.cohort import lung_patient
from sequela.store import audit, backup
from sequela.store.tables import JobRow
from sequela.workflow import clinical, jobs, models
from sequela.workflow.errors import NotFound
from sequela.workflow.results import result_of
from tests.courses.plans import sr_groups
from tests.engine.models.linear_models import linear_model, saved
from tests.reports.test_sr import measured
from tests.workflow.bench import open_bench

QUANTEC = "lung-quantec-2010"


@pytest.fixture
def site(tmp_path):
    with open_bench(tmp_path) as bench:
        yield bench


def added(bench, folder, weights=None, **changes):
    model = linear_model(weights or {LUNG_MEAN_DOSE: 0.1}, **changes)
    return models.add_model(bench.node, saved(model, folder), "Ada").id


def reported(bench, number=None):
    """The last plan's predictions by model, after pushing patient `number`."""
    if number:
        bench.receive(*lung_patient(number).plan())
    bench.group()
    bench.work()
    plan_id = max(job.plan_id for job in bench.rows(JobRow))
    return {prediction.model: prediction for prediction in result_of(bench.node, plan_id).assessment.predictions}


def test_only_a_promoted_model_reaches_a_report(bench, tmp_path):
    model = added(bench, tmp_path / "model")
    shutil.rmtree(tmp_path / "model")
    assert model not in reported(bench, 1)
    models.promote(bench.node, model, False, "Ben")
    beside = reported(bench, 2)
    assert beside[model].has_result and not beside[model].leading and beside[QUANTEC].leading
    models.promote(bench.node, "by-hand", True, "Cleo")
    ahead = reported(bench, 3)
    assert ahead[model].leading and not ahead[QUANTEC].leading
    models.retire(bench.node, model, "Dev")
    assert model not in reported(bench, 4)

    steps = [("Added", "Ada"), ("Promoted", "Ben"), ("Promoted to lead", "Cleo"), ("Retired", "Dev")]
    assert [(step.what, step.by) for step in models.get_model(bench.node, model).history] == steps
    assert [entry.what for entry in audit.entries(bench.store, who="Cleo")] == [f"Promoted to lead: the model {model}"]


def test_it_runs_when_its_input_comes(site, tmp_path):
    model = added(site, tmp_path / "model", {LUNG_MEAN_DOSE: 0.1, "kl6": 0.002})
    models.promote(site.node, model, True, "Ben")
    assert "KL-6" in reported(site, 1)[model].reason
    clinical.set_factor(site.node, "LUNG-001", "KL-6", "500", "Ben")
    assert reported(site)[model].has_result and site.plan.revision == 2


def test_the_later_promoted_leads(site, tmp_path):
    first, second = (added(site, tmp_path / str(intercept), intercept=intercept) for intercept in (-3, -2))
    for model in second, first:
        models.promote(site.node, model, True, "Ben")
    assert [model for model, prediction in reported(site, 1).items() if prediction.leading] == [first]
    with pytest.raises(NotFound, match="Several models start with"):
        models.retire(site.node, "by-hand", "Ben")


def test_a_damaged_model_costs_only_its_number_and_adding_it_again_mends_it(site, tmp_path):
    model = added(site, tmp_path / "model")
    models.promote(site.node, model, True, "Ben")
    (site.store.root / "models" / model / "model.json").write_text("{")
    predictions = reported(site, 1)
    assert "absent or damaged" in predictions[model].reason and predictions[QUANTEC].leading
    assert models.add_model(site.node, tmp_path / "model", "Ben").state == "promoted"
    assert reported(site, 2)[model].has_result


def test_the_last_try_after_crashes_goes_without_trained_models(site, tmp_path):
    model = added(site, tmp_path / "model")
    models.promote(site.node, model, True, "Ben")
    site.receive(*lung_patient(1).plan())
    site.group()
    with site.store.writing() as session:
        session.execute(update(JobRow).values(crashes=jobs.MAX_CRASHES - 1))
    predictions = reported(site)
    assert "crashed" in predictions[model].reason and predictions[QUANTEC].leading


def test_what_cannot_be_promoted(site, tmp_path):
    with pytest.raises(InputError, match="better than chance"):
        models.promote(site.node, added(site, tmp_path / "weak", auc_low=0.45), True, "Ben")
    with pytest.raises(InputError, match="table that Sequela did not make"):
        models.promote(site.node, added(site, tmp_path / "own", feature_set=None), False, "Ben")
    with pytest.raises(InputError, match="built in"):
        models.retire(site.node, QUANTEC, "Ben")
    with pytest.raises(NotFound):
        models.promote(site.node, "../elsewhere", False, "Ben")
    assert [entry.state for entry in models.list_models(site.node)] == ["added"] * 2 + ["built in"] * 6


def test_a_model_file_leads_only_if_promoted_to(site, tmp_path):
    file, text = tmp_path / "ours.toml", (LIBRARY / f"{QUANTEC}.toml").read_text()
    file.write_text(text)
    with pytest.raises(InputError, match="built-in model's id"):
        models.add_model(site.node, file, "Ada")
    file.write_text(text.replace(QUANTEC, "ours"))
    models.promote(site.node, models.add_model(site.node, file, "Ada").id, False, "Ben")
    predictions = reported(site, 1)
    assert predictions["ours"].value == predictions[QUANTEC].value and not predictions["ours"].leading
    file.write_text(text.replace(QUANTEC, "ours").replace("-3.87", "-3.8700001"))
    with pytest.raises(InputError, match="needs a new id"):
        models.add_model(site.node, file, "Ada")


def test_a_recalibrated_model_is_promoted_and_its_risk_reaches_the_pacs(bench, pacs, tmp_path, sequela):
    """Half of the site's patients had the event, at risks whose logits lie evenly about −1: the intercept is 1."""
    rows = [f"P{n},{expit(-1 + (n - 49.5) / 50)},{int((n >= 50) != (n % 5 == 2))}" for n in range(100)]
    table, out = tmp_path / "site.csv", tmp_path / "ours"
    table.write_text("\n".join([f"patient_id,risk:{QUANTEC},event", *rows]))
    sequela("recalibrate", QUANTEC, "--features", table, "--outcomes", table, "--outcome", "event", "--out", out)
    model = models.promote(bench.node, models.add_model(bench.node, out, "Ada").id, True, "Ben").id

    predictions = reported(bench, 1)
    lung_gy = result_of(bench.node, 1).assessment.organs["Lungs-GTV"].mean_gy
    assert predictions[model].value == pytest.approx(expit(1 - 3.87 + 0.126 * lung_gy), rel=1e-4)
    assert [name for name, prediction in predictions.items() if prediction.leading] == [model]
    (in_sr,) = (group for group in sr_groups(pacs.stored[0]).values() if "recalibrated" in group["112039"].TextValue)
    assert measured(in_sr["122157"])[0] == pytest.approx(100 * predictions[model].value, abs=0.01)
    first_page = PdfReader(io.BytesIO(pacs.stored[1].EncapsulatedDocument)).pages[0].extract_text()
    assert f"{predictions[model].value:.0%}" in first_page
    assert "validation.pdf" in models.validation_files(bench.node, model)


def test_models_survive_a_backup_and_name_no_patient(site, tmp_path):
    folder = saved(linear_model({LUNG_MEAN_DOSE: 0.1}), tmp_path / "model")
    for name in "cohort.csv", "validation.json", "validation.pdf", "roc.svg":
        (folder / name).write_text(name)
    model = models.promote(site.node, models.add_model(site.node, folder, "Ada").id, True, "Ben")
    assert not list(site.store.root.rglob("cohort.csv"))
    backup.back_up(site.store, tmp_path / "backup")
    with open_bench(tmp_path / "new") as new:
        backup.restore(new.store, tmp_path / "backup", backup.read_backup(tmp_path / "backup"))
        assert models.get_model(new.node, model.id) == model
        assert set(models.validation_files(new.node, model.id)) == {"validation.pdf", "roc.svg"}
        assert reported(new, 1)[model.id].leading


def test_the_built_in_models_are_listed_without_a_node(sequela, tmp_path):
    assert sequela("models", cwd=tmp_path).stdout.count("built in") == 6
    assert "0.126" in sequela("models", "show", "lung-quantec", cwd=tmp_path).stdout
    assert not list(tmp_path.iterdir())
