"""Reading the settings: one optional TOML file, with SEQUELA_* variables on top."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from sequela.config.node import Settings
from sequela.config.section import BACKSLASHES, Section, key_of
from sequela.engine.errors import InputError

DEFAULT_FILE = Path("sequela.toml")


class _Variables(BaseSettings, Settings):
    model_config = SettingsConfigDict(env_prefix="SEQUELA_", env_nested_delimiter="__", env_ignore_empty=True)


def load_settings(file: Path | None = None) -> Settings:
    """Read `file`, else the one that SEQUELA_CONFIG names, else ./sequela.toml if there is one.

    Relative paths start at the file's folder, so that every command finds the same data.
    """
    named = file or os.environ.get("SEQUELA_CONFIG")
    file = Path(named or DEFAULT_FILE)
    has_file = bool(named) or file.exists()
    _refuse_misspelt_variables()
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


def _refuse_misspelt_variables() -> None:
    """Only near misses count, since other programs, such as Kubernetes, set SEQUELA_* variables of their own."""
    known = {name.replace("_", ""): name for name in _variable_names(Settings, "")}
    for name in os.environ:
        key = name.upper().removeprefix("SEQUELA_")
        if key == name.upper() or key.partition("__")[0].lower() in Settings.model_fields:
            continue
        if near := difflib.get_close_matches(key.replace("_", ""), known, n=1, cutoff=0.85):
            raise InputError(f"The variable {name} is not a setting. Did you mean SEQUELA_{known[near[0]]}?")


def _variable_names(section: type[Section], prefix: str) -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield prefix + name.upper()
        if isinstance(field.default, Section):
            yield from _variable_names(type(field.default), f"{prefix}{name.upper()}__")


def _hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    """What is likely wrong with the line. The line is not quoted, since it may hold a password."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    if "\\" in line:
        return BACKSLASHES
    if re.search("[“”„‘’]", line):
        return 'Use straight quotes ("), not the curly ones of a word processor'
    if re.search("[\u00a0\u200b]", line):
        return "The line holds a no-break or zero-width space; type it again"
    return 'Each line is a [section] or key = value, with text in "quotes" and a point in decimals'


def _merged(written: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
    merged = dict(written)
    for key, value in variables.items():
        spelling = next((other for other in written if key_of(other) == key_of(key)), key)
        both_tables = isinstance(value, dict) and isinstance(written.get(spelling), dict)
        merged[spelling] = _merged(written[spelling], value) if both_tables else value
    return merged


def _described(fault: Mapping[str, Any]) -> str:
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "tuple_type" and isinstance(fault["input"], dict):
        message = f"write [[{place}]], with double brackets, above each entry"
    elif fault["type"] == "ip_any_network":
        message = f"give an IP address, or a network such as 10.1.2.0/24, and no host name (found {fault['input']!r})"
    elif fault["loc"] and (key := key_of(message.partition(" is not a setting")[0])) in Settings.model_fields:
        message = f"{key} belongs to no section. Move it to the top of the file, above the first [section]"
    elif fault["type"] != "missing" and isinstance(fault["input"], str | int | float) and not place.endswith("_url"):
        message += f" (found {fault['input']!r})"
    return f"{place}: {message}" if place else message
