"""MathML equations, as in web pages, JATS and OpenDocument, written on one line."""

import re
from typing import Any

from research_assistant.documents.notation import equations
from research_assistant.documents.notation.elements import name_of, words
from research_assistant.documents.notation.equations import Term, joined
from research_assistant.documents.notation.marks import struck, unread

_UNSEEN = {"annotation", "annotation-xml", "mphantom", "none", "maligngroup", "malignmark"}
# Content MathML and school arithmetic have no reading as symbols side by side.
_UNKNOWN = {"apply", "bind", "mstack", "mlongdiv", "mglyph"}
_INVISIBLE = {"\u2061": " ", "\u2062": "", "\u2063": ",", "\u2064": ""}


def read_mathml(math: Any) -> str:
    """The equation; failing that, the TeX that was saved with it."""
    unknown = any(name_of(each) in _UNKNOWN for each in _seen(math))
    text = "" if unknown else equations.inline(_term(math))
    tex = next((words(each) for each in math.iter() if "tex" in each.get("encoding", "")), "")
    return text or tex or math.get("alttext") or unread("equation")


def _seen(element: Any) -> list[Any]:
    children = [each for each in element if name_of(each) not in _UNSEEN]
    return [*children, *(below for each in children for below in _seen(each))]


def _term(element: Any) -> Term:
    name = name_of(element)
    if name in _UNSEEN:
        return Term()
    if name == "mspace":
        return Term("" if element.get("width", "").startswith(("-", "neg")) else " ")
    if name in ("mi", "mn", "mo", "ms", "mtext") or not len(element):
        return _token(element, name)
    if name == "mtable":
        return equations.matrix(map(_term, row) for row in element)
    parts = [_term(each) for each in element]
    first, second, third = [*parts, Term(), Term()][:3]
    match name:
        case "mfrac" if re.fullmatch(r"0*\.?0+[a-z]*", element.get("linethickness", "")):
            return equations.matrix([[first], [second]])
        case "mfrac":
            return equations.fraction(first, second)
        case "msqrt":
            return equations.root(joined(parts), Term())
        case "mroot":
            return equations.root(first, second)
        case "mover" if equations.is_accent(second.text):
            return equations.accented(first, second.text)
        case "msup" | "mover":
            return equations.scripted(first, Term(), second)
        case "msub" | "munder" | "msubsup" | "munderover":
            return equations.scripted(first, second, third)
        case "mmultiscripts":
            return _multiscripts([name_of(each) for each in element], parts)
        case "mfenced":
            return _fenced(element, parts)
        case "menclose" if "strike" in element.get("notation", ""):
            return Term(struck(joined(parts).text))
        case "menclose" if element.get("notation") == "top":
            return equations.accented(joined(parts), "¯")
        case "menclose" if element.get("notation") == "radical":
            return equations.root(joined(parts), Term())
        case "semantics" | "maction":
            return first
    return joined(parts)


def _token(element: Any, name: str) -> Term:
    text = "".join(element.itertext())
    text = text if name == "mtext" else text.strip(" \t\n")
    if text == "\u2062" and _between_numbers(element):
        return Term("×")
    # A function's name is set off by layout alone: "sin x".
    is_word = name in ("mi", "mo") and len(text) > 1 and text.isalpha()
    following = element.getnext()
    spaced = is_word and following is not None and name_of(following) in ("mi", "mn")
    spaced = spaced and name_of(element.getparent()) in ("math", "mrow", "mstyle", "mtd")
    return Term(_INVISIBLE.get(text, text) + (" " if spaced else ""))


def _between_numbers(operator: Any) -> bool:
    return words(operator.getprevious())[-1:].isdigit() and words(operator.getnext())[:1].isdigit()


def _multiscripts(names: list[str], parts: list[Term]) -> Term:
    split = names.index("mprescripts") if "mprescripts" in names else len(names)
    after, before = parts[1:split], parts[split + 1 :]
    left = equations.scripted(Term(), joined(before[::2]), joined(before[1::2]))
    return joined([left, equations.scripted(parts[0], joined(after[::2]), joined(after[1::2]))])


def _fenced(element: Any, parts: list[Term]) -> Term:
    separators = "".join(element.get("separators", ",").split()) or " "
    inside = parts[0].text
    for n, part in enumerate(parts[1:]):
        inside += separators[min(n, len(separators) - 1)] + part.text
    return equations.fenced(element.get("open", "("), inside, element.get("close", ")"))
