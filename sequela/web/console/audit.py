"""The audit trail."""

from typing import Annotated, get_args

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from sequela.store import audit
from sequela.store.tables.access import AuditKind
from sequela.web.guard import Administrator
from sequela.web.parameters import PageNumber
from sequela.web.rendering import page

router = APIRouter()

_ROWS = 100


class Filters(BaseModel):
    who: str = ""
    patient_id: str = ""
    kind: str = ""
    page: PageNumber = 1


@router.get("/audit")
def audit_page(visit: Administrator, filters: Annotated[Filters, Query()]) -> Response:
    visit.record("view", "Viewed the audit trail")
    wanted = {name: text.strip() for name, text in filters.model_dump(exclude={"page"}).items()}
    found = audit.entries(visit.node.store, **wanted, limit=_ROWS + 1, offset=(filters.page - 1) * _ROWS)
    has_more = len(found) > _ROWS
    return page(
        visit, "audit.html", entries=found[:_ROWS], has_more=has_more, filters=filters, kinds=get_args(AuditKind)
    )
