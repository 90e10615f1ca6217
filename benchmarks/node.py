"""Every HTTP route and node command, on a small store and a large one: `python -m benchmarks.node [PART]...`.

The parts are routes, commands, tables and backup. With `--plan DIR`, the upload and the pages of that export are timed
as well. Each patient has a small phantom's objects, a report, all feature sets and an outcome. A route is a whole
request to the real server, and a command a new process. A read is the median of three, and a change runs once.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx2

from benchmarks.copies import copy_patient
from sequela.config import Destination, load_settings
from sequela.engine.features.columns import LUNG_MEAN_DOSE
from sequela.engine.phantoms import BlockChest, Patient, write
from sequela.engine.phantoms.cohort import lung_patient
from sequela.engine.phantoms.forms import FORMS
from sequela.workflow import keys, models, outcomes, users
from sequela.workflow.node import Node
from sequela.workflow.queue import find_plans
from tests.courses.plans import planned, scanned
from tests.end_to_end.serving import write_settings
from tests.engine.models.linear_models import linear_model, saved
from tests.web.site import PASSWORD, chest, listening, path_of, with_csrf_token
from tests.web.test_routes import ROLE_OF
from tests.workflow.bench import Bench

FIRST = "LUNG-001"


class Trial:
    """One store, and the seconds that each call took on it."""

    def __init__(self, folder: Path, patients: int) -> None:
        self.folder, self.seconds, self.routes = folder, {}, set()
        settings = {"features.sets": None, "grouping.settle_s": 0, "grouping.link_wait_s": 0}
        config = write_settings(folder, Destination(name="share", folder=folder), **settings)
        self.node = Node.open(load_settings(config), create=True)
        self.bench = Bench(self.node)
        self.bench.process(*lung_patient(1).plan())
        self.bench.work("extract")
        outcomes.set_outcome(self.node, FIRST, "pneumonitis_grade", "2", "benchmark")
        ids = [FIRST, *(f"MRN{number:07}" for number in range(2, patients + 1))]
        copy_patient(self.node.store, FIRST, ids[1:])
        for name, column, value in ("factors", "smoking", "never"), ("outcomes", "follow_up_months", "12"):
            (folder / f"{name}.csv").write_text(f"patient_id,{column}\n" + "".join(f"{one},{value}\n" for one in ids))
        self.model_folder = saved(linear_model({LUNG_MEAN_DOSE: 0.1}), folder / "model")
        for name in "validation.json", "roc.svg":
            (self.model_folder / name).touch()

        both, doubtful = (
            BlockChest("two", Patient("TWO")),
            next(f for f in FORMS.values() if f.expected.needs_confirmation),
        )
        self.boost, self.primary = self.push(
            *scanned(both), *planned(both, "Primary", 46, 23), *planned(both, "Boost", 14, 7)
        )
        (self.unconfirmed,) = self.push(*doubtful.build(replace(doubtful.chest(), patient=Patient("DOUBT"))))
        (self.held,) = self.push(*chest("HELD", relative=True, rois={"Heart": "OAR 1"}))

    def push(self, *datasets) -> list[int]:
        self.bench.receive(*datasets)
        self.bench.group()
        self.bench.work()
        return sorted(plan.id for plan in find_plans(self.node, patient_id=datasets[0].PatientID))

    def time(self, name: str, call, repeats: int = 1):
        times = []
        for _ in range(repeats):
            started, result = time.perf_counter(), call()
            times.append(time.perf_counter() - started)
        self.seconds[name] = statistics.median(times)
        return result

    @contextmanager
    def signed_in(self):
        with listening(self.node) as address, httpx2.Client(base_url=address, timeout=900, trust_env=False) as client:
            self.client = client
            self.ask("GET /demo/{secret}", secret=users.demo_link(self.node).rpartition("/")[2], repeats=1)
            yield with_csrf_token(client)

    def ask(self, route: str, note: str = "", repeats: int = 3, **given):
        """Of `given`, the path takes what it names and the request takes the rest."""
        method, template = route.split()
        values = {"plan_id": 1, "number": 1, "index": 10, "format": "csv"}
        values |= {name: given.pop(name) for name in re.findall(r"{(\w+)}", template) if name in given}
        request = partial(self.client.request, method, template.format(**values), **given)
        answer = self.time(f"`{route}` {note}".strip(), request, repeats if method == "GET" else 1)
        assert not answer.is_error or template == "/ready", (route, answer.text)  # no worker runs here
        self.routes.add((method, template))
        return answer

    def run(self, line: str, note: str = "", repeats: int = 1, **values) -> str:
        command = [sys.executable, "-m", "sequela", *line.format(**values).split()]
        process = partial(subprocess.run, command, cwd=self.folder, capture_output=True, text=True, check=False)
        done = self.time(f"`sequela {line}` {note}".strip(), process, repeats)
        assert done.returncode in (0, 3) or done.stdout.startswith("Not running"), (line, done.stderr)
        return done.stdout.strip()


def routes(trial: Trial) -> None:
    ask, node = trial.ask, trial.node
    model_id = models.add_model(node, trial.model_folder, "benchmark").id
    pair = {"plan_id": trial.primary, "params": {"with": trial.boost}}
    with trial.signed_in() as client:
        ask("GET /models/{model_id}/files/{name}", model_id=model_id, name="roc.svg")
        ask("GET /queue", "search", params={"search": "MRN0000002"})
        for method, path in sorted(ROLE_OF):
            if method == "GET" and not re.search("secret|files|cohort[.]", path):
                own = pair if "comparison" in path else {"model_id": model_id} if "model_id" in path else {}
                ask(f"GET {path}", **own)

        course = ask("POST /api/plans/{plan_id}/sum", **pair).json()["id"]
        ask("POST /api/plans/{plan_id}/undo-sum", plan_id=course)
        ask("POST /plans/{plan_id}/sum", plan_id=trial.primary, data={"with": trial.boost})
        ask("POST /api/plans/{plan_id}/confirm", plan_id=trial.unconfirmed)
        ask("POST /api/plans/{plan_id}/choices", plan_id=trial.held, json={"dose_scale_gy": 60})
        ask("POST /plans/{plan_id}/choices", plan_id=trial.held, data={"roi:Heart": "OAR 1", "keep": "yes"})
        ask("POST /aliases/forget", data={"roi": "OAR 1"})
        for action in "resend", "cancel", "retry", "treated":
            ask(f"POST /api/plans/{{plan_id}}/{action}")
        ask("POST /api/plans/{plan_id}/outcome", json={"name": "grade", "value": 1})
        ask("POST /plans/{plan_id}/outcomes", data={"name": "grade", "value": 2})
        ask("POST /plans/{plan_id}/outcomes/clear", data={"name": "grade"})
        ask("POST /cohort/extract")
        ask("POST /api/plans/{plan_id}/factors", json={"age": 60})
        ask("POST /plans/{plan_id}/factors", data={"age": 61})
        for name in "outcomes", "factors":
            table = (trial.folder / f"{name}.csv").read_bytes()
            ask(f"POST /cohort/{name}", "every patient", params={"name": "table.csv"}, content=table)
        write(lung_patient(2).plan(), trial.folder / "export")
        upload(trial, trial.folder / "export", "")
        for action in "promote", "retire":
            ask(f"POST /models/{{model_id}}/{action}", model_id=model_id)

        ask("POST /users", data={"name": "kim", "role": "viewer"})
        ask("POST /users/{name}/role", name="kim", data={"role": "physicist"})
        ask("POST /users/{name}/reset", name="kim")
        ask("POST /users/{name}/remove", name="kim")
        secret = path_of(users.add_user(node, "ann", "viewer", "benchmark")).rpartition("/")[2]
        ask("GET /welcome/{secret}", secret=secret)
        ask("POST /welcome/{secret}", secret=secret, data={"password": PASSWORD, "again": PASSWORD})
        ask("POST /sign-in", data={"name": "ann", "password": PASSWORD})
        with_csrf_token(client)
        ask("POST /account/tokens", data={"label": "script", "role": "viewer", "days": 1})
        ask("POST /account/tokens/{token_id}/revoke", token_id=keys.tokens(node)[0].id)
        ask("POST /account/password", data=dict.fromkeys(("old", "password", "again"), PASSWORD))
        with_csrf_token(client)
        ask("POST /sign-out")
    assert set(ROLE_OF) - trial.routes == {("GET", "/api/cohort.{format}")}, "which is timed with the tables"


def commands(trial: Trial) -> None:
    run = trial.run
    for line in "status", "status MRN0000002":
        run(line, repeats=3)
    for line in (
        *("health", "echo", "report list", "report fetch 1", "report resend 1", "aliases"),
        *("cohort show", "cohort features 1", "cohort treated 1", "cohort extract"),
        *(f"outcomes set {FIRST} grade 1", f"outcomes show {FIRST}", f"outcomes clear {FIRST} grade"),
        *(f"clinical set {FIRST} age 60", f"clinical show {FIRST}", f"clinical clear {FIRST} age"),
        *("users add kim", "users role kim physicist", "users reset kim", "users token kim", "users tokens"),
        *("users list", "users audit", "users remove kim", "models list"),
    ):
        run(line)
    run("resolve {plan}", plan=trial.held)
    run("resolve {plan} --dose-scale 60", plan=trial.held)
    run("sum {plan} {boost}", plan=trial.primary, boost=trial.boost)
    model_id = run("models add model")
    for action in "show", "promote", "retire":
        run(f"models {action} {{model}}", model=model_id)
    for name, table in ("outcomes", "outcomes.csv"), ("clinical", "factors.csv"):
        run(f"{name} import {table}", "every patient")
    run(f"erase {FIRST} --yes")


def tables(trial: Trial) -> None:
    with trial.signed_in():
        trial.ask("GET /api/cohort.{format}", "one set, CSV", repeats=1, params={"set": "dose-thresholds"})
    for name in "cohort.parquet", "cohort.csv":
        trial.run(f"cohort export {name}", "all sets")


def backup(trial: Trial) -> None:
    trial.run("backup saved", "first")
    print(trial.run("backup saved", "again"), file=sys.stderr)
    (trial.folder / "new.toml").write_text('data_dir = "restored"')
    trial.run("restore saved --config new.toml")


def upload(trial: Trial, export: Path, note: str) -> str:
    """Returns the patient's id."""
    packed = trial.folder / "export.zip"
    with zipfile.ZipFile(packed, "w") as archive:
        for path in export.rglob("*"):
            archive.write(path, path.relative_to(export))
    with packed.open("rb") as file:
        return trial.ask("POST /api/uploads", note, content=file).json()["patient_ids"][0]


