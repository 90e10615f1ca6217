"""The DICOM objects in some files and folders, whatever the files are called."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sequela.engine.dicom.files import DamagedFile
from sequela.engine.dicom.headers import Header
from sequela.engine.dicom.reading import read_header, same_content
from sequela.engine.errors import InputError

_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")  # how a dataset with no preamble starts


@dataclass(frozen=True)
class Scan:
    headers: list[Header]  # with no repeats
    unreadable: list[str]  # a message for each file


def scan(paths: Iterable[Path]) -> Scan:
    unreadable: list[str] = []
    versions: dict[str, list[Header]] = defaultdict(list)
    for path in files_in(paths, unreadable):
        try:
            header = _header_if_dicom(path)
            if header and not any(same_content(path, Path(seen.location)) for seen in versions[header.uid]):
                versions[header.uid].append(header)
        except DamagedFile as error:
            unreadable.append(f"{path}: {error}")
        except OSError as error:
            unreadable.append(f"{path}: {error.strerror}.")
    return Scan([header for found in versions.values() for header in found], unreadable)


def files_in(paths: Iterable[Path], unreadable: list[str]) -> Iterator[Path]:
    """Every file below the paths, once, in a fixed order. Links to folders are followed."""
    seen: set[Path] = set()
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not path.is_dir():
            yield path.absolute()
            continue
        walk = os.walk(path, onerror=lambda e: unreadable.append(f"{e.filename}: {e.strerror}."), followlinks=True)
        for name, folders, files in walk:
            folder = Path(name).absolute()
            folders.sort()
            if folder.resolve() in seen:
                folders.clear()
                continue
            seen.add(folder.resolve())
            yield from (folder / file for file in sorted(files) if (folder / file).is_file())


def looks_like_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or start[:2] in _FIRST_GROUPS


def _header_if_dicom(path: Path) -> Header | None:
    if looks_like_dicom(path):
        return read_header(path, str(path))
    if path.suffix.lower() == ".dcm" and not path.name.startswith("._"):  # macOS leaves ._ files beside real ones
        raise DamagedFile("The file is not DICOM. Export it again.")
    return None
