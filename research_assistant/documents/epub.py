"""The reader of EPUB books: the chapters in reading order, with the book's own metadata."""

import posixpath
import re
import zipfile
from functools import cache
from io import BytesIO
from typing import Any
from urllib.parse import unquote

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.html.reader import convert_html
from research_assistant.documents.identity import add_metadata
from research_assistant.documents.notation.elements import attribute, get_text, parse
from research_assistant.documents.notation.marks import mark_unread
from research_assistant.errors import DocumentError

_STYLE_SHEET = re.compile(r"""(?:href=|@import\s+(?:url\()?)["']?([^"'<>\s]+\.css)""")
# Links between chapters are dropped, as the book becomes one text.
_INNER_LINK = re.compile(r"""(<a\s[^<>]*?\bhref=["'])(?!https?:|mailto:)""")


def read_epub(content: Content) -> Document:
    with zipfile.ZipFile(BytesIO(content.data)) as archive:
        container = parse(archive.read("META-INF/container.xml"))
        home = container.find(".//{*}rootfile").get("full-path")
        package = parse(archive.read(home))
        items = {each.get("id"): each for each in package.iterfind(".//{*}item")}
        spine = (items[each.get("idref")] for each in package.iterfind(".//{*}itemref"))
        chapters = list(dict.fromkeys(_resolve_link(home, each.get("href")) for each in spine))
        if "META-INF/encryption.xml" in archive.namelist():
            # Books without DRM often list their fonts here, so only a listed chapter counts.
            listed = parse(archive.read("META-INF/encryption.xml")).iter("{*}CipherReference")
            if any(unquote(each.get("URI", "")) in chapters for each in listed):
                raise DocumentError("it is encrypted with DRM; get a copy without it")
        text = "\n\n".join(filter(None, _read_chapters(archive, chapters)))
    dates = [
        get_text(each)
        for each in package.iterfind(".//{*}date")
        if "publication" in attribute(each, "event", "publication")
    ]
    return add_metadata(
        Document("", (Page(None, text),)),
        title=get_text(package.find(".//{*}title")),
        authors=[get_text(e) for e in package.iterfind(".//{*}creator") if _is_author(e, package)],
        date=dates[0] if dates else "",
        identifiers=map(get_text, package.iterfind(".//{*}identifier")),
    )


def _read_chapters(archive: zipfile.ZipFile, chapters: list[str]) -> list[str]:
    names = set(archive.namelist())

    @cache
    def read_css(path: str) -> str:
        return decode(archive.read(path)) if path in names else ""

    texts = []
    for path in chapters:
        if path not in names or path.lower().endswith((".svg", ".jpg", ".jpeg", ".png", ".gif")):
            texts.append(mark_unread(f"chapter {path}"))
            continue
        markup = decode(archive.read(path))
        sheets = dict.fromkeys(_resolve_link(path, link) for link in _STYLE_SHEET.findall(markup))
        css = "".join(map(read_css, sheets))
        texts.append(convert_html(_INNER_LINK.sub(r"\1#", markup), css))
    return texts


def _resolve_link(origin: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(origin), unquote(link)))


def _is_author(creator: Any, package: Any) -> bool:
    """EPUB 2 gives a creator's role as an attribute, and EPUB 3 in an element of its own."""
    roles = [
        get_text(meta)
        for meta in package.iterfind(".//{*}meta[@property='role']")
        if meta.get("refines") == f"#{creator.get('id')}"
    ]
    return "aut" in (roles or [attribute(creator, "role", "aut")])
