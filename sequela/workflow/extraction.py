"""The job that extracts every feature set that fits a reported plan."""

import hashlib
import json
import logging
import math
import os
import shutil
from collections import Counter
from functools import cached_property

from sqlalchemy import delete, select

from sequela.config import Settings
from sequela.engine.assessment import Assessment
from sequela.engine.case import Case
from sequela.engine.dicom.loading import load_case
from sequela.engine.dicom.manifest import REPEAT_CT_DATE, REPEAT_CT_FRACTION, Manifest
from sequela.engine.errors import InputError
from sequela.engine.features import columns as scheme
from sequela.engine.features.sets import FEATURE_SETS, FeatureSet, case_row, feature_set
from sequela.engine.features.sets.row import with_dvh
from sequela.store import audit
from sequela.store.database import Unavailable
from sequela.store.feature_values import keep_names, write_values
from sequela.store.instances import require_files
from sequela.store.layout import revision_folder
from sequela.store.patients import BATCH, lock_patients
from sequela.store.tables import JobRow, RevisionRow
from sequela.store.tables.cohort import ExtractionRow, FeatureSetRow
from sequela.workflow import features, jobs
from sequela.workflow.aliases import site_aliases
from sequela.workflow.node import Node

log = logging.getLogger(__name__)

_NICENESS = 10
_REASONS_KEPT = 20
_OF_THE_CASE = (scheme.PHANTOM, scheme.COURSE_DOSE_GY, scheme.FRACTIONS, scheme.SITE, scheme.CT_KIND, scheme.CAUTIONS)


def warm_up(node: Node) -> None:
    """The kernels wait for the first job, so that compiling them never holds up the node's start."""
    wanted_sets(node.settings)
    os.nice(_NICENESS)


def wanted_sets(settings: Settings) -> list[FeatureSet]:
    chosen = settings.features
    try:
        configured = {name: feature_set(name, values) for name, values in chosen.settings.items()}
        names = FEATURE_SETS if "all" in chosen.sets else chosen.sets
        return with_dvh(configured.get(name) or feature_set(name) for name in names)
    except InputError as error:
        raise InputError(f"Under [features] in the settings: {error}") from error


def queue_missing(node: Node, who: str) -> int:
    """Queue each reported plan that lacks a set under today's settings and versions. Returns how many."""
    if not node.settings.features.sets:
        raise InputError("The setting features.sets is empty, so this node extracts no features")
    wanted = {(one.name, one.settings) for one in wanted_sets(node.settings)}
    with node.store.reading() as session:
        plans = [plan for plan in features.stored_plans(session) if plan.revision_id and not plan.is_waiting]
    due = [plan for plan in plans if wanted - {(row.name, row.settings) for row in plan.sets if _is_sound(node, row)}]
    for start in range(0, len(due), BATCH):
        batch = due[start : start + BATCH]
        with node.store.writing() as session:
            kept = lock_patients(session, [plan.patient_id for plan in batch])  # one may have been erased meanwhile
            for plan in batch:
                if plan.patient_id in kept:
                    jobs.enqueue(session, "extract", plan.id, plan.revision_id, yields=True)
    audit.record(node.store, who, "change", f"Queued {len(due)} plans for their features")
    return len(due)


def run(node: Node, job: JobRow) -> None:
    work = _Extraction(node, job)
    try:
        extraction, sets = work.summary(), [work.of_set(one) for one in wanted_sets(node.settings)]
        with jobs.finishing(node.store, job) as session:
            session.merge(extraction)
            redone = FeatureSetRow.name.in_([row.name for row in sets])
            session.execute(delete(FeatureSetRow).filter_by(revision_id=job.revision_id).where(redone))
            session.add_all(sets)
    except Unavailable:  # the commit may have gone through
        raise
    except Exception:
        shutil.rmtree(node.store.root / work.folder, ignore_errors=True)
        raise


def _is_sound(node: Node, row: FeatureSetRow) -> bool:
    return row.inputs is not None and (row.location is None or (node.store.root / row.location).exists())


