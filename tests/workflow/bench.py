"""A node in this process, whose clock and workers the test turns by hand."""

import time
from contextlib import contextmanager

from sqlalchemy import select, update

from sequela.config import Settings
from sequela.store.instances import Intake
from sequela.store.tables import JobRow
from sequela.tasks.worker import run_job
from sequela.workflow import grouping
from sequela.workflow.node import Node
from sequela.workflow.queue import find_plans


class Bench:
    def __init__(self, node):
        self.node, self.store, self.intake = node, node.store, Intake(node.store)

    def receive(self, *datasets):
        for dataset in datasets:
            file = self.intake.incoming / "object.dcm"
            dataset.save_as(file, enforce_file_format=True)
            self.intake.keep(file, "TEST")

    def group(self, after_s=5):
        now = time.time() + after_s
        for patient_id in grouping.due_patients(self.node, now):
            grouping.regroup(self.node, patient_id, now)

    def rows(self, table, **equal):
        with self.store.reading() as session:
            return session.scalars(select(table).filter_by(**equal).order_by(*table.__table__.primary_key)).all()

    def work(self, *kinds):
        """Try each queued job once, whenever it is due."""
        for kind in kinds or ("assess", "deliver"):
            with self.store.writing() as session:
                session.execute(update(JobRow).filter_by(kind=kind, state="queued").values(not_before=0))
            for job in self.rows(JobRow, kind=kind, state="queued"):
                run_job(self.node, job.id)

    def process(self, *datasets, after_s=5):
        self.receive(*datasets)
        self.group(after_s)
        self.work()
        return self.plan

    @property
    def plan(self):
        (plan,) = find_plans(self.node)
        return plan


@contextmanager
def open_bench(folder, **settings):
    """Settling is off, because commands group by the real clock."""
    usual = {"data_dir": folder / "data", "grouping": {"settle_s": 0}, "features": {"sets": []}}
    settings = Settings.model_validate(usual | settings)
    node = Node.open(settings, create=True)
    try:
        yield Bench(node)
    finally:
        node.store.close()


class Pacs:
    """Keeps what it accepts. `statuses` are its next answers; after them it accepts."""

    def __init__(self):
        self.stored, self.offered, self.statuses = [], [], []

    def __call__(self, dataset):
        self.offered.append(dataset)
        status = self.statuses.pop(0) if self.statuses else 0
        if status == 0:
            self.stored.append(dataset)
        return status

    @property
    def modalities(self):
        return [dataset.Modality for dataset in self.stored]
