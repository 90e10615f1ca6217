"""The real server: HTTPS, curl, and settings that would expose patients."""

import socket
import subprocess

import pytest
import trustme
from pydicom import dcmread
from pypdf import PdfReader

from sequela.config import load_settings
from sequela.engine.errors import InputError
from sequela.scp.stand_in import LOOPBACK
from sequela.web.server import serve
from sequela.workflow import users
from tests.end_to_end.serving import write_settings
from tests.web.site import chest, listening, open_site
from tests.web.test_uploads import encoded, zipped


def test_curl_with_a_token_uploads_a_plan_and_retrieves_its_report_over_https(tmp_path, program, sequela):
    authority, pem = trustme.CA(), tmp_path / "node.pem"
    authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    (tmp_path / "plan.zip").write_bytes(zipped({str(n): encoded(each) for n, each in enumerate(chest("MRN-1"))}))

    with open_site(tmp_path, web={"tls": {"certificate": pem, "key": pem}}) as site, listening(site.node) as address:
        users.add_user(site.node, "robot", "physicist", "test")
        config = write_settings(tmp_path, data_dir=str(site.node.store.root))
        token = sequela("users", "token", "robot", "--role", "physicist", "--config", config).stdout.strip()

        def curl(path, *options, token=token):
            command = [program("curl"), "-s", "--noproxy", "*", "--cacert", "ca.pem", "-w", "%{http_code}", *options]
            command += ["-H", f"Authorization: Bearer {token}", address + path]
            return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout[-3:]

        assert address.startswith("https://")
        assert curl("/api/uploads", "-X", "POST", "-T", "plan.zip") == "200"
        site.bench.process()
        assert curl("/api/plans/1/report.pdf", token="sq_wrong") == "401"
        assert curl("/api/plans/1/report.pdf", "-OJ") == curl("/api/plans/1/sr.dcm", "-o", "sr.dcm") == "200"

    (pdf,) = tmp_path.glob("MRN-1_*_r1_*.pdf")
    assert "MRN-1" in PdfReader(pdf).pages[0].extract_text()
    assert (dcmread(tmp_path / "sr.dcm").Modality, dcmread(tmp_path / "sr.dcm").PatientID) == ("SR", "MRN-1")


def test_plain_http_off_loopback_must_be_asked_for(tmp_path):
    with pytest.raises(InputError, match="plain HTTP would expose"):
        load_settings(write_settings(tmp_path, **{"web.host": "0.0.0.0"}))
    for way in {"web.allow_plain_http": True}, {"web.tls.certificate": "node.pem", "web.tls.key": "node.key"}:
        assert load_settings(write_settings(tmp_path, **{"web.host": "0.0.0.0"} | way)).web.host == "0.0.0.0"


@pytest.mark.parametrize("wrong", ['url = "chat.example/private"', 'url = "https://chat.example"\nsecret = "private!"'])
def test_a_wrong_webhook_is_refused_without_quoting_its_secrets(tmp_path, wrong):
    (tmp_path / "s.toml").write_text(f'[[web.webhooks]]\nname = "chat"\n{wrong}')
    with pytest.raises(InputError, match=r"web\.webhooks\.1") as refusal:
        load_settings(tmp_path / "s.toml")
    assert "private" not in str(refusal.value)


@pytest.mark.parametrize(("content", "words"), [(None, "No such file"), ("no certificate", "expected PEM")])
def test_a_bad_certificate_stops_the_start_with_its_cause(tmp_path, content, words):
    if content:
        (tmp_path / "node.pem").write_text(content)
    with (
        open_site(tmp_path, web={"tls": dict.fromkeys(("certificate", "key"), tmp_path / "node.pem")}) as site,
        pytest.raises(InputError, match=words),
    ):
        serve(site.node, ready=pytest.fail)


def test_a_port_in_use_stops_the_start_with_its_cause(site):
    with (
        socket.create_server((LOOPBACK, site.node.settings.web.port)),
        pytest.raises(InputError, match="another program"),
    ):
        serve(site.node, ready=pytest.fail)
