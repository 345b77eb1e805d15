r"""A table as a LaTeX file that both compiles alone and goes into a paper by `\input`.

In a paper it can load no package, so it needs none, and what it defines stays inside the table.
"""

import re
from collections.abc import Iterable

from research_assistant.display.latex import SIGNATURE, escape_prose
from research_assistant.display.latex_characters import declare_in_group, replace_emoji
from research_assistant.display.paper_table import PaperTable

_WRAPPED_CHARS = 32
_OPENING = r"""% Compile this file as it is, or \input it in a paper, which skips the next block.
\expandafter\ifx\csname @nodocument\endcsname\relax\else
  \documentclass{article}
  \usepackage{amsmath,amssymb,graphicx}
  \usepackage[margin=2cm]{geometry}
  \IfFileExists{lmodern.sty}{\usepackage[T1]{fontenc}\usepackage{lmodern}}{}
  CHINESE
  \renewenvironment{table}[1][]{\expandafter\def\csname @captype\endcsname{table}}{\par}
  \pagestyle{empty}\def\closecomparison{\end{document}}
  \begin{document}
\fi"""
_CHINESE = r"""\ifdefined\Umathcode\IfFileExists{ctex.sty}{\usepackage[scheme=plain]{ctex}}{}
  \else\IfFileExists{CJKutf8.sty}{\usepackage{CJKutf8}}{}\fi"""
_FIT = r"""\ifdefined\resizebox\ifdim\wd0>\linewidth
  \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi
\usebox0\par\medskip"""
_RULE = r"\noalign{\smallskip}\hline\noalign{\smallskip}"


def write_latex(table: PaperTable) -> str:
    is_long = any(len(row[0]) > _WRAPPED_CHARS for row in table.rows)
    columns = (r"p{12em}" if is_long else "l") + "r" * (len(table.headings) - 1)
    label = re.sub(r"[^A-Za-z0-9]+", "-", table.name).strip("-") or "comparison"
    lines = [
        r"\centering",
        rf"\caption[Comparison of arms]{{{_escape(table.caption)}}}",
        rf"\label{{tab:{label}}}\smallskip",
        rf"\sbox0{{\small\begin{{tabular}}{{{columns}}}",
        *(_RULE, _write_row(table.headings), _RULE, *map(_write_row, table.rows), _RULE),
        r"\end{tabular}}",
        _FIT,
        r"\raggedright\footnotesize",
        *(rf"{_escape(note)}\par" for note in table.notes),
    ]
    body = "\n".join(lines)
    texts = [table.caption, *table.notes, *(row[0] for row in table.rows)]
    before, after = declare_in_group("".join(texts), body)
    opening = _OPENING.replace("  CHINESE\n", f"  {_CHINESE}\n" if after else "")
    parts = [SIGNATURE, opening, r"\begin{table}[htbp]", *before, body, *after, r"\end{table}"]
    return "\n".join([*parts, r"\csname closecomparison\endcsname", ""])


def _write_row(cells: Iterable[str]) -> str:
    return " & ".join(map(_escape, cells)) + r" \\"


def _escape(text: str) -> str:
    """Text that prints as it is in LaTeX's default font encoding too, and after a line break."""
    written = replace_emoji(escape_prose(text)).replace("|", r"\textbar{}").replace("–", "--")
    return f"{{}}{written}" if written.lstrip().startswith(("[", "*")) else written
