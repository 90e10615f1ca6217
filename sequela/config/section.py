"""What every section of the settings shares: forgiving keys, and the types of common values."""

import difflib
import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

BACKSLASHES = 'Write a path with forward slashes, as in "/srv/sequela"; TOML reads a backslash as an escape'


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _ae_title(text: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text := text.strip()):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return text


def _local_path(path: Path, info: ValidationInfo) -> Path:
    # "C:\new" is valid TOML, and holds a line break.
    if re.search(r"[\\\x00-\x1f]", str(path)):
        raise ValueError(f"it holds a backslash. {BACKSLASHES}")
    if re.match(r"[A-Za-z]:/", str(path)):
        raise ValueError("it names a Windows drive. Give the path as this machine mounts it")
    return (Path(info.context or "") / path.expanduser()).absolute()


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def key_of(text: str) -> str:
    return re.sub(r"[ -]", "_", text.strip().lower())


AeTitle = Annotated[str, AfterValidator(_ae_title)]
LocalPath = Annotated[Path, AfterValidator(_local_path)]
Port = Annotated[int, Field(ge=1, le=65535)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_in_any_case(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = {}
        for written, value in given.items():
            if (key := key_of(written)) not in cls.model_fields:
                near = difflib.get_close_matches(key, cls.model_fields, n=1)
                hint = f"Did you mean {near[0]}?" if near else f"The keys here are {', '.join(cls.model_fields)}"
                raise ValueError(f"{written} is not a setting. {hint}")
            if key in values:
                raise ValueError(f"{key} is given twice")
            values[key] = value
        return values
