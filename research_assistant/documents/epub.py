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
from research_assistant.documents.html import whole_html
from research_assistant.documents.identity import identified
from research_assistant.documents.notation.elements import attribute, parse, words
from research_assistant.documents.notation.marks import unread
from research_assistant.errors import DocumentError

_STYLE_SHEET = re.compile(r"""(?:href=|@import\s+(?:url\()?)["']?([^"'<>\s]+\.css)""")
# A link to another chapter leads nowhere once the book is one text.
_INNER_LINK = re.compile(r"""(<a\s[^<>]*?\bhref=["'])(?!https?:|mailto:)""")


def read_epub(content: Content) -> Document:
    with zipfile.ZipFile(BytesIO(content.data)) as archive:
        container = parse(archive.read("META-INF/container.xml"))
        home = container.find(".//{*}rootfile").get("full-path")
        package = parse(archive.read(home))
        items = {each.get("id"): each for each in package.iterfind(".//{*}item")}
        spine = (items[each.get("idref")] for each in package.iterfind(".//{*}itemref"))
        chapters = list(dict.fromkeys(_path(home, each.get("href")) for each in spine))
        if _encrypted(archive).intersection(chapters):
            raise DocumentError("it is encrypted with DRM; get a copy without it")
        text = "\n\n".join(filter(None, _texts(archive, chapters)))
    dates = [
        words(each)
        for each in package.iterfind(".//{*}date")
        if "publication" in attribute(each, "event", "publication")
    ]
    return identified(
        Document("", (Page(None, text),)),
        title=words(package.find(".//{*}title")),
        authors=[words(e) for e in package.iterfind(".//{*}creator") if _is_author(e, package)],
        date=dates[0] if dates else "",
        identifiers=map(words, package.iterfind(".//{*}identifier")),
    )


def _texts(archive: zipfile.ZipFile, chapters: list[str]) -> list[str]:
    names = set(archive.namelist())

    @cache
    def style_sheet(path: str) -> str:
        return decode(archive.read(path)) if path in names else ""

    texts = []
    for path in chapters:
        if path not in names or path.lower().endswith((".svg", ".jpg", ".jpeg", ".png", ".gif")):
            texts.append(unread(f"chapter {path}"))
            continue
        markup = decode(archive.read(path))
        sheets = dict.fromkeys(_path(path, link) for link in _STYLE_SHEET.findall(markup))
        texts.append(whole_html(_INNER_LINK.sub(r"\1#", markup), "".join(map(style_sheet, sheets))))
    return texts


def _path(origin: str, link: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(origin), unquote(link)))


def _encrypted(archive: zipfile.ZipFile) -> set[str]:
    """The encrypted parts. Books without DRM often list their fonts here."""
    if "META-INF/encryption.xml" not in archive.namelist():
        return set()
    listing = parse(archive.read("META-INF/encryption.xml"))
    return {unquote(each.get("URI", "")) for each in listing.iter("{*}CipherReference")}


def _is_author(creator: Any, package: Any) -> bool:
    """EPUB 2 gives a creator's role as an attribute, and EPUB 3 in an element of its own."""
    roles = [
        words(meta)
        for meta in package.iterfind(".//{*}meta[@property='role']")
        if meta.get("refines") == f"#{creator.get('id')}"
    ]
    return "aut" in (roles or [attribute(creator, "role", "aut")])
