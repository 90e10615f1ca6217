"""Upload, for those who cannot push."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool

from sequela.web import transfer
from sequela.web.guard import Physicist
from sequela.workflow.uploads import Uploaded, Uploads

router = APIRouter(tags=["uploads"], max_body_size=transfer.OWN_LIMIT)

_BODY = {"required": True, "content": {"application/octet-stream": {}}}


@router.post("/uploads", openapi_extra={"requestBody": _BODY})
async def upload(
    visit: Physicist,
    name: Annotated[str, Query(max_length=1000, description="The file's name, for messages.")] = "upload",
) -> Uploaded:
    """Take in one DICOM file, or a zip of them, as if they had been pushed. The body is the file itself."""
    uploads: Uploads = visit.request.app.state.uploads
    uploads.require_room(transfer.checked_length(visit.request, visit.node.settings.web.max_upload_mb))
    with uploads.scratch_file() as file:
        await transfer.receive(visit.request, file)
        return await run_in_threadpool(uploads.take, Path(file.name), name, visit.who)
