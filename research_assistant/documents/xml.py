"""The reader of XML: a JATS article as prose, and any other as saved, with entities decoded."""

import html
import re
from html.entities import html5
from typing import Any

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.html.editing import protect
from research_assistant.documents.html.reader import convert_tree, find_label
from research_assistant.documents.identity import add_metadata
from research_assistant.documents.notation.elements import child, get_text, name_of, parse
from research_assistant.documents.notation.marks import mark_shift, mark_unread, remove_edges
from research_assistant.documents.notation.mathml import read_mathml

_TAGS = {
    **{tag: tag for tag in ("p", "sup", "sub")},
    **{tag: tag for tag in ("table", "thead", "tbody", "tfoot", "tr", "td", "th")},
    **dict.fromkeys(["front", "body", "back", "sec", "abstract", "fig", "caption", "ref"], "div"),
    **dict.fromkeys(["table-wrap", "table-wrap-foot", "fn", "disp-formula", "aff"], "div"),
    **dict.fromkeys(["journal-meta", "contrib-group", "kwd-group", "def-item"], "div"),
    "list": "ul",
    "list-item": "li",
    "strike": "s",
    "break": "br",
    "preformat": "pre",
    "tgroup": "table",
    "row": "tr",
    "entry": "td",
}
# These may occur inside a word. Any other element is a field, and gets a space after it.
_WITHIN_WORDS = {"italic", "bold", "sc", "underline", "overline", "monospace", "roman", "xref"}
_WITHIN_WORDS |= {"named-content", "styled-content", "inline-formula", "alternatives", "sans-serif"}
_READABLE_FIRST = ("math", "table", "tex-math", "textual-form")
_CDATA = r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_REFERENCE = re.compile(rf"{_CDATA}|&(#\d{{1,7}}|#x[\da-fA-F]{{1,6}}|\w+);", re.DOTALL)
_SHIFTED = re.compile(r"<(sup|sub)>([^<>]+)</\1>")


def read_jats(text: str) -> Document | None:
    """The article; None if the text is other XML, several articles, or not well formed."""
    from lxml import etree, html

    if not re.search(r"<(\w+:)?article[\s>]", text[:5000]):
        return None
    try:
        root = parse(text.strip().encode(errors="replace"), "utf-8")
    except etree.XMLSyntaxError:
        return None
    is_one_of_a_set = name_of(root) == "pmc-articleset" and len(root) == 1
    article = root[0] if is_one_of_a_set else root
    is_jats = child(article, "front") is not None or child(article, "body", "*") is not None
    if name_of(article) != "article" or not is_jats:
        return None
    meta = child(article, "front", "article-meta")
    title = _read_title(child(meta, "title-group", "article-title"))
    page = html.document_fromstring("<html><body></body></html>")
    _convert(article, page.find("body"))
    body = re.sub(r"(?<=\S) {2,}", " ", convert_tree(page))
    document = Document(title, (Page(None, f"# {title}\n\n{body}" if title else body),))
    return document if meta is None else _read_metadata(document, meta)


def _read_metadata(document: Document, meta: Any) -> Document:
    people = meta.iterfind("{*}contrib-group/{*}contrib")
    years = [
        get_text(child(date, "year"))
        for date in meta.iterfind("{*}pub-date")
        # An archive's dates of deposit and release can be years after publication.
        if not re.search("pmc|nihms", date.get("pub-type", ""))
    ]
    return add_metadata(
        document,
        authors=[_read_name(each) for each in people if _is_author(each)],
        date=next(filter(None, years), ""),
        venue=get_text(meta.getparent().find("{*}journal-meta//{*}journal-title")),
        identifiers=map(get_text, meta.iterfind("{*}article-id[@pub-id-type='doi']")),
    )


def _is_author(person: Any) -> bool:
    group = person.getparent().get("content-type", "author")
    return person.get("contrib-type", group).startswith("author")


