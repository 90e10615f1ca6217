"""The application: its routes, its files, and the headers on every answer."""

import importlib
import pkgutil

from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sequela import __version__
from sequela.reports.wording import RESEARCH_USE
from sequela.web import api, console, errors, monitoring
from sequela.web.guard import refuse_other_sites
from sequela.workflow.node import Node
from sequela.workflow.scans import Scans
from sequela.workflow.signing_in import Throttle
from sequela.workflow.uploads import Uploads

MOST_BODY_BYTES = 2**20

_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def create_app(node: Node) -> FastAPI:
    """Every module of `api` and `console` that has a `router` is served."""
    app = FastAPI(
        title="Sequela",
        version=__version__,
        description=RESEARCH_USE,
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two load their scripts from the internet
        redoc_url=None,
        dependencies=[Depends(refuse_other_sites)],
        exception_handlers=errors.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
        max_body_size=MOST_BODY_BYTES,
        # Traces would carry searches and error texts, and so patients' names, to whoever collects them.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.node, app.state.throttle = node, Throttle()
    app.state.uploads, app.state.scans = Uploads(node), Scans(node)
    app.add_middleware(_Headers)
    app.include_router(monitoring.router)
    for package in api, console:
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if router := getattr(importlib.import_module(found.name), "router", None):
                if package is api:
                    app.include_router(router, prefix="/api", responses=errors.API_RESPONSES)
                else:
                    app.include_router(router, include_in_schema=False)
    app.mount("/static/fonts", StaticFiles(packages=[("font_source_sans_pro", "files")]))
    app.mount("/static", StaticFiles(packages=[("sequela.web", "static")]))
    return app


class _Headers:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                headers["cache-control"] = "max-age=3600" if scope["path"].startswith("/static/") else "no-store"
            await send(message)

        await self._app(scope, receive, send_with_headers)
