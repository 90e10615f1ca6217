"""Who may use the console and the API, what they did, and what webhooks were told."""

from typing import Literal

from sqlalchemy import BigInteger, ForeignKey, Index, Integer, Text, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from sequela.store.tables.base import NEW_IDS, Row, owner

Role = Literal["viewer", "physicist", "administrator"]  # each may do what those before it may
KeyKind = Literal["session", "token", "invitation", "demo"]
AuditKind = Literal["view", "download", "change", "access"]


class UserRow(Row):
    __tablename__ = "users"
    __table_args__ = NEW_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role] = mapped_column(Text)
    password_hash: Mapped[str | None]  # None until the invitation is taken up
    created_at: Mapped[float]


class KeyRow(Row):
    """A random secret that stands for a user. Only its digest is kept."""

    __tablename__ = "keys"
    __table_args__ = NEW_IDS

    id: Mapped[int] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[KeyKind] = mapped_column(Text)
    user_id: Mapped[int | None] = mapped_column(owner("users.id"), index=True)  # None invites the first administrator
    label: Mapped[str] = mapped_column(default="")
    role: Mapped[Role | None] = mapped_column(Text)  # the most that a token may do
    created_at: Mapped[float]
    used_at: Mapped[float | None]
    expires_at: Mapped[float]


class AuditRow(Row):
    """Rows are only ever added. They outlive users and plans, and an erased patient's lose the patient's id."""

    __tablename__ = "audit"
    __table_args__ = (Index(None, "who", "at"),)

    id: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    at: Mapped[float] = mapped_column(index=True)
    who: Mapped[str]
    kind: Mapped[AuditKind] = mapped_column(Text)
    what: Mapped[str]  # never a patient's name or id
    plan_id: Mapped[int | None]
    patient_id: Mapped[str | None] = mapped_column(ForeignKey("patients.id", ondelete="SET NULL"), index=True)


class NoticeRow(Row):
    """One event for one webhook, so that it is queued once."""

    __tablename__ = "notices"
    __table_args__ = (UniqueConstraint("plan_id", "webhook", "event", "since"), NEW_IDS)

    id: Mapped[int] = mapped_column(primary_key=True)
    plan_id: Mapped[int] = mapped_column(owner("plans.id"))
    webhook: Mapped[str]
    event: Mapped[str]
    since: Mapped[float]  # when the plan came to be so
    job_id: Mapped[int] = mapped_column(index=True)
    body: Mapped[str]