def _read_name(person: Any) -> str:
    if (group := child(person, "collab")) is not None:
        own = (get_text(each) for each in group if name_of(each) in _WITHIN_WORDS - {"xref"})
        return " ".join([group.text or "", *own])
    parts = (person.find(f".//{{*}}{part}") for part in ("given-names", "surname", "suffix"))
    return " ".join(map(get_text, parts)).strip() or get_text(child(person, "string-name"))


def _read_title(element: Any) -> str:
    if element is None:
        return ""
    text = element.text or ""
    for each in element:
        name = name_of(each)
        inner = read_mathml(each) if name == "math" else _read_title(each)
        if name not in ("xref", "fn", "tex-math"):
            text += mark_shift(inner, "^" if name == "sup" else "_" if name == "sub" else "")
        text += each.tail or ""
    return " ".join(remove_edges(text).split())


def _convert(source: Any, parent: Any) -> None:
    """Add an element to the HTML tree."""
    name = name_of(source)
    tag = "h2" if name == "title" else _TAGS.get(name, "span")
    target = parent.makeelement(tag, _read_spans(source))
    parent.append(target)
    target.text, target.tail = source.text, source.tail
    children = list(source)
    if (text := _render_special(source, name)) is not None:
        target.text, children = protect(text), []
    elif name == "alternatives":
        readable = [each for kind in _READABLE_FIRST for each in source if name_of(each) == kind]
        target.text, children = None, (readable or children)[:1]
    for each in children:
        _convert(each, target)
    if name == "alternatives" and children:
        target[0].tail = None
    is_field = tag == "span" and name not in _WITHIN_WORDS and text is None
    if is_field and not source.tail and source.getnext() is not None:
        target.tail = " "


def _read_spans(cell: Any) -> dict[str, str]:
    """A cell's `rowspan` and `colspan`, which a table in the CALS model gives in its own way."""
    spans = {key: value for key, value in cell.items() if key in ("rowspan", "colspan")}
    if (more := cell.get("morerows", "")).isdecimal():
        spans["rowspan"] = str(int(more) + 1)
    if (first := cell.get("namest")) and (last := cell.get("nameend")):
        columns = cell.xpath("ancestor::*[local-name() = 'tgroup'][1]/*/@colname")
        if first in columns and last in columns:
            spans["colspan"] = str(columns.index(last) - columns.index(first) + 1)
    return spans


def _render_special(source: Any, name: str) -> str | None:
    """The text to put in place of an equation, picture or citation; None for prose."""
    parent = name_of(source.getparent()) if source.getparent() is not None else ""
    if name == "math":
        return read_mathml(source)
    if name == "tex-math":
        tex = "".join(source.itertext())
        return tex.rpartition(r"\begin{document}")[2].partition(r"\end{document}")[0].strip()
    if name == "inline-graphic" or (name == "graphic" and parent in ("disp-formula", "table-wrap")):
        return mark_unread("picture") if child(source.getparent(), "table") is None else ""
    if not isinstance(source.tag, str):
        return source.text  # An entity that only the article's DTD defines.
    if name == "xref" and parent != "sup" and not len(source) and _is_after_word(source):
        return f"[{source.text}]" if source.text else ""
    return None


def _is_after_word(element: Any) -> bool:
    """Whether a citation touches the word before it, and so is printed as a superscript."""
    previous = element.getprevious()
    before = element.getparent().text if previous is None else previous.tail or get_text(previous)
    return bool(re.search(r"[\w.%]$", (before or "")[-1:]))


def read_xml(content: Content) -> Document:
    text = decode(content.data, content.charset, find_label(content.data))
    text = _REFERENCE.sub(_decode_reference, text)
    if article := read_jats(text):
        return article
    text = _SHIFTED.sub(lambda found: mark_shift(found[2], "^" if found[1] == "sup" else "_"), text)
    return Document("", (Page(None, remove_edges(text)),))


def _decode_reference(reference: re.Match[str]) -> str:
    """Decode a character reference, unless XML needs it escaped."""
    name = reference[1]
    if not name:
        return reference[0]
    letters = html.unescape(reference[0]) if name.startswith("#") else html5.get(f"{name};", "")
    return html.escape(letters) if letters and letters not in "\"'" else reference[0]
