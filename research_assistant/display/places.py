"""From a claim to its place: a link to the file and page, and a picture of the words there."""

import base64
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from research_assistant.documents.reader import load
from research_assistant.errors import DocumentError
from research_assistant.evidence.statements import closest_sentence, statements_of
from research_assistant.library.cache import stamp_of
from research_assistant.results import Answer, Origin, Source
from research_assistant.workspace import UserFiles, Workspace

_MOST_PHRASES = 6


def locate(name: str, origin: Origin) -> Path | None:
    """Where a source's file is now, if the tools may still see it."""
    roots = (Workspace(Path(root)) for root in (origin.inputs, origin.workspace) if root)
    return UserFiles(tuple(roots)).locate(name)


def link_to(path: Path, page: int | None, base: Path | None) -> str:
    """A link to a file. Jupyter follows one that is relative to the notebook, and no other."""
    relative = base and path.is_relative_to(base)
    address = f"./{quote(os.fsencode(path.relative_to(str(base))))}" if relative else path.as_uri()
    return f"{address}#page={page}" if page else address


def picture_of(path: Path | None, page: int | None, phrases: Sequence[tuple[str, str]]) -> str:
    """A data URI of the part of a PDF's page that has the phrases; empty if there is none."""
    if not (path and page and path.suffix.lower() == ".pdf"):
        return ""
    return _picture(path, stamp_of(path), page, tuple(phrases[:_MOST_PHRASES]))


def phrases_in(source: Source, answer: Answer) -> list[tuple[str, str]]:
    """The source's sentences that the answer rests on, or else its start."""
    said = [s.words for s in statements_of(answer) if source in s.cited]
    said = said or [c.text for c in answer.checks if c.source == source and c.kind != "citation"]
    passages = source.text.split("\n\n…\n\n")
    found = []
    for words in dict.fromkeys(said or [""]):
        best = closest_sentence(words, source.text).strip("… \n")
        found.append((best, next((each for each in passages if best in each), best)))
    return found


def parts_of(quotation: str) -> list[tuple[str, str]]:
    """A quotation's parts between its ellipses."""
    return [(part, part) for part in re.split(r"…|\.\.\.", quotation)]


@lru_cache(maxsize=64)
def _picture(path: Path, stamp: str, page: int, phrases: tuple[tuple[str, str], ...]) -> str:
    from research_assistant.documents.pdf.highlights import highlighted_part

    with suppress(DocumentError):
        if png := highlighted_part(load(path), page, phrases):
            return f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return ""
