"""The upload page. Its script sends each file to the API."""

from fastapi import APIRouter, Response

from sequela.web.guard import Physicist
from sequela.web.rendering import page
from sequela.workflow.uploads import MOST_FILES

router = APIRouter()


@router.get("/upload")
def upload_page(visit: Physicist) -> Response:
    return page(visit, "upload.html", most_files=MOST_FILES, most_mb=visit.node.settings.web.max_upload_mb)
