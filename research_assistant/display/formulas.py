"""LaTeX formulas in a model's text: finding them, and typesetting them with no script."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

from lxml import etree

from research_assistant.display.latex_characters import list_symbols
from research_assistant.evidence.assertions import mask_code

_FORMULA = re.compile(
    r"\$\$([^$\0]{1,1000})\$\$|\\\[([^\0]{1,1000}?)\\\]|\\\(([^\0\n]{1,500}?)\\\)"
    r"|(?<!\\)\$([^$\0\n]{1,500})(?<!\\)\$"
)
_PLAINLY_TEX = re.compile(r" ?(?:\\[A-Za-z]|[_^{])|[<>]$")
_APART = re.compile(r"(?<![$\w])\$(?!\s)[^$]+(?<![\s/])\$(?![\d$]|[_^][\d{]|\\[A-Za-z])", re.ASCII)
_TWO_PRICES = re.compile(r"\$( ?)\d[^$\\_^]*\$\1\d")
_PROSE = re.compile(r"[^\\]*[A-Za-z]{2} +[A-Za-z]{2}[^\\]*")
_COMMANDS = frozenset(
    """
    le ge ne to frac dfrac tfrac sqrt binom hat widehat bar tilde widetilde vec dot ddot overline
    log ln exp sin cos tan tanh min max lim sup inf det arg Pr text textrm textbf textit rm bf it
    mathrm mathbf mathit mathsf mathbb mathcal mathfrak boldsymbol operatorname left right ldots
    dots prime dagger ast pm times div emptyset rightarrow leftarrow uparrow downarrow quad qquad
    , ; ! % { } |
    """.split()  # noqa: SIM905
) | {" "}
"""The commands that a formula may use, beside those that print one sign."""
_COMMAND = re.compile(r"\\([A-Za-z]+|.?)", re.DOTALL)
_NO_ARGUMENT = re.compile(
    r"(?:[_^]|\\(?:d?frac|sqrt|hat|bar|text|math\w\w+)\b)\s*(?:[}_^]|$)|([_^])(?:\w|\{[^{}]*\})\1"
)
_MATHS_IN_TEXT = re.compile(r"\\text\w*\{[^{}]*(?:[_^]|\\[A-Za-z])")
_TAGS = (
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "msup", "msub", "msubsup", "mfrac"),
    *("msqrt", "mroot", "mover", "munder", "munderover", "mstyle"),
)
_ATTRIBUTES = ("display", "mathvariant", "stretchy", "accent", "linethickness", "width")
_SHIFTS = {
    "msup": "^",
    "mover": "^",
    "msub": "_",
    "munder": "_",
    "msubsup": "_^",
    "munderover": "_^",
}
_ACCENTS = dict(zip("¯―^~→˙", "\u0304\u0304\u0302\u0303\u20d7\u0307", strict=True))
_SPACED = frozenset("=<>≤≥≈≠×·±")
_SCRIPTS = {
    "^": dict(zip("0123456789+−()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾", strict=True)),
    "_": dict(zip("0123456789+−()", "₀₁₂₃₄₅₆₇₈₉₊₋₍₎", strict=True)),
}

Piece = tuple[str, str]
"""A shift and a text. The shift is "^" for a superscript, "_" for a subscript, or empty."""


@dataclass(frozen=True)
class Formula:
    """A formula, without its dollar signs."""

    latex: str
    is_block: bool

    @cached_property
    def mathml(self) -> str | None:
        """The formula as MathML; None unless it is plain mathematics, which is safe in LaTeX."""
        from latex2mathml.converter import convert

        bare, commands = _COMMAND.sub("x", self.latex), _COMMAND.findall(self.latex)
        if not _is_balanced(bare, "{", "}") or commands.count("left") != commands.count("right"):
            return None
        if set(commands) - _COMMANDS - list_symbols() or _NO_ARGUMENT.search(self.latex):
            return None
        if re.search(r"[%#&]|\n\s*\n|[^\n -~]", bare) or _MATHS_IN_TEXT.search(self.latex):
            return None
        try:
            root = etree.fromstring(
                convert(self.latex, display="block" if self.is_block else "inline")
            )
        except Exception:  # The converter has many error classes, and no base class for them.
            return None
        for element in root.iter():
            if not isinstance(element.tag, str) or etree.QName(element).localname not in _TAGS:
                return None
            if "\\" in (element.text or ""):  # A command that the converter does not know.
                return None
            for name in set(element.attrib) - {*_ATTRIBUTES}:
                del element.attrib[name]
        return str(etree.tostring(root, encoding="unicode"))

    @property
    def pieces(self) -> list[Piece]:
        """The formula on one line, for a format that has only superscripts and subscripts."""
        return _linearize(etree.fromstring(self.mathml)) if self.mathml else [("", self.latex)]

    @property
    def text(self) -> str:
        """The formula as plain text, with Unicode's superscripts and subscripts where they do."""
        return _join_pieces(
            [
                ("", "".join(_SCRIPTS[shift][char] for char in text))
                if shift and set(text) <= set(_SCRIPTS[shift])
                else (shift, text)
                for shift, text in self.pieces
            ]
        )


