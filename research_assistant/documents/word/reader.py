"""The reader of Word documents, which takes tracked changes as accepted."""

import re
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any

from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.notation.elements import attribute, child, is_on, name_of, parse
from research_assistant.documents.notation.markdown_tables import Joins, merged_table
from research_assistant.documents.notation.marks import HIDDEN_NOTE, Run, tick_box, unread, written
from research_assistant.documents.notation.omml import read_omml
from research_assistant.documents.notation.symbol_fonts import spelt, symbol_field
from research_assistant.documents.word.styles import Settings, Styles

# `Fallback` repeats a text box for older versions of Word, and `rt` is a reading aid above a word.
_SKIPPED = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "tblPr", "sectPr", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNREAD = {"altChunk": "embedded document", "chart": "chart", "relIds": "diagram"}
_OTHER_PARTS = ("footnotes", "endnotes", "comments", "header", "footer")


def read_word(content: Content) -> Document:
    # python-docx's paragraphs leave out insertions, text boxes and equations; its XML has them.
    from docx.package import Package

    main = Package.open(BytesIO(content.data)).main_document_part

    def parts(kind: str) -> Iterator[Any]:
        for link in main.rels.values():
            if link.reltype.endswith(f"/{kind}") and not link.is_external:
                yield parse(link.target_part.blob)

    reader = _Reader(Styles(next(parts("styles"), None)))
    sections = [reader.text(parse(main.blob)).strip()]
    for kind in _OTHER_PARTS:
        texts = (reader.text(part).strip() for part in parts(kind))
        sections += [f"{kind.capitalize()}:\n{text}" for text in texts if text]
    text = re.sub(r"\n{3,}", "\n\n", "\n\n".join(dict.fromkeys(sections))).strip()
    heading = re.match(r"# (.+)", text)
    note = HIDDEN_NOTE if reader.hid_text else ""
    return Document(heading[1] if heading else "", (Page(None, text),), note)


class _Reader:
    def __init__(self, styles: Styles) -> None:
        self._styles = styles
        self._instruction = ""
        self.hid_text = False

    def text(self, element: Any, style: str = "") -> str:
        return written(run for each in element for run in self._runs(each, style))

    def _runs(self, element: Any, style: str) -> Iterator[Run]:
        """What an element shows. `style` names the style of the paragraph that it is in."""
        name = name_of(element)
        if name in _SKIPPED:
            return
        if name == "r":
            yield from self._run(element, style)
        elif name == "p":
            yield Run(self._paragraph(element))
        elif name == "tbl":
            rows = (self._cells(row) for row in _parts(element, "tr"))
            yield Run(merged_table([cells for cells in rows if cells]) + "\n\n")
        elif name == "oMathPara":
            yield Run("\n".join(map(read_omml, element.iter("{*}oMath"))))
        elif name in ("footnote", "endnote"):
            text = self.text(element).lstrip()
            yield Run(f"[{name[0]}{attribute(element, 'id')}] {text}" if text else "")
        elif name == "sdt" and is_on(child(element, "sdtPr", "showingPlcHdr")):
            yield Run(_ended("[not filled in]", element))
        elif name == "sdt" and (box := child(element, "sdtPr", "checkbox")) is not None:
            yield Run(_ended(tick_box(is_on(child(box, "checked"))), element))
        elif text := _stand_in(element, name):
            yield Run(text)
        else:
            for each in element:
                yield from self._runs(each, style)

    def _paragraph(self, paragraph: Any) -> str:
        style = attribute(child(paragraph, "pPr", "pStyle"), "val")
        text = self.text(paragraph, style)
        if not text.strip():
            return ""
        if heading := re.fullmatch(r"Title|Heading([1-6])", style):
            return f"{'#' * int(heading[1] or 1)} {text}\n\n"
        return f"{'' if child(paragraph, 'pPr', 'numPr') is None else '- '}{text}\n\n"

    def _run(self, run: Any, paragraph_style: str) -> Iterator[Run]:
        style, settings = self._styles.of(run, paragraph_style)
        for element in run:
            name = name_of(element)
            if name in ("t", "sym", "fldChar", "instrText") or name in _CHARACTERS:
                text = self._characters(element, name, settings)
                self.hid_text |= style.hidden and bool(text.strip())
                yield Run(text, style)
            elif name != "rPr":
                # Word lowers a picture or an equation to line it up, which means nothing.
                level = replace(style, shift="")
                for inner in self._runs(element, paragraph_style):
                    yield Run(inner.text, inner.style if name == "ruby" else level)

    def _characters(self, element: Any, name: str, settings: Settings) -> str:
        if name == "t":
            narrow = settings.get("ascii", "")
            wide: Any = settings.get("hAnsi", narrow)
            pieces = re.findall(r"[\0-\x7f]+|[^\0-\x7f]+", element.text or "")
            return "".join(spelt(each, narrow if each.isascii() else wide) for each in pieces)
        if name == "sym":
            font = attribute(element, "font") or settings.get("ascii", "")
            return spelt(chr(int(attribute(element, "char"), 16)), font)
        if name == "instrText":
            self._instruction += element.text or ""
            return ""
        if name == "fldChar":
            instruction, self._instruction = self._instruction, ""
            ended = attribute(element, "fldCharType") == "end"
            return _form_field(child(element, "ffData")) + (_field(instruction) if ended else "")
        return _CHARACTERS[name]

    def _cells(self, row: Any) -> list[str | Joins]:
        """One entry for each column, so that a merged cell does not shift those after it."""
        if child(row, "trPr", "del") is not None:
            return []
        cells: list[str | Joins] = [""] * _columns(child(row, "trPr", "gridBefore"), 0)
        for cell in _parts(row, "tc"):
            text = self.text(cell)
            if not text.strip() and _continues(cell, "vMerge"):
                cells.append(Joins.ABOVE)
            else:
                cells.append(
                    Joins.LEFT if not text.strip() and _continues(cell, "hMerge") else text
                )
            cells += [Joins.LEFT] * (_columns(child(cell, "tcPr", "gridSpan"), 1) - 1)
        return cells


