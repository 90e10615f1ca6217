"""Passwords, and the sessions that they open. Each function that signs someone in returns the session's secret."""

import threading
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from sqlalchemy import delete
from sqlalchemy.orm import Session

from sequela.engine.errors import InputError
from sequela.store import audit
from sequela.store.tables.access import KeyRow, UserRow
from sequela.workflow import keys, users
from sequela.workflow.errors import NotFound, Throttled
from sequela.workflow.node import Node

SHORTEST_PASSWORD = 12
_LONGEST_PASSWORD = 256
_FAILURES_BY_NAME = RateLimitItemPerMinute(5, 5)
_FAILURES_BY_ADDRESS = RateLimitItemPerMinute(30, 5)
_SPENT_LINK = "This link has been used or has expired. Ask an administrator for a new one"

_hasher = PasswordHasher()


class Throttle:
    """Counts wrong passwords, in this process. They are checked one at a time, since each check takes 64 MB."""

    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._turn = threading.Lock()

    @contextmanager
    def attempt(self, name: str, address: str) -> Iterator[None]:
        """An InputError from the block counts as a failure."""
        counts = (_FAILURES_BY_NAME, name.strip().casefold()[:64]), (_FAILURES_BY_ADDRESS, address)
        with self._turn:
            for limit, key in counts:
                if not self._limiter.test(limit, key):
                    minutes = int(self._limiter.get_window_stats(limit, key).reset_time - time.time()) // 60 + 1
                    raise Throttled(f"Too many wrong passwords. Try again in {minutes} min")
            try:
                yield
            except InputError:
                for limit, key in counts:
                    self._limiter.hit(limit, key)
                raise


def sign_in(node: Node, throttle: Throttle, name: str, password: str, address: str) -> str:
    user = _verified(node, throttle, name, password, address)
    with node.store.writing() as session:
        return _open_session(session, user, address)


def sign_out(node: Node, actor: keys.Actor) -> None:
    with node.store.writing() as session:
        session.execute(delete(KeyRow).filter_by(id=actor.key_id, kind="session"))
        audit.add(session, actor.who, "access", "Signed out")


def change_password(node: Node, throttle: Throttle, name: str, old: str, new: str, address: str) -> str:
    """Every earlier session ends."""
    _verified(node, throttle, name, old, address)
    password_hash = _hashed(new, name)
    with node.store.writing() as session:
        return _set_password(session, keys.get_user(session, name), password_hash, address)


def invited_name(node: Node, secret: str) -> str | None:
    """Whom an invitation is for. None is the first administrator, who chooses a name."""
    with node.store.reading() as session:
        key = keys.find(session, "invitation", secret)
        if key is None:
            raise NotFound(_SPENT_LINK)
        return None if key.user_id is None else session.get_one(UserRow, key.user_id).name


def accept_invitation(node: Node, secret: str, name: str, password: str, address: str) -> str:
    invited = invited_name(node, secret)
    password_hash = _hashed(password, invited or name)
    with node.store.writing() as session:
        key = keys.find(session, "invitation", secret)
        # Of two requests with one link, only one deletes it.
        if key is None or not session.scalar(delete(KeyRow).filter_by(id=key.id).returning(KeyRow.id)):
            raise NotFound(_SPENT_LINK)
        user = (
            keys.get_user(session, invited) if invited else users.create(session, name, "administrator", "first link")
        )
        return _set_password(session, user, password_hash, address)


def enter_demo(node: Node, secret: str, address: str) -> str:
    with node.store.writing() as session:
        key = keys.find(session, "demo", secret)
        if key is None:
            raise NotFound("This link is from a demo that has ended. Use the one that the running demo printed")
        return _open_session(session, session.get_one(UserRow, key.user_id), address)


def _verified(node: Node, throttle: Throttle, name: str, password: str, address: str) -> UserRow:
    with throttle.attempt(name, address):
        with node.store.reading() as session:
            user = keys.find_user(session, name)
        if _matches(user.password_hash if user else None, password) and user:
            return user
        # An unknown name is not kept: it may be a password typed in the wrong field.
        audit.record(node.store, user.name if user else "unknown user", "access", f"Wrong password from {address}")
        raise InputError("The name or the password is wrong")


def _matches(password_hash: str | None, password: str) -> bool:
    if password_hash is None:
        _hasher.hash(password)  # takes as long as a check, so that the time does not tell which names exist
        return False
    try:
        return _hasher.verify(password_hash, _normal(password))
    except VerifyMismatchError:
        return False


def _hashed(password: str, name: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= _LONGEST_PASSWORD:
        raise InputError(f"A password needs {SHORTEST_PASSWORD} to {_LONGEST_PASSWORD} characters. A few words do well")
    if len(set(password)) < 5 or password.casefold() == name.casefold():
        raise InputError("That password is too easy to guess. A few unrelated words do well")
    return _hasher.hash(_normal(password))


def _normal(password: str) -> str:
    """Keyboards compose accents differently."""
    return unicodedata.normalize("NFKC", password)


def _set_password(session: Session, user: UserRow, password_hash: str, address: str) -> str:
    user.password_hash = password_hash
    users.end_sessions(session, user)
    audit.add(session, user.name, "access", "Chose a password")
    return _open_session(session, user, address)


def _open_session(session: Session, user: UserRow, address: str) -> str:
    audit.add(session, user.name, "access", f"Signed in from {address}")
    return keys.issue(session, "session", user.id)
