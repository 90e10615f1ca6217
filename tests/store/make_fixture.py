"""Keep a small store made by this version, which later versions must open: `python -m tests.store.make_fixture`.

Run it once for each release. Never make an earlier release's fixture again.
"""

import json
import tarfile
import tempfile
from pathlib import Path

from sqlalchemy import func, select, update

from sequela import __version__
from sequela.engine.phantoms import BlockChest
from sequela.scp.stand_in import stand_in_pacs
from sequela.store.tables import JobRow, Row
from sequela.workflow import clinical, keys, queue, reports, resolving, users
from tests.end_to_end.serving import numbered_plan
from tests.workflow.bench import open_bench

FOLDER = Path(__file__).parent / "fixtures"
FEATURES = {"sets": ["dvh"]}
WHO = "physicist"


def row_counts(store):
    with store.reading() as session:
        return {
            table.name: session.scalar(select(func.count()).select_from(table)) for table in Row.metadata.sorted_tables
        }


def fill(bench):
    """Plans 1 to 4: reported twice, held, waiting for a slice, and with its job still queued."""
    reported, held, waiting, queued = BlockChest(), *map(numbered_plan, (2, 3, 4))
    bench.process(*reported.datasets)
    resolving.resolve(bench.node, 1, {"rois": {"Heart": ["Heart"]}}, WHO, keep_aliases=True)
    clinical.set_factor(bench.node, reported.patient.id, "smoking", "never", WHO)
    bench.work("assess", "deliver", "extract")
    held.dose.DoseUnits = "RELATIVE"
    for datasets in held.datasets, waiting.without(waiting.ct[3]), queued.datasets:
        bench.receive(*datasets)
        bench.group()
    users.add_user(bench.node, WHO, "administrator", WHO)
    keys.new_token(bench.node, WHO, "example", "viewer", 1, WHO)
    with bench.store.writing() as session:
        session.execute(update(JobRow).values(worker=None))  # this machine's name


def described(bench):
    """What a later version must still find."""
    return {
        "rows": {table: count for table, count in row_counts(bench.store).items() if count},
        "plans": {str(plan.id): [plan.patient_id, plan.state, plan.revision] for plan in queue.find_plans(bench.node)},
        "reports": [
            [each.revision, each.identity().sr.instance_uid, each.assessment().organs["Heart"].mean_gy]
            for each in reports.list_reports(bench.node)
        ],
    }


def _anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, stand_in_pacs(lambda _: 0) as pacs:
        with open_bench(Path(scratch), destinations=[pacs], features=FEATURES) as bench:
            fill(bench)
            (Path(scratch) / "expected.json").write_text(json.dumps(described(bench), indent=2))
        FOLDER.mkdir(exist_ok=True)
        with tarfile.open(FOLDER / f"{__version__}.tar.xz", "w:xz") as archive:
            archive.add(scratch, ".", filter=_anonymous)
        print(archive.name)
