"""DICOM queries with 50,000 reports in the catalogue: `python -m benchmarks.retrieval`.

Each time is for a whole run of dcmtk's findscu, beside that of an echoscu, which only connects.
"""

import statistics
import subprocess
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from sqlalchemy import insert

from sequela.scp.stand_in import LOOPBACK
from sequela.store.tables import PatientRow, PlanRow, RevisionRow
from sequela.store.tables.catalogue import ReportObjectRow
from tests.end_to_end.private_network import NO_DELAY
from tests.end_to_end.serving import serving, write_settings

REPORTS = 50_000
QUERIES = {
    "patient id": ["QueryRetrieveLevel=STUDY", "PatientID=MRN-31234"],
    "part of a name": ["QueryRetrieveLevel=STUDY", "PatientName=*name3123*"],
    "one day": ["QueryRetrieveLevel=STUDY", "StudyDate=20200603"],
    "a study's series": ["QueryRetrieveLevel=SERIES", "StudyInstanceUID=2.25.31234"],
}


def fill(store):
    rows = {PatientRow: [], PlanRow: [], RevisionRow: [], ReportObjectRow: []}
    blank = dict.fromkeys(ReportObjectRow.__table__.c.keys(), "")
    for n in range(1, REPORTS + 1):
        patient, name, shared = f"MRN-{n}", f"surname{n}^given", {"id": n, "state": "complete", "created_at": 0}
        rows[PatientRow].append({"id": patient})
        texts = dict.fromkeys(("key", "patient_name", "label", "search_text"), name)
        rows[PlanRow].append({**shared, **texts, "patient_id": patient, "revision": 1, "updated_at": 0})
        rows[RevisionRow].append({**shared, "plan_id": n, "number": 1, "digest": "", "manifest": "", "clinical": {}})
        study = {"patient_id": patient, "patient_name": name, "folded_name": name, "study_uid": f"2.25.{n}"}
        study["study_date"] = f"{date(2016, 1, 1) + timedelta(n // 14):%Y%m%d}"
        for series, modality in enumerate(("SR", "DOC"), 1):
            uids = {"series_uid": f"2.25.{n}.{series}", "instance_uid": f"2.25.{n}.{series}.1"}
            rows[ReportObjectRow].append({**blank, **study, **uids, "revision_id": n, "modality": modality})
    with store.writing() as session:
        for table, values in rows.items():
            session.execute(insert(table), values)


def timed(program, *options):
    """Median milliseconds, and the number of matches."""
    command = [f"/usr/bin/{program}", "-v", "-aet", "VIEWER", "-aec", "SEQUELA", *options, LOOPBACK, str(port)]
    times = []
    for _ in range(7):
        started = time.perf_counter()
        done = subprocess.run(command, env=NO_DELAY, check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        times.append(time.perf_counter() - started)
    return f"{statistics.median(times) * 1000:.0f} ms, {done.stdout.count(b'(Pending)')} matches"


with tempfile.TemporaryDirectory() as folder:
    config = write_settings(Path(folder))
    config.write_text(f'{config.read_text()}\ndicom.readers = [{{ae_title = "VIEWER", address = "{LOOPBACK}"}}]')
    with serving(config, "receiver") as node:
        fill(node.node.store)
        port = node.settings.dicom.port
        print("echo:", timed("echoscu"))
        for name, keys in QUERIES.items():
            print(f"{name}:", timed("findscu", "--study", *(word for key in keys for word in ("-k", key))))
