"""The readers of OpenDocument text and spreadsheets, as LibreOffice writes them."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from io import BytesIO
from typing import Any

from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.excel.cells import MAX_CELLS
from research_assistant.documents.excel.reader import MERGED_NOTE, make_sheet_page
from research_assistant.documents.notation import marks
from research_assistant.documents.notation.elements import (
    attribute,
    child,
    get_text,
    name_of,
    parse,
)
from research_assistant.documents.notation.list_numbers import BULLET
from research_assistant.documents.notation.markdown_tables import Merge, repeat_merged, write_table
from research_assistant.documents.notation.marks import PLAIN, Run, Style
from research_assistant.documents.notation.mathml import read_mathml
from research_assistant.documents.notation.number_formats import format_plain
from research_assistant.documents.office import ENCRYPTED
from research_assistant.documents.opendocument_lists import label_paragraphs
from research_assistant.errors import DocumentError

# Tracked deletions are kept in `tracked-changes`, so leaving that out accepts them.
_SKIPPED = {"tracked-changes", "forms", "desc", "image", "ruby-text", "binary-data", "creator"}
_CHARACTERS = {"tab": "\t", "line-break": "\n"}
_ROW_GROUPS = ("table-header-rows", "table-rows", "table-row-group")


def read_odt(content: Content) -> Document:
    reader = _Reader(content.data)
    reader.labels = label_paragraphs(reader.body, [reader.shared, reader.body.getparent()])
    sections = [reader.read_text(reader.body)]
    for kind in ("header", "footer"):
        parts = reader.shared.iterfind("{*}master-styles/*/*")
        texts = [reader.read_text(each).strip() for each in parts if name_of(each).startswith(kind)]
        sections += [f"{kind.capitalize()}:\n{text}" for text in dict.fromkeys(texts) if text]
    text = re.sub(r"\n{3,}", "\n\n", "\n\n".join([*sections, *reader.notes])).strip()
    heading = re.match(r"# (.+)", text)
    note = marks.HIDDEN_NOTE if reader.hid_text else ""
    return Document(heading[1] if heading else "", (Page(None, text),), note)


def read_ods(content: Content) -> Document:
    # calamine would give 0.004 for 0.4%, and 106 for 10 with a raised 6.
    reader = _Reader(content.data)
    for comment in reader.body.findall(".//{*}annotation"):
        comment.getparent().remove(comment)
    sheets = reader.body.iterfind("*/{*}table")
    pages = tuple(make_sheet_page(attribute(s, "name"), reader.read_rows(s)) for s in sheets)
    return Document("", pages, MERGED_NOTE if reader.repeated_cells else "")


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(BytesIO(data))
        if self._parse_part("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
            raise DocumentError(ENCRYPTED)
        content = parse(self._archive.read("content.xml"))
        self.body, self.shared = child(content, "body"), self._parse_part("styles.xml")
        self.notes: list[str] = []
        self.labels: dict[Any, str] = {}
        self._open_comments: dict[str, tuple[int, list[Run]]] = {}
        self.hid_text = self.repeated_cells = False
        self._budget = MAX_CELLS
        self._fonts, self._styles = {}, {}
        for root in (self.shared, content):
            for font in root.iterfind("{*}font-face-decls/*"):
                self._fonts[attribute(font, "name")] = attribute(font, "font-family")
            for style in root.iterfind("*/{*}style"):
                # Automatic styles in the two parts share names, so the part is in the key.
                self._styles[root, attribute(style, "name")] = style
        self._controls = {attribute(e, "id"): e for e in self.body.iterfind("*/{*}forms/*//*")}

    def read_text(self, element: Any, style: Style = PLAIN) -> str:
        return marks.render_runs(self._read_children(element, style))

    def read_rows(self, table: Any) -> list[list[str]]:
        """A table's cells, without the million empty rows that a sheet declares at its end."""
        rows: list[list[str]] = []
        merges, top = [], 0
        columns = [
            attribute(column, "default-cell-style-name")
            for column in table.xpath("(.|*)/*[local-name() = 'table-column']")
            for _ in range(min(_read_count(column, "number-columns-repeated"), 1024))
        ]
        for row in _find_rows(table):
            cells, left = list[str](), 0
            for cell in row:
                count = _read_count(cell, "number-columns-repeated")
                column_style = "".join(columns[left : left + 1])
                usual = attribute(row, "default-cell-style-name") or column_style
                if name_of(cell) == "table-cell" and (text := self._read_cell(cell, usual)):
                    self._spend_cells(left + count - len(cells))
                    cells += [""] * (left - len(cells)) + [text] * count
                    down = _read_count(cell, "number-rows-spanned")
                    across = _read_count(cell, "number-columns-spanned")
                    if down * across > 1:
                        merges.append(Merge(top, left, top + down, left + across))
                left += count
            count = _read_count(row, "number-rows-repeated")
            if cells:
                self._spend_cells(top - len(rows) + (count - 1) * len(cells))
                rows += [[] for _ in range(top - len(rows))] + [cells[:] for _ in range(count)]
            top += count
        self.repeated_cells |= repeat_merged(rows, merges)
        width = max(map(len, rows), default=0)
        self._spend_cells(sum(width - len(row) for row in rows if row))
        return [row + [""] * (width - len(row)) for row in rows if row]

    def _spend_cells(self, cells: int) -> None:
        self._budget -= cells
        if self._budget < 0:
            raise DocumentError(f"its tables span more than the limit of {MAX_CELLS:,} cells")

    def _read_cell(self, cell: Any, usual_style: str) -> str:
        if not len(cell) and not attribute(cell, "value-type") and not attribute(cell, "formula"):
            return ""
        style = self._resolve_style(cell, attribute(cell, "style-name") or usual_style, PLAIN)
        shown = self.read_text(cell, style).strip().replace("\n\n", "\n")
        if value := _read_stored_value(cell, " ".join(map(get_text, cell.iterfind("{*}p")))):
            return marks.render_runs([Run(value, replace(style, font=""))])
        formula = attribute(cell, "formula")
        if formula and not len(cell) and not attribute(cell, "value-type"):
            return f"{formula.removeprefix('of:')} [not computed]"
        return shown

    def _parse_part(self, name: str) -> Any:
        return parse(self._archive.read(name) if name in self._archive.NameToInfo else b"<none/>")

    def _read_children(self, element: Any, style: Style) -> Iterator[Run]:
        is_prose = name_of(element) in ("p", "h") or _is_in_prose(element)
        yield from self._read_words(element.text if is_prose else "", style)
        for each in element:
            yield from self._read_runs(each, style)
            yield from self._read_words(each.tail if is_prose else "", style)

    def _read_words(self, text: str | None, style: Style) -> Iterator[Run]:
        if text:
            self.hid_text |= style.hidden and not text.isspace()
            yield self._add_to_comments(Run(re.sub(r"[ \t\n]+", " ", text), style))

    def _read_runs(self, element: Any, style: Style) -> Iterator[Run]:
        name = name_of(element)
        # A title or date outside the text namespace belongs to a picture or a comment.
        if name in _SKIPPED or (name in ("title", "date") and ":text:" not in element.tag):
            return
        if name == "number" and self.labels.get(element.getparent()):
            return  # Some programs also store the number that they last showed.
        style = self._resolve_style(element, attribute(element, "style-name"), style)
        if attribute(element, "display") == "none" or attribute(element, "is-hidden") == "true":
            style = replace(style, hidden=name != "hidden-paragraph")
        if name in ("p", "h"):
            text = self.read_text(element, style)
            self._add_to_comments(Run(" "))
            label = self.labels.get(element, "")
            if text.strip() or label.strip(BULLET):
                text = f"{label} {text}" if label else text
                yield Run(f"{_mark_heading(element)}{text}\n\n")
        elif name == "table":
            yield Run(write_table(self.read_rows(element)) + "\n\n", Style(hidden=style.hidden))
        elif name == "s" or name in _CHARACTERS:
            space = _CHARACTERS.get(name) or " " * min(_read_count(element, "c"), 80)
            yield self._add_to_comments(Run(space, style))
        elif name == "annotation-end":
            self._close_comment(attribute(element, "name"))
        elif name in ("note", "annotation"):
            yield Run(self._add_note(element), Style(hidden=style.hidden))
        elif text := self._render_special(element, name):
            yield Run(text, replace(style, shift="", font=""))
        else:
            yield from self._read_children(element, style)

    def _add_note(self, note: Any) -> str:
        body = child(note, "note-body")
        label = f"[{'c' if body is None else 'f'}{len(self.notes) + 1}]"
        around, self._open_comments = self._open_comments, {}
        self.notes.append(f"{label} {self.read_text(note if body is None else body).strip()}")
        self._open_comments = around
        if name := attribute(note, "name"):
            around[name] = len(self.notes) - 1, []
        return label

    def _add_to_comments(self, run: Run) -> Run:
        for _, runs in self._open_comments.values():
            runs.append(run)
        return run

    def _close_comment(self, name: str) -> None:
        if name in self._open_comments:
            place, runs = self._open_comments.pop(name)
            label, _, text = self.notes[place].partition(" ")
            self.notes[place] = f"{label} {marks.quote_commented(runs)}{text}"

    def _render_special(self, element: Any, name: str) -> str:
        if name in ("object", "object-ole"):
            path = posixpath.normpath(f"{attribute(element, 'href')}/content.xml")
            math = element[0] if len(element) else self._parse_part(path)
            is_equation = name_of(math) == "math"
            return read_mathml(math) if is_equation else marks.mark_unread("embedded object")
        if name == "control":
            return _read_control(self._controls.get(attribute(element, "control")))
        if name == "fieldmark":
            return _read_word_field(element)
        return ""

    def _resolve_style(self, element: Any, name: str, style: Style) -> Style:
        """The style within an element: the one around it, with the named one's settings."""
        if not name:
            return style
        root, chain = element.getroottree().getroot(), []
        while True:
            named = self._styles.get((root, name), self._styles.get((self.shared, name)))
            if named is None or named in chain:
                break
            chain.append(named)
            name = attribute(named, "parent-style-name")
        for named in reversed(chain):
            style = self._apply_settings(style, child(named, "text-properties"))
        return style

    def _apply_settings(self, style: Style, settings: Any) -> Style:
        if position := attribute(settings, "text-position").partition(" ")[0]:
            height = {"super": 1.0, "sub": -1.0}.get(position) or float(position.rstrip("%"))
            style = replace(style, shift="^" if height > 0 else "_" if height < 0 else "")
        line = attribute(settings, "text-line-through-style")
        if line := line or attribute(settings, "text-line-through-type"):
            style = replace(style, struck=line != "none")
        if display := attribute(settings, "display"):
            style = replace(style, hidden=display == "none")
        if font := attribute(settings, "font-name") or attribute(settings, "font-family"):
            style = replace(style, font=self._fonts.get(font) or font)
        return style


