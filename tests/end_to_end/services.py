"""A real Redis and a real PostgreSQL on loopback, and waiting for things to happen."""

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


def eventually(condition, timeout_s=240):
    """The condition's first true value. The time-out only ends a test that hangs."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened"
        time.sleep(0.05)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def redis_server(executable, folder):
    port = free_port()
    command = [executable, "--bind", LOOPBACK, "--port", str(port), "--save", "", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: is_listening(port))
            yield f"redis://{LOOPBACK}:{port}/0"
        finally:
            server.kill()


@contextmanager
def postgresql_server():
    """Yields a function that makes an empty database and returns its URL."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        pytest.skip("needs the PostgreSQL server")
    pg_ctl, port = Path(initdb).with_name("pg_ctl"), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def new_database():
            name = f"test_{secrets.token_hex(4)}"
            with psycopg.connect(host=LOOPBACK, port=port, user="sequela", dbname="postgres", autocommit=True) as admin:
                admin.execute(f"CREATE DATABASE {name}")
            return f"postgresql+psycopg://sequela@{LOOPBACK}:{port}/{name}"

        run(initdb, "-D", "data", "-U", "sequela", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run(pg_ctl, "-D", "data", "-l", "log", "-w", "-o", f"-h {LOOPBACK} -p {port} -k '' -F", "start")
        try:
            yield new_database
        finally:
            run(pg_ctl, "-D", "data", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def postgresql():
    with postgresql_server() as new_database:
        yield new_database


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return request.getfixturevalue("postgresql")() if request.param == "postgresql" else None
