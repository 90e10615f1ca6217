import logging
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sequela.engine.phantoms import BlockChest
from sequela.store.tables import JobRow, RevisionRow
from sequela.workflow import assessing, clinical, jobs, resolving
from sequela.workflow.kinds import KINDS
from sequela.workflow.results import result_of
from tests.end_to_end.serving import numbered_plan


@pytest.fixture
def job(bench):
    bench.receive(*BlockChest().datasets)
    bench.group()
    return bench.rows(JobRow)[0]


def claim_when_due(bench, job, monkeypatch, worker="w"):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: bench.rows(JobRow, id=job.id)[0].not_before)
        return jobs.claim(bench.store, job.id, worker, 30)


def test_one_of_many_workers_gets_the_job(bench, job):
    with ThreadPoolExecutor(6) as pool:
        claims = list(pool.map(lambda n: jobs.claim(bench.store, job.id, f"w{n}", 30), range(6)))
    assert sum(claim is not None for claim in claims) == 1


def test_a_frozen_worker_cannot_commit_over_its_successor(bench, job):
    frozen = jobs.claim(bench.store, job.id, "frozen", 30)
    assert jobs.reclaim_lapsed(bench.store, time.time()) == []
    assert len(jobs.reclaim_lapsed(bench.store, time.time() + 31)) == 1
    bench.work("assess")
    (won,) = bench.rows(RevisionRow)

    assert not jobs.renew(bench.store, frozen, 30)
    with pytest.raises(jobs.LostClaim):
        assessing.run(bench.node, frozen)
    assert bench.rows(RevisionRow)[0].identity == won.identity
    assert [path.parent for path in bench.store.root.rglob("sr.dcm")] == [bench.store.root / won.location]
    assert len(bench.rows(JobRow, kind="deliver")) == 1


def test_a_plan_that_keeps_killing_its_worker_fails_alone_and_can_be_retried(bench, job, monkeypatch):
    for _ in range(jobs.MAX_CRASHES):
        assert bench.plan.state == "assessing"
        jobs.reclaim_lapsed(bench.store, claim_when_due(bench, job, monkeypatch).lease_until + 1)
    assert bench.plan.state == "failed"
    assert "worker stopped" in bench.plan.reasons[0]["message"]

    resolving.assess_again(bench.node, bench.plan.id, "Kim")
    bench.work()
    assert (bench.plan.state, bench.plan.revision) == ("complete", 2)


def test_a_heartbeat_cannot_outlast_the_deadline(bench, job):
    claimed = jobs.claim(bench.store, job.id, "hung", 30)
    deadline_s = KINDS["assess"].deadline_s
    assert jobs.renew(bench.store, claimed, 10 * deadline_s)
    (reclaimed,) = jobs.reclaim_lapsed(bench.store, claimed.started_at + deadline_s + 1)
    assert reclaimed.error == f"It did not finish within {deadline_s} s"


def test_a_lost_message_is_repeated_ever_more_slowly(bench, job):
    woken_at = []
    for second in range(200):
        with bench.store.writing() as session:
            for due in jobs.to_wake(session, "reports", job.not_before + second + second / 1e4):
                jobs.mark_woken(session, due, job.not_before + second)
                woken_at.append(second)
    assert woken_at == [0, 4, 12, 28, 60, 120, 180]


def test_passing_failures_back_off_and_end_only_when_patience_does(bench, job, monkeypatch):
    waits = []
    for _ in range(10):
        claimed = claim_when_due(bench, job, monkeypatch)
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda claimed=claimed: claimed.started_at)
            jobs.fail(bench.store, claimed, "passing", "The disk is full")
        waits.append(round(bench.rows(JobRow)[0].not_before - claimed.started_at))
    assert waits == [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]

    claimed = claim_when_due(bench, job, monkeypatch)
    monkeypatch.setattr(time, "time", lambda: job.created_at + KINDS["assess"].patience_s + 1)
    jobs.fail(bench.store, claimed, "passing", "The disk is full")
    assert "The disk is full. Given up after 11 tries" in bench.plan.reasons[0]["message"]


def test_a_fault_in_the_engine_keeps_its_text_out_of_the_job(bench, job, monkeypatch, caplog):
    monkeypatch.setattr(assessing.engine, "assess", lambda manifest, **_: {}["Doe^Jane"])
    caplog.set_level(logging.CRITICAL)
    for _ in range(jobs.MAX_CRASHES):
        bench.work()
    message = bench.plan.reasons[0]["message"]
    assert bench.plan.state == "failed"
    assert "KeyError" in message
    assert "Doe" not in message


def test_a_missing_input_file_is_waited_for(bench, job):
    objects = bench.store.root / "objects"
    away = objects.rename(objects.with_name("away"))
    bench.work()
    assert bench.plan.state == "assessing"
    assert "No such file" in bench.plan.reasons[0]["message"]
    assert "No such file" in result_of(bench.node, bench.plan.id).assessment.reasons[1].message
    away.rename(objects)
    bench.work()
    assert (bench.plan.state, bench.plan.revision) == ("complete", 1)


@pytest.mark.parametrize("failure", ["passing", "crash"])
def test_a_job_that_waited_long_still_gets_its_tries(bench, job, monkeypatch, failure):
    monkeypatch.setattr(time, "time", lambda: job.created_at + 2 * KINDS["assess"].patience_s)
    jobs.fail(bench.store, jobs.claim(bench.store, job.id, "w", 30), failure, "Once")
    assert bench.rows(JobRow)[0].state == "queued"


def test_a_pushed_plan_does_not_wait_behind_a_table_of_factors(bench):
    def woken():
        with bench.store.writing() as session:
            due = jobs.to_wake(session, "reports", now := time.time())
            for each in due:
                jobs.mark_woken(session, each, now + 600)
        return [each.plan_id for each in due]

    chest = numbered_plan(1)
    bench.process(*chest.datasets)
    clinical.set_factor(bench.node, chest.patient.id, "smoking", "never", "Kim")
    (revised,) = bench.rows(JobRow, state="queued")
    for _ in range(3):
        with bench.store.writing() as session:
            for _ in range(30):
                jobs.enqueue(session, "assess", revised.plan_id, revised.revision_id, yields=revised.yields)
        ahead = woken()
    assert ahead == [] and sum(each.wakes for each in bench.rows(JobRow, state="queued")) == 4
    bench.receive(*numbered_plan(2).datasets)
    bench.group()
    assert woken() == [2]
