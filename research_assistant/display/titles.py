"""A paper's title, which may hold TeX as arXiv's do, as plain text and as safe LaTeX."""

import re

from research_assistant.display.formulas import Formula, find_formulas
from research_assistant.display.latex_characters import escape_latex
from research_assistant.documents.notation.tex import convert_tex

_PLACE = "\ufdef"
"""A noncharacter that stands for a formula while the words around it are converted."""
_SCRIPT = re.compile(r"\\text(sub|super)script\{([\w+-]+)\}")
_CALLIGRAPHIC = re.compile(r"\\cal (\w)")


def title_to_text(title: str) -> str:
    parts = _split_title(title)
    return "".join(part if isinstance(part, str) else part.text for part in parts)


def title_to_latex(title: str) -> str:
    parts = _split_title(title)
    return "".join(escape_latex(p) if isinstance(p, str) else f"${p.latex}$" for p in parts)


def _split_title(title: str) -> list[str | Formula]:
    """Split a title into plain words and the formulas that are safe to typeset."""
    title = _CALLIGRAPHIC.sub(r"\\mathcal{\1}", " ".join(title.replace(_PLACE, "\ufffd").split()))
    title = _SCRIPT.sub(lambda m: rf"${'_' if m[1] == 'sub' else '^'}{{\mathrm{{{m[2]}}}}}$", title)
    formulas: list[str | Formula] = []
    for start, end, formula in reversed(list(find_formulas(title, in_title=True))):
        source = title[start:end]
        formulas.append(formula if formula.mathml else _convert(formula.latex) or source)
        title = f"{title[:start]}{_PLACE}{title[end:]}"
    words = re.split(f"({_PLACE})", ("\\" in title and _convert(title)) or title)
    return [formulas.pop() if part == _PLACE else part for part in words]


def _convert(tex: str) -> str:
    """Turn accents, symbols and font commands into text; empty if any of it is not understood."""
    # An author who writes "z~6" or "50%" in a title means the sign.
    escaped = re.sub(r"(?<!\\)[%&$]", r"\\\g<0>", re.sub(r"(?<!\\)~", r"\\textasciitilde{}", tex))
    try:
        text = convert_tex(escaped)
    except Exception:  # Broken TeX fails in many ways, and no title may stop an export.
        return ""
    is_whole = "\\" not in text and text.count(_PLACE) == tex.count(_PLACE)
    return " ".join(text.split()) if is_whole else ""
