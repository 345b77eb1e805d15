"""An answer as a LaTeX article and its bibliography. No text in it becomes a command."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby

from research_assistant.display.bibtex import ESCAPES, write_entries
from research_assistant.display.blocks import Block, Run, build_blocks, build_notes
from research_assistant.display.local_paths import hide_local_paths
from research_assistant.display.references import list_references
from research_assistant.results import Answer, Source

SIGNATURE = "% Written by research-assistant."
"""Starts each file that we write, so that a user's own `.bib` is never overwritten."""

_PREAMBLE = r"""\documentclass{article}
\usepackage{iftex,amsmath,amssymb,graphicx,xcolor,url,longtable}
\usepackage[margin=2.5cm]{geometry}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\else\usepackage{fontspec}\fi
\newcommand{\unsupported}[1]{{\color{red}#1\textsuperscript{?}}}
\sloppy"""
_CHINESE = r"""% Compile it with XeLaTeX or LuaLaTeX to see the Chinese.
\ifPDFTeX\else\IfFileExists{ctex.sty}{\usepackage[scheme=plain]{ctex}}{}\fi"""
_PICTURE = r"\includegraphics[width=\linewidth,height=.4\textheight,keepaspectratio]"
_HEADINGS = ("section*", "subsection*", "paragraph*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_AS_IS = re.compile(r"[ -~¡-ÿĂ-ėĞğİıŁ-ńŇňŐ-ťŮ-űŹ-ž–—‘’“”…•€]")
_SYMBOL = re.compile(r"\\ensuremath\{(?:\\[A-Za-z]+|-)\}")
_MATHS = re.compile("[Α-Ωα-ω←-↔−∓√∞∼≈≠≡≤≥≪≫]")
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")


def to_latex(answer: Answer, stem: str, figures: Iterable[str]) -> tuple[str, str]:
    """The article, and the bibliography that it expects as `stem.bib`."""
    answer = hide_local_paths(answer)
    documents = list_references(answer)
    keyed = list(write_entries(documents))
    keys = {s: key for (key, _), group in zip(keyed, documents, strict=True) for s in group}
    bibliography = _encode_symbols("\n".join(_add_url_note(entry) for _, entry in keyed))
    parts = [_write_block(block, keys) for block in build_blocks(answer)]
    parts += [rf"\begin{{center}}{_PICTURE}{{{path}}}\end{{center}}" for path in figures]
    parts += [_write_block(block, keys) for block in build_notes(answer)]
    if keyed:
        parts.append(f"\\nocite{{*}}\n\\bibliographystyle{{unsrt}}\n\\bibliography{{{stem}}}")
    body = "\n\n".join(filter(None, parts))
    head = "\n".join([SIGNATURE, _PREAMBLE, *_declare_characters(body + bibliography)])
    article = f"{head}\n\\begin{{document}}\n\n{body}\n\n\\end{{document}}\n"
    return article, f"{SIGNATURE}\n\n{bibliography}"


def _add_url_note(entry: str) -> str:
    """Repeat an entry's URL as a note, because the plain styles do not print `url`."""
    address = re.search(r"  url = \{(.*)\},", entry)
    shown = f"  note = {{\\url{{{address[1]}}}}},\n}}\n" if address else "}\n"
    return entry.removesuffix("}\n") + shown


def _declare_characters(text: str) -> list[str]:
    """Declare the characters that would stop pdfLaTeX, so that it prints their code points."""
    others = sorted({character for character in text if not _AS_IS.match(character)} - {"\n"})
    rules = "".join(
        rf"\DeclareUnicodeCharacter{{{ord(c):04X}}}{{[U+{ord(c):04X}]}}" "\n" for c in others
    )
    chinese = [_CHINESE] if re.search("[\u3400-\u9fff]", text) else []
    return [*chinese, f"\\ifPDFTeX\n{rules}\\fi"] if others else []


def _write_block(block: Block, keys: Mapping[Source, str]) -> str:
    if block.kind == "table":
        width = 0.9 / len(block.rows[0])
        columns = rf"p{{\dimexpr {width:.3f}\linewidth-\tabcolsep}}" * len(block.rows[0])
        head, *rows = [
            "{}" + " & ".join(_write_runs(c, keys) for c in row) + r" \\" for row in block.rows
        ]
        lines = [rf"\begin{{longtable}}{{{columns}}}\hline", rf"{head}\hline\endhead", *rows]
        return "\n".join([*lines, r"\hline\end{longtable}"])
    text = _write_runs(block.runs, keys)
    if block.kind == "heading" and block.level == 1:
        return rf"\begin{{center}}\Large {text}\end{{center}}"
    if block.kind == "heading":
        return rf"\{_HEADINGS[min(block.level - 2, 2)]}{{{text}}}"
    if block.kind == "item":
        indent = f"{1.5 * block.level:g}em"
        marker = rf"\makebox[{indent}][r]{{{_escape(block.marker)}\ }}"
        return rf"\noindent\hangindent={indent}{marker}{text}"
    return rf"\begin{{quote}}{{}}{text}\end{{quote}}" if block.kind != "paragraph" else text


def _write_runs(runs: Sequence[Run], keys: Mapping[Source, str]) -> str:
    written = []
    for unsupported, group in groupby(runs, key=lambda run: run.unsupported):
        text = "".join(_write_run(run, keys) for run in group)
        written.append(rf"\unsupported{{{text}}}" if unsupported else text)
    return "".join(written)


def _write_run(run: Run, keys: Mapping[Source, str]) -> str:
    if run.formula:
        return r"\(" + r"\displaystyle " * run.formula.is_block + run.formula.latex + r"\)"
    if run.cited:
        places = dict.fromkeys((keys[source], source.page) for source in run.cited)
        return "".join(rf"\cite{f'[p.~{page}]' if page else ''}{{{key}}}" for key, page in places)
    text = _escape(run.text)
    if run.code:
        lines = (_escape(line).replace("  ", r"\ \ ") for line in run.text.split("\n"))
        text = r"\texttt{" + "\\mbox{}\\newline\n".join(lines) + "}"
    text = rf"\textbf{{{text}}}" if run.bold else text
    return rf"\emph{{{text}}}" if run.italic else text


def _escape(text: str) -> str:
    text = _CONTROL.sub(" ", unicodedata.normalize("NFC", text))
    text = re.sub(r'(?<![^\s(\[])"(?=\S)', "“", text).replace('"', "”")
    return _encode_symbols(text.translate(ESCAPES))


def _encode_symbols(text: str) -> str:
    """Write Greek letters, signs and superscripts as commands, which any LaTeX engine knows."""
    text = re.sub("[⁰¹²³⁴-⁹⁻⁺]+", lambda m: rf"\textsuperscript{{{m[0].translate(_RAISED)}}}", text)
    text = re.sub("[‐‑]", "-", re.sub("[\xa0\u2002-\u200a\u202f]", " ", text))
    return _MATHS.sub(lambda found: _encode_symbol(found[0]), text)


@cache
def _encode_symbol(character: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    written = unicode_to_latex(character, unknown_char_warning=False)
    return str(written) if _SYMBOL.fullmatch(written) else character
