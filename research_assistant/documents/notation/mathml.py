"""MathML equations, as in web pages, JATS and OpenDocument, written on one line."""

import re
from typing import Any

from research_assistant.documents.notation import equations
from research_assistant.documents.notation.elements import get_text, name_of
from research_assistant.documents.notation.equations import Term, join_terms
from research_assistant.documents.notation.marks import mark_struck, mark_unread

_UNSEEN = {"annotation", "annotation-xml", "mphantom", "none", "maligngroup", "malignmark"}
# Content MathML and column arithmetic cannot be written by joining their symbols in order.
_UNKNOWN = {"apply", "bind", "mstack", "mlongdiv", "mglyph"}
_INVISIBLE = {"\u2061": " ", "\u2063": ",", "\u2064": ""}


def read_mathml(math: Any) -> str:
    """The equation; failing that, the TeX that was saved with it."""
    unknown = any(name_of(each) in _UNKNOWN for each in _list_visible(math))
    text = "" if unknown else equations.write_inline(_read_term(math))
    tex = next((get_text(each) for each in math.iter() if "tex" in each.get("encoding", "")), "")
    return text or tex or math.get("alttext") or mark_unread("equation")


def _list_visible(element: Any) -> list[Any]:
    children = [each for each in element if name_of(each) not in _UNSEEN]
    return [*children, *(below for each in children for below in _list_visible(each))]


def _read_term(element: Any) -> Term:
    name = name_of(element)
    if name in _UNSEEN:
        return Term()
    if name == "mspace":
        return Term("" if element.get("width", "").startswith(("-", "neg")) else " ")
    if name in ("mi", "mn", "mo", "ms", "mtext") or not len(element):
        return _read_token(element, name)
    if name == "mtable":
        return equations.make_matrix(map(_read_term, row) for row in element)
    parts = [_read_term(each) for each in element]
    first, second, third = [*parts, Term(), Term()][:3]
    match name:
        case "mfrac" if re.fullmatch(r"0*\.?0+[a-z]*", element.get("linethickness", "")):
            return equations.make_matrix([[first], [second]])
        case "mfrac":
            return equations.make_fraction(first, second)
        case "msqrt":
            return equations.make_root(join_terms(parts), Term())
        case "mroot":
            return equations.make_root(first, second)
        case "mover" if equations.is_accent(second.text):
            return equations.add_accent(first, second.text)
        case "msup" | "mover":
            return equations.add_scripts(first, Term(), second)
        case "msub" | "munder" | "msubsup" | "munderover":
            return equations.add_scripts(first, second, third)
        case "mmultiscripts":
            return _read_multiscripts([name_of(each) for each in element], parts)
        case "mfenced":
            return _read_fenced(element, parts)
        case "menclose" if "strike" in element.get("notation", ""):
            return Term(mark_struck(join_terms(parts).text))
        case "menclose" if element.get("notation") == "top":
            return equations.add_accent(join_terms(parts), "¯")
        case "menclose" if element.get("notation") == "radical":
            return equations.make_root(join_terms(parts), Term())
        case "semantics" | "maction":
            return first
    return join_terms(parts)


def _read_token(element: Any, name: str) -> Term:
    text = "".join(element.itertext())
    text = text if name == "mtext" else text.strip(" \t\n")
    if text == "\u2062":  # An invisible multiplication sign, which is needed between two numbers.
        before, after = get_text(element.getprevious()), get_text(element.getnext())
        return Term("×" if before[-1:].isdigit() and after[:1].isdigit() else "")
    # MathML has no space after a function's name, so add one: "sin x".
    is_word = name in ("mi", "mo") and len(text) > 1 and text.isalpha()
    following = element.getnext()
    spaced = is_word and following is not None and name_of(following) in ("mi", "mn")
    spaced = spaced and name_of(element.getparent()) in ("math", "mrow", "mstyle", "mtd")
    return Term(_INVISIBLE.get(text, text) + (" " if spaced else ""))


def _read_multiscripts(names: list[str], parts: list[Term]) -> Term:
    split = names.index("mprescripts") if "mprescripts" in names else len(names)
    after, before = parts[1:split], parts[split + 1 :]
    left = equations.add_scripts(Term(), join_terms(before[::2]), join_terms(before[1::2]))
    right = equations.add_scripts(parts[0], join_terms(after[::2]), join_terms(after[1::2]))
    return join_terms([left, right])


def _read_fenced(element: Any, parts: list[Term]) -> Term:
    separators = "".join(element.get("separators", ",").split()) or " "
    inside = parts[0].text
    for n, part in enumerate(parts[1:]):
        inside += separators[min(n, len(separators) - 1)] + part.text
    return Term(element.get("open", "(") + inside + element.get("close", ")"))
