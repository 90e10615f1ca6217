import os
import signal

import pytest

from sequela.scp.stand_in import stand_in_pacs
from sequela.store.tables import InstanceRow, JobRow
from tests.end_to_end.fault_run import fault_run
from tests.end_to_end.services import eventually
from tests.end_to_end.serving import numbered_plan, serving, write_settings
from tests.workflow.bench import Pacs


@pytest.mark.parametrize("scaled", [False, True], ids=["embedded", "redis and postgresql"])
def test_nothing_is_lost_or_doubled_under_every_fault(tmp_path, scaled):
    counts = fault_run(tmp_path, scaled=scaled, plans=9, rounds=1)
    assert counts["jobs tried again"] >= 2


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
