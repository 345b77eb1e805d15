"""Reading the tables whose cells people type: delimited files and workbooks."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from research_assistant.documents.decoding import decode, detect_encoding
from research_assistant.documents.delimited import ONE_COLUMN, read_rows, sniff
from research_assistant.documents.excel import cells as excel
from research_assistant.documents.excel.reader import open_layouts
from research_assistant.errors import DocumentError
from research_assistant.tools.tables.calls import Call, Code, Column, write_numbers, write_options
from research_assistant.tools.tables.columns import decide_columns, quote_some
from research_assistant.tools.tables.layout import Layout, find_layout
from research_assistant.tools.tables.reading import Reading

_LINE_BYTES = 1_000_000
_MOST_NOTES, _LONGEST_LIST = 6, 200
_ONE_COLUMN_OF_DECIMALS = re.compile(r"[^,\n]*[^\d,\n]\n(?:-?\d+(?:,\d+)?\n+)*-?\d+(?:,\d+)?\n*")


def read_csv(path: Path, max_bytes: int) -> Iterator[Reading]:
    """Read a delimited file, as its first `max_bytes` show it to be meant."""
    with path.open("rb") as file:
        data = file.read(max_bytes) + file.readline(_LINE_BYTES)
        data += file.read(-len(data) % 4 if b"\0" in data else 0)  # The rest of a wide character.
        is_whole = not file.read(1)
    text = decode(data)
    delimiter = sniff(text, "\t" if path.suffix.lower() == ".tsv" else ",")[1]
    if "," in text and _ONE_COLUMN_OF_DECIMALS.fullmatch(text):
        delimiter = ONE_COLUMN
    rows: list[list[str]] = []
    with suppress(*([] if is_whole else [DocumentError])):  # The cut may be inside a cell.
        for _, _, row in read_rows(text, delimiter):
            rows.append(row)
    if not (layout := find_layout(rows)):
        return
    if all(len(row) < 2 for row in rows):  # Here an empty cell is a value, not a spacer.
        gaps = (n for n, row in enumerate(rows) if row == [""] and n > (layout.header or 0))
        layout = replace(layout, body=sorted([*layout.body, *gaps]))
    options = _find_text_options(data, text, delimiter)
    is_padded = len(first := rows[layout.header or 0]) > 1 and all(c[:1] == " " for c in first[1:])
    if is_padded or re.search(rf'(?m)^"[^"\n]*"{re.escape(delimiter)} +"', text[:_LINE_BYTES]):
        options["skipinitialspace"] = True
        rows = [[cell.lstrip(" ") for cell in row] for row in rows]
    # pandas passes over blank lines by itself.
    seen = [n for n, row in enumerate(rows) if row[1:] or row == [""] or "".join(row).strip(" \t")]
    call = Call("pd.read_csv", options)
    marks = "," if delimiter == ONE_COLUMN else delimiter
    call, names, columns = _plan(call, rows, seen, layout, marks)
    if "usecols" in call.options and layout.header is not None:
        call = replace(call, options={**call.options, "index_col": False})
    # After a skipped line that ends as on an old Mac, pandas would drop an empty first cell.
    if "skiprows" in call.options and data.count(b"\r") > 2 * data.count(b"\n"):
        call = replace(call, options={**call.options, "lineterminator": "\r"})
    notes = [*layout.notes, *_list_notes(names, columns)]
    frame = call.run(path, **({} if is_whole else {"nrows": len(layout.body)}))
    yield Reading(call=call, frame=frame, notes=notes + _check(frame, layout), is_whole=is_whole)


def read_workbook(path: Path, max_rows: int | None) -> Iterator[Reading]:
    """Read each sheet that has cells, as its first `max_rows` show it to be meant."""
    import pandas as pd

    data = path.read_bytes()
    sheets, read_layout = dict(excel.read_grids(data)), open_layouts(data)
    is_ods = path.suffix.lower() == ".ods"
    with pd.ExcelFile(path, engine="calamine") as book:
        for sheet, grid in sheets.items():
            rows = grid[:max_rows]
            if not (layout := find_layout([list(map(excel.format_value, row)) for row in rows])):
                continue
            options = {"sheet_name": sheet} if len(sheets) > 1 else {}
            options |= {"engine": "calamine"} if is_ods else {}
            shown = excel.Layout() if is_ods else read_layout(sheet)
            step, merged = _fill_merged(rows, layout, shown)
            call = Call("pd.read_excel", options, step)
            formatted, notes = _read_formats(layout, shown)
            notes += merged
            call, names, columns = _plan(call, rows, range(len(rows)), layout, "", formatted)
            is_whole = len(rows) == len(grid)
            frame = call.run(book, **({} if is_whole else {"nrows": len(layout.body)}))
            notes += [*layout.notes, *_list_notes(names, columns), *_check(frame, layout)]
            name = options.get("sheet_name", "")
            yield Reading(call=call, frame=frame, notes=notes, is_whole=is_whole, sheet=name)


def _find_text_options(data: bytes, text: str, delimiter: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if delimiter != "," and (delimiter != ONE_COLUMN or "," in re.sub('"[^"]*"', "", text)):
        options["sep"] = delimiter
    # A superset is named for plain ASCII, which pandas reads as it is.
    if not data.isascii() or b"\0" in data or b"\x1b$" in data:
        encoding = codecs.lookup(detect_encoding(data)).name
        options |= {} if encoding.startswith("utf-8") else {"encoding": encoding}
    return options


def _plan(
    call: Call,
    rows: Sequence[Sequence[Any]],
    seen: Sequence[int],
    layout: Layout,
    delimiter: str,
    formatted: dict[int, Column] | None = None,
) -> tuple[Call, list[Any], list[Column]]:
    """The call with all its options, and the columns. `seen` are the rows that pandas sees."""
    options, then = dict(call.options), call.then
    kept = {layout.header, *layout.body}
    skipped = [n for n in seen if n not in kept]
    if len(write_numbers(skipped).source) > _LONGEST_LIST:
        skipped = [n for n in skipped if any(cell != "" for cell in rows[n])]
        then = f".dropna(how='all'){then}"
    if skipped:
        is_top = skipped[-1] == len(skipped) - 1
        options["skiprows"] = len(skipped) if is_top else write_numbers(skipped)
    options |= {"header": None} if layout.header is None else {}
    start, end = int(layout.has_row_names), layout.width + layout.has_row_names
    if any(len(rows[n]) > end for n in kept if n is not None):
        options["usecols"] = Code(f"range({end})")
    names = _list_names(rows, layout)
    data = [rows[n] for n in layout.body]
    cells = [[row[n] if n < len(row) else "" for row in data] for n in range(start, end)]
    columns, shared = decide_columns(names, cells, delimiter)
    columns = [(formatted or {}).get(n, column) for n, column in enumerate(columns)]
    if then.startswith(".dropna"):
        columns = [replace(column, missing=column.missing | {""}) for column in columns]
    # pandas takes a number for a name, if there is such a name, and counts the row names too.
    has_numbers = layout.header is not None and any(type(name) is int for name in names)
    options |= shared | write_options(names, columns, has_numbers or layout.has_row_names)
    margin = next(n for n, name in enumerate(names) if name != "" or any(c != "" for c in cells[n]))
    then += f".iloc[:, {margin}:]" if margin else ""
    return Call(call.function, options, then), names, columns


def _list_names(rows: Sequence[Sequence[Any]], layout: Layout) -> list[Any]:
    if layout.header is None:
        return list(range(layout.width))
    headings = rows[layout.header][: layout.width]
    return [int(each) if isinstance(each, float) and each % 1 == 0 else each for each in headings]


def _list_notes(names: Sequence[Any], columns: Sequence[Column]) -> list[str]:
    """The columns' notes, each said once."""
    named: dict[str, list[Any]] = {}
    for name, column in zip(names, columns, strict=True):
        for note in column.notes:
            named.setdefault(note, []).append(name)
    notes = [f"In {quote_some(each)}, {note}." for note, each in named.items()]
    others = dict.fromkeys(chain.from_iterable(list(named.values())[_MOST_NOTES:]))
    more = [f"There are doubts like these about {quote_some(others, 8)}."] if others else []
    return notes[:_MOST_NOTES] + more


