"""The tables in a source, and whether a figure comes from the row and column that are named."""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

_NUMERIC = re.compile(r"[\s(<>≤≥~$€£¥±+−–-]*\.?\d")
_PARENTHESIS = re.compile(r" [(\[][^()\[\]]*[)\]]")
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")
_GENERIC = re.compile(
    r"\W*(?:n|no|count|cnt|total|number|value|result|mean|avg|sum)?\W*$|.*\w\(", re.I
)
_LONGEST_LABEL = 12
_MAX_CELLS = 5000

Span = tuple[int, int, str, int]
"""A cell's start and end in the text, its words, and its end in its line."""


@dataclass(frozen=True)
class Cell:
    """A cell that holds a figure, with its place in the text and its labels."""

    start: int
    end: int
    table: int
    rows: tuple[str, ...]
    """The texts in its row, any of which may name it."""
    column: str


def find_cell(text: str, position: int) -> Cell | None:
    cells = _parse_cells(text)
    index = bisect_right(cells, position, key=lambda cell: cell.start) - 1
    return cells[index] if index >= 0 and position < cells[index].end else None


def is_misplaced(
    text: str, position: int, clause: str, sentence: str, others: Sequence[int]
) -> bool:
    """Whether the figure at `position` is from another row or column than the words name.

    `others` is where the clause's figures occur in the text. It is enough that one is in the named
    cell, so "a mean of 5 (SD 2)" passes, though the row of the 2 is not named.
    """
    if not (own := find_cell(text, position)):
        return False
    table = [cell for cell in _parse_cells(text) if cell.table == own.table]
    rows = _find_named_labels({label for cell in table for label in cell.rows}, clause, sentence)
    columns = _find_named_labels({cell.column for cell in table}, clause, sentence)

    def is_named(cell: Cell) -> bool:
        in_row = not (rows and cell.rows) or not rows.isdisjoint(cell.rows)
        return in_row and (
            not columns or cell.column in columns or _GENERIC.match(cell.column) is not None
        )

    found = (find_cell(text, at) for at in (position, *others))
    return not any(cell and cell.table == own.table and is_named(cell) for cell in found)


def _find_named_labels(labels: set[str], clause: str, sentence: str) -> set[str]:
    """Find the labels that the clause names, or else those that the sentence names."""
    for words in map(_tokenize, (clause, sentence)):
        named = {label for label in labels if _is_name(label) and _tokenize(label, True) <= words}
        if named:
            return named
    return set()


def _is_name(label: str) -> bool:
    if re.fullmatch(r"\W*\d*\.\d[\d.e+-]*\W*", label):
        return False  # A figure in the first row, as in a regression's summary, heads no column.
    words = _tokenize(label, True)
    return 0 < len(words) <= _LONGEST_LABEL and (len(label) > 1 or not label.isascii())


@lru_cache(maxsize=4096)
def _tokenize(text: str, is_label: bool = False) -> frozenset[str]:
    words = _WORD.findall((_PARENTHESIS.sub("", text) if is_label else text).casefold())
    return frozenset(word.removesuffix("s") if len(word) > 3 else word for word in words)


@lru_cache(maxsize=256)
def _parse_cells(text: str) -> tuple[Cell, ...]:
    cells: list[Cell] = []
    header: list[Span] = []
    table, last_kind = 0, ""
    for kind, row in _split_rows(text):
        figures = [span for span in row if _NUMERIC.match(span[2])]
        if kind != last_kind:
            table, header, last_kind = table + 1, [], kind
        # A header has several words, or a word and years. A word and other figures is a data row.
        words = len(row) - len(figures)
        is_header = words > 1 or (words and kind != " " and _has_only_years(figures))
        if kind and is_header and not header:
            header = row
            continue
        first_is_year = _has_only_years(row[:1])
        labels = tuple(s[2] for s in row if s not in figures or (first_is_year and s is row[0]))
        for place, span in enumerate(row if kind and len(cells) < _MAX_CELLS else ()):
            if span in figures:
                if kind == " ":  # Programs align a column with the right edge of its heading.
                    column = next((h[2] for h in header if abs(h[3] - span[3]) <= 1), "")
                else:
                    column = header[place][2] if len(header) == len(row) else ""
                cells.append(Cell(span[0], span[1], table, labels, column))
    return tuple(cells)


def _has_only_years(spans: Sequence[Span]) -> bool:
    return all(re.fullmatch(r"(?:19|20)\d\d", span[2]) for span in spans)


def _split_rows(text: str) -> Iterator[tuple[str, list[Span]]]:
    """Yield each line's delimiter and cells. Blank lines and ruled lines are skipped."""
    lines = list(re.finditer(r".*[^\W_].*", text))
    widths = [len(next(csv.reader([line[0][:10_000].replace("\r", " ")]))) for line in lines]
    usual = max(widths, key=widths.count) if 0 < len(widths) < 2000 else 0
    for line, width in zip(lines, widths, strict=True):
        written = line[0]
        if " | " in written:
            kind, parts = "|", re.finditer(r"(?:^\|?|\|)([^|]*)(?=\||(?<=[^|\s])\s*$)", written)
        elif width == usual > 1 and widths.count(usual) > 2 and not re.search(r'^[^"]*, ', written):
            kind, parts = ",", re.finditer(r'(?:^|,)("[^"]*"|[^,]*)', written)
        else:
            kind, parts = " " if "  " in written else "", re.finditer(r"(\S+(?: \S+)*)", written)
        at = line.start()
        yield kind, [(at + p.start(1), at + p.end(1), p[1].strip(' "'), p.end(1)) for p in parts]
