"""Whether the node wears with use.

`python -m benchmarks.soak memory`: each process's resident memory while 500 plans go through.
`python -m benchmarks.soak index`: receipt and grouping with a million objects indexed, beside an empty store.
"""

import secrets
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import psutil
from sqlalchemy import insert

from sequela.scp.stand_in import stand_in_pacs
from sequela.store.tables import InstanceRow, JobRow, MentionRow, PatientRow, PlanRow
from tests.end_to_end.fault_run import PlanningSystem
from tests.end_to_end.services import eventually, postgresql_server
from tests.end_to_end.serving import numbered_plan, serving, write_settings
from tests.workflow.bench import open_bench

OBJECTS_OF_A_PATIENT = 200


def memory(folder, plans=500):
    with (
        stand_in_pacs(lambda _: 0) as pacs,
        serving(write_settings(folder, pacs, **{"grouping.settle_s": 0, "features.sets": None})) as node,
    ):
        sender = PlanningSystem(node.settings.dicom.port, seed=0)
        sender.start()
        processes = {node.process.pid: "supervisor", **node.children()}
        print("plans", *(f"{part:>11}" for part in processes.values()), " (MB)")
        for number in range(1, plans + 1):
            sender.outbox.put(number)
            if number % (plans // 10) == 0:
                eventually(lambda n=number: len(node.rows(JobRow, kind="deliver", state="done")) == n, 3600, every_s=2)
                eventually(lambda: all(job.finished_at for job in node.rows(JobRow)), 3600, every_s=2)
                # A process that was restarted would hide a leak, and raises here.
                sizes = [psutil.Process(pid).memory_info().rss / 1e6 for pid in processes]
                print(f"{number:5}", *(f"{size:11.1f}" for size in sizes), flush=True)


def index(folder, objects=1_000_000):
    with postgresql_server() as postgresql:
        for name, new_url in {"SQLite": lambda: None, "PostgreSQL": postgresql.new_database}.items():
            with ExitStack() as stack:
                empty, full = (
                    stack.enter_context(open_bench(folder / f"{name} {size}", database_url=new_url()))
                    for size in ("empty", "full")
                )
                _fill(full, objects)
                for step, (none, many) in _timed(empty, full).items():
                    print(f"{name}, {step}: {none:.1f} ms empty, {many:.1f} ms with {objects:,} ({many / none:.2f}×)")


def _fill(bench, objects):
    """Rows as receipt writes them, without their files."""
    bench.receive(numbered_plan(0).ct[0])
    (real,) = bench.rows(InstanceRow)
    like = {name: getattr(real, name) for name in ("modality", "location", "header", "sender", "received_at")}
    plan = {"patient_name": "", "label": "", "search_text": "", "state": "complete", "created_at": 0, "updated_at": 0}
    for number in range(objects // OBJECTS_OF_A_PATIENT):
        owner = {"patient_id": f"MRN-{secrets.randbelow(10**5):05}-{number}"}
        uids = [f"2.25.{secrets.randbits(122)}" for _ in range(OBJECTS_OF_A_PATIENT)]
        with bench.store.writing() as session:
            connection = session.connection()
            connection.execute(insert(PatientRow), {"id": owner["patient_id"]})
            connection.execute(insert(PlanRow), {**owner, **plan, "key": uids[0]})
            connection.execute(insert(MentionRow), [{**owner, "uid": uid} for uid in uids[:2]])
            connection.execute(insert(InstanceRow), [{**owner, **like, "uid": uid} for uid in uids])


def _timed(*benches, plans=30):
    """Median wall milliseconds for a plan. The stores take turns, so that both meet the same machine."""
    times = defaultdict(lambda: [[] for _ in benches])
    for number in range(1, plans + 1):
        datasets = numbered_plan(number).datasets
        for place in sorted(range(len(benches)), reverse=number % 2 == 0):
            started = time.perf_counter()
            benches[place].receive(*datasets)
            received = time.perf_counter()
            benches[place].group()
            times["receipt"][place].append(received - started)
            times["grouping"][place].append(time.perf_counter() - received)
    return {step: [1000 * statistics.median(each) for each in both] for step, both in times.items()}


with tempfile.TemporaryDirectory() as scratch:
    {"memory": memory, "index": index}[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:]))
