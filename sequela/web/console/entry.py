"""The ways in: signing in, an invitation, and the demo's link. These alone are open to anyone."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from sequela.engine.errors import InputError
from sequela.web.errors import status_of
from sequela.web.guard import address_of, node_of, with_session
from sequela.web.parameters import Text
from sequela.web.rendering import open_page
from sequela.workflow import signing_in

router = APIRouter()


@router.get("/sign-in")
def sign_in_page(request: Request) -> Response:
    return open_page(request, "sign_in.html", name="", problem="")


@router.post("/sign-in")
def sign_in(request: Request, name: Text = "", password: Text = "", next: str = "/") -> Response:
    try:
        secret = signing_in.sign_in(node_of(request), request.app.state.throttle, name, password, address_of(request))
    except InputError as error:
        return open_page(request, "sign_in.html", status_of(error), name=name, problem=str(error))
    return _entered(request, secret, next if re.fullmatch(r"(/[\w.-]+)+", next) else "/")  # never another site


@router.get("/welcome/{secret}")
def welcome_page(request: Request, secret: str) -> Response:
    return _welcome(request, secret, 200, name="", problem="")


@router.post("/welcome/{secret}")
def welcome(request: Request, secret: str, name: Text = "", password: Text = "", again: Text = "") -> Response:
    try:
        if password != again:
            raise InputError("The two passwords differ")
        session = signing_in.accept_invitation(node_of(request), secret, name, password, address_of(request))
    except InputError as error:
        return _welcome(request, secret, status_of(error), name=name, problem=str(error))
    return _entered(request, session, "/")


@router.get("/demo/{secret}")
def demo(request: Request, secret: str) -> Response:
    return _entered(request, signing_in.enter_demo(node_of(request), secret, address_of(request)), "/")


def _welcome(request: Request, secret: str, status: int, **values: str) -> Response:
    invited = signing_in.invited_name(node_of(request), secret)
    return open_page(request, "welcome.html", status, invited=invited, shortest=signing_in.SHORTEST_PASSWORD, **values)


def _entered(request: Request, secret: str, path: str) -> Response:
    return with_session(request, RedirectResponse(path, 303), secret)
