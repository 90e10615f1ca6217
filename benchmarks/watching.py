"""The time and memory that a command takes, with its workers."""

import subprocess
import tempfile
import time
from contextlib import suppress

import psutil


def watched(command):
    """Wall seconds, CPU seconds and peak resident memory in GB. Workers count, even if the command never reaps them."""
    cpu, peak = {}, 0
    with tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages)
        watch = psutil.Process(process.pid)
        while process.returncode is None:
            with suppress(psutil.Error):
                family = [watch, *watch.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(0.2, 0.01 + (time.perf_counter() - start) / 50))
        if process.returncode:
            messages.seek(0)
            raise RuntimeError(f"{command} ended with status {process.returncode}:\n{messages.read()}")
    return time.perf_counter() - start, sum(cpu.values()), peak / 1e9
