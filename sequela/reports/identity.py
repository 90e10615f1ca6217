"""The UIDs and the time of one report. They are made once and stored, so that a retry sends the same objects."""

import re
import uuid
from datetime import datetime
from typing import Literal, Self

from pydantic import AwareDatetime

from sequela.engine.assessment import Assessment, Input
from sequela.engine.record import Record

MANUFACTURER = "Sequela"

_UID = re.compile(r"[12](\.(0|[1-9][0-9]*))+")


def is_valid_uid(text: str) -> bool:
    return len(text) <= 64 and _UID.fullmatch(text) is not None


def can_be_referenced(item: Input) -> bool:
    """An input with a malformed UID cannot, in DICOM. The PDF still names it."""
    return all(map(is_valid_uid, (item.study_uid, item.series_uid, item.sop_class_uid, item.sop_instance_uid)))


def derived_uid(name: str) -> str:
    """The same name always gives the same UID."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, name).int}"


class ObjectUids(Record):
    series_uid: str
    instance_uid: str

    @classmethod
    def new(cls) -> Self:
        return cls(series_uid=f"2.25.{uuid.uuid4().int}", instance_uid=f"2.25.{uuid.uuid4().int}")


class ReplacedReport(Record):
    revision: int
    created_at: AwareDatetime
    study_uid: str
    sr: ObjectUids


class ReportIdentity(Record):
    format_version: Literal[1] = 1
    revision: int
    created_at: AwareDatetime
    study_uid: str
    sr: ObjectUids
    pdf: ObjectUids
    captures: ObjectUids
    replaces: ReplacedReport | None = None

    @classmethod
    def new(cls, assessment: Assessment, replaces: ReportIdentity | None = None) -> Self:
        return cls(
            revision=assessment.revision,
            created_at=datetime.now().astimezone().replace(microsecond=0),
            study_uid=_study_uid(assessment),
            sr=ObjectUids.new(),
            pdf=ObjectUids.new(),
            captures=ObjectUids.new(),
            replaces=ReplacedReport.model_validate(replaces, from_attributes=True) if replaces else None,
        )

    def page_uid(self, page: int) -> str:
        """The instance UID of the Secondary Capture of a page, counted from 1."""
        return f"{self.captures.instance_uid}.{page}"


def _study_uid(assessment: Assessment) -> str:
    """The patient's study; where its UID is unusable, one that every revision of the plan will share."""
    if is_valid_uid(assessment.study.uid):
        return assessment.study.uid
    return derived_uid(f"{assessment.patient.id}\n{assessment.study.uid or assessment.plan.key}")
