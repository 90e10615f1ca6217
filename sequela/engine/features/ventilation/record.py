"""What an assessment keeps of a ventilation map."""

from typing import Literal

from sequela.engine.record import PackedArray, Record

FOUR_D_AVERAGE = "4DCT average"
DISPLAY_RANGE = (0.0, 0.25)  # all that the product of air and tissue fractions can be


class Section(Record):
    """One plane on one grid. Columns run from the patient's right to left; rows from the front, or from the head."""

    plane: Literal["axial", "coronal"]
    size_mm: tuple[float, float]  # width and height
    ct_hu: PackedArray
    ventilation: PackedArray  # NaN outside the ventilated lung
    dose_gy: PackedArray


class Ventilation(Record):
    """A metric is None where it is withheld, and `reason` then says why."""

    organ: str
    ct_kind: str
    functional_mean_gy: float | None = None
    fv20_pct: float | None = None
    reason: str | None = None
    picture: tuple[Section, ...] = ()
