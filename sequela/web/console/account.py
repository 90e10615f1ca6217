"""One's own password and API tokens."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from sequela.engine.errors import InputError
from sequela.web.guard import Viewer, address_of, with_session
from sequela.web.parameters import Text
from sequela.web.rendering import done, page
from sequela.workflow import keys, signing_in

router = APIRouter()


@router.get("/account")
def account_page(visit: Viewer, changed: bool = False) -> Response:
    return page(
        visit,
        "account.html",
        tokens=keys.tokens(visit.node, visit.actor.name),
        roles=[role for role in keys.ROLES if visit.actor.may(role)],
        shortest=signing_in.SHORTEST_PASSWORD,
        changed=changed,
    )


@router.post("/account/password")
def change_password(visit: Viewer, old: Text, password: Text, again: Text) -> Response:
    if password != again:
        raise InputError("The two new passwords differ")
    throttle, address = visit.request.app.state.throttle, address_of(visit.request)
    secret = signing_in.change_password(visit.node, throttle, visit.actor.name, old, password, address)
    return with_session(visit.request, done("/account?changed=1"), secret)


@router.post("/account/tokens")
def new_token(visit: Viewer, label: Text, role: Text, days: Annotated[int, Form()]) -> Response:
    secret = keys.new_token(visit.node, visit.actor.name, label, role, days, visit.who)
    return page(visit, "secret.html", secret=secret, advice="Copy this token now. It cannot be shown again.")


@router.post("/account/tokens/{token_id}/revoke")
def revoke_token(visit: Viewer, token_id: int) -> Response:
    owner = None if visit.actor.may("administrator") else visit.actor.name
    keys.revoke_token(visit.node, token_id, visit.who, owner=owner)
    return done()


@router.post("/sign-out")
def sign_out(visit: Viewer) -> Response:
    signing_in.sign_out(visit.node, visit.actor)
    return with_session(visit.request, done("/sign-in"), "")
