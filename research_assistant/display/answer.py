"""An answer as HTML: its text, its figures, its evidence and how it was reached."""

import base64
import json
import os
import secrets
import stat
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from markupsafe import Markup

from research_assistant.display.bibtex import by_document
from research_assistant.display.escaping import doubts_of, summary_of_checks
from research_assistant.display.html_templates import render
from research_assistant.display.markdown import prose_html, used_numbers
from research_assistant.display.places import link_to, locate, phrases_in, picture_of
from research_assistant.results import Answer, Source, Step

_ENDINGS = {
    "step_limit": "Stopped at the step limit",
    "timeout": "Ran out of time",
    "budget": "Reached the cost limit",
    "cut_off": "The reply was cut off",
    "invalid": "No value of the type asked for",
    "error": "Failed",
}
_LANGUAGES = {"sql_query": "sql", "code": "python"}
_TYPES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_SUFFIXES = (".png", ".jpg", ".jpeg")
_MAX_BYTES = 5_000_000
_FLAGS = sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


@dataclass(frozen=True)
class Limits:
    """The limits on how much of an answer is shown. None is no limit."""

    chars: int | None
    """Of each source, argument and tool result."""
    figures: int | None
    pages: int = 0
    """How many references get a picture of their page."""


WHOLE = Limits(chars=None, figures=None)
CELL = Limits(chars=2000, figures=12, pages=8)
GLANCE = Limits(chars=400, figures=0)
PAGE = Limits(chars=None, figures=None, pages=60)


@dataclass(frozen=True)
class Argument:
    """One argument of a tool call, as text to highlight."""

    name: str
    text: str
    language: str


@dataclass(frozen=True)
class File:
    """A file that a tool wrote, with its picture or the reason why none is shown."""

    name: str
    uri: str = ""
    note: str = ""
    link: str = ""


@dataclass(frozen=True)
class Reference:
    """A source, with the link to its file and the picture of its place there."""

    source: Source
    link: str = ""
    picture: str = ""


@dataclass(frozen=True, kw_only=True)
class AnswerView:
    """The values that the HTML templates show of one answer."""

    answer: Answer
    anchor: str
    ending: str
    prose: Markup
    doubts: list[str]
    files: list[File]
    used: list[list[Reference]]
    """The sources that the text cites or rests on, those of one document together."""
    others: list[Reference]
    checked: str
    steps: list[tuple[Step, list[Argument]]]
    chars: int | None


def answer_html(answer: Answer, *, links: bool = True) -> str:
    """A fragment for a notebook's cell, with `links` to files. It runs and loads nothing."""
    return render("answer", view=view_of(answer, CELL, Path.cwd() if links else None))


def answer_page(answer: Answer, folder: Path) -> str:
    """A whole page, to be saved in that folder. It lists only the sources that are used."""
    view = view_of(answer, PAGE, folder)
    return render("page", view=replace(view, others=[], steps=[]))


def view_of(answer: Answer, room: Limits, base: Path | None = None) -> AnswerView:
    """Files are linked only if there is a `base`: the folder that the page is shown from."""
    anchor = f"ra{secrets.token_hex(5)}"
    used = used_numbers(answer) or {each.number for each in answer.sources}
    pictured = [s for s in answer.sources if s.number in used and s.page][: room.pages]

    def reference(source: Source) -> Reference:
        path = locate(source.locator, answer.origin) if source.kind == "file" else None
        phrases = phrases_in(source, answer) if path and source in pictured else []
        link = link_to(path, source.page, base) if path and base else ""
        return Reference(source, link, picture_of(path, source.page, phrases) if phrases else "")

    groups = by_document(source for source in answer.sources if source.number in used)
    return AnswerView(
        answer=answer,
        anchor=anchor,
        ending=_ENDINGS.get(answer.status, ""),
        prose=prose_html(answer, anchor),
        doubts=doubts_of(answer),
        files=_files(answer.artifacts, room.figures, base),
        used=[list(map(reference, group)) for group in groups],
        others=[reference(source) for source in answer.sources if source.number not in used],
        checked=summary_of_checks(answer),
        steps=[(step, [_argument(*each) for each in step.args.items()]) for step in answer.steps],
        chars=room.chars,
    )


def _argument(name: str, value: Any) -> Argument:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return Argument(name, text, _LANGUAGES.get(name, ""))


def _files(paths: tuple[Path, ...], figures: int | None, base: Path | None) -> list[File]:
    shown = [path for path in paths if is_picture(path)][:figures]
    files = (_figure(path) if path in shown else File(path.name) for path in paths)
    return [
        replace(file, link=link_to(path, None, base)) if base and can_open(path) else file
        for path, file in zip(paths, files, strict=True)
    ]


def can_open(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.is_absolute() and path.is_file() and not _is_linked(path)
    return False


def _figure(path: Path) -> File:
    try:
        return File(path.name, uri=data_uri(path))
    except NotShown as reason:
        return File(path.name, note=str(reason))


class NotShown(Exception):
    """The error for a figure that cannot be shown. Its message is the reason."""


def left_out_figures(answer: Answer) -> list[str]:
    """A sentence for each figure that a saved file cannot hold."""
    drawings = (path for path in answer.artifacts if path.suffix.lower() == ".svg")
    sentences = [f"Figure left out: {path.name} (neither PNG nor JPEG)." for path in drawings]
    for path in filter(is_picture, answer.artifacts):
        try:
            read_picture(path)
        except NotShown as reason:
            sentences.append(f"Figure left out: {path.name} ({reason}).")
    return sentences


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def data_uri(path: Path) -> str:
    kind, data = read_picture(path)
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def read_picture(path: Path) -> tuple[str, bytes]:
    """A picture's type and bytes. A link or a pipe, which code can plant, is not read."""
    try:
        if _is_linked(path):
            raise NotShown("a link, not shown")
        with os.fdopen(os.open(path, os.O_RDONLY | _FLAGS), "rb") as file:
            regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            data = file.read(_MAX_BYTES + 1) if regular else b""
    except FileNotFoundError:
        raise NotShown("no longer there") from None
    except (OSError, ValueError):
        raise NotShown("cannot be read") from None
    if len(data) > _MAX_BYTES:
        raise NotShown("too large to show")
    for start, kind in _TYPES.items():
        if data.startswith(start):
            return kind, data
    raise NotShown("not a PNG or JPEG")


def _is_linked(path: Path) -> bool:
    """Whether the path has a link below `home/outputs`. Those above it are the user's own."""
    parts = path.parts
    own = parts.index("outputs") + 1 if "outputs" in parts[:-1] else 0
    return any(Path(*parts[: end + 1]).is_symlink() for end in range(own, len(parts)))
