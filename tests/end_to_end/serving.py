"""`sequela serve` in its own process, with a PACS to report to."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from sequela.config import Destination, load_settings
from sequela.scp.sender import send
from sequela.scp.stand_in import LOOPBACK, free_port
from sequela.workflow.node import Node
from sequela.workflow.queue import find_plans
from tests.end_to_end.services import eventually


def write_settings(folder, *destinations, **settings):
    """Keys may be dotted, as in `**{"grouping.settle_s": 0}`. The DICOM port is a free one."""
    lines = [f"{key} = {json.dumps(value)}" for key, value in {"dicom.port": free_port(), **settings}.items() if value is not None]
    for destination in destinations:
        given = destination.model_dump(mode="json", exclude_defaults=True)
        lines += ["[[destinations]]", *(f"{key} = {json.dumps(value)}" for key, value in given.items())]
    path = Path(folder) / "sequela.toml"
    path.write_text("\n".join(lines))
    return path


class Served:
    def __init__(self, config, process, log_path):
        self.config, self.process, self._log_path = config, process, log_path
        self.settings = load_settings(config)

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_for_log(self, text, times=1):
        eventually(lambda: self.log.count(text) >= times or self.process.poll() is not None)
        assert text in self.log, self.log

    def push(self, datasets):
        dicom = self.settings.dicom
        send(datasets, Destination(name="node", ae_title=dicom.ae_title, host=LOOPBACK, port=dicom.port), "PLANNING")

    def plans(self):
        node = Node.open(self.settings)
        try:
            return find_plans(node)
        finally:
            node.store.close()

    def children(self):
        """Part -> process id."""
        pids = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        commands = {int(pid): Path(f"/proc/{pid}/cmdline").read_text().split("\0") for pid in pids}
        return {words[words.index("sequela.cli.node") + 1]: pid for pid, words in commands.items() if "sequela.cli.node" in words}


@contextmanager
def serving(config, *roles):
    log_path = config.with_name(f"serve-{'-'.join(roles)}.log")
    command = [sys.executable, "-m", "sequela", "serve", "--config", config, *(f"--role={role}" for role in roles)]
    with log_path.open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            served = Served(config, process, log_path)
            served.wait_for_log("Ready.")
            yield served
        finally:
            process.terminate()
