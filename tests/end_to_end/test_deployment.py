"""The files in docker/. No image is built here."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sequela.cli.node.parts import ROLES
from sequela.config import load_settings

DOCKER = Path(__file__).parents[2] / "docker"
PASSWORDS = {"POSTGRES_PASSWORD": "first", "REDIS_PASSWORD": "second"}


@pytest.fixture
def compose(program):
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return lambda variables: subprocess.run(
        command, cwd=DOCKER, env=variables, capture_output=True, text=True, check=False
    )


def test_the_dockerfile_passes_hadolint():
    hadolint = shutil.which("hadolint", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    subprocess.run([hadolint or pytest.skip("needs the program hadolint"), DOCKER / "Dockerfile"], check=True)


@pytest.mark.parametrize("left_out", PASSWORDS)
def test_compose_has_no_default_password(compose, left_out):
    done = compose({name: value for name, value in PASSWORDS.items() if name != left_out})
    assert (done.returncode != 0, left_out in done.stderr) == (True, True)


def test_compose_runs_each_role_with_usable_settings_and_a_health_check(compose, monkeypatch):
    services = json.loads(compose(PASSWORDS).stdout)["services"]
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert {name for name, service in services.items() if "ports" in service} == {"receiver", "web"}
    assert [port["host_ip"] for port in services["web"]["ports"]] == ["127.0.0.1"]
    for role in ROLES:
        assert services[role]["command"] == ["serve", "--role", role]
        with monkeypatch.context() as patch:
            for name, value in services[role]["environment"].items():
                patch.setenv(name, value)
            settings = load_settings(DOCKER / "sequela.toml")
        assert settings.broker_url == "redis://:second@redis/0"


def test_systemd_understands_the_unit(tmp_path, program):
    unit = tmp_path / "sequela.service"
    unit.write_text((DOCKER / unit.name).read_text().replace("/opt/sequela/bin/sequela", sys.executable))
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True, check=True)
    assert unit.name not in done.stderr
