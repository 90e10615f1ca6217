"""The demo: a real node with a temporary store, a stand-in planning system and a stand-in PACS."""

import logging
import re
import shlex
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import typer
from pydicom import Dataset

from sequela.cli.node.logs import start_logging
from sequela.cli.node.parts import ROLES
from sequela.cli.node.supervisor import Supervisor, supervising
from sequela.cli.status import plan_lines
from sequela.cli.terminal.output import tell
from sequela.config import Destination, Settings, read_settings_file
from sequela.engine.errors import InputError
from sequela.engine.phantoms import HeadNeck, Thorax
from sequela.scp.sender import send
from sequela.scp.stand_in import LOOPBACK, free_port, stand_in_pacs
from sequela.workflow.node import Node
from sequela.workflow.queue import PlanStatus, find_plans
from sequela.workflow.users import demo_link

_PHANTOMS = (Thorax, HeadNeck)
_SETTINGS = """\
data_dir = "data"

[dicom]
port = {port}

[web]
port = {web_port}

[grouping]
settle_s = 1

[[destinations]]
name = "pacs"
ae_title = "{pacs.ae_title}"
host = "{pacs.host}"
port = {pacs.port}
"""


class _Archive:
    """What the stand-in PACS does with a report: it saves the SR, and the PDF out of its DICOM wrapping."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.saved: set[Path] = set()

    def store(self, dataset: Dataset) -> int:
        stem = re.sub(r"[^\w-]", "_", dataset.PatientID)
        if "EncapsulatedDocument" in dataset:
            path = self.folder / f"{stem}.pdf"
            path.write_bytes(dataset.EncapsulatedDocument[: dataset.get("EncapsulatedDocumentLength")])
        else:
            path = self.folder / f"{stem}.sr.dcm"
            dataset.save_as(path, enforce_file_format=True)
        self.saved.add(path)
        return 0


def run_demo(out: Path, *, once: bool) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"The reports cannot be saved in {out}: {error.strerror}. Choose another --out") from error
    start_logging("demo", logging.WARNING)
    archive = _Archive(out)
    with tempfile.TemporaryDirectory(prefix="sequela-demo-") as folder, stand_in_pacs(archive.store) as pacs:
        config = Path(folder) / "sequela.toml"
        config.write_text(_SETTINGS.format(port=free_port(), web_port=free_port(), pacs=pacs))
        # Not `load_settings`: a real node's SEQUELA_* variables must not draw phantoms into its database.
        node = Node.open(Settings.model_validate(read_settings_file(config), context=config.parent), create=True)
        link = demo_link(node)
        with supervising(node, [role for role in ROLES if not (once and role == "web")]) as supervisor:
            _push_and_collect(node, supervisor)
            tell("The stand-in PACS received these reports:")
            print("\n".join(map(str, sorted(archive.saved))), flush=True)
            if not once:
                dicom = node.settings.dicom
                tell(f"The node goes on as {dicom.ae_title} at {dicom.host}:{dicom.port} until you press Ctrl-C.")
                tell(f"Open the console: {link}")
                tell(f"In another terminal, try: sequela status --config {shlex.quote(str(config))}")
                supervisor.watch()


def _push_and_collect(node: Node, supervisor: Supervisor) -> None:
    def wait_for(condition: Callable[[], bool]) -> None:
        if not supervisor.watch(until=condition):
            raise typer.Exit(130)

    dicom = node.settings.dicom
    target = Destination(name="node", ae_title=dicom.ae_title, host=LOOPBACK, port=dicom.port)
    tell("Starting a node. The first start compiles its numerical code, which can take a minute.")
    with ThreadPoolExecutor(1) as background:
        exports = background.map(lambda phantom: phantom().export(), _PHANTOMS)
        wait_for(supervisor.is_ready)
        for export in exports:
            tell(f"Pushing the phantom plan {export.plan.RTPlanLabel}: {len(export.datasets)} DICOM objects.")
            send(export.datasets, target, "PLANNING")
    tell("Waiting for the reports.")
    wait_for(lambda: sum(map(_has_ended, find_plans(node))) == len(_PHANTOMS))
    plans = find_plans(node)
    if not all(plan.deliveries and plan.deliveries[0].state == "done" for plan in plans):
        raise InputError("\n".join(["The demo's plans were not all reported:", *plan_lines(plans, next_steps=False)]))


def _has_ended(plan: PlanStatus) -> bool:
    sending = any(each.state in ("queued", "running") and not each.error for each in plan.deliveries)
    return plan.state not in ("waiting", "assessing") and not sending
