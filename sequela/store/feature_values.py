"""Feature values at full precision: an array in a file for each set of each plan, and its names in the database."""

import hashlib
import io
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from sequela.engine.errors import InputError
from sequela.store.database import Store
from sequela.store.files import make_folder, write_durably
from sequela.store.tables.cohort import FeatureNamesRow


def write_values(store: Store, location: str, values: Sequence[float]) -> None:
    buffer = io.BytesIO()
    np.save(buffer, np.array(values, dtype=float), allow_pickle=False)
    make_folder((store.root / location).parent)
    write_durably(store.root / location, zlib.compress(buffer.getvalue()))


def read_values(store: Store, location: str) -> NDArray[np.float64]:
    try:
        return np.load(io.BytesIO(zlib.decompress((store.root / location).read_bytes())), allow_pickle=False)
    except OSError, zlib.error:
        raise InputError(
            f"The features in {store.root / location} are absent or damaged. Restore the file from a backup, or "
            "delete it and run `sequela cohort extract`"
        ) from None


def keep_names(store: Store, names: Sequence[str]) -> str:
    """Returns the digest that `read_names` takes."""
    text = "\n".join(names).encode()
    digest = hashlib.sha256(text).hexdigest()
    with store.reading() as session:
        if session.get(FeatureNamesRow, digest):
            return digest
    row = {"digest": digest, "packed": zlib.compress(text)}
    with store.writing() as session:
        session.execute(store.upsert(FeatureNamesRow).on_conflict_do_nothing(), [row])
    return digest


def read_names(session: Session, digest: str) -> list[str]:
    return zlib.decompress(session.get_one(FeatureNamesRow, digest).packed).decode().split("\n")
