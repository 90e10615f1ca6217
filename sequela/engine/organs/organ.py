"""An organ, as made from ROIs."""

from dataclasses import dataclass

from sequela.engine.errors import Reason
from sequela.engine.structures import Structure


@dataclass(frozen=True, eq=False)
class Organ:
    """With a `fault` no model may use it. One that is not whole has no dose figures either."""

    name: str  # TG-263
    structure: Structure
    rois: tuple[str, ...]
    subtracted_rois: tuple[str, ...] = ()
    fault: Reason | None = None
    is_whole: bool = True
