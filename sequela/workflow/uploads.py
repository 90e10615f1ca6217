"""DICOM files that come by upload, alone or in a zip. Each goes in exactly as a pushed object does."""

import io
import shutil
import tempfile
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from sequela.engine.dicom.folders import looks_like_dicom
from sequela.engine.errors import InputError
from sequela.scp.admission import Admission, NoRoom
from sequela.store import audit
from sequela.workflow.node import Node

MOST_FILES = 20_000
# A sparse dose grid packs several hundred to one, so the ratio is judged on the whole zip, and only on a large one.
MOST_PACKING = 100
_SMALL_BYTES = 256 * 2**20
_MOST_DIRECTORY_BYTES = MOST_FILES * 1024
_ONE_UPLOAD_S = 300
_ENCRYPTED = 0x1
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
_TOO_MANY = f"The zip holds more than {MOST_FILES:,} files. Upload it in parts"


@dataclass(frozen=True)
class Refusal:
    file: str
    reason: str


@dataclass
class Uploaded:
    stored: int = 0
    skipped: int = 0  # not DICOM, or of a class that Sequela does not use
    refused: list[Refusal] = field(default_factory=list)
    patient_ids: list[str] = field(default_factory=list)


class Uploads:
    """Threads may share it."""

    def __init__(self, node: Node) -> None:
        self._node, self._admission = node, Admission(node.settings, node.store)

    def scratch_file(self) -> IO[bytes]:
        """Private, on the store's disk, and named so that the node sweeps it away after a crash."""
        return tempfile.NamedTemporaryFile(dir=self._admission.intake.incoming, suffix=".dcm")

    def require_room(self, size_bytes: int) -> None:
        if self._admission.intake.free_mb() - size_bytes / 2**20 < self._admission.min_free_mb:
            raise NoRoom(f"The upload would leave less than {self._admission.min_free_mb} MB of disk space free")

    def take(self, path: Path, name: str, who: str) -> Uploaded:
        """A damaged file is refused alone. A zip past a limit is refused whole, before any of it is unpacked."""
        result = Uploaded()
        try:
            if _is_zip(path):
                self._take_zip(path, who, result)
            else:
                self._take_file(path, name, who, result)
        finally:
            for patient_id in result.patient_ids:
                what = "Uploaded DICOM files"
                audit.record(self._node.store, who, "change", what, patient_id=patient_id, once_in_s=_ONE_UPLOAD_S)
        return result

    def _take_zip(self, path: Path, who: str, result: Uploaded) -> None:
        with _ShortReads(io.FileIO(path)) as file:
            try:
                archive = zipfile.ZipFile(file)
            except _DAMAGED_ZIP as error:
                raise InputError("The zip is damaged or cut off. Make it again") from error
            members = [member for member in archive.infolist() if not member.is_dir()]
            self._check_limits(members, path.stat().st_size)
            for member in members:
                with self.scratch_file() as unpacked:
                    try:
                        with archive.open(member) as source:  # gives no more than the size that was checked
                            shutil.copyfileobj(source, unpacked)
                    except _DAMAGED_ZIP:
                        result.refused.append(Refusal(member.filename, "It is damaged inside the zip. Zip it again."))
                    else:
                        unpacked.flush()
                        self._take_file(Path(unpacked.name), member.filename, who, result)

    def _check_limits(self, members: list[zipfile.ZipInfo], packed_bytes: int) -> None:
        size, limit_mb = sum(member.file_size for member in members), self._node.settings.web.max_upload_mb
        if len(members) > MOST_FILES:
            raise InputError(_TOO_MANY)
        if size > limit_mb * 2**20:
            raise InputError(
                f"The zip unpacks to {size / 2**20:.0f} MB; the limit is {limit_mb} MB. Upload it in parts"
            )
        if size > max(MOST_PACKING * packed_bytes, _SMALL_BYTES):
            raise InputError(
                f"The zip unpacks to {size // packed_bytes} times its size, and the limit is {MOST_PACKING}. "
                "If it does hold an export, upload the folder instead"
            )
        if any(member.flag_bits & _ENCRYPTED for member in members):
            raise InputError("The zip has a password. Unpack it, and upload the folder")
        # Python unpacks the other methods with no bound on memory.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise InputError("The zip is not packed with the usual Deflate method. Unpack it, and upload the folder")
        self.require_room(size)

    def _take_file(self, path: Path, name: str, who: str, result: Uploaded) -> None:
        shown = PurePosixPath(name)
        if not looks_like_dicom(path):
            if shown.suffix.lower() in (".zip", ".7z", ".rar", ".gz", ".xz", ".tar") and not shown.name.startswith(
                "._"
            ):
                result.refused.append(Refusal(name, "This archive cannot be read here. Upload the files in it."))
            elif shown.suffix.lower() == ".dcm" and not shown.name.startswith("._"):
                result.refused.append(Refusal(name, "The file is not DICOM. Export it again."))
            else:
                result.skipped += 1
            return
        try:
            with path.open("rb") as source:
                header = self._admission.take(source, f"upload by {who}")
        except InputError as error:
            result.refused.append(Refusal(name, str(error)))
            return
        result.stored += header is not None
        result.skipped += header is None
        if header and header.patient.id not in result.patient_ids:
            result.patient_ids.append(header.patient.id)


class _ShortReads(io.BufferedReader):
    """zipfile reads a zip's whole directory at once, however large that claims to be."""

    def read(self, size: int | None = -1) -> bytes:
        if size and size > _MOST_DIRECTORY_BYTES:
            raise InputError(_TOO_MANY)
        return super().read(size)


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"
