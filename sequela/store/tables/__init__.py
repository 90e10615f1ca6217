"""The schema. Every change needs a migration in migrations/versions; a test compares the two.

Times are seconds since the epoch. Engine records are stored as their JSON text, and locations are relative to
the data folder. Deleting a patient's row deletes every row about that patient.
"""

from sequela.store.tables import access, catalogue, cohort, courses
from sequela.store.tables.base import SENDABLE, JobState, PlanState, Row
from sequela.store.tables.plans import (
    AliasRow,
    DecisionRow,
    FactorRow,
    InstanceRow,
    JobRow,
    MentionRow,
    PatientRow,
    PlanRow,
    ProcessRow,
    RevisionRow,
    StoreRow,
)

__all__ = [
    "SENDABLE",
    "AliasRow",
    "DecisionRow",
    "FactorRow",
    "InstanceRow",
    "JobRow",
    "JobState",
    "MentionRow",
    "PatientRow",
    "PlanRow",
    "PlanState",
    "ProcessRow",
    "RevisionRow",
    "Row",
    "StoreRow",
    "access",
    "catalogue",
    "cohort",
    "courses",
]
