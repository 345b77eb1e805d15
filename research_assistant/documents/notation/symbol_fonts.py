"""The characters that symbol fonts draw: in Symbol, `m` is μ."""

import re
from functools import lru_cache

_FAMILIES = {
    **dict.fromkeys(["symbol", "symbolmt", "symbolps", "symbolpsmt"], "Symbol"),
    "wingdings": "Wingdings",
    "wingdings2": "Wingdings 2",
    "wingdings3": "Wingdings 3",
    "webdings": "Webdings",
}
_UNMAPPED = re.compile(r"mtextra|(itc)?zapfdingbats|monotypesorts|marlett|wp(math|greek).*")
# Office saves a symbol font's characters at U+F000 plus their place in the font.
PRIVATE = re.compile("[\uf020-\uf0ff]")
_DRAWN = re.compile("[!-\x9f\xa1-\xff\uf020-\uf0ff]")
# Wingdings' boxes and arrows map to rare code points; use their common equivalents.
_BOXES = str.maketrans(
    dict.fromkeys("🞎🞏🞐❑❒□◻", "☐")
    | dict.fromkeys("🗷⌧⮽🗵", "☒")
    | {"🗹": "☑", "🗸": "✓"}
    | dict.fromkeys("🗶🗴", "✗")
    | {"🡨": "←", "🡪": "→", "🡩": "↑", "🡫": "↓"}
)
_SYMBOL_FIELD = re.compile(r'\s*SYMBOL\s+(0x[\da-f]+|\d+)(?:.*?\\f\s*"([^"]*)")?', re.IGNORECASE)


def decode_symbols(text: str, font: str) -> str:
    """Convert a symbol font's text to Unicode. An unknown symbol becomes a "not read" note."""
    family = _find_family(font)
    return (_DRAWN if family else PRIVATE).sub(lambda found: _decode_symbol(found[0], family), text)


def is_symbolic(font: str) -> bool:
    return bool(_find_family(font))


def read_symbol_field(instruction: str) -> str:
    """The character of a Word field such as `SYMBOL 109 \\f "Symbol"`; empty for other fields."""
    found = _SYMBOL_FIELD.match(instruction)
    if not found:
        return ""
    return decode_symbols(chr(int(found[1], 16 if "x" in found[1].lower() else 10)), found[2] or "")


@lru_cache(maxsize=256)
def _find_family(font: str) -> str:
    name = re.sub(r"[\W_]", "", font.split(",")[0]).lower()
    return _FAMILIES.get(name) or (name if _UNMAPPED.fullmatch(name) else "")


def _decode_symbol(character: str, family: str) -> str:
    from mammoth.docx.dingbats import dingbats

    code = dingbats.get((family, ord(character) & 0xFF))
    return chr(code).translate(_BOXES) if code else f"[symbol U+{ord(character):04X} not read]"
