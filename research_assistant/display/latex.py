"""An answer as a LaTeX article and its bibliography. No text in it becomes a command."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from research_assistant.display.bibtex import write_entries
from research_assistant.display.blocks import (
    Block,
    Run,
    build_blocks,
    build_notes,
    fit_table,
    name_heading,
)
from research_assistant.display.citations import References
from research_assistant.display.latex_characters import (
    declare_characters,
    escape_latex,
    replace_emoji,
)
from research_assistant.display.local_paths import hide_local_paths
from research_assistant.results import Answer, Source

SIGNATURE = "% Written by research-assistant."
"""Starts each file that we write, so that a user's own `.bib` is never overwritten."""

_PREAMBLE = r"""\documentclass[a4paper,11pt]{article}
\usepackage{iftex,amsmath,amssymb,graphicx,color,url,array,longtable}
\usepackage[margin=2.5cm]{geometry}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\else\usepackage{fontspec}\fi
\newcommand{\unsupported}[1]{{\color{red}#1\textsuperscript{?}}}
\newcommand{\notchecked}[1]{{\color{blue}#1\textsuperscript{\dag}}}
\setlength{\parindent}{0pt}\setlength{\parskip}{.6em}
\sloppy"""
_MARKS = {"flagged": r"\unsupported", "not checked": r"\notchecked"}
_PICTURE = r"\includegraphics[width=\linewidth,height=.75\textheight,keepaspectratio]"
_HEADINGS = ("section*", "subsection*", "paragraph*")
_STRAIGHT_QUOTES = {'"': r"\textquotedbl{}", "'": r"\textquotesingle{}"}
_LIGATURE = re.compile(r"([-,])(?=\1)")
_Cite = Callable[[Sequence[Source]], str]


def to_latex(answer: Answer, stem: str, figures: Mapping[str, str]) -> tuple[str, str]:
    """The article, and the bibliography that it expects as `stem.bib`. `figures` has paths."""
    answer = hide_local_paths(answer)
    references = References(answer)
    documents = references.documents
    keyed = list(write_entries(documents))

    def cite(sources: Sequence[Source]) -> str:
        commands = []
        for at, own in references.group(sources).items():
            pages = escape_latex(references.format_pages(at, own)[2:].replace("]", ")"))
            note = pages and f"[{pages.replace('. ', '.~', 1)}]"
            commands.append(rf"\cite{note}{{{keyed[at][0]}}}")
        return "".join(commands)

    bibliography = replace_emoji("\n".join(_add_url_note(entry) for _, entry in keyed))
    blocks = [*build_blocks(answer, figures), *build_notes(answer, references)]
    parts = [_write_block(block, cite, figures) for block in blocks]
    if (heading := name_heading(answer, "References")) != "References":
        parts.append(rf"\renewcommand{{\refname}}{{{heading}}}")
    if keyed:
        parts.append(f"\\nocite{{*}}\n\\bibliographystyle{{unsrt}}\n\\bibliography{{{stem}}}")
    body = replace_emoji("\n\n".join(filter(None, parts)))
    head = "\n".join([SIGNATURE, _PREAMBLE, *declare_characters(body + bibliography)])
    article = f"{head}\n\\begin{{document}}\n\n{body}\n\n\\end{{document}}\n"
    return article, f"{SIGNATURE}\n\n{bibliography}"


def _add_url_note(entry: str) -> str:
    """Repeat an entry's URL in its note, because the plain styles do not print `url`."""
    address = re.search(r"  url = \{(.*)\},", entry)
    if not address:
        return entry
    start, _, note = entry.removesuffix("}\n").partition("\n  note = {")
    notes = filter(None, [note.removesuffix("},\n"), rf"\url{{{address[1]}}}"])
    return f"{start.rstrip()}\n  note = {{{'. '.join(notes)}}},\n}}\n"


