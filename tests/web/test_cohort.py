"""Outcomes, exported tables and the site's models."""

import csv

import numpy as np
import pytest

from sequela.engine.features.columns import LUNG_MEAN_DOSE
from sequela.engine.phantoms.block_chest import answers
from sequela.workflow import models
from tests.engine.models.linear_models import linear_model, saved
from tests.web.site import chest, open_site

FORMULA = '=HYPERLINK("a")'


def test_outcomes_reach_the_exported_tables_in_which_a_formula_stays_text(tmp_path):
    with open_site(tmp_path, features={"sets": ["dvh"]}) as site:
        client = site.signed_in("physicist")
        first, second = site.push(chest(FORMULA, label="=1+1")), site.push(chest("007"))
        site.bench.work("extract")
        client.post(f"/plans/{first}/outcomes", data={"name": "grade", "value": "2"})
        client.post(f"/api/plans/{first}/treated")
        sheet = "Audit\r\n\r\nPatient ID;Grade\r\n007;3\r\n<b>008;1\r\n".encode("utf-8-sig")
        imported = client.post("/cohort/outcomes?name=../my audit.csv", content=sheet).text
        assert "Patients read: 1" in imported
        assert "&lt;b&gt;008" in imported
        assert "2 of 2" in client.get("/cohort").text
        assert "Treated with this plan" in client.get(f"/plans/{first}").text

        rows = {row["patient_id"]: row for row in csv.DictReader(client.get("/api/cohort.csv").text.splitlines())}
        (features,) = csv.DictReader(client.get(f"/api/plans/{first}/features.csv").text.splitlines())
        assert {patient: row["grade"] for patient, row in rows.items()} == {f"'{FORMULA}": "2", "007": "3"}
        for row in rows[f"'{FORMULA}"], features:
            assert "'=1+1" in row.values()
            assert not any(cell.startswith("=") for cell in row.values())
            assert float(row[LUNG_MEAN_DOSE]) == pytest.approx(answers()["Lungs-GTV"].mean_gy, rel=0.01)
        assert client.get("/api/cohort.parquet").content.startswith(b"PAR1")

        client.post(f"/api/plans/{second}/outcome", json={"name": "grade", "value": None})
        assert "1 of 2" in client.get("/cohort").text
        assert "Changed: 1" in client.post("/cohort/factors?name=f.csv", content=b"id,smoking\n007,never\n").text
        assert list(site.bench.intake.incoming.iterdir()) == []


def test_a_model_that_an_administrator_promotes_leads_the_next_plan_s_page(site, tmp_path):
    folder = saved(linear_model({LUNG_MEAN_DOSE: 0.1}), tmp_path / "model")
    (folder / "validation.json").write_text("{}")
    (folder / "roc.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    model, client = models.add_model(site.node, folder, "test").id, site.signed_in("administrator")
    assert "Not promoted" in client.get("/models").text
    assert f"/models/{model}/files/roc.svg" in client.get(f"/models/{model}").text
    assert "sandbox" in client.get(f"/models/{model}/files/roc.svg").headers["content-security-policy"]
    assert client.get(f"/models/{model}/files/model.json").status_code == 404

    assert client.post(f"/models/{model}/promote", data={"leading": "on"}).status_code == 204
    page = client.get(f"/plans/{site.push(chest('A'))}").text
    risk = 1 / (1 + np.exp(3 - 0.1 * answers()["Lungs-GTV"].mean_gy))
    assert f">{risk:.0%}<" in page.partition("this site&#39;s model")[0].partition('class="figure')[2]
    client.post(f"/models/{model}/retire")
    assert "Retired" in client.get("/models").text
