"""Printing: results go to standard output, and messages to standard error."""

import json
import time
from collections.abc import Iterable, Sequence
from typing import Any

import typer


def when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def plain(text: str) -> str:
    """Names come from other systems, and must not reach the terminal as control codes."""
    return "".join(character if character.isprintable() else " " for character in text)


def aligned(rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def tell(message: str) -> None:
    typer.echo(plain(message), err=True)
