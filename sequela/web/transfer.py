"""Files on their way in and out. Nothing is read before the caller is known, and nothing is held in memory."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect

from sequela.engine.errors import InputError
from sequela.store.layout import INCOMING
from sequela.web.guard import Visit

# For routers whose routes call `checked_length`, which has a message that names the limit.
OWN_LIMIT = 2**50
MOST_TABLE_MB = 50

_MEDIA_TYPES = {".csv": "text/csv", ".parquet": "application/vnd.apache.parquet"}


def checked_length(request: Request, limit_mb: int) -> int:
    length = request.headers.get("content-length")
    if length is None or "transfer-encoding" in request.headers:
        raise HTTPException(411, "Send the file with its Content-Length")
    if int(length) > limit_mb * 2**20:
        raise HTTPException(413, f"The file is over the limit of {limit_mb} MB. Upload it in parts")
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("Send the file itself as the body, as with `curl -X POST -T FILE`, and not as a form")
    return int(length)


async def receive(request: Request, file: IO[bytes]) -> None:
    try:
        async for chunk in request.stream():
            await run_in_threadpool(file.write, chunk)
    except ClientDisconnect:
        raise InputError("The upload was cut off") from None
    file.flush()


async def with_table[Result](visit: Visit, name: str, use: Callable[[Path], Result]) -> Result:
    """Calls `use` on the uploaded table, under its own name as far as that is safe."""
    checked_length(visit.request, MOST_TABLE_MB)
    with _scratch_folder(visit) as folder:
        path = Path(folder) / (re.sub(r"[^\w. -]", "_", name)[-60:].lstrip(".") or "table")
        with path.open("wb") as file:
            await receive(visit.request, file)
        return await run_in_threadpool(use, path)


def table_download(visit: Visit, name: str, write: Callable[[Path], object]) -> FileResponse:
    folder = _scratch_folder(visit)
    path = Path(folder.name) / name
    try:
        write(path)
    except BaseException:
        folder.cleanup()
        raise
    response = FileResponse(path, media_type=_MEDIA_TYPES[path.suffix], filename=name)
    response.background = BackgroundTask(folder.cleanup)
    return response


def _scratch_folder(visit: Visit) -> tempfile.TemporaryDirectory[str]:
    """In the data folder, where patients' data may lie, and where the node sweeps it away after a crash."""
    return tempfile.TemporaryDirectory(prefix="table-", dir=visit.node.store.root / INCOMING)
