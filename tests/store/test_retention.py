import time

import pytest
from sqlalchemy import update

from sequela.engine.errors import InputError
from sequela.store import report_search, retention
from sequela.store.tables import InstanceRow, PatientRow
from sequela.workflow import clinical, reports, resolving
from tests.end_to_end.serving import numbered_plan

MONTH_S = 30 * 86_400


def age(bench):
    with bench.store.writing() as session:
        session.execute(update(PatientRow).values(retained_since=time.time() - MONTH_S))


def kept_modalities(bench):
    return {row.modality for row in bench.rows(InstanceRow) if (bench.store.root / row.location).exists()}


def test_retention_drops_only_old_images_that_no_job_needs(bench):
    chest = numbered_plan(1)
    bench.receive(*chest.datasets)
    bench.group()
    age(bench)
    assert retention.drop_old_images(bench.store, days=29) == 0
    bench.work()
    before = bench.plan
    assert retention.drop_old_images(bench.store, days=31) == 0
    with bench.store.keeping_files():  # as during a backup
        assert retention.drop_old_images(bench.store, days=29) == 0
    assert "CT" in kept_modalities(bench)

    assert [retention.drop_old_images(bench.store, days=29) for _ in range(2)] == [1, 0]
    assert kept_modalities(bench) == {"RTSTRUCT", "RTPLAN", "RTDOSE"}
    assert bench.process(chest.plan) == before
    assert reports.get_report(bench.node, before.id).path("report.pdf").exists()


@pytest.fixture
def chest(bench):
    """A reported plan whose CT was then dropped."""
    chest = numbered_plan(1)
    bench.process(*chest.datasets)
    age(bench)
    assert retention.drop_old_images(bench.store, days=1) == 1
    return chest


def found_by_dicom(bench):
    with bench.store.reading() as session:
        return len(report_search.find(session, "IMAGE", {}))


def test_a_new_factor_waits_for_the_dropped_ct_and_the_last_report_stays(bench, chest, pacs):
    clinical.set_factor(bench.node, chest.patient.id, "smoking", "never", "Kim")
    plan = bench.process()
    assert (plan.state, plan.revision, plan.reasons[0]["code"]) == ("waiting", 1, "ct_dropped")
    last = reports.get_report(bench.node, plan.id)
    assert (last.revision, last.is_current, found_by_dicom(bench)) == (1, False, 2)

    clinical.clear_factor(bench.node, chest.patient.id, "smoking", "Kim")
    assert (bench.plan.state, bench.plan.revision, bench.plan.report_stands) == ("complete", 1, False)

    clinical.set_factor(bench.node, chest.patient.id, "smoking", "current", "Kim")
    assert bench.process(*chest.ct[1:]).state == "waiting"
    plan = bench.process(chest.ct[0])
    assert (plan.state, plan.revision, len(bench.rows(InstanceRow))) == ("complete", 2, len(chest.datasets))
    predictions = reports.get_report(bench.node, plan.id).assessment().predictions
    assert any(each.inputs.get("Smoking") == "current" for each in predictions)
    assert pacs.modalities == ["SR", "DOC"] * 2


def test_a_report_does_not_stand_once_its_inputs_change(bench, chest):
    with pytest.raises(InputError, match="CT was dropped under the retention setting"):
        resolving.assess_again(bench.node, bench.plan.id, "Kim")
    assert bench.plan.state == "complete"

    chest.dose.DoseGridScaling = f"{chest.dose.DoseGridScaling * 1.01:.8g}"
    plan = bench.process(chest.dose)
    assert (plan.state, plan.reasons[0]["code"], found_by_dicom(bench)) == ("waiting", "ct_dropped", 0)
    with pytest.raises(InputError, match="no current report"):
        reports.get_report(bench.node, plan.id)
