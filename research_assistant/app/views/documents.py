"""A document's page, large enough to read, with some words highlighted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from flask import Blueprint, Response, render_template, request
from markupsafe import Markup

from research_assistant.app.web import send_download, site
from research_assistant.display.html_templates import escape_html
from research_assistant.display.places import locate, split_quote
from research_assistant.display.translation import translate
from research_assistant.documents import Document
from research_assistant.documents.identity import fold_text
from research_assistant.documents.pdf.highlights import Box, find_highlights
from research_assistant.documents.reader import load
from research_assistant.documents.rendering import is_image, render_picture
from research_assistant.errors import DocumentError
from research_assistant.library.items import read_record
from research_assistant.library.terms import find_matches
from research_assistant.results import Origin, split_item_name

pages = Blueprint("document", __name__, url_prefix="/document")

Phrases = Sequence[tuple[str, str]]
"""Words to highlight, each with the text around it, which tells its occurrences apart."""

_LONGEST_SIDE = 2000
_CONTEXT_CHARS = 30_000


@dataclass(frozen=True)
class DocumentView:
    """One page of a document: a picture with boxes over it, or else text with marks in it."""

    name: str
    number: int = 1
    pages: int = 1
    picture: str = ""
    boxes: Sequence[Box] = ()
    text: str = ""
    """As HTML."""
    is_cut: bool = False
    is_missed: bool = False
    """Whether words that should be on this page were not found there."""
    problem: str = ""


@pages.get("")
def show() -> str | Response:
    """The workspace's `file`, open at page `at`, with the `quote` highlighted."""
    name, origin = request.args["file"], Origin(workspace=str(site.settings.workspace or ""))
    path = locate(name, origin)
    if path and path.is_file() and "download" in request.args:
        return send_download(path, path.name)
    phrases = split_quote(request.args.get("quote", ""))
    view = view_document(path, name, request.args.get("at", None, int), phrases)
    return render_template("document.html", view=view)


def view_document(path: Path | None, name: str, at: int | None, phrases: Phrases) -> DocumentView:
    """The page that has the phrases, unless the address has turned to another `page`."""
    if not (path and path.is_file()):
        return DocumentView(name, problem=translate("“{name}” is no longer there.", name=name))
    number = max(1, request.args.get("page", at or 1, int))
    phrases = phrases if number == (at or 1) else ()
    try:
        if path.suffix.lower() == ".pdf" or is_image(path.name):
            return _view_picture(path, name, number, phrases)
        if split_item_name(name)[1]:
            return _view_text(read_record(path, name), name, number, phrases)
        document = site.resources.documents(site.settings).read(path)
        return _view_text(document, name, number, phrases)
    except DocumentError as error:
        return DocumentView(name, problem=site.explain(error))


@pages.app_template_filter()
def mark_words(text: str, words: Sequence[str]) -> Markup:
    """A text as HTML, with these words highlighted, whatever their endings."""
    return _mark_spans(text, find_matches(text, words))


def _mark_spans(text: str, spans: Sequence[tuple[int, int]]) -> Markup:
    """A text as HTML, with these stretches of it highlighted."""
    html, last = Markup(), 0
    for start, end in sorted(spans):
        if end > (start := max(start, last)):
            marked = Markup('<mark class="found">{}</mark>').format(escape_html(text[start:end]))
            html, last = html + escape_html(text[last:start]) + marked, end
    return html + escape_html(text[last:])


def _view_picture(path: Path, name: str, number: int, phrases: Phrases) -> DocumentView:
    picture = render_picture(data := load(path), name, number, _LONGEST_SIDE)
    boxes = find_highlights(data, number, phrases) if phrases and not is_image(path.name) else []
    view = DocumentView(name, number, picture.pages, picture.uri, boxes)
    return replace(view, is_missed=bool(phrases and not boxes))


def _view_text(document: Document, name: str, number: int, phrases: Phrases) -> DocumentView:
    number = min(number, len(document.pages))
    text = document.pages[number - 1].text if number else ""
    spans = _find_spans(text, phrases)
    first = min(spans)[0] if spans else 0
    start, end = max(0, first - _CONTEXT_CHARS), first + _CONTEXT_CHARS
    html = _mark_spans(text[start:end], [(a - start, b - start) for a, b in spans if b <= end])
    view = DocumentView(name, number, len(document.pages), text=html)
    return replace(view, is_cut=start > 0 or end < len(text), is_missed=bool(phrases and not spans))


def _find_spans(text: str, phrases: Phrases) -> list[tuple[int, int]]:
    """Where the phrases' letters and digits are, whatever lies between them."""
    spans = []
    for phrase, around in phrases:
        if letters := [re.escape(each) for each in phrase if fold_text(each)]:
            pattern = re.compile(r"[\W_]*".join(letters), re.IGNORECASE)
            if found := pattern.search(text, max(0, text.find(around))):
                spans.append(found.span())
    return spans
