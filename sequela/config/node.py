"""The node's settings as a whole."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from sequela.config.dicom import Destination, Dicom
from sequela.config.section import LocalPath, Section, listed
from sequela.config.web import Web


class Grouping(Section):
    settle_s: float = Field(3, ge=0)
    link_wait_s: float = Field(60, ge=0)


class Jobs(Section):
    report_workers: int = Field(1, ge=1)
    lease_s: float = Field(30, ge=1)
    time_limit_s: float | None = Field(None, ge=1)


class Features(Section):
    """The sets' names and `settings` are checked by their worker, since the engine is slow to import."""

    sets: Annotated[tuple[str, ...], BeforeValidator(listed)] = ("all",)
    settings: dict[str, dict[str, str | int | float]] = Field(default_factory=dict)  # by set
    threads: int = Field(1, ge=1, le=64)


class Retention(Section):
    images_days: float | None = Field(None, gt=0)


class Settings(Section):
    data_dir: LocalPath = Field(Path("data"), validate_default=True)
    database_url: str | None = Field(None, pattern=r"^postgresql(\+psycopg)?://", repr=False)
    broker_url: str | None = Field(None, pattern=r"^rediss?://", repr=False)
    min_free_mb: int = Field(500, ge=0)
    aliases: dict[str, Annotated[tuple[str, ...], BeforeValidator(listed)]] = Field(default_factory=dict)
    dicom: Dicom = Dicom()
    web: Web = Web()
    grouping: Grouping = Grouping()
    jobs: Jobs = Jobs()
    features: Features = Features()
    retention: Retention = Retention()
    destinations: tuple[Destination, ...] = ()

    @model_validator(mode="after")
    def _destinations_differ(self) -> Self:
        names = [destination.name for destination in self.destinations]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two destinations are named {repeated[0]!r}; give each its own name")
        return self
