"""`sequela serve` in its own process."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import select

from sequela.config import Destination, load_settings
from sequela.engine.phantoms import BlockChest, Patient
from sequela.scp.sender import send
from sequela.scp.stand_in import LOOPBACK, free_port
from sequela.workflow.node import Node
from sequela.workflow.queue import find_plans
from tests.end_to_end.services import eventually


def write_settings(folder, *destinations, **settings):
    """Keys may be dotted, as in `**{"grouping.settle_s": 0}`. Ports are free ones, and features are off."""
    settings = {"dicom.port": free_port(), "web.port": free_port(), "features.sets": [], **settings}
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items() if value is not None]
    for destination in destinations:
        given = destination.model_dump(mode="json", exclude_defaults=True)
        lines += ["[[destinations]]", *(f"{key} = {json.dumps(value)}" for key, value in given.items())]
    path = Path(folder) / "sequela.toml"
    path.write_text("\n".join(lines))
    return path


def numbered_plan(number):
    """A tiny plan with a patient of its own."""
    return BlockChest(str(number), Patient(f"MRN-{number:05}", f"Surname{number}^Given"))


class Served:
    def __init__(self, config, roles, launcher):
        self.config, self.settings = config, load_settings(config)
        self._command = [*launcher, sys.executable, "-m", "sequela", "serve", "--config", config]
        self._command += [f"--role={role}" for role in roles]
        self._log_path = Path(tempfile.mkdtemp(prefix="serve-", dir=config.parent)) / "log"
        self._log_path.touch()

    def start(self):
        readies = self.log.count("Ready.")
        with self._log_path.open("a") as log:
            self.process = subprocess.Popen(self._command, stderr=log)
        self.wait_for_log("Ready.", readies + 1)

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_for_log(self, text, times=1):
        eventually(lambda: self.log.count(text) >= times or self.process.poll() is not None)
        assert self.log.count(text) >= times, self.log

    def push(self, datasets):
        dicom = self.settings.dicom
        send(datasets, Destination(name="node", ae_title=dicom.ae_title, host=LOOPBACK, port=dicom.port), "PLANNING")

    def plans(self):
        return find_plans(self.node, limit=10_000)

    def rows(self, table, **equal):
        with self.node.store.reading() as session:
            return session.scalars(select(table).filter_by(**equal)).all()

    def delivered(self, count=1, revision=1):
        """The plans, once that many have reached every destination."""

        def sent():
            plans = [plan for plan in self.plans() if plan.revision == revision and plan.deliveries]
            plans = [plan for plan in plans if all(each.state == "done" for each in plan.deliveries)]
            return len(plans) >= count and plans

        return eventually(sent, every_s=0.25)

    def children(self):
        """Process id -> part."""
        parts = {}
        for pid in Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split():
            with suppress(FileNotFoundError, ProcessLookupError, ValueError):
                words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                parts[int(pid)] = words[words.index("sequela.cli.node") + 1]
        return parts


@contextmanager
def serving(config, *roles, launcher=()):
    """`launcher` goes before the command, as `ip netns exec NAME` does."""
    served = Served(config, roles, launcher)
    try:
        served.start()
        served.node = Node.open(served.settings)
        try:
            yield served
        finally:
            served.node.store.close()
    finally:
        served.process.terminate()
        served.process.wait()
