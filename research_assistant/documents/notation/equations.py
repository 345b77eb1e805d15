"""Equations on one line, with the brackets that their layout made needless on the page."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from research_assistant.documents.notation.marks import EDGE, script

_ATOM = re.compile(r"[-−]?(?:\d+(?:[.,]\d+)*|[^\W\d_]|\0)(?:[_^](?:\d+|[^\W\d_]|\0))*[!′]?")
_INNERMOST = re.compile(r"[(\[{][^()\[\]{}]*[)\]}]")
_ACCENTS = {
    **dict.fromkeys("¯‾_―\u0305", "\u0304"),
    **dict.fromkeys("^ˆ", "\u0302"),
    **dict.fromkeys("~˜", "\u0303"),
    "˙": "\u0307",
    "¨": "\u0308",
    "→": "\u20d7",
}


class Term(NamedTuple):
    """A part of an equation, and the shape that decides how it joins its neighbours."""

    text: str = ""
    shape: Literal["plain", "fraction", "scripted", "matrix"] = "plain"


def inline(term: Term) -> str:
    """A whole equation, ready to stand among words."""
    text = " ".join(_closed(term).split())
    return f"{EDGE}{text}{EDGE}" if text else ""


def joined(terms: Iterable[Term]) -> Term:
    """Terms side by side: 2 and a half must not read as 21/2, nor half of x as 1/2x."""
    parts = [term for term in terms if term.text]
    if len(parts) == 1:
        return parts[0]
    line = ""
    for n, term in enumerate(parts):
        before, after = line[-1:], parts[n + 1].text[0] if n + 1 < len(parts) else ""
        text = term.text
        if term.shape == "matrix" and not (before and before in "([{|‖"):
            text = _closed(term)
        elif term.shape == "fraction":
            if before.isdigit() and re.fullmatch(r"\d+/\d+", text) and not _binds(after):
                text = f" {text}"
            elif _binds(before) or _binds(after) or before in (")", "]"):
                text = f"({text})"
        elif term.shape == "scripted" and (after.isalnum() or after == "("):
            text += " "
        line += text
    return Term(line)


def fraction(above: Term, below: Term) -> Term:
    return Term(f"{_operand(above)}/{_operand(below)}", "fraction")


def root(base: Term, degree: Term) -> Term:
    if sign := {"": "√", "2": "√", "3": "∛", "4": "∜"}.get(degree.text.strip()):
        return Term(f"{sign}({_closed(base)})")
    return Term(f"({_closed(base)})^(1/{_operand(degree)})", "scripted")


def scripted(base: Term, below: Term, above: Term) -> Term:
    low, high = below.text.strip(), above.text.strip()
    if not low and not high:
        return base
    whole = base.shape == "fraction" or (base.shape == "scripted" and "^" in base.text)
    text = f"({base.text})" if whole else summand(base)
    text += script(low, "_") if low else ""
    text += high if not high.strip("′″‴'°") else script(high, "^")
    return Term(text, "scripted")


def accented(base: Term, mark: str) -> Term:
    """A bar, hat or arrow over a term."""
    mark = _ACCENTS.get(mark, mark)
    return Term((base.text if len(base.text) == 1 else f"({_closed(base)})") + mark)


def is_accent(mark: str) -> bool:
    return mark in _ACCENTS or bool(re.fullmatch("[\u0300-\u036f\u20d0-\u20ff]", mark))


def fenced(opening: str, inside: str, closing: str) -> Term:
    return Term(f"{opening}{inside}{closing}")


def matrix(rows: Iterable[Iterable[Term]]) -> Term:
    """Cells parted by commas, and rows by semicolons."""
    cells = [[_closed(cell).strip() for cell in row] for row in rows]
    text = "; ".join(", ".join(row) for row in cells)
    return Term(text, "matrix" if sum(map(len, cells)) > 1 else "plain")


def summand(term: Term) -> str:
    """The term, in brackets if it is itself a sum."""
    text = _closed(term)
    is_sum = re.fullmatch(r"[^()\[\]]*[^()\[\]^_][-−+][^()\[\]]+", _outermost(text))
    return f"({text})" if is_sum else text


def _operand(term: Term) -> str:
    text = _closed(term).strip()
    return text if _ATOM.fullmatch(_outermost(text)) else f"({text})"


def _outermost(text: str) -> str:
    """The text with a null character for each pair of brackets and what they hold."""
    count = 1
    while count:
        text, count = _INNERMOST.subn("\0", text)
    return text


def _closed(term: Term) -> str:
    return f"[{term.text}]" if term.shape == "matrix" else term.text


def _binds(character: str) -> bool:
    return character.isalnum() or character in set("(/÷^_!√∛∜∑∏∫")
