"""The tutorial's own commands, and then each recipe's model in a report. One node and one cohort serve them all."""

import csv
import json
import os
import re
import shlex
import subprocess
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from sequela.cli.app import app
from sequela.engine.assess import assess_case
from sequela.engine.dicom.folders import scan
from sequela.engine.dicom.grouping import group
from sequela.engine.dicom.loading import load_case
from sequela.engine.models.trained import load_trained_model
from sequela.engine.phantoms.cohort import lung_patient, neck_patient
from sequela.engine.tables import read_table
from sequela.reports import codes
from sequela.scp.stand_in import stand_in_pacs
from sequela.workflow import features, models
from sequela.workflow.queue import find_plans
from tests.end_to_end.services import eventually
from tests.end_to_end.serving import serving, write_settings
from tests.reports.test_sr import by_code, measured
from tests.workflow.bench import Pacs

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
QUICK = ("--no-compare", "--jobs=1", "--setting=outer_folds=3", "--setting=outer_repeats=1")
LUNG_RECIPES = ("ventilation-fcnn", "radiomics-lasso", "betti-svm", "subregion-ridge")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def run(folder, *arguments):
    """In this process, so that the libraries are imported once."""
    with chdir(folder):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, pacs = tmp_path_factory.mktemp("tutorial"), Pacs()
    serve, *commands = "".join(blocks("sh")).splitlines()
    assert serve == "sequela serve"
    with stand_in_pacs(pacs) as destination:
        config = write_settings(folder, destination, **{"features.sets": None})
        config.write_text("\n".join([config.read_text(), *blocks("toml")]))
        with serving(config) as served:
            printed = {line: run(folder, *shlex.split(line)[1:]) for line in commands}
            yield SimpleNamespace(folder=folder, served=served, pacs=pacs, printed=printed)


@pytest.fixture(scope="module")
def real_lung(public_data):
    (plan,) = group(scan([public_data("lung")]).headers)
    return load_case(plan.manifest)


def arrived(site, patient_id, number=1):
    """That patient's n-th SR and PDF at the PACS."""

    def both():
        own = [dataset for dataset in site.pacs.stored if dataset.PatientID == patient_id]
        return len(own) >= 2 * number and {dataset.Modality: dataset for dataset in own[2 * number - 2 : 2 * number]}

    found = eventually(both)
    return found["SR"], found["DOC"]


def group_of(sr, title):
    groups = map(by_code, by_code(sr)["126010"].ContentSequence)
    (found,) = [one for one in groups if title in one["112039"].TextValue]
    return found


def pdf_text(pdf, program, pages=1):
    content = pdf.EncapsulatedDocument[: pdf.EncapsulatedDocumentLength]
    command = [program("pdftotext"), "-raw", "-l", str(pages), "-", "-"]
    text = subprocess.run(command, input=content, capture_output=True, check=True)
    return " ".join(text.stdout.decode().split())


def from_stored_features(site, patient_id, folder, entered):
    """The answer by another way: the saved model on the values that the feature worker stored."""
    run(site.folder, "cohort", "show", "--wait")
    (plan,) = find_plans(site.served.node, patient_id=patient_id)
    features.export_features(site.served.node, plan.id, site.folder / "row.csv", "test")
    with (site.folder / "row.csv").open() as file:
        (row,) = csv.DictReader(file)
    model = load_trained_model(folder)
    return model, model.predict({name: float(row[name] or "nan") for name in model.columns} | entered)


def dose_only_outcome(site):
    """For the recipe that sees no texture: pneumonitis follows the tumour's size."""
    rows = [f"{one.id},{one.phantom.tumour_radius_mm > 25}" for one in map(lung_patient, range(1, 49))]
    (site.folder / "by-dose.csv").write_text("\n".join(["id,pneumonitis_by_dose", *rows]))
    run(site.folder, "outcomes", "import", "by-dose.csv")
    return "pneumonitis_by_dose"


def test_the_tutorial_finds_the_planted_effect(site):
    validation = json.loads((site.folder / "model" / "validation.json").read_text())
    assert validation["auc_interval"][0] > 0.5
    assert validation["auc"] > max(0.75, validation["mean_dose"]["performance"]["auc"])
    truth = [lung_patient(number).outcomes for number in range(1, 49)]
    truth[6] |= {"follow_up_months": 18}
    events = sum(one["pneumonitis_grade"] >= 2 for one in truth)
    followed = sum(one["pneumonitis_grade"] >= 2 or one["follow_up_months"] >= 6 for one in truth)
    assert (validation["events"], validation["patients"]) == (events, followed)


def test_the_tutorial_ends_as_it_says(site):
    title = "radiomics-lasso"
    assert title not in str(arrived(site, "LUNG-048")[0])
    leading = group_of(arrived(site, "LUNG-049")[0], title)[codes.LEADING.value]
    assert leading.ConceptCodeSequence[0].CodeValue == codes.YES.value
    assert title in site.printed["sequela assess next/LUNG-049 --model model"]
    assert len(list((site.folder / "reports").iterdir())) == 2
    assert re.search(r"Added.*Promoted to lead.*Retired", site.printed[f"sequela models show {title}"], re.DOTALL)
    table = read_table(site.folder / "cohort.csv")
    assert table.texts("patient_id") == [f"LUNG-{number:03}" for number in range(1, 50)]
    assert sum(name.startswith("dose-thresholds:") for name in table.columns) == 4 * 486