class _Extraction:
    """Whatever an earlier revision has from the same inputs is taken over. The images are read only for the rest."""

    def __init__(self, node: Node, job: JobRow) -> None:
        self.node, self.aliases = node, site_aliases(node)
        with node.store.reading() as session:
            if (revision := session.get(RevisionRow, job.revision_id)) is None:
                raise jobs.LostClaim
            self.revision, self.manifest = revision, Manifest.model_validate_json(revision.manifest)
            own = select(RevisionRow.id).filter_by(plan_id=job.plan_id)
            summaries = session.scalars(select(ExtractionRow).where(ExtractionRow.revision_id.in_(own)))
            self.earlier_cells = {row.inputs: row.cells for row in summaries}
            sets = session.scalars(select(FeatureSetRow).where(FeatureSetRow.revision_id.in_(own)))
            self.earlier_sets = {row.inputs: row for row in sets if _is_sound(node, row)}
        # Each attempt has its own folder, so a worker that lost its claim cannot touch the files of the one that won.
        self.folder = f"{revision_folder(job.plan_id, revision.id)}/features-{job.id}-{job.attempt}"

    @cached_property
    def case(self) -> Case:
        manifest = self.manifest
        repeated = [header for scan in manifest.repeat_scans_meant(self.revision.clinical) for header in scan.headers]
        require_files(self.node.store, [*manifest.headers, *manifest.phase_headers, *repeated])
        return load_case(manifest, self.node.store.root, self.aliases)

    def summary(self) -> ExtractionRow:
        inputs = self._digest()
        cells = self.earlier_cells.get(inputs) or case_row(self.case, ()).cells
        stored = (self.node.store.root / f"{self.revision.location}/assessment.json").read_bytes()
        risks = {
            scheme.risk_column(prediction.model, prediction.organ): prediction.value
            for prediction in Assessment.model_validate_json(stored).predictions
            if prediction.kind == "probability" and prediction.value is not None and not prediction.condition
        }
        cells = {name: cells[name] for name in _OF_THE_CASE}
        return ExtractionRow(revision_id=self.revision.id, inputs=inputs, cells=cells, risks=risks)

    def of_set(self, one: FeatureSet) -> FeatureSetRow:
        inputs = self._digest(one.name, one.settings, self._repeat_scan(one))
        row = FeatureSetRow(
            revision_id=self.revision.id, name=one.name, settings=one.settings, inputs=inputs, present=0
        )
        if same := self.earlier_sets.get(inputs):
            row.names, row.location, row.present, row.missing = same.names, same.location, same.present, same.missing
        elif misfit := one.misfit(self.case):
            row.missing = {misfit: len(one.columns)}
        else:
            self._compute(one, row)
        return row

    def _compute(self, one: FeatureSet, row: FeatureSetRow) -> None:
        try:
            found = one.extract(self.case, clinical=self.revision.clinical, threads=self.node.settings.features.threads)
        except OSError:
            raise
        except Exception as error:  # one set's fault must not cost the plan its other sets
            log.exception("The %s features of plan %d hit a fault in Sequela", one.name, self.revision.plan_id)
            why = f"Sequela failed with {type(error).__name__}; the log shows where."
            row.inputs, row.missing = None, {why: len(one.columns)}
            return
        values = list(found.values.values())
        row.present = sum(map(math.isfinite, values))
        row.missing = dict(Counter(found.reasons.values()).most_common(_REASONS_KEPT))
        if row.present:
            row.names, row.location = keep_names(self.node.store, list(found.values)), f"{self.folder}/{one.name}.npy.z"
            write_values(self.node.store, row.location, values)

    def _repeat_scan(self, one: FeatureSet) -> list[str | None]:
        """Clinical factors reach the features only by saying which scan is the repeat CT."""
        if not any(image.startswith(scheme.REPEAT_SCAN) for _, image in one.layout()):
            return []
        clinical = self.revision.clinical
        return [self.manifest.digest_with(clinical), clinical.get(REPEAT_CT_FRACTION), clinical.get(REPEAT_CT_DATE)]

    def _digest(self, *more: object) -> str:
        """A course's own digest leaves out the choices about its parts, which show in how its doses are weighted."""
        manifest = self.manifest
        weights = [(term.multiplier, term.group, term.fractions) for term in manifest.doses]
        inputs = [manifest.digest, weights, manifest.fractions, self.aliases, *more]
        return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