def _read_stored_value(cell: Any, shown: str) -> str:
    """A number or date, free of rounding and of the writer's locale; empty for text."""
    kind = attribute(cell, "value-type")
    if kind == "date":
        return attribute(cell, "date-value").removesuffix("T00:00:00")
    if kind not in ("float", "percentage", "currency") or re.match(r"#[A-Z]|Err:", shown):
        return ""
    value = format_plain(float(attribute(cell, "value")))
    if kind == "percentage":
        return f"{Decimal(value).scaleb(2):f}%"
    is_zero_padded = shown.isdigit() and shown.lstrip("0") == value
    if is_zero_padded or value in re.findall(r"-?\d+(?:[.,]\d+)*", shown):
        return shown
    if kind == "currency" and (currency := attribute(cell, "currency")):
        return f"{value} {currency}"
    is_bare = re.fullmatch(r"[-−(#\d\s.,'’/)]*(E[-+]?\d+)?", shown)
    return value if is_bare else f"{shown} (stored as {value})"


def _read_control(control: Any) -> str:
    """What a form control holds."""
    kind = "" if control is None else name_of(control)
    if kind == "checkbox":
        state = attribute(control, "current-state") or attribute(control, "state")
        return f"{marks.mark_tick(state == 'checked')} {attribute(control, 'label')} "
    if kind == "radio":
        state = attribute(control, "current-selected") or attribute(control, "selected")
        return f"{marks.mark_tick(state == 'true')} {attribute(control, 'label')} "
    if kind == "listbox":
        chosen = (each for each in control if attribute(each, "current-selected") == "true")
        return ", ".join(attribute(each, "label") for each in chosen)
    return attribute(control, "current-value")