def one_plan(trial: Trial, export: Path) -> None:
    with trial.signed_in():
        patient_id = upload(trial, export, export.name)
        trial.bench.group()
        trial.bench.work()
        ask = partial(trial.ask, note=export.name, plan_id=find_plans(trial.node, patient_id=patient_id)[0].id)
        ask("GET /plans/{plan_id}")
        ask("GET /plans/{plan_id}/revisions/{number}/picture")
        levels = ask("GET /plans/{plan_id}/revisions/{number}/slices", note=f"{export.name}, first", repeats=1).json()
        ask("GET /plans/{plan_id}/revisions/{number}/slices/{index}", index=len(levels) // 2)
        ask("POST /api/plans/{plan_id}/factors", json={"age": 60})


def measured(part, patients: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), patients)
        part(trial)
        trial.node.store.close()
        return trial.seconds


def main() -> None:
    parts = {part.__name__: part for part in (routes, commands, tables, backup)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--patients", type=int, nargs="*", default=[10, 2000], help="the stores' sizes")
    parser.add_argument("--plan", type=Path, action="append", default=[], metavar="DIR")
    options = parser.parse_args()
    if options.patients:
        print(f"| Seconds | {' | '.join(f'{count:,} patients' for count in options.patients)} |")
        print("|---|" + "--:|" * len(options.patients))
        for name in options.parts:
            columns = [measured(parts[name], count) for count in options.patients]
            for call in columns[0]:
                print(f"| {call} | {' | '.join(f'{column[call]:.3f}' for column in columns)} |", flush=True)
    for export in options.plan:
        print("\n| One plan | Seconds |\n|---|--:|")
        for call, seconds in list(measured(partial(one_plan, export=export), 2).items())[1:]:
            print(f"| {call} | {seconds:.3f} |")


if __name__ == "__main__":
    main()
