"""An answer as Markdown, with a reference list built from what the tools returned."""

import re
from pathlib import Path
from urllib.parse import quote

from markdown_it import MarkdownIt

from research_assistant.results import Answer, Check, Source, page_suffix

_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp")
_RUN = {"sql": ("SQL query", "sql"), "code": ("Python", "python"), "tool": ("Tool call", "text")}
_SPECIAL = re.compile(r"[\\`*_\[\]<>&|~$#]|(?<=\w):(?=//)|(?<=www)\.")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# Raw HTML, images, definitions that would turn [1] into a link, and links that run something.
_LIVE = (
    r"(?P<kept>\\.|<https?://[^\s<>]*+>)|(?P<image>!++(?=\[[^\[\]]*+\]\())|<(?=[A-Za-z/!?])"
    r"|!(?=\[)|(?<=\]):|(?<=\])\((?!https?://|[\w./#%-]*+\))"
)
_LIVE_ANYWHERE = re.compile(_LIVE)
_LIVE_OUTSIDE_CODE = re.compile(rf"(?P<code>(?<!`)(?P<ticks>`++)[^`\n]++(?P=ticks)(?!`))|{_LIVE}")
_PARSER = MarkdownIt("commonmark").enable("table")


def to_markdown(answer: Answer) -> str:
    """The text, how the run ended, its figures, what was not found, and its references."""
    parts = [inert_markdown(answer.text)]
    if answer.status != "answered":
        reason = f" {_plain(answer.error)}" if answer.error else ""
        parts.append(f"**Status: {answer.status.replace('_', ' ')}.**{reason}")
    parts += [_figure(path) for path in answer.artifacts if path.suffix.lower() in _IMAGES]
    if doubts := dict.fromkeys(_doubt(check) for check in answer.checks if not check.supported):
        parts += ["## Not found in the sources", "\n".join(doubts)]
    if answer.sources:
        sources = sorted(dict.fromkeys(answer.sources), key=lambda source: source.number)
        parts += ["## References", *map(_reference, sources)]
    return _CONTROL.sub("\ufffd", "\n\n".join(filter(None, parts))) + "\n"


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
    tokens = _PARSER.parse(safe)
    kinds = {each.type for token in tokens for each in (token, *(token.children or ()))}
    if kinds & {"html_block", "html_inline", "image"}:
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


def _plain(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def _figure(path: Path) -> str:
    return f"![{_plain(path.name)}]({quote(path.as_posix(), safe='/:', errors='replace')})"


def _doubt(check: Check) -> str:
    misplaced = check.kind == "citation" and check.source
    why = " (what its sentence claims is in another source)" if misplaced else ""
    return f"- {check.kind.capitalize()}: {_plain(check.text)}{why}"


def _reference(source: Source) -> str:
    mark = f"\\[{source.number}\\]" if source.number else "•"
    if source.kind in _RUN:
        name, language = _RUN[source.kind]
        asked, returned = _fenced(source.locator, language), _fenced(source.text, "text")
        return f"{mark} {name}\n\n{asked}\n\n{returned}"
    year = f"({source.year})" if source.year else ""
    described = [f"{', '.join(source.authors)} {year}", source.title, source.venue]
    parts = [text.removesuffix(".") for text in map(_plain, described) if text]
    parts.append(f"{_place(source.locator)}{page_suffix(source)}")
    if source.doi and source.doi not in source.locator:
        parts.append(f"DOI {_plain(source.doi)}")
    return f"{mark} {'. '.join(parts)}"


def _place(locator: str) -> str:
    if locator.startswith(("http://", "https://")):
        return f"<{quote(locator, safe=':/?#@!$&()*+,;=%~', errors='replace')}>"
    return _plain(locator)
