"""Where a source is: a link to its file and page, and a picture of its words on that page."""

import base64
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from research_assistant.documents.reader import load
from research_assistant.documents.rendering import render_picture
from research_assistant.errors import DocumentError
from research_assistant.evidence.statements import find_closest_sentence, find_statements
from research_assistant.library.cache import read_stamp
from research_assistant.results import Answer, Origin, Source, split_item_name
from research_assistant.tools.kept import locate_version
from research_assistant.workspace import UserFiles, Workspace

_CELL_QUOTE = re.compile(r"(?m)^[^\n,]+, [^\n:]+: [^\n“]+\. “((?s:.+?))”$")
"""A line of a source that a report made from a table: study, column, value and quotation."""
_MAX_PHRASES = 6
_LONGEST_SIDE = 1100


def locate(name: str, origin: Origin) -> Path | None:
    """Find a source's file, if it still exists and the tools may see it."""
    name, _ = split_item_name(name)
    if kept := locate_version(name, origin):
        return kept
    roots = (Workspace(Path(root)) for root in (origin.inputs, origin.workspace) if root)
    return UserFiles(tuple(roots)).locate(name)


def link_to_file(path: Path, page: int | None, base: Path) -> str:
    """Make a link to a file: relative to `base` if possible, as Jupyter follows no other."""
    is_inside = path.is_relative_to(base)
    address = f"./{quote(os.fsencode(path.relative_to(base)))}" if is_inside else path.as_uri()
    return f"{address}#page={page}" if page else address


def link_from_page(path: Path, page: int | None, folder: Path) -> str:
    """Make a link for a page that is saved in `folder`; none if it would show where a file is."""
    is_near = path.is_relative_to(folder) and len(folder.parts) > 1
    return link_to_file(path, page, folder) if is_near else ""


def to_data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def render_excerpt(path: Path | None, page: int | None, phrases: Sequence[tuple[str, str]]) -> str:
    """Render the part of a PDF's page that has the phrases, as a data URI; empty if none has."""
    if not (path and page and path.suffix.lower() == ".pdf"):
        return ""
    return _render_cached(path, read_stamp(path), page, tuple(phrases[:_MAX_PHRASES]))


def render_whole(path: Path, page: int | None) -> str:
    """Render an image or a page that the model saw, as a data URI; empty if it cannot be read."""
    with suppress(DocumentError):
        return render_picture(load(path), path.name, page or 1, _LONGEST_SIDE).uri
    return ""


def split_quote(quote: str) -> list[tuple[str, str]]:
    """A quotation's stretches of unbroken text, as phrases to highlight."""
    return [(part, part) for part in re.split(r"…|\.\.\.|\n\n", quote) if part.strip()]


def find_phrases(source: Source, answer: Answer) -> list[tuple[str, str]]:
    """Find the source's sentences that the answer relies on, each with the passage around it."""
    if quotes := _CELL_QUOTE.findall(source.text):
        return [phrase for each in dict.fromkeys(quotes) for phrase in split_quote(each)]
    sentences = [s.words for s in find_statements(answer) if source in s.cited]
    claims = [c.text for c in answer.checks if c.source == source and c.kind != "citation"]
    passages = source.text.split("\n\n…\n\n")
    found = []
    for words in dict.fromkeys(sentences or claims or [""]):
        best = find_closest_sentence(words, source.text).strip("… \n")
        found.append((best, next((each for each in passages if best in each), best)))
    return found


@lru_cache(maxsize=64)
def _render_cached(path: Path, stamp: str, page: int, phrases: tuple[tuple[str, str], ...]) -> str:
    """`stamp` is only part of the cache's key, so that a changed file is rendered again."""
    from research_assistant.documents.pdf.highlights import render_highlights

    with suppress(DocumentError):
        if png := render_highlights(load(path), page, phrases):
            return to_data_uri("image/png", png)
    return ""
