"""The fonts of every document and figure. They come with the package, so a report looks the same on any machine."""

import unicodedata
from functools import cache
from importlib.resources import files
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font

_SOURCE_SANS = Path(str(files("font_source_sans_pro"))) / "files"

# In order of preference. templates/base.typ names the same families.
FAMILIES = {
    "Source Sans Pro": _SOURCE_SANS / "SourceSansPro-Regular.ttf",
    "DejaVu Sans": Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf",
    "Noto Sans CJK JP": Path(str(files("noto_cjk_sans_jp_regular"))) / "NotoSansCJKjp-Regular.otf",
}

NO_GLYPH = "\N{WHITE SQUARE}"
_HALFWIDTH_SOUND_MARKS = "\uff9e\uff9f"  # letters by category, yet shaped as one with the letter before


def printable(text: str) -> str:
    """The text with a box for each character that no font can draw, since PDF/A allows no missing glyph."""
    if text.isascii() and text.isprintable():
        return text
    drawn = []
    able: frozenset[Path] = frozenset()
    for character in unicodedata.normalize("NFC", text):
        category = unicodedata.category(character)
        if category == "Cf":  # invisible, and some would reverse the text that follows
            continue
        if category in ("Cc", "Zl", "Zp"):
            character = " "
        # A mark must come from the same font as its letter.
        is_mark = category.startswith("M") or character in _HALFWIDTH_SOUND_MARKS
        able = able & _fonts_with(character) if is_mark else _fonts_with(character)
        drawn.append(character if able and category != "Co" else NO_GLYPH)
    return "".join(drawn)


@cache
def _fonts_with(character: str) -> frozenset[Path]:
    return frozenset(path for path in FAMILIES.values() if FT2Font(str(path)).get_char_index(ord(character)))
