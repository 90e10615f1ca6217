"""Pages from templates. Every value is escaped, and no template marks one as safe."""

import hashlib
from datetime import date, datetime
from typing import Any

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from sequela import __version__
from sequela.reports import wording
from sequela.web.guard import Visit, csrf_token, is_refresh


def clock(seconds: float) -> str:
    """As short as is clear."""
    moment = datetime.fromtimestamp(seconds)
    return f"Today, {moment:%H:%M}" if moment.date() == date.today() else wording.moment(moment)


def duration(seconds: float) -> str:
    for unit, size in ("days", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


_templates = Environment(
    loader=PackageLoader("sequela.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"wording": wording, "version": __version__}
_templates.filters |= {
    "clock": clock,
    "duration": duration,
    "sentence": sentence,
    "day": lambda seconds: wording.day(date.fromtimestamp(seconds)),
    "count": "{:,}".format,
}


def open_page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """For someone who need not be signed in."""
    return HTMLResponse(_templates.get_template(template).render(request=request, **values), status)


def page(visit: Visit, template: str, **values: Any) -> HTMLResponse:
    return open_page(visit.request, template, actor=visit.actor, csrf_token=csrf_token(visit.request), **values)


def live(visit: Visit, template: str, **values: Any) -> Response:
    """A part of a page that refreshes itself. It is sent only when it differs, so that it holds still."""
    part = page(visit, template, **values)
    digest = hashlib.sha256(part.body).hexdigest()
    if is_refresh(visit.request) and visit.request.headers["x-refresh"] == digest:
        return Response(status_code=204)
    part.headers["x-digest"] = digest
    return part


def done(go_to: str = "") -> Response:
    """The answer to a form that changed something. The page loads afresh, or goes elsewhere."""
    return Response(status_code=204, headers={"x-go-to": go_to} if go_to else None)
