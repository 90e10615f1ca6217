"""Users and their roles."""

from fastapi import APIRouter, Response

from sequela.web.guard import Administrator, Visit
from sequela.web.parameters import Text
from sequela.web.rendering import done, page
from sequela.workflow import keys, users

router = APIRouter(prefix="/users")


@router.get("")
def users_page(visit: Administrator) -> Response:
    return page(
        visit, "users.html", users=users.list_users(visit.node), tokens=keys.tokens(visit.node), roles=keys.ROLES
    )


@router.post("")
def add_user(visit: Administrator, name: Text, role: Text) -> Response:
    return _invitation(visit, name, users.add_user(visit.node, name, role, visit.who))


@router.post("/{name}/reset")
def reset_password(visit: Administrator, name: str) -> Response:
    return _invitation(visit, name, users.reset_password(visit.node, name, visit.who))


@router.post("/{name}/role")
def set_role(visit: Administrator, name: str, role: Text) -> Response:
    users.set_role(visit.node, name, role, visit.who)
    return done()


@router.post("/{name}/remove")
def remove_user(visit: Administrator, name: str) -> Response:
    users.remove_user(visit.node, name, visit.who)
    return done()


def _invitation(visit: Visit, name: str, link: str) -> Response:
    advice = f"Give {name} this link, at which they choose a password. It works once, within three days."
    return page(visit, "secret.html", secret=link, advice=advice)
