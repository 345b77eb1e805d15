"""The reader of Word documents, which takes tracked changes as accepted."""

import re
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import Any

from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.notation import marks
from research_assistant.documents.notation.elements import attribute, child, is_on, name_of, parse
from research_assistant.documents.notation.list_numbers import BULLET
from research_assistant.documents.notation.markdown_tables import Joins, write_merged
from research_assistant.documents.notation.marks import Run, mark_tick, mark_unread
from research_assistant.documents.notation.omml import read_omml
from research_assistant.documents.notation.symbol_fonts import decode_symbols, read_symbol_field
from research_assistant.documents.pictures import (
    is_large,
    locate_office_picture,
    name_pictures,
    write_placeholder,
)
from research_assistant.documents.word.numbering import Numbering
from research_assistant.documents.word.styles import Settings, Styles

# `Fallback` repeats a text box for older versions of Word, and `rt` is ruby text above a word.
_SKIPPED = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "tblPr", "sectPr", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNREAD = {"altChunk": "embedded document", "chart": "chart", "relIds": "diagram"}
_OTHER_PARTS = ("footnotes", "endnotes", "comments", "header", "footer")
_EMU_PER_POINT = 12_700


def read_word(content: Content) -> Document:
    # python-docx's paragraphs leave out insertions, text boxes and equations; its XML has them.
    from docx.package import Package

    main = Package.open(BytesIO(content.data)).main_document_part

    def read_parts(kind: str) -> Iterator[Any]:
        for link in main.rels.values():
            if link.reltype.endswith(f"/{kind}") and not link.is_external:
                yield parse(link.target_part.blob)

    styles = Styles(next(read_parts("styles"), None))
    reader = _Reader(styles, Numbering(next(read_parts("numbering"), None), styles))
    reader.main = main
    sections = [reader.read_text(parse(main.blob)).strip()]
    reader.main = None
    for kind in _OTHER_PARTS:
        texts = (reader.read_text(part).strip() for part in read_parts(kind))
        sections += [f"{kind.capitalize()}:\n{text}" for text in texts if text]
    text = re.sub(r"\n{3,}", "\n\n", "\n\n".join(dict.fromkeys(sections))).strip()
    heading = re.match(r"# (.+)", text)
    note = marks.HIDDEN_NOTE if reader.hid_text else ""
    return name_pictures(Document(heading[1] if heading else "", (Page(None, text),), note))


class _Reader:
    def __init__(self, styles: Styles, numbering: Numbering) -> None:
        self._styles, self._numbering = styles, numbering
        self._commented: dict[str, list[Run]] = {}
        self._open_comments: set[str] = set()
        self._instruction = ""
        self.hid_text = False
        self.main: Any = None
        """The main part, while that is read. The pictures of headers and footers are logos."""

    def read_text(self, element: Any, style: str = "") -> str:
        return marks.render_runs(run for each in element for run in self._read_runs(each, style))

    def _read_runs(self, element: Any, style: str) -> Iterator[Run]:
        """What an element shows. `style` names the style of the paragraph that it is in."""
        name = name_of(element)
        if name in _SKIPPED:
            return
        if name == "r":
            yield from self._read_run(element, style)
        elif name == "p":
            yield Run(self._read_paragraph(element))
        elif name == "tbl":
            rows = (self._read_cells(row) for row in _find_parts(element, "tr"))
            yield Run(write_merged([cells for cells in rows if cells]) + "\n\n")
        elif name == "oMathPara":
            yield Run("\n".join(map(read_omml, element.iter("{*}oMath"))))
        elif name in ("footnote", "endnote", "comment"):
            key, text = attribute(element, "id"), self.read_text(element).lstrip()
            about = self._commented.get(key, ()) if name == "comment" else ()
            yield Run(f"[{name[0]}{key}] {marks.quote_commented(about)}{text}" if text else "")
        elif name == "commentRangeStart":
            self._open_comments.add(attribute(element, "id"))
        elif name == "commentRangeEnd":
            self._open_comments.discard(attribute(element, "id"))
        elif name == "sdt" and is_on(child(element, "sdtPr", "showingPlcHdr")):
            yield Run(_end_control("[not filled in]", element))
        elif name == "sdt" and (box := child(element, "sdtPr", "checkbox")) is not None:
            yield Run(_end_control(mark_tick(is_on(child(box, "checked"))), element))
        elif name == "pic" and self.main is not None and _is_figure(element):
            yield Run(write_placeholder(locate_office_picture(element, self.main)))
        elif text := _render_special(element, name):
            yield Run(text)
        else:
            for each in element:
                yield from self._read_runs(each, style)

    def _read_paragraph(self, paragraph: Any) -> str:
        style = attribute(child(paragraph, "pPr", "pStyle"), "val")
        label = self._numbering.label_paragraph(child(paragraph, "pPr"), style)
        text = self.read_text(paragraph, style)
        self._add_to_comments(Run(" "))
        if not text.strip():
            # A table's rows are often numbered by paragraphs with nothing else in them.
            return f"{label}\n\n" if label.strip(BULLET) else ""
        text = f"{label} {text}" if label else text
        if heading := re.fullmatch(r"Title|Heading([1-6])", style):
            return f"{'#' * int(heading[1] or 1)} {text}\n\n"
        return f"{text}\n\n"

    def _add_to_comments(self, run: Run) -> None:
        for key in self._open_comments:
            self._commented.setdefault(key, []).append(run)

    def _read_run(self, run: Any, paragraph_style: str) -> Iterator[Run]:
        style, settings = self._styles.resolve(run, paragraph_style)
        for element in run:
            name = name_of(element)
            if name in ("t", "sym", "fldChar", "instrText") or name in _CHARACTERS:
                text = self._read_characters(element, name, settings)
                self.hid_text |= style.hidden and bool(text.strip())
                self._add_to_comments(Run(text, style))
                yield Run(text, style)
            elif name != "rPr":
                # Word lowers a picture or an equation only to align it, so it is no subscript.
                level = replace(style, shift="")
                for inner in self._read_runs(element, paragraph_style):
                    yield Run(inner.text, inner.style if name == "ruby" else level)

    def _read_characters(self, element: Any, name: str, settings: Settings) -> str:
        if name == "t":
            narrow = settings.get("ascii", "")
            wide: Any = settings.get("hAnsi", narrow)
            pieces = re.findall(r"[\0-\x7f]+|[^\0-\x7f]+", element.text or "")
            return "".join(decode_symbols(s, narrow if s.isascii() else wide) for s in pieces)
        if name == "sym":
            font = attribute(element, "font") or settings.get("ascii", "")
            return decode_symbols(chr(int(attribute(element, "char"), 16)), font)
        if name == "instrText":
            self._instruction += element.text or ""
            return ""
        if name == "fldChar":
            instruction, self._instruction = self._instruction, ""
            field = _read_field(instruction) if attribute(element, "fldCharType") == "end" else ""
            return _read_form_field(child(element, "ffData")) + field
        return _CHARACTERS[name]

    def _read_cells(self, row: Any) -> list[str | Joins]:
        """One entry for each column, so that a merged cell does not shift those after it."""
        if child(row, "trPr", "del") is not None:
            return []
        cells: list[str | Joins] = [""] * _count_columns(child(row, "trPr", "gridBefore"), 0)
        for cell in _find_parts(row, "tc"):
            text = self.read_text(cell)
            if not text.strip() and _is_merged(cell, "vMerge"):
                cells.append(Joins.ABOVE)
            elif not text.strip() and _is_merged(cell, "hMerge"):
                cells.append(Joins.LEFT)
            else:
                cells.append(text)
            cells += [Joins.LEFT] * (_count_columns(child(cell, "tcPr", "gridSpan"), 1) - 1)
        return cells


