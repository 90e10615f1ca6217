import csv
import io
import json
import signal
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from pypdf import PdfReader

from sequela.engine.phantoms import BlockChest
from sequela.scp.stand_in import LOOPBACK, stand_in_pacs
from sequela.store.tables import JobRow, ProcessRow
from tests.end_to_end.services import eventually, is_listening, postgresql_server, redis_server
from tests.end_to_end.serving import serving, write_settings
from tests.workflow.bench import Pacs


@pytest.fixture
def pacs():
    pacs = Pacs()
    with stand_in_pacs(pacs) as pacs.destination:
        yield pacs


def text_of(pdf):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(io.BytesIO(pdf)).pages).split())


@pytest.mark.parametrize("set_up", ["embedded", "redis, postgresql and roles apart", "no rtplan"])
def test_storescu_pushes_a_real_plan_and_one_report_comes_back(tmp_path, pacs, public_data, program, sequela, set_up):
    lung, storescu = public_data("lung"), program("storescu")
    with ExitStack() as stack:
        settings = {"grouping.link_wait_s": 2} if set_up == "no rtplan" else {}
        roles = [("receiver", "worker")]
        if "redis" in set_up:
            settings["broker_url"] = stack.enter_context(redis_server()).url
            settings["database_url"] = stack.enter_context(postgresql_server()).new_database()
            roles = [("worker",), ("receiver",)]
        config = write_settings(tmp_path, pacs.destination, **settings)
        nodes = [stack.enter_context(serving(config, *each)) for each in roles]
        port = str(nodes[0].settings.dicom.port)
        for name in ["RTDOSE.dcm", "RTSTRUCT.dcm", *["RTPLAN.dcm"] * (set_up != "no rtplan"), "CT"]:
            subprocess.run([storescu, "-aec", "SEQUELA", "+sd", LOOPBACK, port, lung / name], check=True)
        (plan,) = nodes[0].delivered()
        assert [job.state for job in nodes[0].rows(JobRow) if job.kind in ("assess", "deliver")] == ["done", "done"]
        report = json.loads(sequela("report", "fetch", plan.id, "--json", "--config", config).stdout)

    assert pacs.modalities == ["SR", "DOC"]
    for row in csv.DictReader((lung / "expected.csv").read_text().splitlines()):
        assert report["organs"][row["organ"]]["mean_gy"] == pytest.approx(float(row["mean_gy"]), rel=0.01)
    assert report["plan"]["fractions"] == (None if set_up == "no rtplan" else 30)
    assert ("if given in" in text_of(pacs.stored[1].EncapsulatedDocument).lower()) == (set_up == "no rtplan")
    assert not [node for node in nodes if plan.patient_id in node.log or "ERROR" in node.log]


def test_a_physicists_day_at_the_command_line(tmp_path, pacs, sequela):
    config = write_settings(tmp_path, pacs.destination, **{"grouping.settle_s": 0})

    def run(*arguments, **options):
        return sequela(*arguments, cwd=tmp_path, **options).stdout

    assert "sequela serve" in sequela("status", cwd=tmp_path, status=2).stderr
    chest = BlockChest()
    chest.dose.DoseUnits = "RELATIVE"
    patient = chest.patient.id
    with serving(config) as node:
        assert run("health") == "Healthy\n"
        assert "in use by another" in sequela("serve", cwd=tmp_path, status=2).stderr

        node.push(chest.datasets)
        eventually(lambda: [plan.state for plan in node.plans()] == ["held"])
        assert "sequela resolve 1" in run("status", status=3)
        assert "--dose-scale GY" in run("resolve", 1)
        run("resolve", 1, "--dose-scale", 1, "--by", "Kim")
        node.delivered()
        assert "A relative dose of 1 is 1 Gy (Kim," in text_of(pacs.stored[-1].EncapsulatedDocument)

        (tmp_path / "factors.csv").write_text(f"Patient ID;Smoking;Lung illness\r\n{patient};never;yes\r\n")
        imported = sequela("clinical", "import", "factors.csv", cwd=tmp_path)
        assert "With plans to revise: 1" in imported.stdout and "'Lung illness'" in imported.stderr
        assert "never" in run("clinical", "show", patient)
        node.delivered(revision=2)
        assert "Sent to pacs" in run("status")
        assert [(each["revision"], each["is_current"]) for each in json.loads(run("report", "list", "--json"))] == [
            (2, True),
            (1, False),
        ]
        pdf, _ = run("report", "fetch", 1, "--out", "fetched").split()
        assert pacs.stored[-1].EncapsulatedDocument.startswith((tmp_path / pdf).read_bytes())
        run("report", "resend", 1)
        eventually(lambda: len(pacs.stored) == 6)
        assert pacs.stored[4:] == pacs.stored[2:4]

        run("backup", "saved")
        sequela("erase", patient, cwd=tmp_path, input="n\n", status=1)
        run("erase", patient, input="y\n")
        assert "No plans." in run("status")

        children = node.children()
        node.process.send_signal(signal.SIGINT)
        assert node.process.wait() == 0
        assert [pid for pid in children if Path(f"/proc/{pid}").exists()] == []
        assert node.rows(ProcessRow) == []
        assert not is_listening(node.settings.dicom.port)
        assert "Not running: deliveries" in run("health", status=1)

    (tmp_path / "new.toml").write_text('data_dir = "restored"')
    run("restore", "saved", "--config", "new.toml")
    assert patient in run("report", "list", "--config", "new.toml")


def test_a_port_in_use_is_named(tmp_path, sequela):
    with socket.create_server((LOOPBACK, 0)) as taken:
        config = write_settings(tmp_path, **{"dicom.port": taken.getsockname()[1]})
        assert "another program uses" in sequela("serve", "--role=receiver", "--config", config, status=2).stderr


def test_the_demo_brings_back_two_reports(tmp_path, sequela):
    saved = [Path(line) for line in sequela("demo", "--once", "--out", tmp_path).stdout.splitlines()]
    assert sorted(path.suffix for path in saved) == [".dcm", ".dcm", ".pdf", ".pdf"]
    text = " ".join(text_of(path.read_bytes()) for path in saved if path.suffix == ".pdf").lower()
    assert "pneumonitis" in text
    assert "xerostomia" in text
