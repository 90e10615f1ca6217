"""Random secrets that stand for a user: browser sessions, API tokens and invitations. Only digests are stored."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from typing import get_args

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from sequela.engine.errors import InputError
from sequela.store import audit
from sequela.store.tables.access import KeyKind, KeyRow, Role, UserRow
from sequela.workflow.errors import NotFound
from sequela.workflow.node import Node

ROLES: tuple[Role, ...] = get_args(Role)
DAY_S = 86_400
LONGEST_TOKEN_DAYS = 3650

_LIFE_S: dict[KeyKind, float] = {"session": DAY_S / 2, "invitation": 3 * DAY_S, "demo": 30 * DAY_S}
_USE_NOTED_EVERY_S = 30


@dataclass(frozen=True)
class Actor:
    """Whoever a key stands for, and what they may do with it."""

    name: str
    role: Role
    key_id: int
    token_label: str = ""

    @property
    def who(self) -> str:
        """As the audit trail and the reports name them."""
        return f"{self.name} (token {self.token_label})" if self.token_label else self.name

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


@dataclass(frozen=True)
class Token:
    id: int
    user: str
    label: str
    role: Role
    used_at: float | None
    expires_at: float


def issue(session: Session, kind: KeyKind, user_id: int | None) -> str:
    return _issue(session, KeyRow(kind=kind, user_id=user_id), _LIFE_S[kind])


def find(session: Session, kind: KeyKind, secret: str) -> KeyRow | None:
    live = select(KeyRow).filter_by(digest=_digest(secret), kind=kind).where(KeyRow.expires_at > time.time())
    return session.scalar(live)


def actor(node: Node, kind: KeyKind, secret: str, *, is_activity: bool = True) -> Actor | None:
    """A session ends once it is idle. A page that only refreshes itself is no activity."""
    now = time.time()
    with node.store.reading() as session:
        key = find(session, kind, secret)
        user = session.get(UserRow, key.user_id) if key else None
    if key is None or user is None:
        return None
    if kind == "session" and now - (key.used_at or key.created_at) > 60 * node.settings.web.idle_minutes:
        return None
    if is_activity and now - (key.used_at or 0) > _USE_NOTED_EVERY_S:
        with node.store.writing() as session:
            session.execute(update(KeyRow).filter_by(id=key.id).values(used_at=now))
    return Actor(user.name, _role_of(key, user), key.id, key.label)


def new_token(node: Node, name: str, label: str, role: str, days: int, who: str) -> str:
    """The secret, which cannot be shown again."""
    label = label.strip()
    if not (label.isprintable() and 0 < len(label) <= 40):
        raise InputError("A token needs a label of 1 to 40 characters that says what uses it")
    if not 1 <= days <= LONGEST_TOKEN_DAYS:
        raise InputError(f"A token lasts 1 to {LONGEST_TOKEN_DAYS} days, not {days}")
    with node.store.writing() as session:
        user, allowed = get_user(session, name), checked_role(role)
        if ROLES.index(allowed) > ROLES.index(user.role):
            raise InputError(f"A token cannot do more than its user, and the role of {user.name} is {user.role}")
        audit.add(session, who, "access", f"Made the token {label} for {user.name}, as {allowed}")
        return _issue(session, KeyRow(kind="token", user_id=user.id, label=label, role=allowed), days * DAY_S)


def tokens(node: Node, name: str | None = None) -> list[Token]:
    """One user's, or everyone's."""
    live = select(KeyRow, UserRow).join(UserRow).where(KeyRow.kind == "token", KeyRow.expires_at > time.time())
    with node.store.reading() as session:
        return [
            Token(key.id, user.name, key.label, _role_of(key, user), key.used_at, key.expires_at)
            for key, user in session.execute(live.order_by(KeyRow.id))
            if name in (None, user.name)
        ]


def revoke_token(node: Node, token_id: int, who: str, *, owner: str | None = None) -> None:
    """With `owner`, only a token of that user."""
    token = next((each for each in tokens(node, owner) if each.id == token_id), None)
    if token is None:
        raise NotFound(f"There is no token {token_id}")
    with node.store.writing() as session:
        session.execute(delete(KeyRow).filter_by(id=token.id))
        audit.add(session, who, "access", f"Revoked the token {token.label} of {token.user}")


def get_user(session: Session, name: str) -> UserRow:
    user = find_user(session, name)
    if user is None:
        raise NotFound(f"There is no user {name!r}")
    return user


def find_user(session: Session, name: str) -> UserRow | None:
    return session.scalar(select(UserRow).filter_by(name=name.strip().casefold())) if name.isprintable() else None


def checked_role(text: str) -> Role:
    for role in ROLES:
        if role == text.strip().lower():
            return role
    raise InputError(f"There is no role {text!r}. The roles are {', '.join(ROLES)}")


def _role_of(key: KeyRow, user: UserRow) -> Role:
    return min(user.role, key.role or user.role, key=ROLES.index)


def _issue(session: Session, key: KeyRow, life_s: float) -> str:
    secret, now = f"sq_{secrets.token_urlsafe(32)}", time.time()
    session.execute(delete(KeyRow).where(KeyRow.expires_at < now))
    key.digest, key.created_at, key.expires_at = _digest(secret), now, now + life_s
    session.add(key)
    return secret


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
