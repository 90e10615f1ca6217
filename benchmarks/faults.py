"""The long fault run: `python -m benchmarks.faults [embedded|scaled]...`. It mounts a tmpfs, so run it as root."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.end_to_end.fault_run import fault_run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("set_ups", nargs="*", default=["embedded", "scaled"])
parser.add_argument("--plans", type=int, default=200)
parser.add_argument("--rounds", type=int, default=7, help="each round has every fault once")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()

for set_up in options.set_ups:
    folder, started = Path(tempfile.mkdtemp(prefix="sequela-faults-")), time.monotonic()
    print(f"{set_up}: the node's log is below {folder}")
    counts = fault_run(
        folder,
        scaled={"embedded": False, "scaled": True}[set_up],
        plans=options.plans,
        rounds=options.rounds,
        seed=options.seed,
        tell=partial(print, flush=True),
    )
    summary = ", ".join(f"{count:,} {what}" for what, count in counts.items())
    print(f"{set_up}: passed in {time.monotonic() - started:.0f} s with {summary}", flush=True)
