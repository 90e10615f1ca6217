"""Who is asking, and whether they may. A route takes a `Viewer`, a `Physicist` or an `Administrator`."""

import hmac
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from sequela.store import audit
from sequela.store.tables.access import AuditKind, Role
from sequela.workflow import keys
from sequela.workflow.node import Node

_READS = ("GET", "HEAD")
_ONE_VIEW_S = 300
_bearer = HTTPBearer(auto_error=False, scheme_name="token", description="From `sequela users token`, or Your account.")


@dataclass(frozen=True)
class Visit:
    request: Request
    node: Node
    actor: keys.Actor

    @property
    def who(self) -> str:
        return self.actor.who

    def record(self, kind: AuditKind, what: str, plan_id: int | None = None) -> None:
        """Views and downloads are recorded here; changes record themselves in the workflow."""
        once_in_s = _ONE_VIEW_S if kind == "view" else 0
        audit.record(self.node.store, self.who, kind, what, plan_id=plan_id, once_in_s=once_in_s)


@dataclass(frozen=True)
class Needs:
    role: Role

    def __call__(
        self, request: Request, token: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
    ) -> Visit:
        node = node_of(request)
        # Tokens open the API alone, so that a leaked one cannot make users or more tokens.
        if token and request.url.path.startswith("/api/"):
            actor = keys.actor(node, "token", token.credentials)
        elif actor := keys.actor(node, "session", _session(request), is_activity=not is_refresh(request)):
            sent = request.headers.get("x-csrf-token", "")
            if request.method not in _READS and not hmac.compare_digest(sent.encode(), csrf_token(request).encode()):
                raise HTTPException(403, "This page is from an earlier sign-in. Reload it, and try again")
        if actor is None:
            message = "Sign in, or send a valid API token as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, message, {"www-authenticate": "Bearer"})
        visit = Visit(request, node, actor)
        if not actor.may(self.role):
            visit.record("access", f"Was refused {request.method} {request.scope['route'].path}")
            raise HTTPException(403, f"This needs the role {self.role}, and yours is {actor.role}")
        return visit


Viewer = Annotated[Visit, Depends(Needs("viewer"))]
Physicist = Annotated[Visit, Depends(Needs("physicist"))]
Administrator = Annotated[Visit, Depends(Needs("administrator"))]


def node_of(request: Request) -> Node:
    node: Node = request.app.state.node
    return node


def address_of(request: Request) -> str:
    return request.client.host if request.client else "an unknown address"


def is_refresh(request: Request) -> bool:
    """Whether a page sent this by itself."""
    return "x-refresh" in request.headers


async def refuse_other_sites(request: Request) -> None:
    """Browsers say where a request comes from. This also covers signing in, where there is no session token yet."""
    if request.method in _READS:
        return
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    own_hosts = request.url.netloc, urlsplit(node_of(request).settings.web.address).netloc
    if site not in ("same-origin", "none") if site else origin and origin.partition("://")[2] not in own_hosts:
        raise HTTPException(403, "This request came from another site's page, and was refused")


def csrf_token(request: Request) -> str:
    """Bound to the session, whose secret no script can read."""
    return hmac.new(_session(request).encode(), b"csrf", "sha256").hexdigest()


def with_session(request: Request, response: Response, secret: str) -> Response:
    """An empty secret removes the cookie."""
    is_https = request.url.scheme == "https" or node_of(request).settings.web.address.startswith("https:")
    life_s = None if secret else 0
    response.set_cookie(_cookie_name(request), secret, life_s, secure=is_https, httponly=True, samesite="lax")
    return response


def _session(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and a demo may run beside a node."""
    return f"sequela_{node_of(request).settings.web.port}"
