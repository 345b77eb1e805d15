"""LaTeX formulas in a model's text: finding them, and typesetting them with no script."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from lxml import etree

from research_assistant.evidence.assertions import without_code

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


@dataclass(frozen=True)
class Formula:
    """A formula, without its dollar signs."""

    latex: str
    is_block: bool

    @cached_property
    def mathml(self) -> str | None:
        """It as MathML; None unless it is plain mathematics, which is then safe in LaTeX too."""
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
        except Exception:  # The converter has an error class for each slip, and no base class.
            return None
        for element in root.iter():
            if not isinstance(element.tag, str) or etree.QName(element).localname not in _TAGS:
                return None
            for name in set(element.attrib) - {*_ATTRIBUTES}:
                del element.attrib[name]
        return str(etree.tostring(root, encoding="unicode"))

    @property
    def text(self) -> str:
        """It as one line of Unicode."""
        from pylatexenc.latex2text import LatexNodes2Text

        spaced = re.sub(r"(\\(?:times|cdot|pm|[lg]eq?|approx|neq?))\b ?", r"\1{} ", self.latex)
        grouped = re.sub(r"(?<=[_^])\{([^{}]*[-+*/ ][^{}]*)\}", r"(\1)", spaced)
        grouped = re.sub(r"(?<=[_^])\((-?\w+)\)", r"\1", grouped)
        fraction = r"\\d?frac\{([^{}]*)\}\{([^{}]*)\}"
        return " ".join(
            LatexNodes2Text().latex_to_text(re.sub(fraction, r"(\1)/(\2)", grouped)).split()
        )


def find_formulas(text: str) -> Iterator[tuple[int, int, Formula]]:
    """The start, end and content of each formula that can be typeset."""
    if "$" in text or "\\" in text:
        for found in _FORMULA.finditer(without_code(text)):
            formula = Formula(found[found.lastindex or 0].strip(), (found.lastindex or 0) <= 2)
            is_citation = found.lastindex == 2 and not re.search(r"[^\d, –-]", formula.latex)
            if not is_citation and formula.mathml:
                yield *found.span(), formula
