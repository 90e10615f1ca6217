"""Two workers against one, each in its own network namespace: `python -m benchmarks.scale_out [PLANS]`, as root."""

import sys
import tempfile
from pathlib import Path

from tests.end_to_end.hosts import work_off_a_queue

plans, rates = int(sys.argv[1]) if sys.argv[1:] else 60, []
for hosts in 1, 2:
    with tempfile.TemporaryDirectory() as folder:
        jobs_by_worker, seconds = work_off_a_queue(Path(folder), hosts=hosts, plans=plans)
    rates.append(plans / seconds)
    print(f"{hosts} worker(s): {rates[-1]:.2f} plans/s, shared as {sorted(jobs_by_worker.values())}")
print(f"Two workers give {rates[1] / rates[0]:.2f} times one worker's throughput")
