"""The base of every value that is stored or sent as JSON."""

import base64
import io
import zlib
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator


class Record(BaseModel):
    """Frozen, with no unknown field and no NaN. A field added later needs a default, so that stored records open."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def _pack(array: NDArray[Any]) -> str:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return base64.b64encode(zlib.compress(buffer.getvalue(), 3)).decode()


def _unpack(value: str | NDArray[Any]) -> NDArray[Any]:
    if isinstance(value, str):
        return np.load(io.BytesIO(zlib.decompress(base64.b64decode(value))), allow_pickle=False)
    return value


PackedArray = Annotated[
    NDArray[Any], PlainValidator(_unpack, json_schema_input_type=str), PlainSerializer(_pack, when_used="json")
]
