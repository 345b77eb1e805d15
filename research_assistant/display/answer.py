"""An answer as HTML: its text, its figures, its evidence and how it was reached."""

import json
import os
import secrets
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from markupsafe import Markup

from research_assistant.display import places
from research_assistant.display.bibtex import group_by_document
from research_assistant.display.citations import Piece, References
from research_assistant.display.escaping import summarize_checks
from research_assistant.display.html_templates import escape_html, render
from research_assistant.display.markdown import find_figure, find_used_numbers, render_prose
from research_assistant.evidence.doubts import Doubts, group_doubts
from research_assistant.results import Answer, Source, Step, format_reading

Link = Callable[[Path, int | None], str]
"""Makes the link to a file and a page of it."""

_ENDINGS = {
    "step_limit": "Stopped at the step limit",
    "timeout": "Ran out of time",
    "budget": "Reached the cost limit",
    "cut_off": "The reply was cut off",
    "invalid": "No value of the type asked for",
    "error": "Failed",
}
_TYPES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_SUFFIXES = (".png", ".jpg", ".jpeg")
_MAX_BYTES = 5_000_000
_FLAGS = sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


@dataclass(frozen=True)
class Limits:
    """The limits on how much of an answer is shown. None is no limit."""

    chars: int | None
    """The characters shown of each source, argument and tool result."""
    figures: int | None
    pages: int = 0
    """How many references get a picture of their page."""


WHOLE = Limits(chars=None, figures=None)
CELL = Limits(chars=2000, figures=12, pages=8)
GLANCE = Limits(chars=400, figures=0)
PAGE = Limits(chars=None, figures=None, pages=60)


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

    @property
    def reading(self) -> str:
        return format_reading(self.source)


@dataclass(frozen=True, kw_only=True)
class AnswerView:
    """The values that the HTML templates show of one answer."""

    answer: Answer
    anchor: str
    ending: str
    prose: Markup
    doubts: Doubts
    files: list[File]
    used: list[list[Reference]]
    """The sources that the text cites or rests on, those of one document together."""
    entries: list[Markup]
    """In a saved page, the reference to each of `used`."""
    others: list[Reference]
    checked: str
    steps: list[tuple[Step, dict[str, str]]]
    """Each step, with its arguments as texts."""
    chars: int | None


def render_answer(answer: Answer) -> str:
    """Render a fragment for a notebook's cell. It runs no script and loads nothing."""
    link = partial(places.link_to_file, base=Path.cwd())
    return render("answer", view=build_view(answer, CELL, link))


def render_page(answer: Answer, folder: Path, references: References) -> str:
    """Render a whole page, to be saved in `folder`. It lists only the sources that are used."""
    view = build_view(answer, PAGE, partial(places.link_from_page, folder=folder), references)
    return render("page", view=replace(view, others=[], steps=[]))


def build_view(
    answer: Answer,
    limits: Limits,
    make_link: Link | None = None,
    references: References | None = None,
    source_link: str = "",
) -> AnswerView:
    """Gather what the templates show. Without `references`, sources keep their own numbers.

    If each source has a page of its own, its address is `source_link` and then its number.
    """
    anchor = f"ra{secrets.token_hex(5)}"
    used = find_used_numbers(answer) or {each.number for each in answer.sources}
    pictured = [s for s in answer.sources if s.number in used and (s.page or s.picture)]
    pictured = pictured[: limits.pages]

    def build_reference(source: Source) -> Reference:
        if source_link:
            return Reference(source, f"{source_link}{source.number}")
        path = places.locate(source.locator, answer.origin) if source.kind == "file" else None
        link = make_link(path, source.page) if path and make_link else ""
        if not path or source not in pictured or source.unseen:
            return Reference(source, link)
        if source.picture:
            return Reference(source, link, places.render_whole(path, source.page))
        phrases = places.find_phrases(source, answer)
        return Reference(source, link, places.render_excerpt(path, source.page, phrases))

    groups = group_by_document(source for source in answer.sources if source.number in used)
    files = list(_build_files(answer.artifacts, limits.figures, make_link))
    named = set(map(find_figure, answer.text.split("\n\n")))
    placed = {file.name: file for file in reversed(files) if file.uri and file.name in named}
    pictures = {name: file.uri for name, file in placed.items()}
    render_text = partial(render_prose, answer, source_link or f"#{anchor}-", pictures=pictures)
    prose, doubts, entries = render_text(), group_doubts(answer), []
    if references:
        groups, doubts = references.documents, references.group_doubts()
        prose = render_text(lambda *cited: _render_pieces(references.cite_study(*cited)))
        entries = [_render_pieces(references.write_entry(at)) for at in range(len(groups))]
    return AnswerView(
        answer=answer,
        anchor=anchor,
        ending=_ENDINGS.get(answer.status, ""),
        prose=prose,
        doubts=doubts,
        entries=entries,
        files=[file for file in files if file is not placed.get(file.name)],
        used=[list(map(build_reference, group)) for group in groups],
        others=[build_reference(source) for source in answer.sources if source.number not in used],
        checked=summarize_checks(answer),
        steps=[(step, format_arguments(step)) for step in answer.steps],
        chars=limits.chars,
    )


def _render_pieces(pieces: Sequence[Piece]) -> Markup:
    parts = []
    for piece in pieces:
        html = escape_html(piece.text)
        if piece.is_link:
            html = Markup('<a href="{0}" rel="noopener noreferrer">{0}</a>').format(html)
        tags = {"i": piece.italic, "b": piece.bold}
        for tag, applies in (tags | {"sup": piece.shift == "^", "sub": piece.shift == "_"}).items():
            html = Markup("<{0}>{1}</{0}>").format(tag, html) if applies else html
        parts.append(html)
    return Markup().join(parts)


def format_arguments(step: Step) -> dict[str, str]:
    dump = partial(json.dumps, ensure_ascii=False, default=str)
    return {name: arg if isinstance(arg, str) else dump(arg) for name, arg in step.args.items()}


def _build_files(
    paths: tuple[Path, ...], figures: int | None, make_link: Link | None
) -> Iterator[File]:
    shown = [path for path in paths if is_picture(path)][:figures]
    for path in paths:
        link = make_link(path, None) if make_link and can_open(path) else ""
        try:
            uri = places.to_data_uri(*read_picture(path)) if path in shown else ""
            yield File(path.name, uri=uri, link=link)
        except NotShown as reason:
            yield File(path.name, note=str(reason), link=link)


def can_open(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return path.is_absolute() and path.is_file() and not _is_linked(path)
    return False


class NotShown(Exception):
    """The error for a figure that cannot be shown. Its message is the reason."""


def list_omitted_figures(answer: Answer) -> list[str]:
    """Write a sentence for each figure that a saved file cannot hold."""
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


def read_picture(path: Path) -> tuple[str, bytes]:
    """Read a picture's type and bytes. Links and pipes are refused: code could plant them."""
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
    """Whether the path has a symlink below `home/outputs`. Those above it are the user's own."""
    parts = path.parts
    own = parts.index("outputs") + 1 if "outputs" in parts[:-1] else 0
    return any(Path(*parts[: end + 1]).is_symlink() for end in range(own, len(parts)))
