"""What a person decided about one plan, where its files leave a question open."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from pydantic import Field, ValidationError

from sequela.engine.errors import InputError
from sequela.engine.organs.names import organ_name
from sequela.engine.record import Record

NO_PLAN = "none"


class Choices(Record):
    plan_uid: str | None = None  # the RTPLAN that the dose belongs to, or NO_PLAN
    dose_uids: tuple[str, ...] = ()
    structure_set_uid: str | None = None  # also confirms a structure set that was matched by frame of reference
    ct_series_uid: str | None = None
    without_ct: bool = False
    fractions: int | None = Field(None, ge=1, le=200)
    dose_scale_gy: float | None = Field(None, gt=0, le=1000)  # what a relative dose of 1 stands for
    dose_confirmed: bool = False  # the dose is right, although it is far from what was expected
    rois: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # TG-263 name -> ROI names; none: not drawn
    pneumonectomy: bool = False

    @property
    def uids(self) -> tuple[str, ...]:
        """The objects and series that were picked."""
        picked = self.plan_uid, *self.dose_uids, self.structure_set_uid, self.ct_series_uid
        return tuple(uid for uid in picked if uid and uid != NO_PLAN)

    def described(self) -> tuple[str, ...]:
        """One line for each decision, as the report shows it."""
        lines = [
            (self.plan_uid, "No RTPLAN belongs to the dose" if self.plan_uid == NO_PLAN else f"RTPLAN {self.plan_uid}"),
            (self.dose_uids, f"RTDOSE {', '.join(self.dose_uids)}"),
            (self.structure_set_uid, f"Structure set {self.structure_set_uid}"),
            (self.ct_series_uid, f"CT series {self.ct_series_uid}"),
            (self.without_ct, "Go on without the CT"),
            (self.fractions, f"{self.fractions} fractions"),
            (self.dose_scale_gy, f"A relative dose of 1 is {self.dose_scale_gy or 0:g} Gy"),
            (self.dose_confirmed, "The dose is right as it stands"),
            (self.pneumonectomy, "The patient has one lung"),
            *((True, f"{organ} is {' + '.join(rois) or 'not drawn'}") for organ, rois in self.rois.items()),
        ]
        return tuple(line for chosen, line in lines if chosen)


def checked_choices(typed: Mapping[str, Any]) -> Choices:
    """From what a person typed, with each organ under its TG-263 name."""
    rois = {organ_name(organ): names for organ, names in typed.get("rois", {}).items()}
    for (organ, names), (other, others) in combinations(rois.items(), 2):
        if names and set(names) == set(others):
            raise InputError(f"'{' + '.join(names)}' cannot be both {organ} and {other}. Choose it for one of them.")
    try:
        return Choices.model_validate({**typed, "rois": rois})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{fault['loc'][0]} cannot be {fault['input']!r}: {fault['msg'].lower()}.") from None
