"""The node's settings: one optional TOML file, with SEQUELA_* variables on top."""

import difflib
import ipaddress
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from sequela.engine.errors import InputError

DEFAULT_FILE = Path("sequela.toml")
_BACKSLASHES = 'Write a path with forward slashes, as in "/srv/sequela"; TOML reads a backslash as an escape'


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _ae_title(text: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text := text.strip()):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return text


def _folder(path: Path, info: ValidationInfo) -> Path:
    # "C:\new" is valid TOML, and holds a line break.
    if re.search(r"[\\\x00-\x1f]", str(path)):
        raise ValueError(f"it holds a backslash. {_BACKSLASHES}")
    if re.match(r"[A-Za-z]:/", str(path)):
        raise ValueError("it names a Windows drive. Give the folder as this machine mounts it")
    return (Path(info.context or "") / path.expanduser()).absolute()


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _key(text: str) -> str:
    return re.sub(r"[ -]", "_", text.strip().lower())


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Folder = Annotated[Path, AfterValidator(_folder)]
Port = Annotated[int, Field(ge=1, le=65535)]
ReportForm = Literal["sr", "pdf", "sc"]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_in_any_case(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = {}
        for written, value in given.items():
            if (key := _key(written)) not in cls.model_fields:
                near = difflib.get_close_matches(key, cls.model_fields, n=1)
                hint = f"Did you mean {near[0]}?" if near else f"The keys here are {', '.join(cls.model_fields)}"
                raise ValueError(f"{written} is not a setting. {hint}")
            if key in values:
                raise ValueError(f"{key} is given twice")
            values[key] = value
        return values


class Sender(_Section):
    ae_title: AeTitle
    address: IPvAnyNetwork


class Dicom(_Section):
    ae_title: AeTitle = "SEQUELA"
    host: str = "127.0.0.1"
    port: Port = 11112
    senders: tuple[Sender, ...] = ()
    max_associations: int = Field(16, ge=1)
    max_object_mb: int = Field(2048, ge=1)
    timeout_s: float = Field(60, gt=0)

    @model_validator(mode="after")
    def _senders_are_named_off_loopback(self) -> Self:
        if not self.senders and not is_loopback(self.host):
            raise ValueError(
                f"host {self.host!r} is open to other machines, so name who may send: "
                "add [[dicom.senders]] with an ae_title and an address"
            )
        return self


class Web(_Section):
    port: Port = 8080


class Grouping(_Section):
    settle_s: float = Field(3, ge=0)
    link_wait_s: float = Field(60, ge=0)


class Jobs(_Section):
    report_workers: int = Field(1, ge=1)
    lease_s: float = Field(30, ge=1)


class Destination(_Section):
    """A DICOM receiver, or a folder for PDFs."""

    name: str = Field(min_length=1)
    ae_title: AeTitle | None = None
    host: str | None = None
    port: Port | None = None
    send: Annotated[tuple[Annotated[ReportForm, BeforeValidator(_lower)], ...], BeforeValidator(_listed)] = (
        "sr",
        "pdf",
    )
    folder: Folder | None = None
    timeout_s: float = Field(30, gt=0, le=120)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        address = (self.ae_title, self.host, self.port)
        if any(address) if self.folder else not all(address):
            raise ValueError("give either ae_title, host and port, or else a folder")
        if not self.send:
            raise ValueError('send is empty; list any of "sr", "pdf" and "sc"')
        if self.folder and "send" in self.model_fields_set and self.send != ("pdf",):
            raise ValueError("a folder takes the PDF only; leave send out")
        return self


class Settings(_Section):
    data_dir: Folder = Field(Path("data"), validate_default=True)
    database_url: str | None = Field(None, pattern=r"^postgresql(\+psycopg)?://", repr=False)
    broker_url: str | None = Field(None, pattern=r"^rediss?://", repr=False)
    min_free_mb: int = Field(500, ge=0)
    model_dirs: Annotated[tuple[Folder, ...], BeforeValidator(_listed)] = ()
    aliases: dict[str, Annotated[tuple[str, ...], BeforeValidator(_listed)]] = Field(default_factory=dict)
    dicom: Dicom = Dicom()
    web: Web = Web()
    grouping: Grouping = Grouping()
    jobs: Jobs = Jobs()
    destinations: tuple[Destination, ...] = ()

    @model_validator(mode="after")
    def _destinations_differ(self) -> Self:
        names = [destination.name for destination in self.destinations]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two destinations are named {repeated[0]!r}; give each its own name")
        return self


class _Variables(BaseSettings, Settings):  # type: ignore[misc]
    model_config = SettingsConfigDict(env_prefix="SEQUELA_", env_nested_delimiter="__", env_ignore_empty=True)


def load_settings(file: Path | None = None) -> Settings:
    """Read `file`, else the one that SEQUELA_CONFIG names, else ./sequela.toml if there is one.

    Relative paths start at the file's folder, so that every command finds the same data.
    """
    named = file or os.environ.get("SEQUELA_CONFIG")
    file = Path(named or DEFAULT_FILE)
    has_file = bool(named) or file.exists()
    try:
        variables = EnvSettingsSource(_Variables)()
    except SettingsError as error:
        raise InputError(f"A SEQUELA_* variable that holds a list or a table must be JSON: {error}") from error
    try:
        return Settings.model_validate(
            _merged(read_settings_file(file) if has_file else {}, variables), context=file.parent
        )
    except ValidationError as error:
        sources = [str(file)] * has_file + ["the SEQUELA_* variables"] * bool(variables)
        faults = "".join(f"\n  {_described(fault)}" for fault in error.errors())
        raise InputError(f"The settings in {' and '.join(sources)} cannot be used:{faults}") from None


def read_settings_file(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"The settings file {file} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"The settings file {file} is not UTF-8 text. Save it again with the encoding UTF-8"
        ) from error
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The settings file {file} is not valid TOML: {error}. {_hint(text, error)}") from error


def _hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    """What is likely wrong with the line. The line is not quoted, since it may hold a password."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    if "\\" in line:
        return _BACKSLASHES
    if re.search("[“”„‘’]", line):
        return 'Use straight quotes ("), not the curly ones of a word processor'
    if re.search("[\u00a0\u200b]", line):
        return "The line holds a no-break or zero-width space; type it again"
    return 'Each line is a [section] or key = value, with text in "quotes" and a point in decimals'


def _merged(written: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
    merged = dict(written)
    for key, value in variables.items():
        spelling = next((other for other in written if _key(other) == _key(key)), key)
        both_tables = isinstance(value, dict) and isinstance(written.get(spelling), dict)
        merged[spelling] = _merged(written[spelling], value) if both_tables else value
    return merged


def _described(fault: Mapping[str, Any]) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "tuple_type" and isinstance(fault["input"], dict):
        message = f"write [[{place}]], with double brackets, above each entry"
    elif fault["type"] != "missing" and isinstance(fault["input"], str | int | float) and not place.endswith("_url"):
        message += f" (found {fault['input']!r})"
    return f"{place}: {message}" if place else message
