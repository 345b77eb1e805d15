"""The formats, formulas and merged cells of an .xlsx workbook, which calamine does not give.

Sheets are scanned for the few cells that matter. Parsing each cell, as openpyxl does, would take
many times as long as reading the values.
"""

import html
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from io import BytesIO
from typing import Any

from research_assistant.documents.excel.cells import (
    MAX_CELLS,
    Layout,
    Look,
    format_value,
    make_font_style,
    parse_column,
)
from research_assistant.documents.notation.elements import attribute, child, is_on, name_of, parse
from research_assistant.documents.notation.markdown_tables import Merge
from research_assistant.documents.notation.marks import PLAIN, SHIFTS, Run, Style

_PREFIX = re.compile(rb"(</?)\w+:")
_MARKED_RUN = re.compile(rb'<strike|script"|<rFont val="(?:Symbol|W\w+dings|MT Extra)', re.I)
_SHARED = re.compile(rb"<si\b(?:[^>]*/>|.*?</si>)", re.DOTALL)
_UNNUMBERED = re.compile(rb'<c(?![^>]*\sr=")[\s/>]')
_ROW_OR_CELL = re.compile(rb"<(row|c)\b([^>]*)>")
_PLACE = re.compile(rb'\br="([A-Z]*)(\d+)"')
_STYLE = re.compile(rb'\bs="(\d+)"')
_VALUE = re.compile(rb"<v\b[^>]*?(?:/>|>([^<]*))")
_FORMULA = re.compile(rb"<f\b([^>]*?)(?:/>|>([^<]*))")
_RANGE = rb'\bref="([A-Z]+)(\d+):([A-Z]+)(\d+)"'
_HIDDEN_LINE = re.compile(rb'\shidden="(?:1|true)"')
_ON = ("1", "true")
_STALE_NOTE = "Formulas are set to manual calculation, so their results may be old."
# Excel's built-in dates for East Asia, which calamine takes for numbers.
_ASIAN_DATES = {*range(27, 37), *range(50, 59)}


class XlsxWorkbook:
    """An .xlsx archive. Its shared parts are read lazily, after calamine has validated them."""

    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(BytesIO(data))
        self._names = {name.lower(): name for name in self._archive.namelist()}

    def read_layout(self, name: str) -> Layout:
        sheet = next(each for each in self._book.iter("{*}sheet") if each.get("name") == name)
        links = parse(self._read("xl/_rels/workbook.xml.rels"))
        target = next(e.get("Target") for e in links if e.get("Id") == attribute(sheet, "id"))
        xml = _strip_prefixes(self._read(posixpath.normpath(posixpath.join("/xl", target))[1:]))
        merges = [_parse_range(each) for each in re.finditer(rb"<mergeCell [^>]*?" + _RANGE, xml)]
        hides = sheet.get("state", "visible") != "visible" or bool(_HIDDEN_LINE.search(xml))
        stale = attribute(child(self._book, "calcPr"), "calcMode") == "manual" and b"</f>" in xml
        return Layout(self._read_looks(xml), merges, hides, _STALE_NOTE if stale else "")

    def _read(self, name: str) -> bytes:
        found = self._names.get(name.lower())
        return self._archive.read(found) if found else b""

    @cached_property
    def _book(self) -> Any:
        return parse(self._read("xl/workbook.xml"))

    @cached_property
    def _is_uncomputed(self) -> bool:
        """Whether the saving program left formulas for Excel to compute, with 0 as each result."""
        settings = child(self._book, "calcPr")
        on_save = attribute(settings, "calcOnSave", "1")
        return attribute(settings, "fullCalcOnLoad") in _ON or on_save not in _ON

    @cached_property
    def _styles(self) -> tuple[dict[bytes, Look], set[bytes]]:
        """Each meaningful look by its style number, and the style numbers of East Asian dates."""
        from openpyxl.styles.numbers import BUILTIN_FORMATS

        root = parse(self._read("xl/styles.xml") or b"<none/>")
        own = root.iterfind("{*}numFmts/{*}numFmt")
        codes = BUILTIN_FORMATS | {int(e.get("numFmtId")): e.get("formatCode", "") for e in own}
        fonts = dict(enumerate(map(_read_font, root.iterfind("{*}fonts//{*}font"))))
        looks, dates = {}, set()
        for n, xf in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
            code, font = int(xf.get("numFmtId", 0)), int(xf.get("fontId", 0))
            look = Look(codes.get(code, "General"), fonts.get(font, PLAIN))
            if code in _ASIAN_DATES and code not in codes:
                dates.add(b"%d" % n)
            if look.is_meaningful or b"%d" % n in dates:
                looks[b"%d" % n] = look
        return looks, dates

    @cached_property
    def _marked_strings(self) -> dict[bytes, bytes]:
        """The shared strings whose parts may be raised, struck or symbols, by their number."""
        xml = _strip_prefixes(self._read("xl/sharedStrings.xml"))
        # In a struck cell, a run with its own font may be unstruck, so every such run counts.
        any_part = any(look.style != PLAIN for look in self._styles[0].values())
        marked = re.compile(rb"<rPr") if any_part else _MARKED_RUN
        strings = (each[0] for each in _SHARED.finditer(xml)) if marked.search(xml) else ()
        return {b"%d" % n: each for n, each in enumerate(strings) if marked.search(each)}

    def _read_looks(self, xml: bytes) -> Iterator[tuple[int, int, Look]]:
        looks, dates = self._styles
        wanted = [rb'[^>]*\bs="(?:%s)"' % b"|".join(looks)] if looks else []
        wanted += [b""] if b"0" in looks else []
        wanted += [rb'[^>]*\bt="s"'] if self._marked_strings else []
        wanted += [rb"[^>]*>\s*<f\b"] if re.search(rb"<f\b", xml) else []
        wanted += [rb"[^>]*>\s*<is>"] if b"<rPr" in xml else []
        if not wanted:
            return
        pattern = rb"<c (?=%s)([^>]*)(?<!/)>(.*?)</c>" % b"|".join(wanted)
        for cell in re.finditer(pattern, _add_addresses(xml), re.DOTALL):
            head, body = cell.groups()
            number = found[1] if (found := _STYLE.search(head)) else b"0"
            look = looks.get(number)
            if b"<f" in body and (formula := self._find_uncomputed(head, body)):
                yield from _mark_formula_cells(head, formula)
                continue
            if string := self._find_rich_text(head, body):
                look = Look(runs=_read_runs(string, look.style if look else PLAIN))
            elif look and number in dates and b' t="' not in head.replace(b' t="n"', b""):
                look = replace(look, runs=[Run(self._format_date(body), look.style)])
            if look:
                yield *_parse_address(head), look

    def _find_rich_text(self, head: bytes, body: bytes) -> bytes | None:
        if b"<rPr" in body:
            return body[body.index(b"<is") : body.rindex(b"</is>") + len(b"</is>")]
        value = _VALUE.search(body) if b't="s"' in head else None
        return self._marked_strings.get(value[1]) if value else None

    def _find_uncomputed(self, head: bytes, body: bytes) -> re.Match[bytes] | None:
        value = _VALUE.search(body)
        result = (value and value[1]) or b""
        is_empty_text = not result and b't="str"' in head and value and not self._is_uncomputed
        is_placeholder = self._is_uncomputed and result in (b"0", b"0.0")
        missing = is_placeholder or (not result and not is_empty_text)
        return _FORMULA.search(body) if missing and b"<is>" not in body else None

    def _format_date(self, body: bytes) -> str:
        from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

        value = _VALUE.search(body)
        if not value or not value[1]:
            return ""
        is_mac = attribute(child(self._book, "workbookPr"), "date1904") in _ON
        try:
            return format_value(from_excel(float(value[1]), MAC_EPOCH if is_mac else WINDOWS_EPOCH))
        except OverflowError:
            return value[1].decode()


