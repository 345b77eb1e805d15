"""Writing equations on one line, adding brackets where the layout showed the grouping."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from research_assistant.documents.notation.marks import EDGE, mark_script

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


def write_inline(term: Term) -> str:
    """Write a whole equation for use within a sentence."""
    text = " ".join(_bracket_matrix(term).split())
    return f"{EDGE}{text}{EDGE}" if text else ""


def join_terms(terms: Iterable[Term]) -> Term:
    """Join terms, so that 2 and a half does not read as 21/2, nor half of x as 1/2x."""
    parts = [term for term in terms if term.text]
    if len(parts) == 1:
        return parts[0]
    line = ""
    for n, term in enumerate(parts):
        before, after = line[-1:], parts[n + 1].text[0] if n + 1 < len(parts) else ""
        text = term.text
        if term.shape == "matrix" and not (before and before in "([{|‖"):
            text = _bracket_matrix(term)
        elif term.shape == "fraction":
            if before.isdigit() and re.fullmatch(r"\d+/\d+", text) and not _is_binding(after):
                text = f" {text}"
            elif _is_binding(before) or _is_binding(after) or before in (")", "]"):
                text = f"({text})"
        elif term.shape == "scripted" and (after.isalnum() or after == "("):
            text += " "
        line += text
    return Term(line)


def make_fraction(above: Term, below: Term) -> Term:
    return Term(f"{_bracket_operand(above)}/{_bracket_operand(below)}", "fraction")


def make_root(base: Term, degree: Term) -> Term:
    if sign := {"": "√", "2": "√", "3": "∛", "4": "∜"}.get(degree.text.strip()):
        return Term(f"{sign}({_bracket_matrix(base)})")
    return Term(f"({_bracket_matrix(base)})^(1/{_bracket_operand(degree)})", "scripted")


def add_scripts(base: Term, below: Term, above: Term) -> Term:
    low, high = below.text.strip(), above.text.strip()
    if not low and not high:
        return base
    whole = base.shape == "fraction" or (base.shape == "scripted" and "^" in base.text)
    text = f"({base.text})" if whole else bracket_sum(base)
    text += mark_script(low, "_") if low else ""
    text += high if not high.strip("′″‴'°") else mark_script(high, "^")
    return Term(text, "scripted")


def add_accent(base: Term, mark: str) -> Term:
    """Put a bar, hat or arrow over a term."""
    mark = _ACCENTS.get(mark, mark)
    return Term((base.text if len(base.text) == 1 else f"({_bracket_matrix(base)})") + mark)


def is_accent(mark: str) -> bool:
    return mark in _ACCENTS or bool(re.fullmatch("[\u0300-\u036f\u20d0-\u20ff]", mark))


def make_matrix(rows: Iterable[Iterable[Term]]) -> Term:
    """Separate cells by commas, and rows by semicolons."""
    cells = [[_bracket_matrix(cell).strip() for cell in row] for row in rows]
    text = "; ".join(", ".join(row) for row in cells)
    return Term(text, "matrix" if sum(map(len, cells)) > 1 else "plain")


def bracket_sum(term: Term) -> str:
    text = _bracket_matrix(term)
    is_sum = re.fullmatch(r"[^()\[\]]*[^()\[\]^_][-−+][^()\[\]]+", _mask_brackets(text))
    return f"({text})" if is_sum else text


def _bracket_operand(term: Term) -> str:
    text = _bracket_matrix(term).strip()
    return text if _ATOM.fullmatch(_mask_brackets(text)) else f"({text})"


def _mask_brackets(text: str) -> str:
    """Replace each pair of brackets, and what it holds, with a null character."""
    count = 1
    while count:
        text, count = _INNERMOST.subn("\0", text)
    return text


def _bracket_matrix(term: Term) -> str:
    return f"[{term.text}]" if term.shape == "matrix" else term.text


def _is_binding(character: str) -> bool:
    return character.isalnum() or character in set("(/÷^_!√∛∜∑∏∫")
