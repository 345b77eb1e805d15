"""The reader of CSV and TSV files, which finds their delimiter and header."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from research_assistant.documents.decoding import decode, detect_encoding
from research_assistant.documents.document import Content, Document, Outline, Page
from research_assistant.errors import DocumentError

Rows = tuple[tuple[str, ...], ...]

ONE_COLUMN = "\x1f"
"""A delimiter that splits nothing."""
_DELIMITERS = "\t;,|"
_HEADER_DELIMITERS = ",\t;|，"
_SAMPLE_CHARS = 200_000
_SAMPLE_ROWS = 200
_EXCEL_HINT = re.compile(r'"?sep=([^\r\n])"?[,;\t]*(?:\r\n|\r|\n|\Z)', re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_FENCED = re.compile(r"\s*```\w*\r?\n(.*\n)```\s*", re.DOTALL)
_QUOTED = re.compile(r'"[^"]*"')


def read_delimited(content: Content, default: str = ",") -> Document:
    text, delimiter = sniff(decode(content.data, content.charset), default)
    try:
        return Document("", (Page(None, text, find_outline(text, delimiter)),))
    except DocumentError as error:
        return Document("", (Page(None, text),), note=f"Shown as plain text: {error}.")


def read_delimited_rows(data: bytes, default: str, forced: str | None) -> Rows:
    # Not `decode`, which would change the line ends inside cells.
    text = data.decode(detect_encoding(data), errors="replace")
    text, delimiter = sniff(text.removesuffix("\x1a"), default)
    return tuple(tuple(row) for _, _, row in read_rows(text, forced or delimiter))


def find_outline(text: str, delimiter: str, name: str = "", start: int = 0) -> Outline | None:
    """Find the header, below any title lines, and the rows under it. None if there are no rows."""
    records = (row for row in read_rows(text, delimiter, start) if any(map(str.strip, row[2])))
    first = list(islice(records, _SAMPLE_ROWS))
    if not first:
        return None
    index = find_header([row for _, _, row in first])
    starts = array("q", (begin for begin, _, _ in first[index + 1 :]))
    starts.extend(begin for begin, _, _ in records)
    begin, end, header = first[index]
    return Outline(name, text[begin:end].rstrip("\n"), len(header), starts)


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The first full row, if it has no digits and the next has; else the first half-full row."""
    # An empty corner counts as filled: pandas and R write one above the rows' names.
    filled = [len(row) if all(row[1:]) else sum(map(bool, row)) for row in rows]
    typical = sorted(filled)[len(filled) // 2]
    wide = [n for n, cells in enumerate(filled) if cells > typical / 2]
    full = next(n for n in wide if filled[n] >= typical)
    numeric = [bool(re.search(r"\d", "".join(row))) for row in rows[full : full + 2]]
    return full if numeric == [False, True] else wide[0]


def read_rows(text: str, delimiter: str, start: int = 0) -> Iterator[tuple[int, int, list[str]]]:
    """Each row, with where it starts and ends."""
    end, exhausted = start, False

    def read_lines() -> Iterator[str]:
        nonlocal end, exhausted
        for line in _LINE.finditer(text, end):
            end = line.end()
            yield line[0]
        exhausted = True

    # The limit is shared by the whole process, so it must never be lowered.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    padded = bool(re.search(re.escape(delimiter) + ' +"', _QUOTED.sub('"', text[:_SAMPLE_CHARS])))
    for row in csv.reader(read_lines(), delimiter=delimiter, skipinitialspace=padded):
        raw = text[start:end]
        if '"' in raw:
            row = _check_row(row, raw, delimiter, padded, exhausted)
            if not row:
                line = len(_LINE.findall(text, 0, start)) + 1
                raise DocumentError(
                    f"a quotation mark on line {line} is not closed; close it, or remove it"
                )
        yield start, end, row
        start = end


def _check_row(row: list[str], raw: str, delimiter: str, padded: bool, cut: bool) -> list[str]:
    """The row, or an empty list if an unclosed quotation mark has merged it with later rows."""
    lines = _LINE.findall(raw)
    try:
        # Spaces after a closing quotation mark are harmless, but strict reading refuses them.
        tidy = [re.sub(r'" +', '"', line) if '" ' in line else line for line in lines]
        list(csv.reader(tidy, delimiter=delimiter, skipinitialspace=padded, strict=True))
    except csv.Error:
        if cut or len(lines) > 1:
            return []
        # In a cell such as `"Attention" is by whom?`, the quotation marks are part of the text.
        plain = raw.rstrip("\r\n").split(delimiter)
        return plain if len(plain) == len(row) else row
    return row


def sniff(
    text: str, default: str = ",", rank_header: Callable[[Rows], tuple[int, ...]] | None = None
) -> tuple[str, str]:
    """The text without a code fence or Excel's `sep=` line, and its delimiter.

    `rank_header` scores the rows that each delimiter gives; it returns () if it finds no header.
    """
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() :]
    if rank_header:
        ranks = {}
        for each in _HEADER_DELIMITERS:
            with suppress(DocumentError):
                ranks[each] = rank_header(tuple(tuple(row) for *_, row in read_rows(text, each)))
        if any(ranks.values()):
            return text, max(ranks, key=ranks.__getitem__)
    if hint:
        return text, hint[1]
    sample = _QUOTED.sub("x", text[:_SAMPLE_CHARS])
    lines = [line for line in _LINE.findall(sample)[:_SAMPLE_ROWS] if line.strip(" \r\n")]
    lines = [line for line in lines if not line.startswith("#")] or lines
    fits = {each: _score_delimiter(lines, each) for each in _DELIMITERS}
    best = max(fits, key=fits.__getitem__)
    if fits[best][0]:
        return text, best
    # Splitting a single column at its commas would cut sentences short.
    single = default == "," and not re.search(r'",|,"', _QUOTED.sub('"', text[:_SAMPLE_CHARS]))
    return text, ONE_COLUMN if single else default


def _score_delimiter(lines: list[str], delimiter: str) -> tuple[float, bool]:
    """A score for how evenly the delimiter splits lines, and whether it is unlike punctuation."""
    counts = [line.count(delimiter) for line in lines]
    common = Counter(filter(None, counts)).most_common(1)
    if not common:
        return 0, False
    width, alike = common[0]
    split = [line for line in lines if delimiter in line]
    spaced = all(line.count(delimiter + " ") == line.count(delimiter) for line in split)
    prose = spaced and delimiter in ",;"
    body = counts[lines.index(split[0]) :]
    unbroken = len(body) > 1 and body.count(width) >= 0.9 * len(body)
    # Commas missing from the header or other lines are only punctuation in a single column.
    if prose and (0 in body or not counts[0]) and not (unbroken and len(body) > 2):
        return 0, False
    if not counts[0] and len(split) < len(lines) / 3 and not unbroken:
        return 0, False
    return alike + len(split) / 2 + (counts[0] == width) / 2, not prose
