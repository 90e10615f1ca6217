"""The one door for DICOM objects, pushed or uploaded: room on disk, the size limit, and then the durable store."""

import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from io import BufferedWriter
from typing import IO

from sequela.config import Settings
from sequela.engine.dicom.headers import Header
from sequela.engine.errors import InputError
from sequela.store.database import Store, Unavailable
from sequela.store.instances import Intake

# Reading an object takes memory in step with its size, so those larger than a few CT slices take turns.
_LIGHT_BYTES = 2 * 2**20


class NoRoom(InputError):
    """The node cannot take the object, which may itself be sound. The message holds no patient details."""


class Admission:
    """Threads may share it."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self.intake = Intake(store)
        self.min_free_mb, self.max_object_mb = settings.min_free_mb, settings.dicom.max_object_mb
        self._one_heavy_object = threading.Lock()

    def take(self, source: IO[bytes], sender: str) -> Header | None:
        """Keep one DICOM file. On return it is on disk and indexed; None means a class that Sequela does not use.

        Raises `NoRoom`, or `DamagedFile` for a file that is damaged or past a limit. Nothing is left behind.
        """
        with closing(Arrival(self)) as arrival:
            while not arrival.refusal and (chunk := source.read(_LIGHT_BYTES)):
                arrival.write(chunk)
            return self.keep(arrival, sender, may_inflate=True)

    def keep(self, arrival: Arrival, sender: str, *, may_inflate: bool) -> Header | None:
        arrival.finish()
        with _out_of_room(), self._one_heavy_object if may_inflate or arrival.size > _LIGHT_BYTES else nullcontext():
            return self.intake.keep(arrival.path, sender)


class Arrival:
    """An object on its way to disk.

    Writing never raises: after a refusal the bytes are dropped, so that the sender can finish and hear the reason.
    """

    def __init__(self, admission: Admission) -> None:
        self.path = admission.intake.incoming / f"{secrets.token_hex(12)}.dcm"
        self.size = 0
        self.refusal: NoRoom | None = None
        self._admission = admission
        self._file: BufferedWriter | None = None
        self._check_room_at = 0

    def write(self, chunk: bytes | memoryview) -> None:
        self.size += len(chunk)
        if not self.refusal:
            try:
                with _out_of_room():
                    self._append(chunk)
            except NoRoom as refusal:
                self.refusal = refusal
                self.close()

    def finish(self) -> None:
        self.write(b"")
        if self.refusal:
            raise self.refusal
        assert self._file
        with _out_of_room():
            self._file.close()

    def close(self) -> None:
        """Removes the file, unless the store has taken it."""
        if self._file:
            self._file.raw.close()  # without flushing, which would fail again on a full disk
            self._file = None
            self.path.unlink(missing_ok=True)

    def _append(self, chunk: bytes | memoryview) -> None:
        admission = self._admission
        if self.size > admission.max_object_mb * 2**20:
            raise NoRoom(f"The object is over the limit of {admission.max_object_mb} MB (max_object_mb)")
        if self.size >= self._check_room_at:
            self._check_room_at = self.size + _LIGHT_BYTES
            if admission.intake.free_mb() < admission.min_free_mb:
                raise NoRoom(f"Less than {admission.min_free_mb} MB of disk space is free")
        if not self._file:
            self._file = open(self.path, "xb", opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
        self._file.write(chunk)


@contextmanager
def _out_of_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoRoom(f"Cannot store: {error.strerror}") from error
    except Unavailable as error:
        raise NoRoom("The database is unavailable") from error
