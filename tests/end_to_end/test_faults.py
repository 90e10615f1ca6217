import os
import signal
import time

import pytest

from sequela.scp.stand_in import stand_in_pacs
from sequela.store.tables import InstanceRow, JobRow
from tests.end_to_end.fault_run import fault_run
from tests.end_to_end.services import eventually, redis_server
from tests.end_to_end.serving import numbered_plan, serving, write_settings
from tests.workflow.bench import Pacs


@pytest.mark.parametrize("scaled", [False, True], ids=["embedded", "redis and postgresql"])
def test_nothing_is_lost_or_doubled_under_every_fault(tmp_path, scaled):
    counts = fault_run(tmp_path, scaled=scaled, plans=9, rounds=1)
    assert counts["jobs tried again"] >= 2


def test_a_worker_that_ends_a_job_while_redis_is_down_takes_the_next(tmp_path):
    with redis_server() as redis:
        config = write_settings(tmp_path, broker_url=redis.url, **{"grouping.settle_s": 0})
        with serving(config, "receiver", "worker") as node:
            node.push(numbered_plan(1).datasets)
            eventually(lambda: node.rows(JobRow, attempt=1), every_s=0.02)
            redis.stop()
            node.wait_for_log("is done")
            time.sleep(1)  # for its acknowledgement to fail
            redis.start()
            node.push(numbered_plan(2).datasets)
            node.wait_for_log("is done", times=2)


def test_a_plan_that_crashes_or_hangs_its_worker_fails_alone(tmp_path):
    """Reading the bad plan's dose never returns. Its worker is killed on the first two tries, and left on the last."""
    bad, good, pacs = numbered_plan(1), numbered_plan(2), Pacs()
    settings = {"grouping.settle_s": 0, "jobs.time_limit_s": 20}
    with (
        stand_in_pacs(pacs) as destination,
        serving(write_settings(tmp_path, destination, **settings), "receiver", "worker") as node,
    ):
        node.push([bad.dose])
        dose = node.settings.data_dir / node.rows(InstanceRow)[0].location
        dose.unlink()
        os.mkfifo(dose)
        node.push(bad.without(bad.dose))
        for attempt in 1, 2:
            (job,) = eventually(lambda n=attempt: node.rows(JobRow, plan_id=1, state="running", attempt=n))
            if attempt == 1:
                node.push(good.datasets)
            os.kill(int(job.worker.rpartition(":")[2]), signal.SIGKILL)
        (failed,) = eventually(lambda: [plan for plan in node.plans() if plan.state == "failed"], every_s=0.5)
        assert [plan.patient_id for plan in node.delivered()] == [good.patient.id]

    assert failed.patient_id == bad.patient.id
    assert "did not finish within 20 s. Given up after 3 tries" in failed.reasons[0]["message"]
    assert pacs.modalities == ["SR", "DOC"]
