"""Decoding a font's character codes, and marking the characters that cannot be known."""

import re
import unicodedata

from research_assistant.documents.pdf.lines import Word

UNKNOWN = "\ufffd"
UNDECODABLE = "[text that cannot be decoded]"
HYPHEN = "\ufffe"
"""A hyphen that may only break a word at a line's end. PDFium uses the same code."""
DROPPED = "\u200b"
"""The placeholder for a removed character, which keeps PDFium's indices valid."""
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328"
ACCENTS = dict(zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", _COMBINING, strict=True))

# Word keeps these fonts' own codes, moved up into the private use area.
_PRIVATE = 0xF000
_SYMBOL_FONTS = {
    "symbol": {
        **{code: chr(code) for code in b" !#%&()+,./0123456789:;<=>?[]_{|}"},
        **dict(enumerate("ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ", 0x41)),
        **dict(enumerate("αβχδεφγηιϕκλμνοπθρστυϖωξψζ", 0x61)),
        **dict(enumerate("′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…", 0xA2)),
        **dict(zip(b"*-~\xd6\xd7\xe5\xf2", "∗−∼√⋅∑∫", strict=True)),
    },
    "wingdings": dict(zip(b" lnoqv\xa7\xa8\xd8\xfb\xfc\xfd\xfe", " ●■☐☐❖▪☐➢✗✓☒☑", strict=True)),
}
_FONT_FAMILY = re.compile(r"(?:\w{6}\+)?(symbol|wingdings)(?:mt|-regular)?$", re.I)
# Typesetters' fonts whose symbols pass for other characters: "2" for a minus sign, "m" for mu.
_DISGUISED = re.compile(r"Math\w*Pi|AdvP(?:7D[AB]\w|697C|i\d|SMP|S_?Greek)|Adv\w*Greek", re.I)
_DISGUISED_TEX = re.compile(r"AdvP4C4E74|Adv\w*MthSy")
_OPERATORS = str.maketrans("¼þðÞ", "=+()")
_OPERATOR_WIDTH = (0.75, 0.9)
"""The width of an operator, in ems. A real digit or comma is narrower, a Chinese one wider."""
_TEX_TEXT_FONT = re.compile(r"(?:\w{6}\+)?CM(?:R|BX|TI|SL|SS)\d+$")
_TEX_LIGATURES = dict(zip("\x0b\x0c\r\x0e\x0f\x1b\x1c\x1d\x1e\x1f", "ﬀﬁﬂﬃﬄﬀﬁﬂﬃﬄ", strict=True))
_COMMON = re.compile(r"\b(?:the|of|and|in|to|is|was|for|with|der|die|und|les|des|que|del)\b")
# Ligatures, and the radicals that fonts put in place of ordinary Chinese characters.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNKNOWN_RUN = re.compile(f"{UNKNOWN}(?:\\s*{UNKNOWN}){{3,}}")
_ODD_SPACE = re.compile("[\t\xa0\u2000-\u200a\u202f]")
_INVISIBLE = re.compile("[\0-\x08\x0b-\x1f\u200b\ufeff]")


def decode(code: str, font: str, as_ascii: bool) -> str:
    """The character that an unnamed or private code stands for, or `UNKNOWN`."""
    if (family := _FONT_FAMILY.match(font)) and ord(code) >= _PRIVATE:
        return _SYMBOL_FONTS[family[1].lower()].get(ord(code) - _PRIVATE, UNKNOWN)
    if as_ascii:
        return code if " " <= code <= "z" else _TEX_LIGATURES.get(code, UNKNOWN)
    return _TEX_LIGATURES.get(code, UNKNOWN) if _TEX_TEXT_FONT.match(font) else UNKNOWN


def correct_symbols(words: list[Word]) -> None:
    """Correct or mark the symbols that a font wrongly encodes as letters and digits."""
    fonts: dict[str, list[Word]] = {}
    for word in words:
        fonts.setdefault(word.style.font, []).append(word)
    for font, members in fonts.items():
        if any(len(word.text) > 3 for word in members):
            continue
        table: dict[int, int] | dict[int, str]
        if _DISGUISED_TEX.search(font):
            table = _OPERATORS
        elif (family := _FONT_FAMILY.match(font)) and family[1].lower() == "symbol":
            drawn = _SYMBOL_FONTS["symbol"]
            table = {code: each for code, each in drawn.items() if each.isalpha() and code < 0x7F}
        elif _DISGUISED.search(font) or any(map(_is_disguised_operator, members)):
            table = dict.fromkeys(range(0x21, 0x7F), UNKNOWN)
        else:
            continue
        for word in members:
            word.text = word.text.translate(table)


def _is_disguised_operator(word: Word) -> bool:
    narrowest, widest = _OPERATOR_WIDTH
    is_wide = narrowest < (word.right - word.left) / word.size < widest
    return is_wide and len(word.text) == 1 and word.text in "0123456789,." and not word.style.hidden


def is_ascii_text(text: str, indices: list[int]) -> bool:
    """Whether unnamed codes are really ASCII, as they are in TeX's bitmap fonts."""
    unnamed = set(indices)
    found = sum(match.start() in unnamed for match in _COMMON.finditer(text))
    return found >= max(2, len(indices) / 200)


def clean(text: str) -> str:
    """The text in ordinary characters, with a notice for each stretch that is unknown."""
    if _SURROGATE.search(text):
        text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    text = _LOOKALIKES.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))
    return _UNKNOWN_RUN.sub(UNDECODABLE, text)
