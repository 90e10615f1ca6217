"""What the steps of grouping have to say about one plan, and how any of them stops it."""

from dataclasses import dataclass, field
from typing import Literal

from sequela.engine.assessment import Candidate, Question
from sequela.engine.dicom.headers import Header
from sequela.engine.errors import Reason


@dataclass(frozen=True)
class Clock:
    now: float
    settle_s: float = 3.0
    link_wait_s: float = 60.0


class NotReady(Exception):
    def __init__(
        self,
        state: Literal["waiting", "held", "ignored"],
        code: str,
        message: str,
        *questions: Question,
        recheck_at: float | None = None,
    ) -> None:
        super().__init__(code)
        self.state, self.reason, self.questions, self.recheck_at = state, Reason(code, message), questions, recheck_at


@dataclass
class Findings:
    cautions: list[Reason] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def caution(self, code: str, message: str, *questions: Question) -> None:
        self.cautions.append(Reason(code, message))
        self.questions += questions


def wait_for_link(clock: Clock | None, arrived: list[Header], code: str, message: str) -> None:
    """A missing object gets some time after the last related arrival. Offline, nothing more will come."""
    if clock and clock.now < (until := max(header.received_at for header in arrived) + clock.link_wait_s):
        raise NotReady("waiting", code, message, recheck_at=until)


def which_of(choice: str, headers: list[Header], *others: Candidate) -> Question:
    candidates = [Candidate(value=header.uid, label=_describe(header)) for header in headers]
    return Question(choice=choice, candidates=(*candidates, *others))


def _describe(header: Header) -> str:
    parts = [header.label or header.modality, header.date]
    if header.structure_set:
        parts.append(f"{len(header.structure_set.roi_names)} ROIs")
    if header.dose:
        beams = ", ".join(str(beam) for _, beam in header.dose.beams)
        parts += [header.dose.summation, beams and f"beams {beams}"]
    return ", ".join(filter(None, parts))
