"""The reader of HTML pages: the main text, as Markdown with its tables and links."""

import logging
import re
import warnings
from contextlib import suppress
from copy import deepcopy
from functools import cache
from typing import Any
from urllib.parse import urljoin

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.html.editing import finish_text, write_answers
from research_assistant.documents.html.inline import mark_inline
from research_assistant.documents.html.tables import expand_spans
from research_assistant.documents.identity import add_metadata
from research_assistant.errors import DocumentError

# Below this length trafilatura gives up on structure, and may return a page's text run together.
_SHORT_TEXT = 300
_HEAD_TAGS = {"title", "meta", "link", "base", "script", "style", "noscript", "template"}
_NEVER_TEXT = "//head|//script|//style|//noscript|//template|//svg|//img"
_SURROUNDINGS = "//nav|//body/footer|//aside"
_SELF_CLOSED = re.compile(r"<(title|script|style|textarea|iframe)\b([^<>]*)/>")

logging.getLogger("trafilatura").addHandler(logging.NullHandler())
logging.getLogger("trafilatura").propagate = False


def read_html(content: Content) -> Document:
    # As in a browser, a stray byte costs one character: the reader cannot mend another's page.
    markup = decode(content.data, content.charset, find_label(content.data), errors="replace")
    tree = _parse(markup)
    if tree is None:
        return Document("", (Page(None, ""),))
    tags = _read_citation_tags(tree)
    _prepare(tree, content.url)
    title = tree.xpath("string(//head/title)") or finish_text(tree.xpath("string(//h1)"))
    text = _extract_main_text(tree)
    if len(text) < _SHORT_TEXT:
        text = _to_markdown(tree, f"{_NEVER_TEXT}|{_SURROUNDINGS}") or text

    def get_first(*names: str) -> str:
        return next((value for name in names for value in tags.get(name, ())), "")

    note = "Characters that could not be decoded are shown as \ufffd." if "\ufffd" in text else ""
    return add_metadata(
        Document(" ".join(title.split()), (Page(None, finish_text(text)),), note),
        title=get_first("title"),
        authors=tags.get("author") or get_first("authors").split(";"),
        date=get_first("publication_date", "date", "year", "cover_date", "online_date"),
        venue=get_first("journal_title", "conference_title", "inbook_title"),
        identifiers=tags.get("doi", ()),
    )


def find_label(markup: bytes) -> str | None:
    """The encoding that HTML or XML declares for itself."""
    from bs4.dammit import EncodingDetector

    return EncodingDetector.find_declared_encoding(
        markup, is_html=True, search_entire_document=True
    )


def convert_html(markup: str, css: str = "") -> str:
    """Convert all of a chapter or message to Markdown, without looking for a main text."""
    tree = _parse(markup)
    return "" if tree is None else convert_tree(tree, css)


def convert_tree(tree: Any, css: str = "") -> str:
    _prepare(tree, None, css)
    return finish_text(_to_markdown(tree, _NEVER_TEXT))


def _read_citation_tags(tree: Any) -> dict[str, list[str]]:
    """The `citation_*` tags that publishers write for Google Scholar."""
    tags: dict[str, list[str]] = {}
    for meta in tree.iter("meta"):
        name = (meta.get("name") or meta.get("property") or "").lower()
        if name.startswith("citation_") and (value := meta.get("content", "").strip()):
            # Publishers often leave HTML tags in a title.
            text = _strip_markup(value) if re.search(r"</\w+>", value) else value
            tags.setdefault(name.removeprefix("citation_"), []).append(text)
    return tags


def _strip_markup(markup: str) -> str:
    tree = _parse(f"<p>{markup}</p>")
    mark_inline(tree)
    return finish_text(tree.text_content())


def _prepare(tree: Any, url: str | None, css: str = "") -> None:
    _close_head(tree)
    mark_inline(tree, css)
    write_answers(tree)
    expand_spans(tree)
    _complete_links(tree, url)
    # trafilatura would drop a date from the middle of a sentence.
    for time in tree.xpath("//p//time|//td//time"):
        time.drop_tag()


def _parse(text: str) -> Any:
    from lxml import etree, html

    # XHTML may close any element in its opening tag, which HTML takes as never closed.
    text = _SELF_CLOSED.sub(r"<\1\2></\1>", text)
    # lxml parses control characters, but refuses them when text is moved.
    text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", text)
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    try:
        return html.document_fromstring(text.encode(errors="replace"), parser)
    except etree.ParserError:
        return None


def _close_head(tree: Any) -> None:
    """Move into the body the elements that libxml2 leaves in a head that has no `</head>`."""
    strays = [each for each in tree.xpath("head/*") if each.tag not in _HEAD_TAGS]
    if strays and tree.find("body") is None:
        tree.append(tree.makeelement("body"))
    for stray in reversed(strays):
        tree.find("body").insert(0, stray)


def _complete_links(tree: Any, url: str | None) -> None:
    for link in tree.xpath("//a[@href]"):
        target = link.get("href").strip()
        if target.startswith(("#", "javascript:")):
            link.drop_tag()
            continue
        with suppress(ValueError):
            base = urljoin(url or "", tree.xpath("string(head/base/@href)"))
            link.set("href", urljoin(base, target))


@cache
def _import_trafilatura() -> Any:
    with warnings.catch_warnings():
        # It imports urllib3's SOCKS support, which warns when PySocks is absent.
        warnings.filterwarnings("ignore", message="SOCKS support")
        import trafilatura
    return trafilatura


def _extract_main_text(tree: Any) -> str:
    text = _import_trafilatura().extract(
        deepcopy(tree), output_format="markdown", include_links=True, include_comments=False
    )
    return (text or "").strip()


def _to_markdown(tree: Any, left_out: str) -> str:
    from lxml import html
    from markdownify import markdownify

    for element in tree.xpath(left_out):
        element.drop_tree()
    # markdownify leaves a bar in a cell as it is, which would start another column.
    for text in tree.xpath("(//td|//th)//text()[contains(., '|')]"):
        setattr(text.getparent(), "tail" if text.is_tail else "text", text.replace("|", "\\|"))
    try:
        text = markdownify(
            html.tostring(tree, encoding="unicode"),
            heading_style="ATX",
            escape_underscores=False,
            escape_asterisks=False,
            table_infer_header=True,
        )
    except RecursionError as error:
        raise DocumentError("its HTML is nested too deeply") from error
    return re.sub(r"\n\s*\n", "\n\n", text).strip()
