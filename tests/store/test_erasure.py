import shutil
import subprocess

import pytest

from sequela.engine.errors import InputError
from sequela.store import erasure
from sequela.store.database import Unavailable
from sequela.store.instances import Intake
from sequela.store.tables import JobRow, Row
from sequela.workflow import assessing, jobs, reports, resolving
from tests.end_to_end.serving import numbered_plan


def traces(store, *words):
    """The files and tables that hold any of the words."""
    with store.reading() as session:
        places = {table.name: str(session.execute(table.select()).all()) for table in Row.metadata.sorted_tables}
    # Closing a file that SQLite has open would drop this process's locks, so `grep` reads them.
    found = subprocess.run(["grep", "-rlF", "\n".join(words), store.root], capture_output=True, check=False)
    return [name for name, text in places.items() if any(word in text for word in words)] + found.stdout.split()


def test_erasing_a_patient_leaves_no_trace_and_spares_the_others(bench):
    gone, kept = numbered_plan(1), numbered_plan(2)
    bench.receive(*gone.datasets, *kept.datasets)
    bench.group()
    bench.work()
    resolving.assess_again(bench.node, bench.rows(JobRow)[0].plan_id, "Kim")
    bench.work()
    (day,) = (bench.store.root / "objects").iterdir()
    for chest, name in (gone, "a"), (kept, "b"):  # what a killed receiver leaves
        chest.plan.save_as(day / f"{name}.dcm", enforce_file_format=True)
        (bench.intake.incoming / f"{name}.dcm").write_bytes((day / f"{name}.dcm").read_bytes()[:1500])
    shutil.copytree(bench.store.root / "reports/0/1", bench.store.root / "reports/0/99")  # and a killed worker
    words = (gone.patient.id, "Surname1", gone.dose.SOPInstanceUID)
    assert len(traces(bench.store, *words)) > len(gone.datasets)

    erased = erasure.erase_patient(bench.store, gone.patient.id, "Kim")

    assert (erased.objects, erased.names) == (len(gone.datasets), (gone.patient.name,))
    assert traces(bench.store, *words) == []
    assert len(list(day.iterdir())) == len(kept.datasets) + 1
    assert list(bench.store.root.rglob("report.pdf")) == [
        reports.get_report(bench.node, bench.plan.id).path("report.pdf")
    ]
    with pytest.raises(InputError, match="holds nothing"):
        erasure.erase_patient(bench.store, gone.patient.id, "Kim")


def test_a_worker_cannot_bring_an_erased_patient_back(bench, monkeypatch):
    chest, write = numbered_plan(1), assessing._write
    bench.receive(*chest.datasets)
    bench.group()
    job = jobs.claim(bench.store, bench.rows(JobRow)[0].id, "w", 30)
    monkeypatch.setattr(
        assessing, "_write", lambda *given: (erasure.erase_patient(bench.store, chest.patient.id, "Kim"), write(*given))
    )
    with pytest.raises(jobs.LostClaim):
        assessing.run(bench.node, job)
    assert traces(bench.store, chest.patient.id) == []


def test_an_object_that_cannot_be_indexed_leaves_no_file(bench, monkeypatch):
    def fail(*_):
        raise Unavailable(None, None, OSError())

    monkeypatch.setattr(Intake, "_index", fail)
    with pytest.raises(Unavailable):
        bench.receive(numbered_plan(1).dose)
    assert list(bench.store.root.glob("objects/*/*")) == []
