import random
import time
from copy import deepcopy

import pytest

from sequela.engine.errors import InputError
from sequela.engine.phantoms import BlockChest, Patient
from sequela.store.tables import JobRow, RevisionRow
from sequela.workflow import assessing, clinical, grouping, jobs, queue, reports, resolving
from tests.workflow.bench import open_bench

PAST_THE_LINK_WAIT_S = 61


def codes(plan):
    return [reason["code"] for reason in plan.reasons]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_arrival_ends_in_one_revision(tmp_path, seed):
    datasets = list(BlockChest().datasets)
    random.Random(seed).shuffle(datasets)
    with open_bench(tmp_path) as bench:
        for dataset in datasets:
            assert bench.rows(RevisionRow) == []
            bench.receive(dataset)
            bench.group()
        assert (bench.plan.state, len(bench.rows(RevisionRow)), len(bench.rows(JobRow))) == ("assessing", 1, 1)


def test_sending_it_all_again_changes_nothing(bench, pacs):
    before = bench.process(*BlockChest().datasets)
    assert bench.process(*BlockChest().datasets) == before
    assert pacs.modalities == ["SR", "DOC"]


def test_only_patients_with_news_or_a_timer_are_grouped(bench):
    chest, other = BlockChest(), BlockChest("other", Patient("OTHER", "Other^One"))
    bench.receive(*chest.without(chest.plan), *other.datasets)
    bench.group()
    assert grouping.due_patients(bench.node, time.time() + 5) == []
    assert grouping.due_patients(bench.node, time.time() + PAST_THE_LINK_WAIT_S) == [chest.patient.id]
    bench.group(PAST_THE_LINK_WAIT_S)
    assert grouping.due_patients(bench.node, time.time() + 1e9) == []


def test_a_pushed_plan_is_grouped_ahead_of_an_imported_table(bench, tmp_path):
    (tmp_path / "table.csv").write_text("patient_id,smoking\n" + "".join(f"P{n},never\n" for n in range(100)))
    clinical.import_table(bench.node, tmp_path / "table.csv", "Kim")
    bench.receive(*BlockChest().datasets)
    assert BlockChest().patient.id in grouping.due_patients(bench.node, time.time() + 5)


def test_an_object_that_arrives_during_grouping_is_not_missed(bench, monkeypatch):
    chest, group = BlockChest(), grouping.group
    bench.receive(*chest.without(chest.ct[3]))
    with monkeypatch.context() as patch:
        patch.setattr(grouping, "group", lambda *given: bench.receive(chest.ct[3]) or group(*given))
        bench.group()
    bench.group()
    assert bench.plan.state == "assessing"


def test_a_late_plan_makes_a_revision_that_names_the_one_it_replaces(bench, pacs):
    chest = BlockChest()
    assert bench.process(*chest.without(chest.plan)).state == "waiting"
    assert bench.process(after_s=PAST_THE_LINK_WAIT_S).revision == 1
    plan = bench.process(chest.plan)

    first, second = (dataset for dataset in pacs.stored if dataset.Modality == "SR")
    named = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert (plan.state, plan.revision, named.ReferencedSOPInstanceUID) == ("complete", 2, first.SOPInstanceUID)
    assert [(each.revision, each.is_current) for each in reports.list_reports(bench.node)] == [(2, True), (1, False)]
    assert reports.get_report(bench.node, plan.id, 1).assessment().plan.fractions is None


def test_inputs_that_change_under_a_worker_give_one_report(bench, pacs):
    chest = BlockChest()
    bench.receive(*chest.without(chest.plan))
    bench.group(PAST_THE_LINK_WAIT_S)
    overtaken = jobs.claim(bench.store, bench.rows(JobRow)[0].id, "slow", 30)
    assert bench.process(chest.plan).revision == 1
    with pytest.raises(jobs.LostClaim):
        assessing.run(bench.node, overtaken)
    assert pacs.modalities == ["SR", "DOC"]


def test_a_plan_rejected_later_has_no_current_report(bench):
    chest = BlockChest()
    bench.process(*chest.datasets)
    rejected = deepcopy(chest.plan)
    rejected.ApprovalStatus = "REJECTED"
    plan = bench.process(rejected)
    assert plan.state == "ignored"
    with pytest.raises(InputError, match=r"no current report.*Revisions with a report: 1"):
        reports.get_report(bench.node, plan.id)


def test_a_row_goes_when_its_key_does(bench):
    chest = BlockChest()
    chest.dose.ReferencedRTPlanSequence[0].ReferencedSOPInstanceUID = "1.2.3"
    assert codes(bench.process(*chest.without(chest.dose))) == ["dose_missing"]
    bench.receive(chest.dose)
    bench.group(PAST_THE_LINK_WAIT_S)
    assert bench.plan.state == "assessing"


def test_a_named_object_under_another_patient_id_holds_the_plan(bench):
    chest = BlockChest()
    chest.structure_set.PatientID = "SOMEONE-ELSE"
    assert bench.process(*chest.without(chest.structure_set)).state == "waiting"
    assert codes(bench.process(chest.structure_set)) == ["patient_mismatch"]


def test_objects_without_a_plan_are_shown_until_one_uses_them(bench):
    chest = BlockChest()
    bench.receive(*chest.ct, chest.structure_set)
    bench.group()
    (unplaced,) = queue.overview(bench.node).unplaced
    assert (unplaced.patient_id, unplaced.objects) == (chest.patient.id, {"CT": len(chest.ct), "RTSTRUCT": 1})
    bench.receive(chest.plan, chest.dose)
    bench.group()
    assert queue.overview(bench.node).unplaced == ()


def test_what_a_plan_leaves_unused_is_not_shown_as_waiting_for_one(bench):
    chest = BlockChest()
    bench.process(*chest.without(chest.ct[3]))
    resolving.resolve(bench.node, bench.plan.id, {"without_ct": True}, "Kim")
    assert queue.overview(bench.node).unplaced == ()
    bench.process(*BlockChest("rescan").ct)
    assert [each.objects for each in queue.overview(bench.node).unplaced] == [{"CT": len(chest.ct)}]


def test_search_ignores_case_and_takes_wildcards_literally(bench):
    for key, patient in enumerate([Patient("A_1", "Müller^Anna"), Patient("AB1", "Иванов^Пётр")]):
        bench.receive(BlockChest(str(key), patient).plan)
    bench.group()

    def found(search, **more):
        return sorted(plan.patient_id for plan in queue.find_plans(bench.node, search=search, **more))

    assert found("anna MÜLLER") == found("a_1") == ["A_1"]
    assert found("иванов, пётр") == ["AB1"]
    assert found("%") == found("", states=["held"]) == found("", since=time.time() + 1) == []
    assert found("blocks", states=["waiting"]) == ["AB1", "A_1"]
