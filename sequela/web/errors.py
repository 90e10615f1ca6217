"""How a refusal reads: a page for a browser that navigates, and `{"detail": message}` for everything else."""

import logging
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel
from sqlalchemy.exc import DataError
from starlette.exceptions import HTTPException

from sequela.engine.errors import InputError
from sequela.scp.admission import NoRoom
from sequela.store.database import Unavailable
from sequela.web.rendering import open_page
from sequela.workflow.errors import NotFound, Throttled

log = logging.getLogger(__name__)

_TITLES = {403: "Not allowed", 404: "Not found", 500: "Something went wrong", 503: "Try again shortly"}


class Problem(BaseModel):
    detail: str


def status_of(error: InputError) -> int:
    return {NotFound: 404, Throttled: 429, NoRoom: 507}.get(type(error), 400)


def _answer(request: Request, status: int, message: str, headers: Any = None) -> Response:
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": message}, status, headers)
    if status == 401:
        return RedirectResponse(f"/sign-in?next={quote(request.url.path)}", 303)
    return open_page(request, "problem.html", status, title=_TITLES.get(status, "That did not work"), problem=message)


async def _http(request: Request, error: HTTPException) -> Response:
    message = "There is nothing at this address" if error.status_code == 404 else error.detail
    return _answer(request, error.status_code, message, error.headers)


async def _input(request: Request, error: InputError) -> Response:
    return _answer(request, status_of(error), str(error))


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    faults = (f"{'.'.join(map(str, fault['loc'][1:] or fault['loc']))}: {fault['msg']}" for fault in error.errors())
    return _answer(request, 400, "; ".join(faults))


async def _unstorable(request: Request, _error: DataError) -> Response:
    return _answer(request, 400, "The request holds a character that the database cannot store, such as NUL")


async def _no_database(request: Request, _error: Unavailable) -> Response:
    log.warning("The database is unavailable")
    return _answer(request, 503, "The database is unavailable")


async def _no_file(request: Request, error: OSError) -> Response:
    log.warning("A file in the data folder cannot be used: %s", error.strerror)
    return _answer(request, 503, f"A file in the data folder cannot be read or written: {error.strerror}")


async def _fault(request: Request, _error: Exception) -> Response:
    return _answer(request, 500, "Sequela itself failed. The node's log shows where")


HANDLERS: dict[Any, Any] = {
    HTTPException: _http,
    InputError: _input,
    RequestValidationError: _invalid,
    DataError: _unstorable,
    Unavailable: _no_database,
    OSError: _no_file,
    Exception: _fault,
}
API_RESPONSES: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem, "description": "Refused, with the reason"}}
