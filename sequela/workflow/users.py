"""The people who may sign in. Nobody sets another's password: each chooses their own through an invitation."""

import re
import time

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from sequela.engine.errors import InputError
from sequela.store import audit
from sequela.store.tables.access import KeyRow, Role, UserRow
from sequela.workflow import keys
from sequela.workflow.node import Node


def list_users(node: Node) -> list[UserRow]:
    with node.store.reading() as session:
        return list(session.scalars(select(UserRow).order_by(UserRow.name)))


def add_user(node: Node, name: str, role: str, who: str) -> str:
    """The one-time link at which they choose a password."""
    with node.store.writing() as session:
        return _invitation(node, session, create(session, name, keys.checked_role(role), who).id)


def reset_password(node: Node, name: str, who: str) -> str:
    """A new one-time link. The old password, sessions and links end at once; tokens stay."""
    with node.store.writing() as session:
        user = keys.get_user(session, name)
        user.password_hash = None
        end_sessions(session, user)
        audit.add(session, who, "access", f"Reset the password of {user.name}")
        return _invitation(node, session, user.id)


def set_role(node: Node, name: str, role: str, who: str) -> None:
    with node.store.writing() as session:
        user, new = keys.get_user(session, name), keys.checked_role(role)
        if new != "administrator":
            _refuse_if_last_administrator(session, user)
        user.role = new
        audit.add(session, who, "access", f"Gave {user.name} the role {new}")


def remove_user(node: Node, name: str, who: str) -> None:
    """Their sessions and tokens end with them. The audit trail keeps their name."""
    with node.store.writing() as session:
        user = keys.get_user(session, name)
        _refuse_if_last_administrator(session, user)
        session.delete(user)
        audit.add(session, who, "access", f"Removed the user {user.name}")


def first_link(node: Node) -> str | None:
    """While there is no administrator, a one-time link that makes one."""
    with node.store.writing() as session:
        return None if _administrators(session) else _invitation(node, session, None)


def demo_link(node: Node) -> str:
    """A link that signs in as an administrator with no password. Only for a store of phantoms."""
    with node.store.writing() as session:
        user = create(session, "demo", "administrator", "demo")
        return f"{node.settings.web.address}/demo/{keys.issue(session, 'demo', user.id)}"


def create(session: Session, name: str, role: Role, who: str) -> UserRow:
    folded = name.strip().casefold()
    if not re.fullmatch(r"\w[\w.@-]{0,63}", folded):
        raise InputError(f"A user name is 1 to 64 letters, digits and . _ @ -, with no space. {name!r} is not")
    if keys.find_user(session, folded):
        raise InputError(f"There is a user {folded} already. Choose another name, or reset their password")
    user = UserRow(name=folded, role=role, created_at=time.time())
    session.add(user)
    session.flush()
    if role == "administrator":  # the links for the first one have served
        session.execute(delete(KeyRow).where(KeyRow.user_id.is_(None)))
    audit.add(session, who, "access", f"Added the user {folded}, as {role}")
    return user


def end_sessions(session: Session, user: UserRow) -> None:
    session.execute(delete(KeyRow).filter_by(user_id=user.id).where(KeyRow.kind != "token"))


def _invitation(node: Node, session: Session, user_id: int | None) -> str:
    return f"{node.settings.web.address}/welcome/{keys.issue(session, 'invitation', user_id)}"


def _administrators(session: Session) -> list[int]:
    return list(session.scalars(select(UserRow.id).filter_by(role="administrator").with_for_update()))


def _refuse_if_last_administrator(session: Session, user: UserRow) -> None:
    if _administrators(session) == [user.id]:
        raise InputError(f"{user.name} is the only administrator. Give that role to someone else first")
