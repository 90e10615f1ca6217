"""Patients, their objects and plans, and the jobs that work on them."""

from typing import Any

from sqlalchemy import BigInteger, Index, Integer, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from sequela.store.tables.base import NEW_IDS, JobState, PlanState, Row, owner


class PatientRow(Row):
    """The unit of grouping, and the row to lock before changing any of the patient's plans."""

    __tablename__ = "patients"

    id: Mapped[str] = mapped_column(primary_key=True)
    changes: Mapped[int] = mapped_column(default=0)  # lets grouping see that its inputs moved meanwhile
    group_at: Mapped[float | None] = mapped_column(index=True)
    unplaced: Mapped[dict[str, Any]] = mapped_column(default=dict)  # modality -> objects that no plan uses
    unplaced_at: Mapped[float | None] = mapped_column(index=True)  # when the last of those came
    retained_since: Mapped[float | None]  # when the last object came; None once retention has dropped the images


class InstanceRow(Row):
    """One received object. A UID has a row for each different content."""

    __tablename__ = "instances"

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    patient_id: Mapped[str] = mapped_column(owner("patients.id"), index=True)
    uid: Mapped[str] = mapped_column(index=True)
    modality: Mapped[str]
    location: Mapped[str]
    header: Mapped[str]
    sender: Mapped[str]
    received_at: Mapped[float]
    dropped_at: Mapped[float | None]  # when retention removed the file


class MentionRow(Row):
    """A plan or structure set that a patient's objects name. It may arrive under another patient id."""

    __tablename__ = "mentions"

    uid: Mapped[str] = mapped_column(primary_key=True)
    patient_id: Mapped[str] = mapped_column(owner("patients.id"), primary_key=True, index=True)


class PlanRow(Row):
    __tablename__ = "plans"
    __table_args__ = (
        UniqueConstraint("patient_id", "key"),
        Index(None, "state", "updated_at"),
        Index(None, "updated_at", "search_text"),  # a search reads this index alone, newest first
        NEW_IDS,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    patient_id: Mapped[str] = mapped_column(owner("patients.id"))
    key: Mapped[str]
    patient_name: Mapped[str]
    label: Mapped[str]
    search_text: Mapped[str]  # patient id, name and label, case-folded
    state: Mapped[PlanState]
    reasons: Mapped[list[dict[str, Any]]] = mapped_column(default=list)
    questions: Mapped[list[dict[str, Any]]] = mapped_column(default=list)
    choices: Mapped[str] = mapped_column(default="{}")
    revision: Mapped[int | None]  # the number of the latest
    # It waits for a dropped CT only to take in a clinical factor, so the latest report is still given out.
    report_stands: Mapped[bool] = mapped_column(default=False)
    needs_rois: Mapped[bool] = mapped_column(default=False, index=True)  # as its current revision does
    created_at: Mapped[float]
    updated_at: Mapped[float]


class RevisionRow(Row):
    """One assessment of one set of inputs. It does not change once it is finished."""

    __tablename__ = "revisions"
    __table_args__ = (UniqueConstraint("plan_id", "number"), NEW_IDS)

    id: Mapped[int] = mapped_column(primary_key=True)
    plan_id: Mapped[int] = mapped_column(owner("plans.id"))
    number: Mapped[int]
    digest: Mapped[str]
    manifest: Mapped[str] = mapped_column(deferred=True)
    clinical: Mapped[dict[str, Any]]
    state: Mapped[PlanState]
    reasons: Mapped[list[dict[str, Any]]] = mapped_column(default=list)
    questions: Mapped[list[dict[str, Any]]] = mapped_column(default=list)
    needs_rois: Mapped[bool] = mapped_column(default=False)  # its report has no risk, and asks for an organ's ROI
    location: Mapped[str | None]  # the folder of the assessment and its report
    identity: Mapped[str | None]  # the report's UIDs; None without a report
    file_stem: Mapped[str] = mapped_column(default="")  # how the report's files are named outside the node
    created_at: Mapped[float]
    finished_at: Mapped[float | None] = mapped_column(index=True)


class DecisionRow(Row):
    """Who made a choice about a plan, and when. Rows are only ever added."""

    __tablename__ = "decisions"

    id: Mapped[int] = mapped_column(primary_key=True)
    plan_id: Mapped[int] = mapped_column(owner("plans.id"), index=True)
    text: Mapped[str]
    made_by: Mapped[str]
    made_at: Mapped[float]


class FactorRow(Row):
    __tablename__ = "clinical_factors"

    patient_id: Mapped[str] = mapped_column(owner("patients.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]
    set_by: Mapped[str]
    set_at: Mapped[float]


class AliasRow(Row):
    """An ROI name that a person kept for the whole site."""

    __tablename__ = "aliases"

    roi: Mapped[str] = mapped_column(primary_key=True)
    organ: Mapped[str]
    set_by: Mapped[str]
    set_at: Mapped[float]


class JobRow(Row):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "state", "queue", "yields", "not_before"), NEW_IDS)

    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    queue: Mapped[str]
    plan_id: Mapped[int] = mapped_column(owner("plans.id"), index=True)
    revision_id: Mapped[int | None] = mapped_column(owner("revisions.id"), index=True)
    target: Mapped[str] = mapped_column(default="")  # of a delivery: the destination's name
    state: Mapped[JobState] = mapped_column(default="queued")
    attempt: Mapped[int] = mapped_column(default=0)  # the fence: only the latest claim may commit
    crashes: Mapped[int] = mapped_column(default=0)  # in a row
    yields: Mapped[bool] = mapped_column(default=False)  # it may come in thousands, so other jobs go first
    not_before: Mapped[float]
    wake_at: Mapped[float] = mapped_column(default=0)  # when to tell the broker (again)
    wakes: Mapped[int] = mapped_column(default=0)
    worker: Mapped[str | None]
    lease_until: Mapped[float | None]
    limit_s: Mapped[float | None]  # on the latest attempt's time
    error: Mapped[str | None]
    created_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]


class StoreRow(Row):
    """The one row ties this database to the data folder that holds the same id."""

    __tablename__ = "store"

    id: Mapped[str] = mapped_column(primary_key=True)


class ProcessRow(Row):
    """A lease that a live process keeps renewing. The scheduler's name is fixed, so only one can hold it."""

    __tablename__ = "processes"

    name: Mapped[str] = mapped_column(primary_key=True)
    part: Mapped[str]  # "receiver", "scheduler", or the queue that a worker serves
    holder: Mapped[str]  # host:pid
    lease_until: Mapped[float]
