"""What every table shares."""

from typing import Any, ClassVar, Literal

from sqlalchemy import JSON, Double, ForeignKey, MetaData, Text
from sqlalchemy.orm import DeclarativeBase

PlanState = Literal["waiting", "held", "assessing", "complete", "cautions", "unconfirmed", "failed", "ignored"]
SENDABLE: tuple[PlanState, ...] = ("complete", "cautions")
JobState = Literal["queued", "running", "done", "failed", "cancelled"]

# People and broker messages hold on to ids, so SQLite must not hand out a deleted one again.
NEW_IDS = {"sqlite_autoincrement": True}


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        PlanState: Text,
        JobState: Text,
        dict[str, Any]: JSON,
        list[dict[str, Any]]: JSON,
    }


def owner(column: str) -> ForeignKey:
    return ForeignKey(column, ondelete="CASCADE")