def _check(frame: Any, layout: Layout) -> list[str]:
    """A note, if pandas has split the file into other rows than we have."""
    if len(frame) == len(layout.body):
        return []
    return [f"The call gives {len(frame):,} rows, but the file seems to have {len(layout.body):,}."]


def _fill_merged(
    rows: Sequence[Sequence[Any]], layout: Layout, shown: excel.Layout
) -> tuple[str, list[str]]:
    """The step that repeats merged cells down the columns that have no other gap, and a note."""
    covered: dict[int, set[int]] = {}
    for merge in shown.merges:
        if (
            merge.left < layout.width
            and layout.body
            and layout.body[0] <= merge.top < layout.body[-1]
        ):
            covered.setdefault(merge.left, set()).update(range(merge.top + 1, merge.bottom))
    merged = [column for column, below in sorted(covered.items()) if below]
    full = [c for c in merged if all(rows[n][c] != "" or n in covered[c] for n in layout.body)]
    names, notes = _list_names(rows, layout), []
    if full:
        notes.append(f"In {quote_some([names[c] for c in full])}, the call repeats merged cells.")
    if others := [names[column] for column in merged if column not in full]:
        notes.append(f"In {quote_some(others)}, a merged cell's value is only in its first row.")
    return f".pipe(lambda t: t.fillna(t.iloc[:, {full}].ffill()))" if full else "", notes


def _read_formats(layout: Layout, shown: excel.Layout) -> tuple[dict[int, Column], list[str]]:
    """The columns of codes that a format pads with zeros, and notes on what pandas cannot see."""
    columns, notes, body = {}, dict.fromkeys(filter(None, [shown.note])), set(layout.body)
    for row, column, look in shown.looks:
        if row not in body:
            continue
        if re.fullmatch("0{2,}", look.number_format) and column not in columns:
            pad = f"lambda v: None if v == '' else str(v).zfill({len(look.number_format)})"
            columns[column] = Column(converter=Code(pad))
        if look.style.struck:
            notes["Cells that are struck out are read as data."] = None
        if look.runs and look.runs[0].text.endswith("not computed]"):
            notes["Some formulas have no saved result; open the file in Excel and save it."] = None
    return columns, list(notes)
