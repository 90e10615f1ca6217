"""Copying many small files durably. A disk takes syncs that come together in one go, so threads make the copies."""

import os
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from sequela.store.files import make_folder, sync

_THREADS = 32
_BATCH = 1024


def mirror(source: Path, target: Path, locations: Iterable[str], *, may_be_absent: bool = False) -> None:
    """Copy each file that differs in size or time. One that has its name in `target` is always whole."""

    def copy(location: str) -> Path | None:
        try:
            return _copy(source / location, target / location)
        except FileNotFoundError:
            if may_be_absent and not (source / location).exists():
                return None
            raise

    changed = (each for each in locations if (stamp := _stamp(source, each)) is None or stamp != _stamp(target, each))
    with ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(islice(changed, _BATCH)):
            folders = {folder for folder in pool.map(copy, batch) if folder}
            list(pool.map(sync, folders))


def size_of(root: Path, location: str) -> int | None:
    stamp = _stamp(root, location)
    return stamp[0] if stamp else None


def _stamp(root: Path, location: str) -> tuple[int, float] | None:
    try:
        status = os.stat(f"{root}/{location}")  # noqa: PTH116 - making a Path takes longer than the call
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime


def _copy(source: Path, target: Path) -> Path:
    """Returns the folder, which is yet to be synced."""
    status = source.stat()
    make_folder(target.parent)
    partial = target.with_name(f".{target.name}.partial")
    partial.touch(mode=0o600)
    shutil.copyfile(source, partial)
    os.utime(partial, ns=(status.st_atime_ns, status.st_mtime_ns))
    sync(partial)
    partial.replace(target)
    return target.parent