def test_the_features_have_a_process_of_their_own_at_low_priority(site):
    priority = {part: os.getpriority(os.PRIO_PROCESS, pid) for pid, part in site.served.children().items()}
    assert priority["features"] == min(priority["reports"] + 10, 19)


def test_the_exported_table_trains_the_same_model_as_the_store(site):
    run(site.folder, "cohort", "export", "all.parquet", "--set", "ventilation")
    training = ("train", "ventilation-fcnn", "--outcome=pneumonitis_grade", *QUICK)
    run(site.folder, *training, "--out=from-store")
    run(site.folder, *training, "--out=from-table", "--features=all.parquet", "--outcomes=all.parquet")
    assert load_trained_model(site.folder / "from-store").id == load_trained_model(site.folder / "from-table").id


def test_recalibration_reads_the_reported_risks(site):
    run(site.folder, "recalibrate", "lung-quantec-2010", "--outcome=pneumonitis_grade", "--out=quantec")
    result, trained = (
        json.loads((site.folder / name / "validation.json").read_text()) for name in ("quantec", "model")
    )
    assert (result["events"], result["patients"]) == (trained["events"], trained["patients"])
    assert result["mean_risk"] < 0.3
    assert result["update"]["performance"]["mean_risk"] == pytest.approx(
        result["events"] / result["patients"], abs=0.01
    )


@pytest.mark.parametrize("recipe", LUNG_RECIPES)
def test_a_pushed_phantom_gets_the_promoted_risk_and_the_real_lung_does_not(site, real_lung, program, recipe):
    folder = site.folder / ("model" if recipe == "radiomics-lasso" else recipe)
    leads = folder.exists()  # the quick validation of the others is too imprecise to let them
    if not leads:
        outcome = dose_only_outcome(site) if recipe == "ventilation-fcnn" else "pneumonitis_grade"
        run(site.folder, "train", recipe, "--outcome", outcome, *QUICK, "--out", folder)
    model_id = run(site.folder, "models", "add", folder).strip()
    run(site.folder, "models", "promote", model_id, *["--lead"] * leads)
    member = lung_patient(101 + LUNG_RECIPES.index(recipe))
    run(site.folder, "clinical", "set", member.id, "kl6", member.factors["kl6"])
    site.served.push(member.plan())

    sr, pdf = arrived(site, member.id)
    model, expected = from_stored_features(site, member.id, folder, member.factors)
    assert model.output.slope > 0, "The model gives every patient one risk, so this would check no feature"
    assert measured(group_of(sr, recipe)["122157"]) == (pytest.approx(100 * expected.value, abs=0.01), "%")
    if leads:
        page = pdf_text(pdf, program)
        assert f"{round(100 * expected.value)}%" in page and recipe in page
        assert model.performance.summary in page and "95% interval" in page and "Main drivers" in page
    else:
        assert re.search(rf"{recipe}.{{0,80}} {round(100 * expected.value)}%", pdf_text(pdf, program, pages=2))
    assert_refuses(site, model_id, real_lung)
    run(site.folder, "models", "retire", model_id)


def test_the_saliva_model_waits_for_its_inputs_and_runs_when_they_come(site, real_lung, program):
    run(site.folder, "phantoms", "necks", "--kind=neck")
    run(
        site.folder,
        "features",
        "necks",
        "--set=parotids",
        "--clinical=necks/clinical.csv",
        "--out=necks.csv",
        "--jobs=1",
    )
    tables = ("--features=necks.csv", "--outcomes=necks/outcomes.csv", "--outcome=saliva_fraction_30_ml")
    run(site.folder, "train", "saliva-delta", *tables, "--no-compare", "--jobs=1", "--out=saliva")
    model_id = run(site.folder, "models", "add", "saliva").strip()
    run(site.folder, "models", "promote", model_id, "--lead")
    member = neck_patient(101)

    site.served.push(member.plan())
    page = pdf_text(arrived(site, member.id)[1], program)
    assert "Saliva amount: no estimate" in page and "Send the repeat CT" in page

    (site.folder / "one.csv").write_text(
        f"patient_id,{','.join(member.factors)}\n{member.id},{','.join(map(str, member.factors.values()))}\n"
    )
    run(site.folder, "clinical", "import", "one.csv")
    reason = group_of(arrived(site, member.id, 2)[0], "saliva-delta")[codes.WITHHELD.value].TextValue
    assert "Send the repeat CT" in reason and "saliva amount" not in reason

    site.served.push(member.repeat_scan())
    sr, pdf = arrived(site, member.id, 3)
    model, expected = from_stored_features(site, member.id, site.folder / "saliva", member.factors)
    amount = measured(group_of(sr, "saliva-delta")[codes.RESULT["quantity"].value])
    assert amount == (pytest.approx(expected.value, rel=1e-3), "ml")
    page = pdf_text(pdf, program)
    assert f"{expected.value:.3g} ml" in page and model.performance.summary in page
    assert_refuses(site, model_id, real_lung)


def assert_refuses(site, model_id, case):
    predictions = assess_case(case, models.active_models(site.served.node)).predictions
    (refused,) = [one for one in predictions if one.model == model_id]
    assert not refused.has_result and not refused.leading and "trained on phantoms" in refused.reason
    assert [one.model for one in predictions if one.leading and one.has_result] == ["lung-quantec-2010"]
