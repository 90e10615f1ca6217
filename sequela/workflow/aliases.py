"""The site's own ROI names: those in the settings, and those that people kept while resolving a plan."""

import time
from collections.abc import Mapping

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from sequela.engine.errors import InputError
from sequela.engine.organs.names import Aliases, checked_aliases, name_rois
from sequela.store import audit
from sequela.store.tables import AliasRow
from sequela.workflow.errors import NotFound
from sequela.workflow.node import Node


def site_aliases(node: Node) -> dict[str, list[str]]:
    """TG-263 name -> ROI names."""
    aliases = checked_aliases(node.settings.aliases)
    for kept in kept_aliases(node):
        aliases.setdefault(kept.organ, []).append(kept.roi)
    return aliases


def kept_aliases(node: Node) -> list[AliasRow]:
    with node.store.reading() as session:
        return list(session.scalars(select(AliasRow).order_by(AliasRow.organ, AliasRow.roi)))


def keep(session: Session, rois: Mapping[str, tuple[str, ...]], known: Aliases, who: str) -> None:
    """An alias outranks every spelling, for every later patient. So it must not change what a name already means."""
    if not rois:
        raise InputError("There is no ROI choice to keep as an alias. Choose an organ's ROI as well")
    for organ, names in rois.items():
        if len(names) != 1:
            raise InputError(f"An alias is one ROI name for one organ, but {len(names)} were chosen for {organ}")
        taken = name_rois(names, {}, known).rois.keys() | {other for other in rois if names[0] in rois[other]}
        if others := sorted(taken - {organ}):
            raise InputError(
                f"{names[0]!r} stands for {others[0]}, so it cannot also mean {organ} for every later patient. "
                "Make this choice without keeping it as an alias"
            )
        session.merge(AliasRow(roi=names[0], organ=organ, set_by=who, set_at=time.time()))
        audit.add(session, who, "change", f"Kept {names[0]!r} as an alias of {organ}")


def forget(node: Node, roi: str, who: str) -> None:
    with node.store.writing() as session:
        if session.scalar(delete(AliasRow).filter_by(roi=roi).returning(AliasRow.roi)) is None:
            raise NotFound(f"No alias {roi!r} was kept. `sequela aliases` lists them")
        audit.add(session, who, "change", f"Forgot the alias {roi!r}")
