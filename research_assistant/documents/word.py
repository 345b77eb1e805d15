"""The reader of Word documents, which takes tracked changes as accepted."""

import re
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.office import markdown_table

# `Fallback` repeats a text box for older versions of Word.
_SKIPPED = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "tblPr", "sectPr"}
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_RAISED = {"superscript": "^", "subscript": "_"}
_MATH = {"sup": "^({})", "sub": "_({})", "num": "({})", "den": "/({})", "rad": "√({})"}
_OTHER_PARTS = ("footnotes", "endnotes", "comments", "header", "footer")


def read_word(content: Content) -> Document:
    # python-docx's paragraphs leave out insertions, text boxes and equations; its XML has them.
    from docx.oxml import parse_xml
    from docx.package import Package

    package = Package.open(BytesIO(content.data))
    main = package.main_document_part
    sections = [_text(parse_xml(main.blob)).strip()]
    for kind in _OTHER_PARTS:
        for link in main.rels.values():
            if link.reltype.endswith(f"/{kind}") and not link.is_external:
                text = _text(parse_xml(link.target_part.blob)).strip()
                sections.append(f"{kind.capitalize()}:\n{text}" if text else "")
    text = re.sub(r"\n{3,}", "\n\n", "\n\n".join(dict.fromkeys(sections))).strip()
    heading = re.match(r"# (.+)", text)
    return Document(heading[1] if heading else "", (Page(None, text),))


def _text(element: Any) -> str:
    name = _name(element)
    if name in _SKIPPED:
        return ""
    if name == "t":
        return element.text or ""
    if name == "tbl":
        rows = (_cells(row) for row in _parts(element, "tr"))
        return markdown_table(cells for cells in rows if cells) + "\n\n"
    if name in ("footnoteReference", "endnoteReference"):
        return f"[{name[0]}{_attribute(element, 'id')}]"
    inner = "".join(map(_text, element))
    if not inner.strip():
        return _CHARACTERS.get(name, inner)
    if name == "p":
        return f"{_marker(element)}{inner}\n\n"
    if name == "r":
        return _RAISED.get(_setting(element, "rPr", "vertAlign"), "") + inner
    if name in ("footnote", "endnote"):
        return f"[{name[0]}{_attribute(element, 'id')}] {inner.lstrip()}"
    return _MATH.get(name, "{}").format(inner)


def _cells(row: Any) -> list[str]:
    """One text for each column, so that a merged cell does not shift those after it."""
    if row.find("{*}trPr/{*}del") is not None:
        return []
    cells = [""] * _columns(_setting(row, "trPr", "gridBefore") or "0")
    for cell in _parts(row, "tc"):
        cells += [_text(cell)] + [""] * (_columns(_setting(cell, "tcPr", "gridSpan") or "1") - 1)
    return cells


def _columns(written: str) -> int:
    return min(int(written), 63)  # Word's own limit.


def _parts(element: Any, name: str) -> Iterator[Any]:
    for child in element:
        if _name(child) == name:
            yield child
        elif _name(child) not in _SKIPPED:
            yield from _parts(child, name)


def _marker(paragraph: Any) -> str:
    style = _setting(paragraph, "pPr", "pStyle")
    if heading := re.fullmatch(r"Title|Heading([1-6])", style):
        return "#" * int(heading[1] or 1) + " "
    return "- " if paragraph.find("{*}pPr/{*}numPr") is not None else ""


def _setting(element: Any, group: str, name: str) -> str:
    found = element.find(f"{{*}}{group}/{{*}}{name}")
    return "" if found is None else _attribute(found, "val")


def _attribute(element: Any, name: str) -> str:
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
