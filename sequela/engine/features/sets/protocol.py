"""What a feature set is."""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from types import MappingProxyType
from typing import Any, ClassVar, Protocol

from sequela.engine.case import Case
from sequela.engine.features.columns import Column
from sequela.engine.features.metrics import Measured
from sequela.engine.features.radiomics import Features, Selection

Part = tuple[str, str]
"""A region and an image."""
Layout = Mapping[Part, Selection]
"""Feature names by part and family."""

NO_FACTORS: Mapping[str, str] = MappingProxyType({})
_columns_by_set: dict[FeatureSet, dict[str, Column]] = {}
_UNDEFINED = "The region has too few voxels, or too little dose, to define it."


@dataclass(frozen=True)
class Request:
    case: Case
    wanted: Layout
    clinical: Mapping[str, str] = field(default_factory=dict)
    threads: int = 1

    @property
    def regions(self) -> set[str]:
        return {region for region, _ in self.wanted}


@dataclass(frozen=True)
class Found:
    """One part's values by family and name. `reason` is for those that are absent or not finite."""

    part: Part
    values: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    reason: str = _UNDEFINED

    @classmethod
    def measured(cls, part: Part, family: str, name: str, measured: Measured) -> Found:
        return cls(
            part, {family: {name: math.nan if measured.value is None else measured.value}}, measured.reason or ""
        )


class FeatureSet(Protocol):
    """A frozen dataclass whose fields are its settings. Raise `version` when the same settings give new values."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    name: ClassVar[str]
    version: ClassVar[int]

    def layout(self) -> Layout:
        """Every feature that the set defines."""

    def lacks(self, case: Case) -> str | None:
        """What the case would need for any of them."""

    def measure(self, request: Request) -> Iterator[Found]:
        """At least the wanted features. A part may come in several pieces; one with no values only gives a reason."""

    @property
    def settings(self) -> str:
        """Equal text means comparable values."""
        return json.dumps({"version": self.version, **asdict(self)}, separators=(",", ":"))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._parsed_columns)

    @property
    def _parsed_columns(self) -> dict[str, Column]:
        if self not in _columns_by_set:
            _columns_by_set[self] = columns_of(self.name, self.layout())
        return _columns_by_set[self]

    def misfit(self, case: Case) -> str | None:
        """Why the set does not fit the case, if it does not."""
        return case.manifest.physical_only or self.lacks(case)

    def extract(
        self,
        case: Case,
        wanted: Collection[str] | None = None,
        *,
        clinical: Mapping[str, str] = NO_FACTORS,
        threads: int = 1,
    ) -> Features:
        """The set's columns, or those of them that are wanted, in order. Only what they need is computed."""
        columns = self._parsed_columns
        if wanted is not None:
            wanted = set(wanted)
            columns = {text: column for text, column in columns.items() if text in wanted}
        layout: dict[Part, dict[str, list[str]]] = {}
        for column in columns.values():
            layout.setdefault((column.region, column.image), {}).setdefault(column.family, []).append(column.name)
        if misfit := self.misfit(case):
            return collected(columns, [Found(part, reason=misfit) for part in layout])
        return collected(columns, list(self.measure(Request(case, layout, clinical, threads))) if layout else [])


def collected(columns: Mapping[str, Column], pieces: Sequence[Found]) -> Features:
    values: dict[tuple[str, str, str], dict[str, float]] = {}
    reasons: dict[tuple[str, ...], str] = {}
    for piece in pieces:
        if not piece.values:
            reasons[piece.part] = piece.reason
        for family, found in piece.values.items():
            values.setdefault((*piece.part, family), {}).update(found)
            reasons |= {(*piece.part, family, name): piece.reason for name in found if not math.isfinite(found[name])}
    result = Features()
    for text, column in columns.items():
        value = values.get(column[1:4], {}).get(column.name, math.nan)
        if not math.isfinite(value):
            value, result.reasons[text] = math.nan, reasons.get(column[1:]) or reasons.get(column[1:3], _UNDEFINED)
        result.values[text] = value
    return result


def columns_of(name: str, layout: Layout) -> dict[str, Column]:
    columns = (
        Column(name, *part, family, feature)
        for part, selection in layout.items()
        for family, features in selection.items()
        for feature in features
    )
    return {str(column): column for column in columns}