def _linearize(element: Any) -> list[Piece]:
    tag, parts = etree.QName(element).localname, [_linearize(child) for child in element]
    if tag == "mfrac":
        between = " choose " if element.get("linethickness") == "0" else "/"
        top, bottom = (_add_brackets(part) for part in parts)
        return [*top, ("", between), *bottom]
    if tag in ("msqrt", "mroot"):
        index, inside = (parts[1:], parts[:1]) if tag == "mroot" else ([], parts)
        degree = [("^", _join_pieces(part)) for part in index]
        return [*degree, ("", "√("), *chain(*inside), ("", ")")]
    if tag == "mover" and (accent := _ACCENTS.get(_join_pieces(parts[1]))):
        return [*_add_brackets(parts[0]), ("", accent)]
    if tag in _SHIFTS:
        return [*parts[0], *zip(_SHIFTS[tag], map(_join_pieces, parts[1:]), strict=True)]
    text = " " if tag == "mspace" else element.text or ""
    return [*chain(*parts)] if parts else [("", f" {text} " if text in _SPACED else text)]


def _add_brackets(pieces: list[Piece]) -> list[Piece]:
    is_one_term = re.fullmatch(r"[\d.]+|\w", _join_pieces(pieces))
    return pieces if is_one_term else [("", "("), *pieces, ("", ")")]


def _join_pieces(pieces: list[Piece]) -> str:
    return "".join(f"{shift}({text})" if shift else text for shift, text in pieces)


def find_formulas(text: str, *, in_title: bool = False) -> Iterator[tuple[int, int, Formula]]:
    """Find the start, end and content of each formula. Only those with `mathml` can be typeset."""
    prose, at = mask_code(text) if "$" in text or "\\" in text else "", 0
    while found := _FORMULA.search(prose, at):
        form = found.lastindex or 0
        is_citation = form == 2 and not re.search(r"[^\d, –-]", found[form])
        if is_citation or (form == 4 and not _is_between_dollars(found, in_title)):
            at = found.start() + 1
        else:
            yield *found.span(), Formula(found[form].strip(), form <= 2)
            at = found.end()


def _is_between_dollars(found: re.Match[str], in_title: bool) -> bool:
    """Whether two dollar signs hold a formula, unlike those of "$5 and $10" or "($) or ($)"."""
    inside, start = found[4], found.start()
    if not inside.strip() or _PROSE.fullmatch(inside) or not _is_balanced(inside, "([", ")]"):
        return False
    if in_title:  # A title has no code such as `df$a+df$b`, and often has "SU$(2)$".
        return not _TWO_PRICES.match(found.string, start)
    return bool(_PLAINLY_TEX.match(inside) or _APART.match(found.string, start))


def _is_balanced(text: str, opening: str, closing: str) -> bool:
    depths = [0, *accumulate((char in opening) - (char in closing) for char in text)]
    return min(depths) == depths[-1] == 0
