import subprocess

import pytest
import trustme

from sequela.config import Settings
from sequela.scp.stand_in import LOOPBACK, free_port
from sequela.tasks.broker import BROKER_FAULTS, Broker
from tests.end_to_end.services import eventually, is_listening


def test_redis_over_tls_must_show_a_trusted_certificate(tmp_path, program):
    authority, pem, ca, port = trustme.CA(), tmp_path / "redis.pem", tmp_path / "ca.pem", free_port()
    authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca)
    options = ["--bind", LOOPBACK, "--port", "0", "--save", "", "--tls-port", str(port), "--tls-auth-clients", "no"]
    command = [program("redis-server"), *options, "--tls-cert-file", pem, "--tls-key-file", pem]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: is_listening(port))
            url = f"rediss://{LOOPBACK}:{port}"
            Broker(Settings(broker_url=f"{url}/0?ssl_ca_certs={ca}")).wake("reports", 1)
            with pytest.raises(BROKER_FAULTS, match="certificate verify failed"):
                Broker(Settings(broker_url=f"{url}/1")).wake("reports", 1)  # kombu would reuse the connection to 0
        finally:
            server.kill()