def _write_table(block: Block, cite: _Cite) -> str:
    shares, points = fit_table(block)
    column = r">{{\raggedright\arraybackslash}}p{{\dimexpr {:.3f}\linewidth-2\tabcolsep}}"
    cells = [[_write_runs(cell, cite) for cell in row] for row in block.rows]
    cells[0] = [rf"\textbf{{{text}}}" for text in cells[0]]
    # LaTeX does not hyphenate a cell's first word, unless a space comes before it.
    head, *rows = (" & ".join(rf"\hspace{{0pt}}{c}" for c in row) + r" \\" for row in cells)
    caption = rf"\multicolumn{{{len(shares)}}}{{@{{}}p{{.99\linewidth}}@{{}}}}"
    caption += rf"{{\small {_write_runs(block.runs, cite)}}}\\"
    return "\n".join(
        [
            rf"{{\fontsize{{{points:g}}}{{{points * 1.2:g}}}\selectfont",
            r"\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{1.3}",
            rf"\begin{{longtable}}{{{''.join(column.format(s - 0.001) for s in shares)}}}",
            *[rf"{caption}\hline {head}\hline\endfirsthead"] * bool(block.runs),
            rf"\hline {head}\hline\endhead",
            *rows,
            r"\hline\end{longtable}}",
        ]
    )


def _write_block(block: Block, cite: _Cite, figures: Mapping[str, str]) -> str:
    if block.kind == "table":
        return _write_table(block, cite)
    text = _write_runs(block.runs, cite)
    if block.kind == "figure":
        picture = rf"\centerline{{{_PICTURE}{{{figures[block.marker]}}}}}"
        return rf"\begin{{minipage}}{{\linewidth}}{picture}\smallskip\small {text}\end{{minipage}}"
    if block.kind == "heading" and block.level == 1:
        return rf"\begin{{center}}\LARGE\bfseries {text}\end{{center}}"
    if block.kind == "heading":
        return rf"\{_HEADINGS[min(block.level - 2, 2)]}{{{text}}}"
    if block.kind == "item":
        indent = f"{1.5 * block.level:g}em"
        marker = rf"\makebox[{indent}][r]{{{escape_prose(block.marker)}\ }}"
        return rf"\noindent\hangindent={indent}{marker}{text}"
    return rf"\begin{{quote}}{{}}{text}\end{{quote}}" if block.kind != "paragraph" else text


def _write_runs(runs: Sequence[Run], cite: _Cite) -> str:
    written = []
    for doubt, group in groupby(runs, key=lambda run: run.doubt):
        text = "".join(_write_run(run, cite) for run in group)
        written.append(f"{_MARKS[doubt]}{{{text}}}" if doubt else text)
    return "".join(written)


def _write_run(run: Run, cite: _Cite) -> str:
    if run.formula:
        return r"\(" + r"\displaystyle " * run.formula.is_block + run.formula.latex + r"\)"
    if run.cited:
        return escape_prose(run.name) + "~" * bool(run.name) + cite(run.cited)
    if run.code:
        text = (
            r"\texttt{" + "\\mbox{}\\newline\n".join(map(_escape_code, run.text.split("\n"))) + "}"
        )
    else:
        text = escape_prose(run.text)
    text = rf"\textbf{{{text}}}" if run.bold else text
    return rf"\emph{{{text}}}" if run.italic else text


def escape_prose(text: str) -> str:
    text = re.sub(r'(?<![^\s(\[])"(?=\S)', "“", text).replace('"', "”")
    return _LIGATURE.sub(r"\1{}", escape_latex(text))


def _escape_code(line: str) -> str:
    """Escape a line of code, with its indentation and its straight quotes."""
    parts = re.split("([\"'])", line.expandtabs(4))
    text = "".join(_STRAIGHT_QUOTES.get(part) or escape_prose(part) for part in parts)
    return re.sub("(?<![^ ]) ", r"\\mbox{~}", text)
