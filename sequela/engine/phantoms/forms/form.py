"""A way to export the analytic case, and its right outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydicom import Dataset

from sequela.engine.choices import Choices
from sequela.engine.phantoms.analytic import Answer
from sequela.engine.phantoms.block_chest import BlockChest, answers
from sequela.engine.phantoms.scan import item

Objects = Sequence[Dataset]
Build = Callable[[BlockChest], Objects]


@dataclass(frozen=True)
class Expected:
    """`reasons` are the codes of the hold, the wait or the cautions. `withheld` organs must have no dose figure.

    `risks` are the lung models': all of them, only those that need no fractionation and under a condition, or none.
    """

    status: Literal["complete", "cautions", "held", "waiting", "ignored"] = "complete"
    reasons: tuple[str, ...] = ()
    organs: Mapping[str, Answer] = field(default_factory=answers)
    withheld: tuple[str, ...] = ()
    risks: Literal["given", "conditional", "none"] = "given"
    needs_confirmation: bool = False


@dataclass(frozen=True)
class Form:
    """`choices` is what a person decides about the plan, for a form that needs one."""

    name: str
    build: Build
    expected: Expected = field(default_factory=Expected)
    choices: Callable[[BlockChest], Choices] = lambda chest: Choices()

    def chest(self) -> BlockChest:
        return BlockChest(self.name)

    def datasets(self) -> Objects:
        return self.build(self.chest())


def stopped(status: Literal["held", "waiting", "ignored"], reason: str) -> Expected:
    return Expected(status, (reason,), organs={}, risks="none")


def varied(**fields: Any) -> Build:
    """The usual export of a chest that differs in these fields."""
    return lambda chest: replace(chest, **fields).datasets


def edited(modality: str, **elements: Any) -> Build:
    """The usual export, with these elements set in each object of one modality."""

    def build(chest: BlockChest) -> Objects:
        for dataset in chest.datasets:
            if dataset.Modality == modality:
                dataset.update(item(**elements))
        return chest.datasets

    return build