def _render_special(element: Any, name: str) -> str:
    """The text to put in place of an equation, reference, field or object; else empty."""
    match name:
        case "oMath":
            return read_omml(element)
        case "footnoteReference" | "endnoteReference" | "commentReference":
            return f"[{name[0]}{attribute(element, 'id')}]"
        case "symEx":
            return chr(int(attribute(element, "char"), 16))
        case "fldSimple" if element.find(".//{*}t") is None and element.find(".//{*}sym") is None:
            return _read_field(attribute(element, "instr"))
        case "object":
            program = attribute(child(element, "OLEObject"), "ProgID")
            is_equation = re.search("Equation|Math", program)
            return mark_unread("equation" if is_equation else "embedded object")
        case "inline" if not all(map(_is_figure, element.iter("{*}pic"))):
            # Among words, a picture may be a symbol or an equation.
            among_words = child(next(element.iterancestors("{*}p"), None), "r", "t") is not None
            return mark_unread("picture") if among_words else ""
    return mark_unread(_UNREAD[name]) if name in _UNREAD else ""


def _is_figure(picture: Any) -> bool:
    size = child(picture, "spPr", "xfrm", "ext")
    return is_large(*(float(attribute(size, side, "0")) / _EMU_PER_POINT for side in ("cx", "cy")))


def _read_field(instruction: str) -> str:
    """The text of a field that Word renders without saving a result: an equation or a symbol."""
    if re.match(r"\s*EQ\s", instruction, re.IGNORECASE):
        return f"[equation: {instruction.strip()}]"
    return read_symbol_field(instruction)


def _read_form_field(field: Any) -> str:
    """The state of a tick box or drop-down list of the kind that Word calls legacy."""
    if (box := child(field, "checkBox")) is not None:
        state = child(box, "checked")
        return mark_tick(is_on(child(box, "default") if state is None else state))
    if (menu := child(field, "ddList")) is not None:
        default = attribute(child(menu, "default"), "val", "0")
        chosen = int(attribute(child(menu, "result"), "val", default))
        entries = menu.findall("{*}listEntry")[chosen : chosen + 1]
        return "".join(attribute(each, "val") for each in entries)
    return ""


def _end_control(text: str, control: Any) -> str:
    return text if control.find(".//{*}p") is None else f"{text}\n\n"


def _is_merged(cell: Any, direction: str) -> bool:
    merge = child(cell, "tcPr", direction)
    return merge is not None and attribute(merge, "val") != "restart"


def _count_columns(setting: Any, default: int) -> int:
    return min(int(attribute(setting, "val") or default), 63)  # Word's own limit.


def _find_parts(element: Any, name: str) -> Iterator[Any]:
    for each in element:
        if name_of(each) == name:
            yield each
        elif name_of(each) not in _SKIPPED:
            yield from _find_parts(each, name)
