"""Stored features, outcomes and the site's models."""

from typing import Any

from sqlalchemy import ForeignKey, LargeBinary
from sqlalchemy.orm import Mapped, mapped_column

from sequela.store.tables.base import Row, owner


class ExtractionRow(Row):
    """A revision whose features have been extracted."""

    __tablename__ = "extractions"

    revision_id: Mapped[int] = mapped_column(owner("revisions.id"), primary_key=True)
    inputs: Mapped[str]  # a digest of all that `cells` depends on
    cells: Mapped[dict[str, Any]]  # the bookkeeping of its row in a feature table
    risks: Mapped[dict[str, Any]]  # the probabilities in its report, by column name


class FeatureNamesRow(Row):
    """A set's column names, kept once for all plans, so that stored values outlive the code that made them."""

    __tablename__ = "feature_names"

    digest: Mapped[str] = mapped_column(primary_key=True)
    packed: Mapped[bytes] = mapped_column(LargeBinary)


class FeatureSetRow(Row):
    """One set's values for one revision. Revisions of a plan with the same `inputs` share one file."""

    __tablename__ = "feature_sets"

    revision_id: Mapped[int] = mapped_column(owner("extractions.revision_id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    settings: Mapped[str]  # with the set's version
    inputs: Mapped[str | None]  # a digest of all that the values depend on; None if Sequela failed on them
    names: Mapped[str | None] = mapped_column(ForeignKey("feature_names.digest"))
    location: Mapped[str | None]  # None without any value
    present: Mapped[int]  # how many features have a value
    missing: Mapped[dict[str, Any]]  # why the others have none: reason -> how many


class TreatedRow(Row):
    """A plan that a person marked as the one that was delivered."""

    __tablename__ = "treated_plans"

    plan_id: Mapped[int] = mapped_column(owner("plans.id"), primary_key=True)
    set_by: Mapped[str]
    set_at: Mapped[float]


class OutcomeRow(Row):
    """A grade, a number, a date as YYYY-MM-DD, or yes or no."""

    __tablename__ = "outcomes"

    patient_id: Mapped[str] = mapped_column(owner("patients.id"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]
    set_by: Mapped[str]
    set_at: Mapped[float]


class ModelRow(Row):
    """A site's model. Its files are in the data folder, and never change."""

    __tablename__ = "models"

    id: Mapped[str] = mapped_column(primary_key=True)
    card: Mapped[str]
    kind: Mapped[str]  # of its predictions
    state: Mapped[str]  # "added", "promoted" or "retired"
    leads: Mapped[bool]
    history: Mapped[list[dict[str, Any]]]  # what was done, by whom and when, oldest first
    changed_at: Mapped[float]
