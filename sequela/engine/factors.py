"""Clinical factors: what a person can enter about a patient, and how what they typed is read."""

from typing import Literal, Self

from pydantic import Field, model_validator

from sequela.engine.features import columns
from sequela.engine.record import Record
from sequela.engine.tables import cells

AGE = "age"
YES_NO = {"no": tuple(cells.NO), "yes": tuple(cells.YES)}


class Factor(Record):
    """A choice among `levels`, a number within `limits`, or a date."""

    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    label: str
    kind: Literal["level", "number", "whole number", "date"] = "level"
    levels: dict[str, tuple[str, ...]] = Field(default_factory=YES_NO.copy)  # level -> its other spellings
    limits: tuple[float, float] = (0, 1e6)
    headers: tuple[str, ...] = ()  # other names of its column

    @model_validator(mode="after")
    def _has_levels(self) -> Self:
        if len(self.levels) < 2:
            raise ValueError("a factor needs two levels or more")
        return self

    def read(self, text: str, column: tuple[str, ...] = ()) -> str | None:
        """The stored form, or None when unknown. The rest of its `column` shows how numbers and dates are written."""
        if cells.is_missing(text):
            return None
        if self.kind == "date":
            return f"{cells.calendar_date(text, cells.date_orders((text, *column))):%Y%m%d}"
        if self.kind == "level":
            return self._level(text)
        value = cells.number(text, cells.decimal_marks((text, *column)))
        if not self.limits[0] <= value <= self.limits[1] or (self.kind == "whole number" and not value.is_integer()):
            raise cells.Unclear(f"is not a {self.kind} from {self.limits[0]:g} to {self.limits[1]:g}")
        return f"{value:.12g}"

    def _level(self, text: str) -> str:
        word = cells.folded(text).removesuffix(".0").removesuffix(",0")
        for level, spellings in self.levels.items():
            if word in map(cells.folded, (level, *spellings)):
                return level
        *first, last = self.levels
        raise cells.Unclear(f"is not a value of {self.name}. Write {', '.join(first)} or {last}, or leave it empty")


# Codes such as 0, 1 and 2 are left out on purpose: each scale numbers its levels in its own way.
BUILT_IN = (
    Factor(
        name=AGE,
        label="age",
        kind="number",
        limits=(0, 120),
        headers=("age_years", "age_y", "age_at_rt", "age_at_radiotherapy", "age_at_treatment"),
    ),
    Factor(
        name="smoking",
        label="smoking",
        levels={
            "never": ("never smoker", "never smoked"),
            "former": ("former smoker", "ex", "ex-smoker", "previous", "quit"),
            "current": ("current smoker", "active", "active smoker"),
        },
        headers=("smoker", "smoking_status"),
    ),
    Factor(name="lung_comorbidity", label="lung comorbidity", headers=("pulmonary_comorbidity",)),
    Factor(
        name="tumour_location",
        label="tumour location",
        levels={
            "upper": ("upper lobe", "superior", "RUL", "LUL"),
            "middle": ("middle lobe", "mid", "RML"),
            "lower": ("lower lobe", "inferior", "RLL", "LLL"),
        },
        headers=("tumor_location", "lobe"),
    ),
    Factor(
        name="sequential_chemotherapy",
        label="sequential chemotherapy",
        levels={"no": (*cells.NO, "concurrent"), "yes": (*cells.YES, "sequential")},
        headers=("sequential_chemo",),
    ),
    Factor(
        name="baseline_dry_mouth",
        label="baseline dry mouth",
        levels={
            "none": ("no", "not at all"),
            "mild": ("a bit", "a little"),
            "worse": ("moderate", "severe", "quite a bit", "very much"),
        },
        headers=("baseline_xerostomia",),
    ),
    Factor(name="postoperative", label="postoperative treatment", headers=("postop",)),
    *(Factor(name=name, label=label, kind="number") for name, label in columns.EXTRA_INPUTS.items()),
    Factor(name="repeat_ct_fraction", label="the fraction of the repeat CT", kind="whole number", limits=(1, 200)),
    Factor(name="repeat_ct_date", label="the date of the repeat CT", kind="date"),
)
