"""How fast the console answers with many plans stored: `python benchmarks/console.py [--plans 50000]`.

One phantom plan is really assessed. Its rows are then copied under other names, each with a revision, jobs, audit
entries and an assessment file. Times are of whole HTTP requests to the real server, signed in, with auditing on.
"""

import argparse
import random
import statistics
import tempfile
import threading
import time
from pathlib import Path

import httpx2
from sqlalchemy import insert, select, text

from sequela.config import Settings
from sequela.engine.phantoms import Thorax, write
from sequela.scp.stand_in import free_port
from sequela.store.tables import JobRow, PatientRow, PlanRow, RevisionRow
from sequela.store.tables.access import AuditRow
from sequela.tasks.worker import run_job
from sequela.web.server import http_server
from sequela.workflow import users
from sequela.workflow.grouping import due_patients, regroup
from sequela.workflow.node import Node
from sequela.workflow.plans import searchable
from sequela.workflow.uploads import Uploads

TARGET_MS = 200
SYLLABLES = ["an", "ber", "cho", "da", "el", "fi", "gor", "hal", "is", "jun", "ka", "lö", "mü", "no", "ov", "ski"]
STATES = {"complete": 80, "cautions": 14, "held": 2, "waiting": 2, "ignored": 1.5, "failed": 0.5}
TIMED = {
    "Queue page": "/",
    "Its refresh": "/queue",
    "Search, a common syllable": "/queue?search=ber",
    "Search, the oldest patient's id": "/queue?search=MRN0000002",
    "Search, no match": "/queue?search=nobody+here",
    "Search with a state and dates, no match": "/queue?search=nobody&show=reported&since=2001-01-01&until=2999-01-01",
    "Plans with a report": "/queue?show=reported",
    "Plans that need a decision": "/queue?show=attention",
    "Plans not delivered": "/queue?show=undelivered",
    "Page 1,000": "/queue?page=1000",
    "API search": "/api/plans?search=ber",
    "Metrics": "/metrics",
}
OTHERS = {
    "Plan page": "/plans/1",
    "A CT slice": "/plans/1/revisions/1/slices/50",
    "Audit trail": "/audit",
    "Cohort page": "/cohort",
}


def assess_one(node: Node, folder: Path) -> RevisionRow:
    uploads = Uploads(node)
    for path in write(Thorax().export().datasets, folder):
        uploads.take(path, path.name, "benchmark")
    later = time.time() + 60
    regroup(node, due_patients(node, later)[0], later)
    run_job(node, 1)
    with node.store.reading() as session:
        return session.scalars(select(RevisionRow).where(RevisionRow.identity.is_not(None))).one()


def fill(node: Node, model: RevisionRow, count: int) -> None:
    chance, now = random.Random(0), time.time()
    rows: dict[type, list[dict]] = {table: [] for table in (PatientRow, PlanRow, RevisionRow, JobRow, AuditRow)}
    for number in range(2, count + 1):
        patient, at = f"MRN{number:07}", now - 600 * (count - number)
        name = "^".join("".join(chance.choices(SYLLABLES, k=3)).title() for _ in range(2))
        (state,) = chance.choices(list(STATES), list(STATES.values()))
        reasons = [] if state == "complete" else [{"code": "made_up", "message": "A reason of the usual length. " * 4}]
        both = {"id": number, "state": state, "reasons": reasons, "created_at": at}
        named = {"patient_id": patient, "patient_name": name, "label": "Lung 60 Gy", "key": f"2.25.{number:038}"}
        rows[PatientRow].append({"id": patient})
        search_text = searchable(f"{patient} {name} Lung 60 Gy")
        rows[PlanRow].append(both | named | {"search_text": search_text, "revision": 1, "updated_at": at})
        # A link of its own, so that no plan is served from another's cache.
        (node.store.root / f"copy-{number}").symlink_to(model.location or "")
        stored = {"location": f"copy-{number}", "identity": model.identity, "finished_at": at}
        rows[RevisionRow].append(
            both | stored | {"plan_id": number, "number": 1, "digest": "", "manifest": "", "clinical": {}}
        )
        for kind, queue, target in ("assess", "reports", ""), ("deliver", "deliveries", "pacs"):
            error = "The destination refused it" if target and chance.random() < 0.01 else None
            job = {"kind": kind, "queue": queue, "target": target, "error": error, "not_before": at, "created_at": at}
            rows[JobRow].append(
                job | {"plan_id": number, "revision_id": number, "state": "failed" if error else "done"}
            )
        entry = {"at": at, "who": "demo", "kind": "view", "what": "Viewed the plan", "patient_id": patient}
        rows[AuditRow] += [entry | {"plan_id": number}] * 3
    with node.store.writing() as session:
        for table, values in rows.items():
            session.connection().execute(insert(table), values)
        if node.settings.database_url:
            session.execute(text("ANALYZE"))  # PostgreSQL does this by itself within a minute


def measure(client: httpx2.Client, path: str, repeats: int) -> tuple[float, list[float], float]:
    """The first request's time, the others' times, and the CPU time of one, in milliseconds."""
    times_ms, cpu_ms = [], []
    for _ in range(repeats + 1):
        started, cpu_started = time.perf_counter(), time.process_time()
        client.get(path).raise_for_status()
        times_ms.append(1000 * (time.perf_counter() - started))
        cpu_ms.append(1000 * (time.process_time() - cpu_started))
    return times_ms[0], times_ms[1:], statistics.median(cpu_ms[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plans", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--database-url", help="an empty PostgreSQL database; by default SQLite")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        settings = {"data_dir": f"{folder}/data", "database_url": options.database_url, "web": {"port": free_port()}}
        node = Node.open(Settings.model_validate(settings | {"features": {"sets": []}}), create=True)
        fill(node, assess_one(node, Path(folder) / "export"), options.plans)
        server = http_server(node)
        server.config.port = node.settings.web.port
        threading.Thread(target=server.run, daemon=True).start()
        while not server.started:
            time.sleep(0.05)
        slowest_ms = 0.0
        with httpx2.Client(base_url=node.settings.web.address, timeout=300, trust_env=False) as client:
            client.get(users.demo_link(node))
            print(f"| With {options.plans:,} plans | First, ms | Median, ms | Slowest, ms | CPU, ms |")
            print("|---|--:|--:|--:|--:|")
            for name, path in (TIMED | OTHERS).items():
                first_ms, times_ms, cpu_ms = measure(client, path, options.repeats if name in TIMED else 2)
                median_ms = statistics.median(times_ms)
                print(f"| {name} | {first_ms:.0f} | {median_ms:.0f} | {max(times_ms):.0f} | {cpu_ms:.0f} |")
                slowest_ms = max(slowest_ms, median_ms if name in TIMED else 0)
    print(f"\nThe slowest median of the queue and its searches is {slowest_ms:.0f} ms; the target is {TARGET_MS} ms.")
    raise SystemExit(slowest_ms > TARGET_MS)


if __name__ == "__main__":
    main()
