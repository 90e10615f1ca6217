"""Several hosts on one machine: network namespaces, joined to a private one that holds Redis and PostgreSQL."""

import ctypes
import secrets
import shutil
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from sequela.store.tables import JobRow
from tests.end_to_end.services import eventually, postgresql_server, redis_server
from tests.end_to_end.serving import numbered_plan, serving, write_settings
from tests.workflow.bench import open_bench

HUB = "10.0.0.1"
_CLONE_NEWNET = 0x40000000


def _ip(words):
    subprocess.run(["ip", *words.split()], check=True)


@contextmanager
def private_network():
    """This thread, and whatever it starts, sees no network but a loopback that also has the address HUB."""
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as home:
        if not shutil.which("ip") or libc.unshare(_CLONE_NEWNET):
            pytest.skip("needs iproute2, and the right to make network namespaces")
        try:
            _ip("link set lo up")
            _ip(f"address add {HUB} dev lo")
            yield
        finally:
            assert libc.setns(home.fileno(), _CLONE_NEWNET) == 0


@contextmanager
def host(number):
    """Yields the words that run a command on it."""
    name = f"sequela-{secrets.token_hex(4)}"
    _ip(f"netns add {name}")
    try:
        _ip(f"link add host{number} type veth peer name hub netns {name}")
        _ip(f"address add 10.0.{number}.1/24 dev host{number}")
        _ip(f"link set host{number} up")
        _ip(f"-n {name} address add 10.0.{number}.2/24 dev hub")
        _ip(f"-n {name} link set hub up")
        _ip(f"-n {name} route add default via 10.0.{number}.1")
        yield ("ip", "netns", "exec", name)
    finally:
        _ip(f"netns delete {name}")


def work_off_a_queue(folder, *, hosts, plans):
    """Load the queue, warm a worker on each host, then start the scheduler. Returns jobs by worker, and seconds."""
    with ExitStack() as stack:
        stack.enter_context(private_network())
        launchers = [stack.enter_context(host(number)) for number in range(1, hosts + 1)]
        urls = {
            "broker_url": stack.enter_context(redis_server(HUB)).url,
            "database_url": stack.enter_context(postgresql_server(HUB)).new_database(),
        }
        bench = stack.enter_context(open_bench(folder, **urls))
        for number in range(plans):
            bench.receive(*numbered_plan(number).datasets)
            bench.group()
        config = write_settings(folder, **urls)
        for launcher in launchers:
            stack.enter_context(serving(config, "worker", launcher=launcher))
        stack.enter_context(serving(config, "receiver"))
        eventually(lambda: len(bench.rows(JobRow, kind="assess", state="done")) == plans, 3600, every_s=1)
        jobs = bench.rows(JobRow, kind="assess")
    assert {job.attempt for job in jobs} == {1}
    seconds = max(job.finished_at for job in jobs) - min(job.started_at for job in jobs)
    return Counter(job.worker for job in jobs), seconds
