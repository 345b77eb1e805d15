"""The reader of records in a table: a delimited text, or a workbook's sheet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from research_assistant.documents.csv_writing import unescape_formula
from research_assistant.documents.delimited import read_rows
from research_assistant.errors import DocumentError
from research_assistant.library.bibliography import Problem, Record
from research_assistant.library.exports.fields import make_record
from research_assistant.library.exports.headings import Columns, find_columns, map_columns
from research_assistant.library.exports.names import parse_names

Row = tuple[str, Sequence[str]]
"""A place in a file, and the cells there."""

_HEADER_ROWS = 30
"""How far down a header may be. Embase writes its query above it."""
_HEAD_CHARS = 30_000
_LINE = re.compile(r".*\n?")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')
# PubMed's table has these only in its `Citation`, as in "2020 Feb;63(2):103-9."
_CITATION = re.compile(r"\d{4}[^;.]*;(?P<volume>[^(:.]*)(?:\((?P<issue>.*?)\))?:(?P<pages>[^. ]+)")


def find_header(rows: Iterable[Sequence[str]]) -> Sequence[str]:
    """The first of the top rows that names the fields of records; empty if none does."""
    headers = [row for row in islice(rows, _HEADER_ROWS) if find_columns(row)]
    # A lone "Title" may label the sheet itself.
    return next(
        (row for row in headers if len(find_columns(row)) > 1), headers[0] if headers else ()
    )


def find_delimiter(text: str) -> tuple[str, Sequence[str]]:
    """The delimiter that gives the best header, and that header."""
    lines, headers = text[:_HEAD_CHARS].split("\n")[:_HEADER_ROWS], {}
    for each in ",\t;|":
        with suppress(csv.Error):
            rows = (next(csv.reader([line], delimiter=each), []) for line in lines)
            headers[each] = find_header(rows)
    best = max(headers, key=lambda each: len(find_columns(headers[each])), default=",")
    return best, headers.get(best, ())


def read_delimited(text: str, delimiter: str, header: Sequence[str]) -> Iterator[Record | Problem]:
    return read_table(_note_cut(_split_rows(text, delimiter, len(header)), text), header)


def read_table(rows: Iterable[Row | Problem], header: Sequence[str]) -> Iterator[Record | Problem]:
    """The records below the header. Joined exports repeat it, perhaps with other columns."""
    title, columns = header[find_columns(header)["title"][0]], Columns()
    for row in rows:
        if isinstance(row, Problem):
            yield row
            continue
        place, cells = row
        found = find_columns(cells) if title in cells or not columns else {}
        if found and (len(found) > 1 or len(find_columns(header)) == 1):
            columns, header = found, cells
        elif columns and any(map(str.strip, cells)) and not _is_label(cells, columns):
            texts = columns["title"][0], columns.get("abstract", [0])[0]
            if any(map(str.strip, cells[len(header) :])) or len(cells) <= max(texts):
                cause = f"Its cells do not fit the {len(header)} headings, so some may be misread."
                yield Problem(place, cause)
            yield _read_row(cells, columns, header, place)


def is_vertical(head: str) -> bool:
    """Whether each row is a field, as Embase writes unless it is told otherwise."""
    return all(re.search(f'(?m)^"?{name}"?,', head) for name in ("TITLE", "AUTHOR NAMES"))


def read_vertical(text: str) -> Iterator[Record | Problem]:
    records: list[tuple[str, dict[str, str]]] = []
    for row in _split_rows(text, ",", 0):
        if isinstance(row, Problem):
            yield row
            continue
        place, (name, *cells) = row[0], row[1] or [""]
        if name == "TITLE":
            records.append((place, {}))
        if records:
            records[-1][1][name] = "; ".join(filter(None, cells))
    for place, fields in records:
        yield _read_row([*fields.values()], map_columns([*fields]), [*fields], place)


def _is_label(cells: Sequence[str], columns: Columns) -> bool:
    """Whether a row is only some words in the first column, as between Abstrackr's sections."""
    is_text = any(0 in columns.get(name, ()) for name in ("title", "abstract", "authors"))
    return " " in cells[0] and not is_text and not any(cells[1:])


def _read_row(cells: Sequence[str], columns: Columns, header: Sequence[str], place: str) -> Record:
    values = {}
    for name, positions in columns.items():
        for at in positions:
            if at < len(cells) and cells[at].strip():
                values[name] = unescape_formula(cells[at])
                # In a workbook that we wrote, a text too long for a cell goes on in the next.
                while (at := at + 1) < min(len(cells), len(header)) and " (part " in header[at]:
                    values[name] += cells[at]
                break
    if "Citation" in header[: len(cells)]:
        found = _CITATION.search(cells[header.index("Citation")])
        values = (found.groupdict("") if found else {}) | values
    return make_record(values, parse_names(values.get("authors", "")), place)


def _note_cut(rows: Iterable[Row | Problem], text: str) -> Iterator[Row | Problem]:
    """The rows, and a problem if the file ends within the last."""
    place, width, earlier = "", 0, 0
    for row in rows:
        yield row
        if not isinstance(row, Problem):
            place, width, earlier = row[0], len(row[1]), width
    if width < earlier and not text[-1].isspace():
        yield Problem(place, "The file ends within this row, so it may be cut off.")


def _split_rows(text: str, delimiter: str, width: int) -> Iterator[Row | Problem]:
    """The rows, going on after any that is broken."""
    line, start = 1, 0
    if delimiter == "\t" and _has_row_a_line(text, width):
        for line, found in enumerate(_LINE.finditer(text), 1):
            yield f"line {line}", [_unquote(cell) for cell in found[0].rstrip("\n").split("\t")]
        return
    while start < len(text):
        try:
            for begin, start, cells in read_rows(text, delimiter, start):  # noqa: B020
                yield f"line {line}", cells
                line += text.count("\n", begin, start)
        except DocumentError:
            cause = "Skipped a row that is cut off, or whose quotation mark is not closed."
            yield Problem(f"line {line}", cause, skipped=True)
            line, start = line + 1, text.find("\n", start) + 1 or len(text)


def _has_row_a_line(text: str, width: int) -> bool:
    """Web of Science quotes no cell, so a quotation mark that opens one is only a character."""
    lines = (found[0] for found in _LINE.finditer(text) if found[0].strip())
    return not text.startswith('"') and all(
        line.count("\t") - line.endswith("\t\n") <= width - 1 <= line.count("\t") for line in lines
    )


def _unquote(cell: str) -> str:
    found = cell.startswith('"') and _QUOTED_CELL.fullmatch(cell)
    return found[1].replace('""', '"') if found else cell
