"""Why something could not be done, in words that a person can act on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sequela.engine.assessment import Question


@dataclass(frozen=True)
class Reason:
    """A stable code for programs, and a message that says what was found and what to do."""

    code: str
    message: str


class InputError(Exception):
    """The input or the call is wrong. Trying again unchanged cannot help."""


class Hold(InputError):
    """A plan cannot be assessed until a person acts."""

    def __init__(self, code: str, message: str, *questions: Question) -> None:
        super().__init__(code, message, *questions)
        self.reason, self.questions = Reason(code, message), questions

    def __str__(self) -> str:
        return self.reason.message
