import csv
from dataclasses import replace

import pytest

from sequela.config import Settings
from sequela.engine.dicom.loading import load_case
from sequela.engine.errors import InputError
from sequela.engine.features.columns import LUNG_MEAN_DOSE, risk_column
from sequela.engine.features.sets import FEATURE_SETS, case_row
from sequela.engine.phantoms import Treatment
from sequela.engine.phantoms.cohort import lung_patient, neck_patient
from sequela.engine.tables import read_table
from sequela.engine.training.outcomes import OutcomeRule
from sequela.store import backup, erasure, retention
from sequela.store.tables import JobRow
from sequela.store.tables.cohort import FeatureSetRow, OutcomeRow, TreatedRow
from sequela.workflow import clinical, cohort, extraction, features, outcomes
from sequela.workflow.errors import NotFound
from sequela.workflow.results import manifest_of, result_of
from tests.workflow.bench import open_bench

SETS = {"sets": ["dose-thresholds", "parotids"]}


@pytest.fixture
def site(tmp_path):
    with open_bench(tmp_path, features=SETS) as bench:
        yield bench


def settle(bench, *datasets):
    bench.receive(*datasets)
    bench.group()
    bench.work("assess", "extract")


def counts(bench, plan_id=1):
    return {one.name: one.values for one in features.features_of(bench.node, plan_id).sets}


def second_plan(number, label="Alternative"):
    return lung_patient(number).phantom.export(Treatment(label, 54, 27)).datasets


def reconfigured(bench, **chosen):
    settings = Settings.model_validate(bench.node.settings.model_dump(exclude_defaults=True) | {"features": chosen})
    bench.node = replace(bench.node, settings=settings)


def test_stored_features_equal_computed_ones_and_survive_a_backup(tmp_path, database_url):
    with open_bench(tmp_path, database_url=database_url, features=SETS) as bench:
        assert bench.process(*lung_patient(1).plan()).state == "complete"
        assert features.features_of(bench.node, 1).reason == "Features are still being extracted."
        with pytest.raises(NotFound, match="still being extracted"):
            features.export_features(bench.node, 1, tmp_path / "early.csv", "Ada")
        bench.work("extract")
        assert counts(bench) == {"dose-thresholds": 4 * 486, "dvh": 4, "parotids": 0}
        outcomes.set_outcome(bench.node, "LUNG-001", "grade", "2", "Ada")
        cohort.mark_treated(bench.node, 1, True, "Ada")
        assert cohort.summary(bench.node) == cohort.Summary(1, 1, 0, 1, 1, {"grade": 1}, ())
        direct = case_row(load_case(manifest_of(bench.node, 1, 1), bench.store.root), [FEATURE_SETS["dose-thresholds"]])
        backup.back_up(bench.store, tmp_path / "backup")

    with open_bench(tmp_path / "new") as new:
        backup.restore(new.store, tmp_path / "backup", backup.read_backup(tmp_path / "backup"))
        features.export_features(new.node, 1, tmp_path / "row.csv", "Ada")
        with (tmp_path / "row.csv").open() as file:
            (row,) = csv.DictReader(file)
        expected = {
            name: value for name, value in direct.features.values.items() if name not in direct.features.reasons
        }
        assert {name: float(row[name]) for name in expected} == expected
        assert row["settings:dose-thresholds"] == FEATURE_SETS["dose-thresholds"].settings
        assert (row["treated"], row["phantom"], row["fractions"]) == ("yes", "yes", "30")

        erasure.erase_patient(new.store, "LUNG-001", "Ada")
        assert not any(map(new.rows, (FeatureSetRow, OutcomeRow, TreatedRow)))
        assert not list(new.store.root.rglob("*.npy.z"))


def test_a_clinical_factor_recomputes_nothing_but_updates_the_risks(site, monkeypatch):
    settle(site, *lung_patient(1).plan())
    monkeypatch.setattr(extraction, "load_case", None)
    factors = {
        "smoking": "never",
        "lung_comorbidity": "no",
        "tumour_location": "upper",
        "sequential_chemotherapy": "no",
    }
    for name, value in factors.items():
        clinical.set_factor(site.node, "LUNG-001", name, value, "Ada")
    settle(site)
    assert site.plan.revision == 2 and counts(site)["dose-thresholds"] == 4 * 486
    assert len(list(site.store.root.rglob("dose-thresholds.npy.z"))) == 1
    with site.store.reading() as session:
        names, values = features.feature_matrix(site.node, features.stored_plans(session))
    (appelt,) = [one for one in result_of(site.node, 1).assessment.predictions if one.model == "lung-appelt-2014"]
    assert values[0, names.index(risk_column(appelt.model))] == appelt.value


def test_the_repeat_ct_gives_new_values_once_its_fraction_is_entered(site):
    member = neck_patient(1)
    settle(site, *member.plan())
    settle(site, *member.repeat_scan())
    assert (site.plan.revision, counts(site)["parotids"]) == (1, 2 * 851)
    clinical.set_factor(site.node, member.id, "repeat_ct_fraction", "25", "Ada")
    settle(site)
    assert counts(site)["parotids"] == 2 * 851
    clinical.set_factor(site.node, member.id, "repeat_ct_fraction", "10", "Ada")
    settle(site)
    assert counts(site)["parotids"] == 3 * 2 * 851


