"""Whether the node can take a plan all the way to a delivered report."""

import shutil

from sequela.workflow.node import Node
from sequela.workflow.queue import Overview

# The parts that a report needs, and what goes wrong without each.
VITAL_PARTS = {
    "receiver": "No receiver is running, so plans cannot be pushed.",
    "scheduler": "No scheduler is running, so nothing moves on.",
    "reports": "No report worker is running, so plans wait to be assessed.",
    "deliveries": "No delivery worker is running, so reports wait to be sent.",
}


def free_bytes(node: Node) -> int:
    return shutil.disk_usage(node.store.root).free


def faults(node: Node, overview: Overview) -> dict[str, str]:
    """What is wrong, by the name of the check. Nothing here is about a patient."""
    found = {part: harm for part, harm in VITAL_PARTS.items() if part not in overview.running}
    if free_bytes(node) < node.settings.min_free_mb * 2**20:
        found["disk"] = f"Less than {node.settings.min_free_mb} MB of disk space is free, so new objects are refused."
    return found