def _stand_in(element: Any, name: str) -> str:
    """The text for an element that has none of its own; empty for any other."""
    match name:
        case "oMath":
            return read_omml(element)
        case "footnoteReference" | "endnoteReference":
            return f"[{name[0]}{attribute(element, 'id')}]"
        case "symEx":
            return chr(int(attribute(element, "char"), 16))
        case "fldSimple" if element.find(".//{*}t") is None and element.find(".//{*}sym") is None:
            return _field(attribute(element, "instr"))
        case "object":
            program = attribute(child(element, "OLEObject"), "ProgID")
            return unread("equation" if re.search("Equation|Math", program) else "embedded object")
        case "inline" if element.find(".//{*}pic") is not None:
            # Among words, a picture may be a symbol or an equation.
            among_words = child(next(element.iterancestors("{*}p"), None), "r", "t") is not None
            return unread("picture") if among_words else ""
    return unread(_UNREAD[name]) if name in _UNREAD else ""


def _field(instruction: str) -> str:
    """What a field shows that Word draws afresh, saving no result."""
    if re.match(r"\s*EQ\s", instruction, re.IGNORECASE):
        return f"[equation: {instruction.strip()}]"
    return symbol_field(instruction)


def _form_field(field: Any) -> str:
    """The state of a tick box or drop-down list of the kind that Word calls legacy."""
    if (box := child(field, "checkBox")) is not None:
        state = child(box, "checked")
        return tick_box(is_on(child(box, "default") if state is None else state))
    if (menu := child(field, "ddList")) is not None:
        default = attribute(child(menu, "default"), "val", "0")
        chosen = int(attribute(child(menu, "result"), "val", default))
        entries = menu.findall("{*}listEntry")[chosen : chosen + 1]
        return "".join(attribute(each, "val") for each in entries)
    return ""


def _ended(text: str, control: Any) -> str:
    return text if control.find(".//{*}p") is None else f"{text}\n\n"


def _continues(cell: Any, direction: str) -> bool:
    merge = child(cell, "tcPr", direction)
    return merge is not None and attribute(merge, "val") != "restart"


def _columns(setting: Any, default: int) -> int:
    return min(int(attribute(setting, "val") or default), 63)  # Word's own limit.


def _parts(element: Any, name: str) -> Iterator[Any]:
    for each in element:
        if name_of(each) == name:
            yield each
        elif name_of(each) not in _SKIPPED:
            yield from _parts(each, name)
