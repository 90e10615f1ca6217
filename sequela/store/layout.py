"""What lies where in the data folder."""

SQLITE_FILE = "sequela.db"
ID_FILE = "store.id"
OBJECTS = "objects"
REPORTS = "reports"
INCOMING = "incoming"
QUEUE = "queue"


def plan_folder(plan_id: int) -> str:
    """Everything made from a plan lies below this, in a folder for each revision. Erasure and backup rely on it."""
    return f"{REPORTS}/{plan_id // 1000}/{plan_id}"


def revision_folder(plan_id: int, revision_id: int) -> str:
    return f"{plan_folder(plan_id)}/{revision_id}"
