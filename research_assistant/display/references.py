"""An answer as Markdown, with a reference list built from what the tools returned."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markdown_it import MarkdownIt

from research_assistant.display.bibtex import RESULT_NAMES
from research_assistant.display.blocks import name_heading
from research_assistant.display.citations import Piece, References
from research_assistant.display.escaping import summarize_checks
from research_assistant.display.literals import escape_literal_marks, find_code_lines
from research_assistant.display.markdown import find_bracket_spans
from research_assistant.results import Answer

_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp")
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~$#]|(?<=\w):(?=//)|(?<=www)\.")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# Raw HTML, images, definitions that would turn [1] into a link, and links that run something.
_UNSAFE = (
    r"(?P<kept>\\.|<https?://[^\s<>]*+>)|(?P<image>!++(?=\[[^\[\]]*+\]\())|<(?=[A-Za-z/!?])"
    r"|!(?=\[)|(?<=\])\((?!https?://|[\w./#%-]*+\))"
)
_UNSAFE_ANYWHERE = re.compile(rf"{_UNSAFE}|(?<=\]):")
_UNSAFE_IN_PROSE = re.compile(rf"(?P<code>(?<!`)(?P<ticks>`++)[^`\n]++(?P=ticks)(?!`))|{_UNSAFE}")
_CITATION = "\ufde8"
"""A noncharacter that stands for a citation while the text around it is made safe."""
_NEEDLESS_ESCAPE = re.compile(r"\\(\[[\w ,.;()/–-]*)\\(\])(?![(:])|\\(& )")
_PARSER = MarkdownIt("commonmark").enable("table")


def to_markdown(
    answer: Answer, figures: Iterable[Path] | None = None, references: References | None = None
) -> str:
    """Write the text, any failure, the figures, the claims in doubt and the references.

    A file that is saved passes the places of its own `figures`, and its `references`.
    """
    references = references or References(answer)
    own = (path for path in answer.artifacts if path.suffix.lower() in _IMAGES)
    parts, unplaced = _write_text(answer, references).split("\n\n"), []
    for path in own if figures is None else figures:
        if (place := f"[]({path.name})") in parts:  # As the text's own image reads once it is safe.
            parts[parts.index(place)] = _write_figure(path)
        else:
            unplaced.append(path)
    parts = ["\n\n".join(parts)]
    if answer.status != "answered":
        reason = f" {escape_markdown(answer.error)}" if answer.error else ""
        parts.append(f"**Status: {answer.status.replace('_', ' ')}.**{reason}")
    parts += map(_write_figure, unplaced)
    for state, reasons in references.group_doubts().items():
        lines = (f"- {escape_markdown(f'{why}: ' + ' · '.join(reasons[why]))}" for why in reasons)
        parts += [f"## {name_heading(answer, state.capitalize())}", "\n".join(lines)]
    if documents := references.documents:
        parts.append(f"## {name_heading(answer, 'References')}")
        parts += (_write_entry(references, at) for at in range(len(documents)))
    if documents or answer.steps:
        parts.append(f"*{summarize_checks(answer)}*")
    return _CONTROL.sub("\ufffd", "\n\n".join(p for p in parts if p.strip("*"))) + "\n"


def _write_text(answer: Answer, references: References) -> str:
    spans, text = find_bracket_spans(answer), answer.text.replace(_CITATION, "\ufffd")
    for span in reversed(spans):
        text = text[: span.start] + _CITATION + text[span.end :]
    written, *rests = sanitize_markdown(text).split(_CITATION)
    for span, rest in zip(spans, rests, strict=True):
        pieces = references.cite_study(span.cited, span.name)
        is_first = not written.rpartition("\n")[2].strip(" >-*+.)0123456789")
        if pieces and pieces[0].shift and not is_first:
            written = written.removesuffix(" ")
        # After a bracket, these would make a link or define one.
        gap = "\\" if rest.startswith("(") or (is_first and rest.startswith(":")) else ""
        written += _write_pieces(pieces) + gap + rest
    return written


def _write_pieces(pieces: Sequence[Piece]) -> str:
    written = ""
    for piece in pieces:
        words = piece.text.strip()
        text = _NEEDLESS_ESCAPE.sub(r"\1\2\3", escape_markdown(words))
        if piece.is_link:
            text = f"<{quote(words, safe=':/?#@!$&()*+,;=%~', errors='replace')}>"
        if text.startswith("(") and written.endswith("]") and piece.text[0] == "(":
            text = f"\\{text}"
        stars = "*" * (piece.italic + 2 * piece.bold)
        tag = {"^": "sup", "_": "sub"}.get(piece.shift)
        text = f"<{tag}>{stars}{text}{stars}</{tag}>" if tag else f"{stars}{text}{stars}"
        before, after = " " * piece.text[:1].isspace(), " " * piece.text[-1:].isspace()
        written += f"{before}{text}{after}" if words else before
    return written


def sanitize_markdown(text: str) -> str:
    """Escape whatever in a model's Markdown would load or run something, or hide any of it."""
    lines = re.split(r"\r\n?|\n", escape_literal_marks(text.rstrip().lstrip("\n")))
    code = find_code_lines("\n".join(lines))
    safe = "\n".join(
        line if number in code else _UNSAFE_IN_PROSE.sub(_escape_match, line)
        for number, line in enumerate(lines)
    )
    definitions: dict[str, Any] = {}
    tokens = _PARSER.parse(safe, definitions)
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    if kinds & {"html_block", "html_inline", "image"} or definitions.get("references"):
        # Something skipped as code is not code to the parser, as when backticks span table cells.
        safe = _UNSAFE_ANYWHERE.sub(_escape_match, "\n".join(lines))
    last = _PARSER.parse(f"{safe}\n\nend")[-1]
    return f"{safe}\n{last.markup}" if last.type == "fence" else safe


def _escape_match(match: re.Match[str]) -> str:
    if match.lastgroup == "image":
        return ""
    if match.lastgroup:
        return match[0]
    return "&lt;" if match[0] == "<" else f"\\{match[0]}"


def escape_markdown(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def _fence(text: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def _write_figure(path: Path) -> str:
    return f"![{escape_markdown(path.name)}]({quote(path.as_posix(), safe='/:', errors='replace')})"


def _write_entry(references: References, at: int) -> str:
    source, entry = references.documents[at][0], _write_pieces(references.write_entry(at))
    if source.kind not in RESULT_NAMES:
        return entry
    language = {"sql": "sql", "code": "python"}.get(source.kind, "text")
    return f"{entry}\n\n{_fence(source.locator, language)}\n\n{_fence(source.text, 'text')}"
