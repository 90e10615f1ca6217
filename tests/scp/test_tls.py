"""TLS in and out, against dcmtk."""

import socket
import subprocess

import pytest

from sequela.config import Destination
from sequela.engine.errors import InputError
from sequela.engine.phantoms import BlockChest
from sequela.scp.sender import PassingFailure, send
from sequela.scp.stand_in import LOOPBACK, free_port
from sequela.store.tables import InstanceRow
from tests.end_to_end.private_network import in_private_network, listener
from tests.scp.callers import echo


@pytest.fixture
def pem(program, tmp_path):
    """`pem(name)` holds the TLS settings of `node` or `peer`, which `ca` signed, or of `stranger`."""
    for name in "ca", "node", "peer", "stranger":
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
        request += ["-out", f"{name}.pem", "-keyout", f"{name}.key"]
        request += ["-addext", f"subjectAltName=IP:{LOOPBACK}" if name != "ca" else "keyUsage=critical,keyCertSign"]
        request += ["-addext", f"basicConstraints=critical,CA:{'TRUE' if name == 'ca' else 'FALSE'}"]
        request += ["-CA", "ca.pem", "-CAkey", "ca.key"] if name in ("node", "peer") else []
        subprocess.run([program("openssl"), *request], cwd=tmp_path, check=True, capture_output=True)
    return lambda name: {
        "key": tmp_path / f"{name}.key",
        "certificate": tmp_path / f"{name}.pem",
        "ca": tmp_path / "ca.pem",
    }


def as_options(tls):
    return ["--enable-tls", tls["key"], tls["certificate"], "--add-cert-file", tls["ca"]]


def test_only_callers_with_a_trusted_certificate_get_in(start, pem, program, tmp_path, caplog):
    bench = start(tls=pem("node"))
    files = BlockChest().write(tmp_path / "plan")

    def stores(*options):
        command = [program("storescu"), *options, "--call", "SEQUELA", *map(str, bench.address), *files]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    assert not stores()
    assert not stores("--anonymous-tls", "--add-cert-file", pem("node")["ca"])
    assert not stores(*as_options(pem("stranger")))
    assert not echo(bench)
    assert bench.rows(InstanceRow) == []
    with socket.create_connection(bench.address) as stalled:
        stalled.sendall(b"\x16\x03")  # pynetdicom would shake hands in the thread that accepts
        assert stores(*as_options(pem("peer")))
    assert len(bench.rows(InstanceRow)) == len(files)
    assert "the certificate is not trusted" in caplog.text


def test_an_unusable_certificate_is_named_at_the_start(start, pem):
    with pytest.raises(InputError, match=r"node\.pem with .*peer\.key for TLS: expected PEM, and a matching key"):
        start(tls={**pem("node"), "key": pem("peer")["key"]})


@in_private_network
def test_reports_go_only_to_a_trusted_peer(request, program, tmp_path):
    pem, port, plan = request.getfixturevalue("pem"), free_port(), BlockChest().plan

    def deliver(tls, host=LOOPBACK):
        send([plan], Destination(name="pacs", ae_title="PACS", host=host, port=port, tls=tls), "SEQUELA")

    with listener([program("storescp"), *as_options(pem("peer")), "-od", tmp_path, port], port):
        with pytest.raises(PassingFailure, match="the certificate is not trusted"):
            deliver({**pem("node"), "ca": pem("stranger")["certificate"]})
        with pytest.raises(PassingFailure, match="mismatch"):
            deliver(pem("node"), host="127.0.0.2")
        for tls in None, {"ca": pem("node")["ca"]}:
            with pytest.raises(PassingFailure):
                deliver(tls)
        assert list(tmp_path.glob("RP.*")) == []
        deliver(pem("node"))
    assert len(list(tmp_path.glob("RP.*"))) == 1
