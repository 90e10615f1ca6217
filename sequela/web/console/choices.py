"""Resolving a plan in place. A form's fields are named as those of `Choices`, and `roi:ORGAN` for an organ's ROIs."""

from typing import Any

from fastapi import APIRouter, Response
from starlette.datastructures import FormData

from sequela.engine.assessment import Assessment
from sequela.engine.errors import InputError
from sequela.engine.organs.names import GTV, ORGANS
from sequela.web.guard import Physicist, Visit
from sequela.web.parameters import AnyForm
from sequela.web.rendering import done
from sequela.workflow import resolving
from sequela.workflow.queue import PlanStatus

router = APIRouter()


def choices_panel(visit: Visit, plan: PlanStatus, assessment: Assessment) -> dict[str, Any]:
    asks_for_rois = any(question.choice == "rois" for question in assessment.questions)
    rois = assessment.roi_names or (resolving.roi_names(visit.node, plan.id) if asks_for_rois else ())
    return {"questions": list(dict.fromkeys(assessment.questions)), "rois": rois, "organs": (*ORGANS, GTV)}


@router.post("/plans/{plan_id}/choices")
def submit_choices(visit: Physicist, plan_id: int, form: AnyForm) -> Response:
    changes = _changes(form)
    if not changes and "afresh" not in form:
        raise InputError("Nothing was chosen yet")
    resolving.resolve(visit.node, plan_id, changes, visit.who, afresh="afresh" in form, keep_aliases="keep" in form)
    return done()


def _changes(form: FormData) -> dict[str, Any]:
    """An empty ROI stands for "not drawn". Any other empty field is no answer."""
    changes: dict[str, Any] = {}
    for name in form:
        values = [str(value) for value in form.getlist(name)]
        if name == "roi" or name.startswith("roi:"):
            organ = name.partition(":")[2] or str(form.get("organ", ""))
            if "" in values and any(values):
                raise InputError(f"{organ} cannot have an ROI and also be not drawn. Choose one or the other")
            changes.setdefault("rois", {})[organ] = list(dict.fromkeys(filter(None, values)))
        elif name not in ("organ", "keep", "afresh", "rois") and values[-1]:
            changes[name] = values if name == "dose_uids" else values[-1]
    return changes
