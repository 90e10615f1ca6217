"""From ROI names to TG-263 names, by spelling alone."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import product
from types import MappingProxyType

from sequela.engine.errors import InputError
from sequela.engine.organs import spellings

LUNG_PAIR = ("Lung_L", "Lung_R")
LUNG_VOLUMES = ("Lungs-GTV", "Lungs-ITV", "Lungs", "Lungs-PTV")
PAROTIDS = ("Parotid_L", "Parotid_R")
SUBMANDIBULAR_PAIR = ("Glnd_Submand_L", "Glnd_Submand_R")
SUBMANDIBULARS = "Glnd_Submands"
LUNGS = (*LUNG_VOLUMES, *LUNG_PAIR)
GLANDS = (*PAROTIDS, SUBMANDIBULARS, *SUBMANDIBULAR_PAIR)
ORGANS = (*LUNGS, "Heart", "Esophagus", *GLANDS)
LANDMARKS = ("Body", "SpinalCord")  # they show the midline and the scan's ends, and are not reported
GTV = "GTV"

Aliases = Mapping[str, Sequence[str]]  # TG-263 name -> the site's ROI names for it
NO_ALIASES: Aliases = MappingProxyType({})

_TARGET = re.compile(r"(igtv|gtv|itv|ctv|ptv)")
_HELPER = re.compile(
    r"(?<!spa)(?<!du)ring|opt(?!ic)|eval|prv|help|hilf|crop|shell|avoid|overlap|ovl|dummy|tune|(?<![a-z])old"
    r"|\+\s*\d+([.,]\d+)?\s*[cm]m|(?<!\d)\+\s*\d"
)
_LESS_A_TARGET = re.compile(r"(-|minus|sub)[\s_]*(i?gtv|itv|ctv|ptv)")
_LESS_AN_ORGAN = re.compile(r"(-|minus|sub)[\s_]*(lung|parot|skin|cord|oar)")
_NEAR = 0.8


@dataclass(frozen=True)
class Naming:
    rois: dict[str, tuple[str, ...]]  # TG-263 name -> the ROIs that make it up; none where a person said so
    rivals: dict[str, tuple[str, ...]]  # several ROIs have the organ's name, and none is chosen
    targets: dict[str, str]  # ROI -> GTV, ITV, CTV or PTV
    unused: tuple[str, ...]

    @property
    def unsided(self) -> dict[str, str]:
        """ROI -> the start of its TG-263 name, for one that is called ipsilateral or contralateral."""
        return {name: organ for name in self.unused if (organ := _by_unsided_spelling().get(_folded(name)))}

    def suggestions(self, organ: str) -> tuple[str, ...]:
        return tuple(name for name in self.unused if organ in _resembles(name))


def organ_name(text: str) -> str:
    """The TG-263 spelling of an organ that a person typed."""
    if found := GTV if _folded(text) == "gtv" else _by_spelling().get(_folded(text)):
        return found
    raise InputError(f"{text!r} is not an organ that Sequela uses. Choose from {', '.join((*ORGANS, GTV))}.")


def checked_aliases(typed: Aliases) -> dict[str, list[str]]:
    aliases: dict[str, list[str]] = {}
    try:
        for organ, rois in typed.items():
            aliases.setdefault(organ_name(organ), []).extend(rois)
    except InputError as error:
        raise InputError(f"Under [aliases] in the settings: {error}") from None
    return aliases


def name_rois(names: Sequence[str], chosen: Mapping[str, Sequence[str]], aliases: Aliases) -> Naming:
    """A person's choice comes first, then the site's aliases, then TG-263, then the common spellings."""
    rois = {organ: tuple(picked) for organ, picked in chosen.items()}
    rivals: dict[str, tuple[str, ...]] = {}
    free = [name for name in names if not any(name in picked for picked in rois.values())]
    by_alias = {_folded(alias): organ for organ, known in aliases.items() for alias in known}
    for lookup in by_alias, {_folded(organ): organ for organ in ORGANS}, _by_spelling():
        matches: dict[str, list[str]] = {}
        for name in free:
            if organ := lookup.get(_folded(name)):
                matches.setdefault(organ, []).append(name)
        for organ, found in matches.items():
            free = [name for name in free if name not in found]
            if organ not in rois and organ not in rivals:
                best = [name for name in found if name == organ] or found
                best = best[:1] if organ in LANDMARKS else best  # any of them will do
                (rois if len(best) == 1 or organ == GTV else rivals)[organ] = tuple(best)

    targets = {name: kind for name in free if (kind := _target_kind(name)) and not (kind == GTV and GTV in chosen)}
    targets |= dict.fromkeys(rois.pop(GTV, ()), GTV)
    return Naming(rois, rivals, targets, tuple(name for name in free if name not in targets))


def _target_kind(name: str) -> str | None:
    plain = _plain(name)
    found = _TARGET.match(plain)
    if not found or _HELPER.search(plain) or _LESS_A_TARGET.search(plain):
        return None
    kind = "ITV" if found[1] == "igtv" else found[1].upper()
    # Nobody crops a tumour at an organ, so `GTV-Lung` is the one in the lung.
    return None if kind in ("CTV", "PTV") and _LESS_AN_ORGAN.search(plain) else kind


@lru_cache(1024)
def _resembles(name: str) -> frozenset[str]:
    """The organs that this may be with a slip of the keys, a number or a word added. A planning helper is none."""
    plain, folded, table = _plain(name), _folded(name), _by_spelling()
    if _HELPER.search(plain) or folded in map(_folded, spellings.BOTH_PAROTIDS.split()):
        return frozenset()
    if paired := _by_unsided_spelling().get(folded):
        return frozenset((f"{paired}_L", f"{paired}_R"))
    close = frozenset(table[spelling] for spelling in get_close_matches(folded, table, n=3, cutoff=_NEAR))
    start = table.get(
        max((known for known in table if len(known) > 4 and folded.startswith(known)), key=len, default="")
    )
    has_a_side = start is not None and start.endswith(("_L", "_R"))
    if _TARGET.search(plain):
        return frozenset() if has_a_side else close.intersection(LUNG_VOLUMES)
    return close if start is None else frozenset([start]) if has_a_side else close | {start}


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).strip()


def _folded(name: str) -> str:
    """Only `+` is kept of all punctuation, since `Lungs+GTV` is not `Lungs-GTV`. A repeated name loses its tag."""
    return re.sub(r"\[roi \d+\]$|[^\w+]|_", "", _plain(name))


@cache
def _by_spelling() -> dict[str, str]:
    return {_folded(spelling): organ for organ, spelling in _spelled()} | {_folded(organ): organ for organ in ORGANS}


@cache
def _by_unsided_spelling() -> dict[str, str]:
    return {
        _folded(spelling): organ
        for language in spellings.LANGUAGES
        for organ, words in _paired(language)
        for spelling in _either_order(words, spellings.UNSIDED)
    }


def _paired(language: spellings.Language) -> list[tuple[str, str]]:
    return [("Lung", language.lung), ("Parotid", language.parotid), ("Glnd_Submand", language.submandibular)]


def _spelled() -> Iterator[tuple[str, str]]:
    for language in spellings.LANGUAGES:
        for (organ, words), (side, sides) in product(_paired(language), (("L", language.left), ("R", language.right))):
            yield from ((f"{organ}_{side}", spelling) for spelling in _either_order(words, sides))
        lungs = f"{language.lung} {language.lungs}"
        for whole in *lungs.split(), *_either_order(lungs, language.both):
            yield "Lungs", whole
            for target, minus, plural in product(("GTV", "ITV", "PTV"), ("", *spellings.MINUS.split()), ("", "s")):
                yield f"Lungs-{target}", whole + minus + target + plural
            yield "Lungs-ITV", f"{whole}IGTV"
        single = {SUBMANDIBULARS: language.submandibulars, "Heart": language.heart, "Esophagus": language.esophagus}
        yield from ((organ, word) for organ, words in single.items() for word in words.split())
    for organ, words in ("Body", spellings.BODY), ("SpinalCord", spellings.SPINAL_CORD):
        yield from ((organ, word) for word in words.split())


def _either_order(words: str, others: str) -> list[str]:
    return [joined for word, other in product(words.split(), others.split()) for joined in (word + other, other + word)]
