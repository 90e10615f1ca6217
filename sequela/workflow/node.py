"""What every step of the workflow needs."""

from dataclasses import dataclass
from typing import Self

from sequela.config import Settings
from sequela.engine.errors import InputError
from sequela.store.database import Store, store_exists


@dataclass(frozen=True)
class Node:
    settings: Settings
    store: Store

    @classmethod
    def open(cls, settings: Settings, *, create: bool = False) -> Self:
        if not create and not store_exists(settings):
            raise InputError(
                f"No node keeps its data in {settings.data_dir}. Start one with `sequela serve`, "
                "or name your node's settings file with --config"
            )
        return cls(settings, Store(settings))
