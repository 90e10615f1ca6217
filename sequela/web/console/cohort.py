"""The site's training cohort, and tables that add to it."""

from fastapi import APIRouter, Response

from sequela.web import transfer
from sequela.web.guard import Physicist, Viewer
from sequela.web.rendering import done, page
from sequela.workflow import clinical, cohort, extraction, outcomes

router = APIRouter(prefix="/cohort")
_tables = APIRouter(max_body_size=transfer.OWN_LIMIT)


@router.get("")
def cohort_page(visit: Viewer) -> Response:
    visit.record("view", "Viewed the cohort")
    return page(visit, "cohort.html", summary=cohort.summary(visit.node), most_mb=transfer.MOST_TABLE_MB)


@router.post("/extract")
def extract_missing(visit: Physicist) -> Response:
    extraction.queue_missing(visit.node, visit.who)
    return done()


@_tables.post("/outcomes")
async def import_outcomes(visit: Physicist, name: str) -> Response:
    found = await transfer.with_table(visit, name, lambda path: outcomes.import_outcomes(visit.node, path, visit.who))
    return page(visit, "imported_outcomes.html", imported=found)


@_tables.post("/factors")
async def import_factors(visit: Physicist, name: str) -> Response:
    found = await transfer.with_table(visit, name, lambda path: clinical.import_table(visit.node, path, visit.who))
    return page(visit, "imported_factors.html", imported=found)


router.include_router(_tables)
