"""The queue: every plan, and how the node is doing."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from sequela.store.tables import SENDABLE, PlanState
from sequela.web.guard import Viewer, Visit
from sequela.web.parameters import PageNumber, Search
from sequela.web.rendering import live, page
from sequela.workflow import health, queue, results

router = APIRouter()

ROWS = 25
_GROUPS: dict[str, tuple[PlanState, ...]] = {
    "progress": ("waiting", "assessing"),
    "reported": SENDABLE,
}


class Filters(Search):
    show: Literal["", "attention", "progress", "reported", "undelivered"] | PlanState = ""
    page: PageNumber = 1


@router.get("/")
def queue_page(visit: Viewer, filters: Annotated[Filters, Query()]) -> Response:
    return page(visit, "queue.html", **_values(visit, filters))


@router.get("/queue")
def queue_rows(visit: Viewer, filters: Annotated[Filters, Query()]) -> Response:
    return live(visit, "queue_rows.html", **_values(visit, filters))


def _values(visit: Visit, filters: Filters) -> dict[str, Any]:
    node = visit.node
    visit.record("view", "Searched the queue" if filters.search else "Viewed the queue")
    plans = queue.find_plans(
        node,
        states=() if filters.show in ("", "attention", "undelivered") else _GROUPS.get(filters.show, (filters.show,)),
        undelivered=filters.show == "undelivered",
        needs_a_person=filters.show == "attention",
        limit=ROWS + 1,
        offset=(filters.page - 1) * ROWS,
        **filters.conditions(),
    )
    overview = queue.overview(node)
    counts = {name: sum(overview.plans_by_state.get(state, 0) for state in states) for name, states in _GROUPS.items()}
    return {
        "filters": filters,
        "plans": plans[:ROWS],
        "has_more": len(plans) > ROWS,
        "risks": results.leading_risks(node, plans[:ROWS]),
        "overview": overview,
        "counts": counts | {"attention": overview.needs_a_person, "undelivered": overview.undelivered},
        "faults": health.faults(node, overview),
        "dicom": node.settings.dicom,
    }
