"""Model cards, validation plots and promotion."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from fastapi.responses import FileResponse

from sequela.web.guard import Administrator, Viewer
from sequela.web.rendering import done, page
from sequela.workflow import models
from sequela.workflow.errors import NotFound

router = APIRouter(prefix="/models")

# A plot has styles of its own, and may have come from another site: it gets no script and no cookie.
_PLOT_POLICY = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"}


@router.get("")
def models_page(visit: Viewer) -> Response:
    return page(visit, "models.html", models=models.list_models(visit.node))


@router.get("/{model_id}")
def model_page(visit: Viewer, model_id: str) -> Response:
    model = models.get_model(visit.node, model_id)
    return page(visit, "model.html", model=model, files=list(models.validation_files(visit.node, model_id)))


@router.get("/{model_id}/files/{name}")
def validation_file(visit: Viewer, model_id: str, name: str) -> Response:
    path = models.validation_files(visit.node, model_id).get(name)
    if path is None:
        raise NotFound(f"The model has no file {name!r}")
    return FileResponse(path, headers=_PLOT_POLICY, filename=None if path.suffix == ".svg" else f"{model_id}-{name}")


@router.post("/{model_id}/promote")
def promote(visit: Administrator, model_id: str, leading: Annotated[bool, Form()] = False) -> Response:
    models.promote(visit.node, model_id, leading, visit.who)
    return done()


@router.post("/{model_id}/retire")
def retire(visit: Administrator, model_id: str) -> Response:
    models.retire(visit.node, model_id, visit.who)
    return done()
