"""A person's decisions about a plan. Each is recorded, and the plan then reruns as a new revision."""

import difflib
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from sequela.engine.choices import NO_PLAN, Choices, checked_choices
from sequela.engine.dicom.headers import Header
from sequela.engine.dicom.manifest import Manifest
from sequela.engine.errors import InputError
from sequela.store import audit
from sequela.store.instances import headers_for_grouping
from sequela.store.patients import request_grouping
from sequela.store.retention import DROPPED, any_dropped
from sequela.store.tables import DecisionRow, PlanRow, RevisionRow
from sequela.workflow import aliases, revisions
from sequela.workflow.grouping import regroup
from sequela.workflow.node import Node
from sequela.workflow.plans import get_plan, locked_plan


def resolve(
    node: Node, plan_id: int, changes: Mapping[str, Any], who: str, *, afresh: bool = False, keep_aliases: bool = False
) -> Choices:
    """Set fields of the plan's `Choices`. Earlier choices stay, unless `afresh`; `rois` is merged by organ."""
    with node.store.reading() as session:
        plan = get_plan(session, plan_id)
        headers = _own_headers(session, plan)
        given = checked_choices(changes)
        _check_objects(given, headers)
        rois = _matched_rois(given.rois, _roi_names(session, plan, given, headers))
    known = aliases.site_aliases(node) if keep_aliases else {}

    with node.store.writing() as session:
        plan = locked_plan(session, plan_id)
        before = Choices.model_validate_json(plan.choices)
        kept = Choices() if afresh else before
        fields = {name: getattr(given, name) for name in given.model_fields_set}
        after = kept.model_copy(update={**fields, "rois": checked_choices({"rois": {**kept.rois, **rois}}).rois})
        if keep_aliases:
            aliases.keep(session, rois, known, who)
        plan.choices = after.model_dump_json(exclude_defaults=True)
        _record(
            session, plan, [f"Withdrawn: {line}" for line in before.described() if line not in after.described()], who
        )
        _record(session, plan, [line for line in after.described() if line not in before.described()], who)
        request_grouping(session, [plan.patient_id], time.time())
    regroup(node, plan.patient_id)
    return after


def confirm(node: Node, plan_id: int, who: str) -> Choices:
    """Accept the structure set that a kept report fell back on. The next revision is then sent."""
    with node.store.reading() as session:
        plan = get_plan(session, plan_id)
        revision = revisions.latest(session, plan)
        if revision is None or plan.state != "unconfirmed":
            raise InputError(f"Plan {plan_id} has no report that waits for confirmation: its state is {plan.state}")
        structure_set = Manifest.model_validate_json(revision.manifest).structure_set
    return resolve(node, plan_id, {"structure_set_uid": structure_set.uid}, who)


def assess_again(node: Node, plan_id: int, who: str) -> None:
    """A new revision from the same inputs: after a failure, or once the site's aliases or models have changed."""
    with node.store.writing() as session:
        plan = locked_plan(session, plan_id)
        revision = _finished_revision(session, plan)
        if revision is None:
            raise InputError(f"Plan {plan_id} cannot be assessed again now: its state is {plan.state}")
        if any_dropped(session, plan.patient_id, Manifest.model_validate_json(revision.manifest).ct):
            raise InputError(f"Plan {plan_id} cannot be assessed again now. {DROPPED}, which also assesses the plan")
        _record(session, plan, ["Assess again"], who)
        revisions.revise(session, plan, revision.digest, revision.manifest, revision.clinical)


def decisions(node: Node, plan_id: int) -> list[DecisionRow]:
    with node.store.reading() as session:
        return list(session.scalars(select(DecisionRow).filter_by(plan_id=plan_id).order_by(DecisionRow.id)))


def roi_names(node: Node, plan_id: int) -> list[str]:
    """The ROIs that may be chosen for an organ."""
    with node.store.reading() as session:
        plan = get_plan(session, plan_id)
        return _roi_names(session, plan, Choices(), _own_headers(session, plan))


def _own_headers(session: Session, plan: PlanRow) -> list[Header]:
    return [each for each in headers_for_grouping(session, plan.patient_id) if each.patient.id == plan.patient_id]


def _finished_revision(session: Session, plan: PlanRow) -> RevisionRow | None:
    """The latest revision, if the plan's state comes from it and not from grouping."""
    revision = revisions.latest(session, plan)
    return revision if revision and revision.finished_at and revisions.is_current(plan, revision) else None


def _record(session: Session, plan: PlanRow, lines: Sequence[str], who: str) -> None:
    for line in lines:
        session.add(DecisionRow(plan_id=plan.id, text=line, made_by=who, made_at=time.time()))
        audit.add(session, who, "change", f"Decided: {line}", plan_id=plan.id)


def _check_objects(choices: Choices, headers: Sequence[Header]) -> None:
    named = [
        ("RTPLAN", None if choices.plan_uid == NO_PLAN else choices.plan_uid),
        ("RTSTRUCT", choices.structure_set_uid),
        ("CT", choices.ct_series_uid),
        *(("RTDOSE", uid) for uid in choices.dose_uids),
    ]
    for modality, uid in named:
        known = {each.series_uid if modality == "CT" else each.uid for each in headers if each.modality == modality}
        if uid is not None and uid not in known:
            what = "CT series" if modality == "CT" else modality
            raise InputError(f"This patient has no {what} {uid!r}. Received: {', '.join(sorted(known)) or 'none'}")


def _roi_names(session: Session, plan: PlanRow, given: Choices, headers: Sequence[Header]) -> list[str]:
    """Of the plan's structure set, or of all the patient's while that is open."""
    uid = given.structure_set_uid
    if uid is None and (revision := _finished_revision(session, plan)):
        uid = Manifest.model_validate_json(revision.manifest).structure_set.uid
    sets = [header.structure_set for header in headers if header.structure_set and uid in (None, header.uid)]
    return sorted({name for structure_set in sets for name in structure_set.roi_names})


def _matched_rois(chosen: Mapping[str, tuple[str, ...]], names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    return {organ: tuple(_roi(text, names) for text in rois) for organ, rois in chosen.items()}


def _roi(text: str, names: Sequence[str]) -> str:
    alike = [text] if text in names else [name for name in names if name.casefold() == text.strip().casefold()]
    if len(alike) != 1:
        offered = alike or difflib.get_close_matches(text, names) or names
        raise InputError(f"The structure set has no ROI {text!r}. Choose from: {', '.join(map(repr, offered))}")
    return alike[0]
