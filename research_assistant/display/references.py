"""An answer as Markdown, with a reference list built from what the tools returned."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from markdown_it import MarkdownIt

from research_assistant.display.bibtex import RESULT_NAMES, by_document, described
from research_assistant.display.escaping import summary_of_checks, why_doubted
from research_assistant.display.markdown import cited_numbers, used_numbers
from research_assistant.results import Answer, Check, Source, page_suffix

_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp")
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~$#]|(?<=\w):(?=//)|(?<=www)\.")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# Raw HTML, images, definitions that would turn [1] into a link, and links that run something.
_LIVE = (
    r"(?P<kept>\\.|<https?://[^\s<>]*+>)|(?P<image>!++(?=\[[^\[\]]*+\]\())|<(?=[A-Za-z/!?])"
    r"|!(?=\[)|(?<=\])\((?!https?://|[\w./#%-]*+\))"
)
_LIVE_ANYWHERE = re.compile(rf"{_LIVE}|(?<=\]):")
_LIVE_OUTSIDE_CODE = re.compile(rf"(?P<code>(?<!`)(?P<ticks>`++)[^`\n]++(?P=ticks)(?!`))|{_LIVE}")
_PARSER = MarkdownIt("commonmark").enable("table")


def to_markdown(answer: Answer, figures: Iterable[Path] | None = None) -> str:
    """The text, how the run ended, its figures, what was not found, and its references."""
    parts = [inert_markdown(answer.text)]
    if answer.status != "answered":
        reason = f" {as_markdown(answer.error)}" if answer.error else ""
        parts.append(f"**Status: {answer.status.replace('_', ' ')}.**{reason}")
    own = (path for path in answer.artifacts if path.suffix.lower() in _IMAGES)
    parts += map(_figure, own if figures is None else figures)
    if doubts := dict.fromkeys(_doubt(check) for check in answer.checks if not check.supported):
        parts += ["## Not found in the sources", "\n".join(doubts)]
    if documents := listed(answer):
        parts += ["## References", *map(_reference, documents)]
    if documents or answer.steps:
        parts.append(f"*{summary_of_checks(answer)}*")
    return _CONTROL.sub("\ufffd", "\n\n".join(p for p in parts if p.strip("*"))) + "\n"


def listed(answer: Answer) -> list[list[Source]]:
    """The sources for a reference list, by document: those used or, if none is cited, all."""
    used = used_numbers(answer) if cited_numbers(answer) else None
    sources = sorted(dict.fromkeys(answer.sources), key=lambda source: source.number)
    return by_document(source for source in sources if used is None or source.number in used)


def description(paper: Source) -> list[str]:
    """A document's authors and year, title and venue, as far as they are known."""
    year = f"({paper.year})" if paper.year else ""
    parts = [f"{', '.join(paper.authors)} {year}".strip(), paper.title, paper.venue]
    return [" ".join(part.split()).removesuffix(".") for part in parts if part]


def inert_markdown(text: str) -> str:
    """The model's Markdown, less what would load, run or swallow the references."""
    lines = re.split(r"\r\n?|\n", text.rstrip().lstrip("\n"))
    blocks = MarkdownIt("commonmark", {"html": False}).disable("inline").parse("\n".join(lines))
    spans = [t.map for t in blocks if t.map and t.type in ("fence", "code_block")]
    code = {number for first, last in spans for number in range(first, last)}
    safe = "\n".join(
        line if number in code else _LIVE_OUTSIDE_CODE.sub(_defused, line)
        for number, line in enumerate(lines)
    )
    definitions: dict[str, Any] = {}
    tokens = _PARSER.parse(safe, definitions)
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    if kinds & {"html_block", "html_inline", "image"} or definitions.get("references"):
        # What looked like code was not, as with a backtick across the cells of a table.
        safe = _LIVE_ANYWHERE.sub(_defused, "\n".join(lines))
    last = _PARSER.parse(f"{safe}\n\nend")[-1]
    return f"{safe}\n{last.markup}" if last.type == "fence" else safe


def _defused(match: re.Match[str]) -> str:
    if match.lastgroup == "image":
        return ""
    if match.lastgroup:
        return match[0]
    return "&lt;" if match[0] == "<" else f"\\{match[0]}"


def as_markdown(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def _figure(path: Path) -> str:
    return f"![{as_markdown(path.name)}]({quote(path.as_posix(), safe='/:', errors='replace')})"


def _doubt(check: Check) -> str:
    why = f" ({why_doubted(check)})" if check.source else ""
    return f"- {check.kind.capitalize()}: {as_markdown(check.text)}{why}"


def _reference(document: list[Source]) -> str:
    source = document[0]
    mark = " ".join(f"\\[{each.number}\\]" for each in document if each.number) or "•"
    if source.kind in RESULT_NAMES:
        language = {"sql": "sql", "code": "python"}.get(source.kind, "text")
        asked, returned = _fenced(source.locator, language), _fenced(source.text, "text")
        return f"{mark} {RESULT_NAMES[source.kind]}\n\n{asked}\n\n{returned}"
    paper = described(document)
    pages = "".join(map(page_suffix, document))
    if document[1:] and pages:
        pages = "".join(f"{page_suffix(s)} \\[{s.number}\\]" for s in document if s.page)
    parts = [*map(as_markdown, description(paper)), f"{_place(paper.locator)}{pages}"]
    if paper.doi and paper.doi not in paper.locator:
        parts.append(f"DOI {as_markdown(paper.doi)}")
    return f"{mark} {'. '.join(parts)}"


def _place(locator: str) -> str:
    if locator.startswith(("http://", "https://")):
        return f"<{quote(locator, safe=':/?#@!$&()*+,;=%~', errors='replace')}>"
    return as_markdown(locator)
