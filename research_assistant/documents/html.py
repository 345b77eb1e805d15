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
from research_assistant.errors import DocumentError

# Below this length trafilatura gives up on structure, and may return a page's text run together.
_SHORT_TEXT = 300
_HEAD_TAGS = {"title", "meta", "link", "base", "script", "style", "noscript", "template"}
_NEVER_TEXT = "//head|//script|//style|//noscript|//template|//svg|//img"
_SURROUNDINGS = "//nav|//body/footer|//aside"

logging.getLogger("trafilatura").addHandler(logging.NullHandler())
logging.getLogger("trafilatura").propagate = False


def read_html(content: Content) -> Document:
    tree = _parse(content)
    if tree is None:
        return Document("", (Page(None, ""),))
    title = " ".join((tree.xpath("string(//head/title)") or tree.xpath("string(//h1)")).split())
    _close_head(tree)
    _mark_exponents(tree)
    _complete_links(tree, content.url)
    text = _main_text(tree)
    if len(text) < _SHORT_TEXT:
        text = _whole_text(tree) or text
    return Document(title, (Page(None, text),))


def _parse(content: Content) -> Any:
    from lxml import etree, html

    text = decode(content.data, content.charset)
    # lxml parses control characters, but refuses them when text is moved.
    text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", text)
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    try:
        return html.document_fromstring(text.encode(errors="replace"), parser)
    except etree.ParserError:
        return None


def _close_head(tree: Any) -> None:
    """Move to the body the HTML5 elements that libxml2 leaves in a head with no `</head>`."""
    strays = [each for each in tree.xpath("head/*") if each.tag not in _HEAD_TAGS]
    if strays and tree.find("body") is None:
        tree.append(tree.makeelement("body"))
    for stray in reversed(strays):
        tree.find("body").insert(0, stray)


def _mark_exponents(tree: Any) -> None:
    """Write 10<sup>3</sup> as 10^3, which would otherwise read as 103."""
    for element in reversed(tree.xpath("//sup|//sub")):
        text = element.text_content().strip()
        if text and not text.startswith("["):
            sign = "^" if element.tag == "sup" else "_"
            simple = re.fullmatch(r"[-−+]?[\w.]+", text)
            tail = element.tail
            element.clear()
            element.text, element.tail = sign + (text if simple else f"({text})"), tail
        element.drop_tag()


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
def _trafilatura() -> Any:
    with warnings.catch_warnings():
        # It imports urllib3's SOCKS support, which warns when PySocks is absent.
        warnings.filterwarnings("ignore", message="SOCKS support")
        import trafilatura
    return trafilatura


def _main_text(tree: Any) -> str:
    text = _trafilatura().extract(
        deepcopy(tree), output_format="markdown", include_links=True, include_comments=False
    )
    return (text or "").strip()


def _whole_text(tree: Any) -> str:
    from lxml import html
    from markdownify import markdownify

    for element in tree.xpath(f"{_NEVER_TEXT}|{_SURROUNDINGS}"):
        element.drop_tree()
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
