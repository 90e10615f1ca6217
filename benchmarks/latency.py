"""From the last object of the real lung plan to its stored SR and PDF, on a warm node: `python -m benchmarks.latency`.

Settling is off, and all else is as by default. Each push has another patient id, and meets an idle node.
"""

import statistics
import tempfile
from pathlib import Path

from pydicom import dcmread

from sequela.store.tables import InstanceRow, JobRow
from tests.conftest import unpacked
from tests.end_to_end.services import eventually
from tests.end_to_end.serving import serving, write_settings

PUSHES = 5

lung = unpacked("lung")
datasets = [dcmread(path) for path in [*sorted(lung.glob("*.dcm")), *sorted(lung.glob("CT/*"))]]
latencies = []
with (
    tempfile.TemporaryDirectory() as folder,
    serving(write_settings(Path(folder), **{"grouping.settle_s": 0, "features.sets": None})) as node,
):
    for number in range(1, PUSHES + 1):
        for dataset in datasets:
            dataset.PatientID = f"LUNG-{number}"
        node.push(datasets)
        (job,) = eventually(lambda n=number: node.rows(JobRow, kind="assess", plan_id=n, state="done"), every_s=0.5)
        assert node.plans()[0].state in ("complete", "cautions")
        latencies.append(job.finished_at - max(row.received_at for row in node.rows(InstanceRow)))
        print(f"Push {number}: {latencies[-1]:.2f} s, of which the job took {job.finished_at - job.started_at:.2f} s")
        eventually(lambda: all(each.finished_at for each in node.rows(JobRow)), every_s=0.5)
print(f"Median {statistics.median(latencies):.2f} s, slowest {max(latencies):.2f} s")
