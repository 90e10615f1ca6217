"""Searching the catalogue of reports by DICOM's matching rules (PS3.4 C.2.2.2)."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydicom.datadict import dictionary_VR
from sqlalchemy import ColumnElement, Select, case, func, literal, or_, select
from sqlalchemy.orm import Session

from sequela.engine.errors import InputError
from sequela.store.catalogue import COLUMN_OF_KEYWORD, folded_name
from sequela.store.tables import SENDABLE, PlanRow, RevisionRow
from sequela.store.tables.catalogue import ReportObjectRow

Level = Literal["STUDY", "SERIES", "IMAGE"]
Query = Mapping[str, Sequence[str]]  # keyword -> values, of which any may match; none matches everything

UID_OF_LEVEL: dict[Level, str] = {
    "STUDY": "StudyInstanceUID",
    "SERIES": "SeriesInstanceUID",
    "IMAGE": "SOPInstanceUID",
}
_STUDY_KEYS = (
    *("StudyInstanceUID", "PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("StudyID", "StudyDate", "StudyTime", "AccessionNumber"),
)
_SERIES_KEYS = ("SeriesInstanceUID", "Modality", "SeriesNumber", "SeriesDescription", "SeriesDate", "SeriesTime")
_IMAGE_KEYS = ("SOPInstanceUID", "SOPClassUID", "InstanceNumber", "ContentDate", "ContentTime")
MATCHING_KEYS: dict[Level, tuple[str, ...]] = {
    "STUDY": (*_STUDY_KEYS, "ModalitiesInStudy"),
    "SERIES": (*_STUDY_KEYS, *_SERIES_KEYS),
    "IMAGE": (*_STUDY_KEYS, *_SERIES_KEYS, *_IMAGE_KEYS),
}
# Each of our series holds one object.
COUNT_KEYS: dict[Level, tuple[str, ...]] = {
    "STUDY": ("NumberOfStudyRelatedSeries", "NumberOfStudyRelatedInstances"),
    "SERIES": ("NumberOfSeriesRelatedInstances",),
    "IMAGE": (),
}

_OBJECTS = ReportObjectRow.__table__.c
_FORMS = {"DA": r"\d{8}", "TM": r"\d\d(?:\d\d(?:\d\d(?:\.\d{1,6})?)?)?"}


def find(session: Session, level: Level, query: Query) -> list[dict[str, Any]]:
    """The values of the query's keys, for each match. Keys that the level lacks are left out."""
    values: dict[str, Any] = dict.fromkeys(COUNT_KEYS[level], func.count())
    values |= {
        key: func.max(_OBJECTS[COLUMN_OF_KEYWORD[key]]) for key in MATCHING_KEYS[level] if key in COLUMN_OF_KEYWORD
    }
    if level == "STUDY":
        values["ModalitiesInStudy"] = func.aggregate_strings(_OBJECTS.modality, " ")
    keys = [key for key in values if key in query or key in UID_OF_LEVEL.values()]
    known = {key: given for key, given in query.items() if key in MATCHING_KEYS[level]}
    # Faulty exports put two patients in one study, and their details must not be mixed.
    entity = _OBJECTS[COLUMN_OF_KEYWORD[UID_OF_LEVEL[level]]], _OBJECTS.patient_id
    statement = _served(session, select(*(values[key] for key in keys)), known).group_by(*entity)
    if modalities := known.get("ModalitiesInStudy"):
        statement = statement.having(func.count(case((_matching(session, "Modality", modalities), 1))) > 0)
    matches = [dict(zip(keys, row, strict=True)) for row in session.execute(statement)]
    for match in matches if "ModalitiesInStudy" in keys else ():
        match["ModalitiesInStudy"] = sorted(set(match["ModalitiesInStudy"].split()))
    return matches


def locate(session: Session, level: Level, query: Query) -> Sequence[Any]:
    """The objects to retrieve. They must be named by UID, so that a slip never sends them all."""
    uids = query.get(UID_OF_LEVEL[level])
    if not uids:
        raise InputError(f"A retrieval at level {level} needs a {UID_OF_LEVEL[level]}")
    keys = {
        key: query[key] for key in ("PatientID", *UID_OF_LEVEL.values()) if key in MATCHING_KEYS[level] and key in query
    }
    columns = _OBJECTS.location, _OBJECTS.instance_uid, _OBJECTS.sop_class_uid, RevisionRow.plan_id, RevisionRow.number
    statement = _served(session, select(*columns), keys).order_by(_OBJECTS.revision_id, _OBJECTS.series_number)
    return session.execute(statement).all()


def _served(session: Session, statement: Select[*tuple[Any, ...]], query: Query) -> Select[*tuple[Any, ...]]:
    """A report that awaits confirmation is never served, and one that is out of date only when named by its own UID."""
    statement = statement.select_from(ReportObjectRow).join(RevisionRow)
    statement = statement.where(RevisionRow.state.in_(SENDABLE))
    if not query.get("SeriesInstanceUID") and not query.get("SOPInstanceUID"):
        statement = statement.join(PlanRow, PlanRow.id == RevisionRow.plan_id)
        stands = (PlanRow.state == RevisionRow.state) | PlanRow.report_stands
        statement = statement.where(PlanRow.revision == RevisionRow.number, stands)
    return statement.where(
        *(_matching(session, key, values) for key, values in query.items() if values and key in COLUMN_OF_KEYWORD)
    )


def _matching(session: Session, keyword: str, values: Sequence[str]) -> ColumnElement[bool]:
    column, vr = _OBJECTS[COLUMN_OF_KEYWORD[keyword]], dictionary_VR(keyword)
    if vr == "UI":
        return column.in_(values)
    if vr in _FORMS:
        return or_(*(_in_range(column, keyword, value) for value in values))
    if vr == "PN":
        scripts = literal("=") + _OBJECTS.folded_name + "="
        return or_(*(_like(session, scripts, f"*={form}=*") for value in values for form in _name_forms(value)))
    if vr == "IS":
        return column.in_([value.lstrip("+0") for value in values])
    return or_(*(_like(session, column, value) if re.search(r"[*?]", value) else column == value for value in values))


def _name_forms(name: str) -> set[str]:
    """`Doe^*^*`, as search forms send it, also finds a Doe with no other names."""
    folded = folded_name(name)
    bare = re.sub(r"(\^\*)+$", "", folded)
    return {bare} if bare == folded else {bare, f"{bare}^*"}


def _like(session: Session, text: ColumnElement[str], pattern: str) -> ColumnElement[bool]:
    if session.get_bind().dialect.name == "sqlite":  # whose LIKE ignores letter case
        return text.bool_op("GLOB")(pattern.replace("[", "[[]"))
    return text.like(re.sub(r"[%_/]", r"/\g<0>", pattern).replace("*", "%").replace("?", "_"), escape="/")


def _in_range(column: ColumnElement[str], keyword: str, value: str) -> ColumnElement[bool]:
    """A time stands for all of its hour or minute, and is compared to the second."""
    form = _FORMS[vr := dictionary_VR(keyword)]
    ends = re.fullmatch(f"({form})?-({form})?", value) or re.fullmatch(f"(({form}))", value)
    if not ends:
        raise InputError(f"{keyword} must be {'YYYYMMDD' if vr == 'DA' else 'HHMMSS'}, or a range with a hyphen")
    low, high = ends[1] or "0", ends[2] or "9"
    if vr == "DA":
        return column.between(low, high.ljust(8, "9"))
    return (column != "") & func.substr(column + "0000", 1, 6).between(low[:6], high[:6].ljust(6, "9"))
