"""An answer as Markdown, with a reference list built from what the tools returned."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markdown_it import MarkdownIt

from research_assistant.display.bibtex import (
    RESULT_NAMES,
    group_by_document,
    join_authors,
    merge_sources,
)
from research_assistant.display.escaping import summarize_checks
from research_assistant.display.literals import escape_literal_marks, find_code_lines
from research_assistant.display.local_paths import hide_local_paths
from research_assistant.display.markdown import find_cited_numbers, find_used_numbers
from research_assistant.display.titles import title_to_text
from research_assistant.evidence.doubts import group_doubts
from research_assistant.results import RETRACTED, Answer, Source, format_page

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
_PARSER = MarkdownIt("commonmark").enable("table")


def to_markdown(answer: Answer, figures: Iterable[Path] | None = None) -> str:
    """Write the text, any failure, the figures, the claims in doubt and the references.

    A file that is saved passes the places of its own `figures`, and gets no local path.
    """
    answer = answer if figures is None else hide_local_paths(answer)
    parts = [sanitize_markdown(answer.text)]
    if answer.status != "answered":
        reason = f" {escape_markdown(answer.error)}" if answer.error else ""
        parts.append(f"**Status: {answer.status.replace('_', ' ')}.**{reason}")
    own = (path for path in answer.artifacts if path.suffix.lower() in _IMAGES)
    parts += map(_write_figure, own if figures is None else figures)
    for state, reasons in group_doubts(answer).items():
        lines = (f"- {escape_markdown(f'{why}: ' + ' · '.join(reasons[why]))}" for why in reasons)
        parts += [f"## {state.capitalize()}", "\n".join(lines)]
    if documents := list_references(answer):
        parts += ["## References", *map(_write_reference, documents)]
    if documents or answer.steps:
        parts.append(f"*{summarize_checks(answer)}*")
    return _CONTROL.sub("\ufffd", "\n\n".join(p for p in parts if p.strip("*"))) + "\n"


def list_references(answer: Answer) -> list[list[Source]]:
    """Group the sources to list by document: those that are used or, if none is cited, all."""
    used = find_used_numbers(answer) if find_cited_numbers(answer) else None
    sources = sorted(dict.fromkeys(answer.sources), key=lambda source: source.number)
    return group_by_document(source for source in sources if used is None or source.number in used)


def describe_paper(paper: Source) -> list[str]:
    """A document's authors and year, title and venue, as far as they are known."""
    year = f"({paper.year})" if paper.year else ""
    parts = [
        f"{join_authors(paper.authors)} {year}".strip(),
        title_to_text(paper.title),
        paper.venue,
    ]
    parts += [RETRACTED] if paper.retracted else []
    return [" ".join(part.split()).removesuffix(".") for part in parts if part]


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


def _write_reference(document: list[Source]) -> str:
    source = document[0]
    mark = " ".join(f"\\[{each.number}\\]" for each in document if each.number) or "•"
    if source.kind in RESULT_NAMES:
        language = {"sql": "sql", "code": "python"}.get(source.kind, "text")
        asked, returned = _fence(source.locator, language), _fence(source.text, "text")
        return f"{mark} {RESULT_NAMES[source.kind]}\n\n{asked}\n\n{returned}"
    paper = merge_sources(document)
    pages = "".join(map(format_page, document))
    if document[1:] and pages:
        pages = "".join(f"{format_page(s)} \\[{s.number}\\]" for s in document if s.page)
    place = escape_markdown(paper.locator)
    if paper.locator.startswith(("http://", "https://")):
        place = f"<{quote(paper.locator, safe=':/?#@!$&()*+,;=%~', errors='replace')}>"
    parts = [*map(escape_markdown, describe_paper(paper)), f"{place}{pages}"]
    if paper.doi and paper.doi not in paper.locator:
        parts.append(f"DOI {escape_markdown(paper.doi)}")
    return f"{mark} {'. '.join(parts)}"