def test_features_outlive_the_images(site):
    settle(site, *lung_patient(1).plan())
    assert retention.drop_old_images(site.store, days=-1) == 1
    clinical.set_factor(site.node, "LUNG-001", "kl6", "500", "Ada")
    settle(site)
    assert cohort.summary(site.node).outcomes == {"kl6": 1}


def test_one_sets_fault_leaves_the_others_and_is_tried_again_on_request(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(type(FEATURE_SETS["dose-thresholds"]), "measure", lambda *_: 1 / 0)
        settle(site, *lung_patient(1).plan())
    assert counts(site) == {"dose-thresholds": 0, "dvh": 4, "parotids": 0}
    assert "ZeroDivisionError" in str(features.features_of(site.node, 1))
    assert [extraction.queue_missing(site.node, "Ada") for _ in range(2)] == [1, 0]
    settle(site)
    assert counts(site)["dose-thresholds"] == 4 * 486 and extraction.queue_missing(site.node, "Ada") == 0


def test_changed_settings_and_lost_files_are_extracted_again(site, tmp_path):
    settle(site, *lung_patient(1).plan())
    reconfigured(site, **SETS, settings={"dose-thresholds": {"levels": 16}})
    assert extraction.queue_missing(site.node, "Ada") == 1
    settle(site)
    assert '"levels":16' in features.features_of(site.node, 1).sets[0].settings

    next(site.store.root.rglob("dvh.npy.z")).unlink()
    with pytest.raises(InputError, match="sequela cohort extract"):
        cohort.export_cohort(site.node, tmp_path / "cohort.csv", "Ada")
    assert extraction.queue_missing(site.node, "Ada") == 1
    settle(site)
    assert cohort.export_cohort(site.node, tmp_path / "cohort.csv", "Ada").patients == 1

    reconfigured(site, settings={"betti": {"windw": 7}})
    with pytest.raises(InputError, match=r"\[features\].*windw"):
        extraction.wanted_sets(site.node.settings)


def test_a_replaced_revision_is_not_extracted(site):
    site.process(*lung_patient(1).plan())
    clinical.set_factor(site.node, "LUNG-001", "kl6", "500", "Ada")
    settle(site)
    assert [job.state for job in site.rows(JobRow, kind="extract")] == ["cancelled", "done"]


def test_one_row_for_each_patient(site, tmp_path):
    def left_out():
        return {one.plan_id: one.reason for one in cohort.summary(site.node).left_out}

    for datasets in lung_patient(1).plan(), lung_patient(2).plan(), second_plan(2):
        settle(site, *datasets)
    assert left_out() == dict.fromkeys((2, 3), "several plans, and none marked as treated")
    for plan_id in 2, 3:
        cohort.mark_treated(site.node, plan_id, True, "Ada")
    assert left_out() == dict.fromkeys((2, 3), "several plans marked as treated")
    cohort.mark_treated(site.node, 2, False, "Ada")
    assert left_out() == {2: "another plan is marked as treated"}

    outcomes.set_outcome(site.node, "LUNG-002", "grade", "II", "Ada")
    cohort.export_cohort(site.node, tmp_path / "cohort.csv", "Ada")
    with pytest.raises(InputError, match="no feature set 'bety'"):
        cohort.export_cohort(site.node, tmp_path / "cohort.csv", "Ada", ["dvh", "bety"])
    table = read_table(tmp_path / "cohort.csv")
    assert table.texts("plan_label") == ["Lung 60 Gy", "Alternative"] and table.texts("grade") == ["", "2"]
    assert table.numbers(LUNG_MEAN_DOSE)[1] == result_of(site.node, 3).assessment.organs["Lungs-GTV"].mean_gy

    # A plan that has no report yet may be the one that was given.
    site.receive(*second_plan(1))
    site.group()
    assert left_out()[1] == "several plans, and none marked as treated"


def test_training_takes_inputs_from_either_place_and_lists_who_is_left_out(site):
    for number in 1, 2, 3, 4:
        settle(site, *lung_patient(number).plan())
    settle(site, *neck_patient(1).plan())
    for number in 1, 2, 3:
        outcomes.set_outcome(site.node, f"LUNG-00{number}", "pneumonitis_grade", str(number), "Ada")
    for patient, value in ("LUNG-001", "400"), ("LUNG-003", "300"):
        outcomes.set_outcome(site.node, patient, "KL-6", value, "Ada")
    for patient, value in ("LUNG-002", "1.25"), ("LUNG-003", "600"):
        clinical.set_factor(site.node, patient, "kl6", value, "Ada")
    settle(site)

    def read(column):
        return cohort.training_cohort(site.node, OutcomeRule(column), binary=True, sets=["dose-thresholds"], who="Ada")

    found = read("Pneumonitis grade")
    assert found.y.tolist() == [0, 1] and found.x[:, found.names.index("kl6")].tolist() == [400, 1.25]
    assert dict(found.left_out) == {
        "LUNG-003": "kl6 differs between the outcomes and the clinical factors",
        "LUNG-004": "no outcome entered",
        "NECK-001": "no dose-thresholds features",
    }
    with pytest.raises(InputError, match="They have: kl6, pneumonitis_grade"):
        read("xerostomia")
    outcomes.set_outcome(site.node, "LUNG-002", "pneumonitis_grade", "yes", "Ada")
    with pytest.raises(InputError, match="Patient 'LUNG-002', outcome pneumonitis_grade"):
        cohort.training_cohort(site.node, OutcomeRule("pneumonitis_grade", 2), binary=True, sets=(), who="Ada")
