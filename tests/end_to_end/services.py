"""A real Redis and a real PostgreSQL, and waiting for things to happen."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from sequela.scp.stand_in import LOOPBACK, free_port


def eventually(condition, timeout_s=400, every_s=0.1):
    """The condition's first true value. The time-out only ends a test that hangs."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened"
        time.sleep(every_s)
    return value


def is_listening(port, host=LOOPBACK):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


class Redis:
    """It keeps nothing on disk, so it starts again empty."""

    def __init__(self, host):
        self._host, self._port, self._password = host, free_port(), secrets.token_hex(8)
        self._program = shutil.which("redis-server") or pytest.skip("needs the program redis-server")
        self.url = f"redis://:{self._password}@{host}:{self._port}/0"

    def start(self):
        options = ["--bind", self._host, "--port", str(self._port), "--save", "", "--requirepass", self._password]
        self._process = subprocess.Popen([self._program, *options], stdout=subprocess.DEVNULL)
        eventually(lambda: is_listening(self._port, self._host))

    def stop(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def redis_server(host=LOOPBACK):
    server = Redis(host)
    server.start()
    try:
        yield server
    finally:
        server.stop()


class PostgreSQL:
    def __init__(self, folder, host):
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        self._programs = Path(initdb or pytest.skip("needs the PostgreSQL server")).parent
        self._folder, self._host, self._port = folder, host, free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-U", "sequela", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        (folder / "data" / "pg_hba.conf").write_text("host all sequela samenet trust")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self._run("pg_ctl", "-l", "log", "-w", "-t", "300", "-o", f"-h {self._host} -p {self._port} -k '' -F", "start")

    def stop(self):
        """As in a crash: the next start recovers from the log."""
        self._run("pg_ctl", "-m", "immediate", "stop")

    def new_database(self):
        name, address = f"test_{secrets.token_hex(4)}", f"sequela@{self._host}:{self._port}"
        with psycopg.connect(f"postgresql://{address}/postgres", autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        return f"postgresql+psycopg://{address}/{name}"


@contextmanager
def postgresql_server(host=LOOPBACK):
    with tempfile.TemporaryDirectory() as folder:
        server = PostgreSQL(Path(folder), host)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgresql():
    """A function that makes an empty database and returns its URL."""
    with postgresql_server() as server:
        yield server.new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return request.getfixturevalue("postgresql")() if request.param == "postgresql" else None