def _read_word_field(field: Any) -> str:
    """A tick box or drop-down list that came from Word."""
    settings = [(attribute(each, "name"), attribute(each, "value")) for each in field]
    if attribute(field, "type").endswith("FORMCHECKBOX"):
        return marks.mark_tick(("Checkbox_Checked", "true") in settings)
    entries = [value for name, value in settings if name == "Dropdown_ListEntry"]
    chosen = int(dict(settings).get("Dropdown_Selected", 0))
    return "".join(entries[chosen : chosen + 1])


def _find_rows(parent: Any) -> Iterator[Any]:
    for each in parent:
        if name_of(each) == "table-row":
            yield each
        elif name_of(each) in _ROW_GROUPS:
            yield from _find_rows(each)


def _mark_heading(paragraph: Any) -> str:
    if name_of(paragraph) == "h" or attribute(paragraph, "style-name") == "Title":
        return "#" * min(_read_count(paragraph, "outline-level"), 6) + " "
    return ""


def _is_in_prose(element: Any) -> bool:
    """Whether white space in an element is text, rather than the indentation of the XML."""
    return next(element.iterancestors("{*}p", "{*}h"), None) is not None and not any(
        name_of(each) in ("p", "h", "object", "image", "text-box") for each in element
    )


def _read_count(element: Any, name: str) -> int:
    return max(int(attribute(element, name, "1")), 1)
