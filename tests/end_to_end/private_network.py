"""Programs that listen on every address run only in a network namespace that has nothing but loopback."""

import functools
import json
import os
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import pytest

from sequela.scp.stand_in import LOOPBACK, free_port
from tests.end_to_end.services import eventually, is_listening

UNSHARED = ["unshare", "--user", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
INSIDE = "IN_PRIVATE_NETWORK"
# Without this, dcmtk and Orthanc wait 40 ms for an acknowledgement at each object.
NO_DELAY = {**os.environ, "TCP_NODELAY": "1"}


def is_inside():
    return INSIDE in os.environ


def run_inside(*command, **options):
    assert INSIDE not in os.environ
    return subprocess.run([*UNSHARED, *command], env={**os.environ, INSIDE: "1"}, check=False, **options)


def in_private_network(test):
    """The test takes `request`, and runs in a pytest of its own."""

    @functools.wraps(test)
    def run(request, **fixtures):
        if is_inside():
            return test(request=request, **fixtures)
        request.getfixturevalue("program")("unshare")
        if run_inside("true").returncode:
            pytest.skip("needs ip, and the right to make a network namespace")
        pytest_command = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", request.node.nodeid
        done = run_inside(*pytest_command, cwd=request.config.rootpath, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        if "1 passed" not in done.stdout:
            pytest.skip(done.stdout)
        return None

    return run


@contextmanager
def listener(command, port, **options):
    assert is_inside()
    with subprocess.Popen(list(map(str, command)), env=NO_DELAY, **options) as process:
        try:
            eventually(lambda: is_listening(port) or process.poll() is not None)
            assert process.poll() is None
            yield process
        finally:
            process.kill()


class Orthanc:
    def __init__(self):
        self.port, self.http_port = free_port(), free_port()

    @contextmanager
    def running(self, executable, folder, **settings):
        """With its defaults, under which it syncs each file."""
        folder.mkdir()
        ports = {"DicomAet": "ORTHANC", "DicomPort": self.port, "HttpPort": self.http_port}
        config = folder / "orthanc.json"
        config.write_text(json.dumps({"StorageDirectory": str(folder), **ports, **settings}))
        with listener([executable, f"--logfile={folder / 'log'}", config], self.http_port) as self.process:
            yield self

    def ask(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{LOOPBACK}:{self.http_port}{path}", data) as answer:
            return json.load(answer)
