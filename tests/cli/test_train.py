"""`sequela train` and `sequela recalibrate`, as a user runs them."""

import csv
import json

import numpy as np
import pytest

from sequela.engine.models.registry import load_models
from sequela.engine.models.trained import load_trained_model
from tests.engine.training.cohorts import QUANTEC, noise, planted, site_cohort, write_tables


def test_a_clinic_s_table_gives_the_same_model_as_a_clean_one(sequela, tmp_path):
    sample = planted(np.random.default_rng(0), 120, 12, 0.3, factors=3)
    tables = write_tables(tmp_path, sample, [f"f{index}" for index in range(12)])
    options = ["--jobs=1", "--setting=outer_repeats=2", "--setting=penalties=1,10", "--mean-dose=f1"]
    clean = sequela("train", "subregion-ridge", *tables, *options, "--out", tmp_path / "clean")
    validation = json.loads((tmp_path / "clean" / "validation.json").read_text())
    assert 0.5 < validation["auc_interval"][0] < validation["auc"] < validation["auc_interval"][1] < 1
    assert validation["settings"]["penalties"] == [1, 10]
    assert f"AUC {validation['auc']:.2f}" in clean.stdout
    assert "100%" in clean.stderr
    assert validation["model"] == load_trained_model(tmp_path / "clean").id

    rows = [f"{index:05};Grade {3 if event else 1};12,5" for index, event in enumerate(sample.y)][::-1]
    lines = ["Pneumonitis audit", "", "Hosp. no;RP grade;Follow-up (months)", *rows, "=1+1;0;7"]
    (tmp_path / "audit.csv").write_text("\r\n".join(lines), encoding="utf-8-sig", newline="")
    tables = [tables[0], "--outcomes", tmp_path / "audit.csv", "--outcome", "rp_grade", "--id", "Hosp. no"]
    kept = sequela("train", "subregion-ridge", *tables, *options, "--out", tmp_path / "kept")
    assert "1 × outcome without features" in kept.stderr
    models = [
        load_trained_model(tmp_path / name).model_dump(include={"scorer", "output"}) for name in ("clean", "kept")
    ]
    assert models[0] == models[1]
    listed = list(csv.reader((tmp_path / "kept" / "cohort.csv").read_text().splitlines()))
    assert (listed[1][0], listed[-1][0], len(listed)) == ("00000", "'=1+1", 122)
    assert {path.suffix for path in (tmp_path / "kept").iterdir()} == {".json", ".csv", ".pdf", ".svg"}


def test_a_refusal_leaves_no_folder_and_overwrites_nothing(sequela, tmp_path):
    tables = write_tables(tmp_path, noise(np.random.default_rng(0), 40, 2, 0.1), ["a", "b"])
    before = sorted(tmp_path.iterdir())
    assert (
        "4 patients with the event" in sequela("train", "betti-svm", *tables, "--out", tmp_path / "m", status=2).stderr
    )
    assert "never overwritten" in sequela("train", "betti-svm", *tables, "--out", tmp_path, status=2).stderr
    assert sorted(tmp_path.iterdir()) == before


def test_a_recalibrated_model_can_be_added(sequela, tmp_path):
    cohort = site_cohort(300)
    sequela("recalibrate", QUANTEC, *write_tables(tmp_path, cohort, cohort.names), "--out", tmp_path / "model")
    added = load_models([tmp_path / "model"])[-1].definition
    doses = (np.log(cohort.x / (1 - cohort.x)) + 3.87) / 0.126
    assert np.mean([added.probability(dose) for dose in doses]) == pytest.approx(cohort.y.mean(), abs=1e-4)
    assert json.loads((tmp_path / "model" / "validation.json").read_text())["update"]["slope"] == 1
