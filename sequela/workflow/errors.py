"""Refusals that HTTP tells apart. To a command, each is one more InputError."""

from sequela.engine.errors import InputError


class NotFound(InputError):
    """The plan, report, user or token that was named does not exist."""


class Throttled(InputError):
    """Too many wrong passwords came lately."""
