"""LaTeX formulas in a model's text: finding them, and typesetting them with no script."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from lxml import etree

from research_assistant.evidence.assertions import mask_code

# "$5 and $10" is no formula: a closing sign follows no space, and no digit follows it.
_FORMULA = re.compile(
    r"\$\$([^$\0]{1,1000})\$\$|\\\[([^\0]{1,1000}?)\\\]|\\\(([^\0\n]{1,500}?)\\\)"
    r"|(?<![\\$\w])\$(?!\s)([^$\0\n]{1,500})(?<![\s\\])\$(?![\d$])",
    re.ASCII,
)
_COMMANDS = frozenset(
    """
    alpha beta gamma delta epsilon varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma
    tau upsilon phi varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega times
    cdot div pm mp le leq ge geq ne neq approx sim simeq equiv propto ll gg in notin subset cup cap
    to rightarrow leftarrow Rightarrow infty partial nabla sum prod int frac dfrac sqrt binom hat
    bar tilde vec dot overline log ln exp sin cos tan min max lim Pr text mathrm mathbf mathit
    mathbb mathcal operatorname left right mid ldots cdots dots circ quad qquad , ; ! % { } |
    """.split()  # noqa: SIM905
) | {" "}
_COMMAND = re.compile(r"\\([A-Za-z]+|.?)", re.DOTALL)
_NO_ARGUMENT = re.compile(
    r"(?:[_^]|\\(?:d?frac|sqrt|hat|bar|text|math\w\w+)\b)\s*(?:[}_^]|$)|([_^])(?:\w|\{[^{}]*\})\1"
)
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

        bare, depth = _COMMAND.sub("x", self.latex), 0
        for brace in re.findall("[{}]", bare):
            if (depth := depth + (1 if brace == "{" else -1)) < 0:
                return None
        commands = _COMMAND.findall(self.latex)
        unpaired = depth or commands.count("left") != commands.count("right")
        if unpaired or set(commands) - _COMMANDS or _NO_ARGUMENT.search(self.latex):
            return None
        if re.search(r"[%#&]|\n\s*\n|[^\n -~]", bare):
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
            for name in set(element.attrib) - {*_ATTRIBUTES}:
                del element.attrib[name]
        return str(etree.tostring(root, encoding="unicode"))

    @property
    def pieces(self) -> list[Piece]:
        """The formula on one line, for a format that has only superscripts and subscripts."""
        return _linearize(etree.fromstring(self.mathml)) if self.mathml else [("", self.latex)]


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


def find_formulas(text: str) -> Iterator[tuple[int, int, Formula]]:
    """The start, end and content of each formula that can be typeset."""
    if "$" in text or "\\" in text:
        for found in _FORMULA.finditer(mask_code(text)):
            formula = Formula(found[found.lastindex or 0].strip(), (found.lastindex or 0) <= 2)
            is_citation = found.lastindex == 2 and not re.search(r"[^\d, –-]", formula.latex)
            if not is_citation and formula.mathml:
                yield *found.span(), formula
