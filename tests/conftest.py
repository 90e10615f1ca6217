"""Fixtures for every test: public data, outside programs, the command, and the rule that CI allows no skip."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def unpacked(name):
    """The folder of one public archive, unpacked once into a cache. Raises FileNotFoundError when it is absent."""
    archive = Path(os.environ.get("SEQUELA_TEST_DATA", ROOT.parent / "shared" / "data")) / f"{name}.tar.xz"
    cache = ROOT / ".data_cache" / f"{name}-{archive.stat().st_size}"
    if not cache.exists():
        cache.parent.mkdir(exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=cache.parent))
        with tarfile.open(archive) as contents:
            contents.extractall(staging, filter="data")
        try:
            staging.rename(cache)
        except OSError:  # another test process got there first
            shutil.rmtree(staging)
    return cache / name


@pytest.fixture(scope="session")
def public_data():
    """`public_data("lung")` is that archive's folder. Treat it as read-only."""

    def find(name):
        try:
            return unpacked(name)
        except FileNotFoundError:
            pytest.skip(f"needs the public test archive {name}.tar.xz; set SEQUELA_TEST_DATA to its folder")

    return find


@pytest.fixture(scope="session")
def program():
    """`program("storescu")` is an outside program's path."""
    # pynetdicom installs scripts under dcmtk's names, and those are no independent peer.
    folders = [folder for folder in os.get_exec_path() if not any(Path(folder).glob("qrscp*"))]

    def find(name):
        return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"needs the program {name}")

    return find


@pytest.fixture(scope="session")
def sequela():
    """`sequela("assess", path)` runs the command in a new process and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "sequela", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr + done.stdout
        return done

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_if_skipped_in_ci((yield))


def _fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip here: {report.longrepr}"
    return report
