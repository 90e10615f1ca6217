"""Plans that a person added up."""

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from sequela.store.tables.base import Row, owner


class CourseRow(Row):
    """Makes a plan the sum of some others of its patient. Undoing the sum removes this row, and keeps the plan."""

    __tablename__ = "courses"

    plan_id: Mapped[int] = mapped_column(owner("plans.id"), primary_key=True)
    part_ids: Mapped[list[int]] = mapped_column(JSON)  # plans, none of them a course
    added_by: Mapped[str]
    added_at: Mapped[float]