def _mark_formula_cells(head: bytes, formula: re.Match[bytes]) -> Iterator[tuple[int, int, Look]]:
    """The cells of a formula with no result: its own, or all those of an array."""
    text = html.unescape((formula[2] or b"").decode())
    look = Look(runs=[Run(f"={text} [not computed]" if text else "[formula not computed]")])
    found = re.search(_RANGE, formula[1]) if b't="array"' in formula[1] else None
    if found and (area := _parse_range(found)).bottom * area.right <= MAX_CELLS:
        for row in range(area.top, area.bottom):
            yield from ((row, column, look) for column in range(area.left, area.right))
    else:
        yield *_parse_address(head), look


def _read_runs(string: bytes, style: Style) -> list[Run]:
    """The runs of a rich-text string. A run with no font of its own takes the cell's."""
    from openpyxl.utils.escape import unescape

    runs = []
    for part in parse(re.sub(rb'\s(?!xml:)\w+:\w+="[^"<>]*"(?=[^<>]*>)', b"", string)):
        if name_of(part) in ("r", "t"):
            text = part.text if name_of(part) == "t" else part.findtext("{*}t")
            font = child(part, "rPr")
            runs.append(Run(unescape(text or ""), style if font is None else _read_font(font)))
    return runs


def _read_font(font: Any) -> Style:
    name = attribute(child(font, "name"), "val") or attribute(child(font, "rFont"), "val")
    shift = SHIFTS.get(attribute(child(font, "vertAlign"), "val"), "")
    return make_font_style(name, shift, is_on(child(font, "strike")))


def _strip_prefixes(xml: bytes) -> bytes:
    """The XML without the prefixes that .NET's writers put on every tag."""
    return _PREFIX.sub(rb"\1", xml) if re.search(rb"<\w+:(?:worksheet|sst)\b", xml[:500]) else xml


def _add_addresses(xml: bytes) -> bytes:
    """Give each cell its address, which some programs omit for consecutive cells."""
    from openpyxl.utils import get_column_letter

    row = column = 0

    def add_address(tag: re.Match[bytes]) -> bytes:
        nonlocal row, column
        place = _PLACE.search(tag[2])
        if tag[1] == b"row":
            row, column = int(place[2]) if place else row + 1, 0
            return tag[0]
        column = parse_column(place[1]) if place else column + 1
        address = f"{get_column_letter(column)}{row}".encode()
        return tag[0] if place else b'<c r="%s"%s>' % (address, tag[2])

    return _ROW_OR_CELL.sub(add_address, xml) if _UNNUMBERED.search(xml) else xml


def _parse_address(head: bytes) -> tuple[int, int]:
    letters, row = _PLACE.findall(head)[0]
    return int(row) - 1, parse_column(letters) - 1


def _parse_range(found: re.Match[bytes]) -> Merge:
    left, top, right, bottom = found.groups()
    return Merge(int(top) - 1, parse_column(left) - 1, int(bottom), parse_column(right))
