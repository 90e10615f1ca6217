"""The site's own ROI names."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from sequela.web.guard import Physicist, Viewer
from sequela.web.rendering import done, page
from sequela.workflow import aliases

router = APIRouter(prefix="/aliases")


@router.get("")
def aliases_page(visit: Viewer) -> Response:
    return page(visit, "aliases.html", kept=aliases.kept_aliases(visit.node), fixed=visit.node.settings.aliases)


@router.post("/forget")
def forget_alias(visit: Physicist, roi: Annotated[str, Form()]) -> Response:
    aliases.forget(visit.node, roi, visit.who)
    return done()
