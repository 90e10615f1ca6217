import socket
from copy import deepcopy

import pytest
from pydicom.uid import SecondaryCaptureImageStorage
from pynetdicom import AE

from sequela.config import Destination
from sequela.engine.errors import InputError
from sequela.engine.phantoms import BlockChest
from sequela.scp.stand_in import LOOPBACK, free_port, stand_in_pacs
from sequela.store.tables import JobRow
from sequela.workflow import jobs, reports
from tests.end_to_end.serving import write_settings
from tests.workflow.bench import Pacs, open_bench


def relabelled(chest):
    plan = deepcopy(chest.plan)
    plan.RTPlanLabel = "Changed"
    return plan


def states(plan):
    return {delivery.destination: delivery.state for delivery in plan.deliveries}


def test_a_refused_report_is_tried_again_under_the_same_uids(bench, pacs):
    pacs.statuses = [0xA700, 0x0000, 0x0110]
    (delivery,) = bench.process(*BlockChest().datasets).deliveries
    assert (delivery.state, "0xA700" in delivery.error) == ("queued", True)
    bench.work()
    bench.work()
    assert states(bench.plan) == {"pacs": "done"}
    assert (len(pacs.offered), len({dataset.SOPInstanceUID for dataset in pacs.offered})) == (5, 2)
    assert len(bench.rows(JobRow, kind="assess")) == 1


def test_a_permanent_refusal_stops_and_can_be_resent(bench, pacs):
    pacs.statuses = [0xA900]
    plan = bench.process(*BlockChest().datasets)
    assert (states(plan), pacs.modalities) == ({"pacs": "failed"}, ["DOC"])
    assert reports.resend(bench.node, plan.id, [], "Kim") == ["pacs"]
    bench.work()
    assert states(bench.plan) == {"pacs": "done"}
    assert pacs.stored[0] == pacs.stored[2]
    with pytest.raises(InputError, match="no destination 'other'"):
        reports.resend(bench.node, plan.id, ["other"], "Kim")


def test_a_replaced_report_is_never_sent_after_its_successor(bench, pacs):
    chest = BlockChest()
    bench.receive(*chest.datasets)
    bench.group()
    bench.work("assess")
    slow = jobs.claim(bench.store, bench.rows(JobRow, kind="deliver")[0].id, "slow", 30)

    assert states(bench.process(relabelled(chest))) == {"pacs": "queued"}
    assert pacs.offered == []
    jobs.fail(bench.store, slow, "passing", "It gave no answer")
    bench.work()
    assert [job.state for job in bench.rows(JobRow, kind="deliver")] == ["cancelled", "done"]
    assert pacs.stored[0].SOPInstanceUID == reports.get_report(bench.node, bench.plan.id).identity().sr.instance_uid
    assert len(pacs.offered) == 2


def test_each_destination_gets_its_forms_whatever_the_others_do(tmp_path, pacs):
    share, late, late_port = tmp_path / "share", Pacs(), free_port()
    with socket.create_server((LOOPBACK, 0)) as silent:
        destinations = [
            {"name": "silent", "ae_title": "X", "host": LOOPBACK, "port": silent.getsockname()[1], "timeout_s": 0.2},
            {"name": "late", "ae_title": "PACS", "host": LOOPBACK, "port": late_port, "send": ["sr"]},
            pacs.destination.model_copy(update={"send": ("sc",)}),
            {"name": "share", "folder": share},
        ]
        with open_bench(tmp_path, destinations=destinations) as bench:
            plan = bench.process(*BlockChest().datasets)
            assert states(plan) == {"silent": "queued", "late": "queued", "pacs": "done", "share": "queued"}
            share.mkdir()
            with stand_in_pacs(late, late_port):
                bench.work()
            assert states(bench.plan) == {"silent": "queued", "late": "done", "pacs": "done", "share": "done"}
            (dropped,) = share.iterdir()
            assert dropped.read_bytes() == reports.get_report(bench.node, plan.id).path("report.pdf").read_bytes()
    assert late.modalities == ["SR"]
    assert {dataset.SOPClassUID for dataset in pacs.stored} == {SecondaryCaptureImageStorage}


def test_with_no_destination_reports_are_only_kept(tmp_path):
    with open_bench(tmp_path) as bench:
        plan = bench.process(*BlockChest().datasets)
        assert (plan.state, plan.deliveries) == ("complete", ())
        assert reports.get_report(bench.node, plan.id).path("report.pdf").read_bytes().startswith(b"%PDF")


def test_a_report_that_still_waits_is_kept_back_when_its_plan_is_held_or_rejected(bench, pacs):
    chest = BlockChest()
    bench.receive(*chest.datasets)
    bench.group()
    bench.work("assess")
    second, rejected = deepcopy(chest.dose), deepcopy(chest.plan)
    second.SOPInstanceUID = second.file_meta.MediaStorageSOPInstanceUID = "2.25.7"
    second.DoseGridScaling, rejected.ApprovalStatus = f"{second.DoseGridScaling * 1.1:.8g}", "REJECTED"

    plan = bench.process(second)
    assert (plan.state, states(plan)) == ("held", {"pacs": "queued"})
    plan = bench.process(rejected)
    assert (plan.state, states(plan), pacs.offered) == ("ignored", {"pacs": "cancelled"}, [])


def test_echo_says_of_each_destination_whether_it_would_take_reports(tmp_path, pacs, sequela):
    viewer = AE("VIEWER")
    viewer.require_called_aet = True
    viewer.add_supported_context(SecondaryCaptureImageStorage)
    server = viewer.start_server((LOOPBACK, 0), block=False)
    there = {"ae_title": "VIEWER", "host": LOOPBACK, "port": server.server_address[1]}
    good = [
        pacs.destination,
        Destination(name="pages", send=["sc"], **there),
        Destination(name="share", folder=tmp_path),
    ]
    bad = {
        "does not accept Comprehensive SR": Destination(name="a", send=["sr", "sc"], **there),
        "Called AE title not recognised": Destination(name="b", **there | {"ae_title": "TYPO"}),
        "cannot be reached": Destination(name="c", **there | {"port": free_port()}),
        "cannot be written": Destination(name="d", folder=tmp_path / "not mounted"),
    }
    try:
        assert sequela("echo", "--config", write_settings(tmp_path, *good)).stdout.count("takes reports") == 3
        lines = sequela("echo", "--config", write_settings(tmp_path, *bad.values()), status=1).stdout.splitlines()
    finally:
        server.shutdown()
    assert all(words in line for words, line in zip(bad, lines, strict=True)), lines
    assert pacs.offered == [] and [path.name for path in tmp_path.iterdir()] == ["sequela.toml"]
