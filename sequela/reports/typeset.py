"""Runs a typst template. Text reaches it only as JSON data, so none of it can be read as markup."""

import json
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, cast

import typst

from sequela.reports import fonts

_ROOT = Path(__file__).parent


def typeset_pdf(template: str, data: Mapping[str, Any], created_at: datetime) -> bytes:
    """A PDF/A-2b file. `template` is a path below this package; it finds `data` in templates/base.typ.

    `created_at` needs a time zone.
    """
    compiler = _compiler(template, data)
    pdf = compiler.compile(format="pdf", pdf_standards=["a-2b"], timestamp=created_at.replace(microsecond=0))
    return cast(bytes, pdf) + b"\n"  # dcmtk takes any other last byte of an encapsulated PDF for padding


def typeset_pages(template: str, data: Mapping[str, Any], pixels_per_inch: float) -> list[bytes]:
    """Each page as a PNG file."""
    pages = _compiler(template, data).compile(format="png", ppi=pixels_per_inch)
    return pages if isinstance(pages, list) else [cast(bytes, pages)]


def _compiler(template: str, data: Mapping[str, Any]) -> typst.Compiler:
    inputs = {"data": json.dumps(_printable(data), allow_nan=False)}
    return typst.Compiler(_ROOT / template, root=_ROOT, font_paths=_fonts(), sys_inputs=inputs)


@cache
def _fonts() -> typst.Fonts:
    folders = [path.parent for path in fonts.FAMILIES.values()]
    return typst.Fonts(include_system_fonts=False, font_paths=folders)


class Svg(str):
    """A figure's source, which passes to the template untouched."""


def _printable(value: Any) -> Any:
    match value:
        case Svg():
            return value
        case str():
            return fonts.printable(value)
        case Mapping():
            return {key: _printable(item) for key, item in value.items()}
        case list() | tuple():
            return [_printable(item) for item in value]
    return value
