"""The tables in a source: each cell that has a figure, with its row and column."""

import csv
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain, groupby, islice, zip_longest
from operator import itemgetter

_NUMERIC = re.compile(r"[\s*_(<>≤≥~$€£¥±+−–-]*\.?\d")
_SIZE = re.compile(r"\W*[nN]\W*= ?[\d,]+\W*")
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
    is_label: bool = False
    """Whether it is the first of its row, which names the row."""


def find_cell(text: str, position: int) -> Cell | None:
    cells = parse_cells(text)
    index = bisect_right(cells, position, key=lambda cell: cell.start) - 1
    return cells[index] if index >= 0 and position < cells[index].end else None


@lru_cache(maxsize=256)
def parse_cells(text: str) -> tuple[Cell, ...]:
    """The cells of the text's tables, in order: in Markdown, CSV or a program's aligned columns."""
    tables = (list(rows) for kind, rows in groupby(_split_rows(text), itemgetter(0)) if kind)
    cells = (_read_table(n, rows[0][0], [r for _, r in rows]) for n, rows in enumerate(tables, 1))
    return tuple(islice(chain.from_iterable(cells), _MAX_CELLS))


def _read_table(table: int, kind: str, rows: list[list[Span]]) -> Iterator[Cell]:
    header: list[Span] = []
    columns: list[str] = []
    above: list[str] = []
    sizes: list[str] = []
    subheading = ""
    for row in rows:
        texts, figures = [span[2] for span in row], [s for s in row if _NUMERIC.match(s[2])]
        is_second = len(row) == len(header) and not (above or texts[0] or figures)
        if is_second or (not header and _is_header(kind, row, figures)):
            # A heading that spans several columns is written in the first of them.
            merged: Iterator[str] = accumulate(texts, lambda left, text: text or left)
            columns = [
                " ".join(both).strip() for both in zip_longest(columns, merged, fillvalue="")
            ]
            header, labels = row, []
        else:
            if any(map(_SIZE.fullmatch, texts[1:])) and not figures:  # It holds for the rows below.
                sizes = [f" ({text})" if _SIZE.fullmatch(text) else "" for text in texts]
            # A subheading may have a p-value for all the rows under it.
            if len(row) > 2 and texts[0] and sum(map(bool, texts[1:])) <= (len(row) > 3):
                subheading = texts[0]
            # A row that starts with blank cells goes on under the labels of the row above.
            blanks = next((place for place, text in enumerate(texts) if text), 0)
            above = [*above[:blanks], *texts[blanks:]]
            words = (span[2] for span in row if span not in figures)
            labels = [subheading, *(above[: blanks + 1] if len(row) > 1 else ()), *words]
        for place, span in enumerate(row):
            if span in figures or (kind == "|" and re.search(r"\d", span[2])):
                if kind == " ":  # Programs align a column with the right edge of its heading.
                    column = next((h[2] for h in header if abs(h[3] - span[3]) <= 1), "")
                else:
                    column = columns[place] if len(header) == len(row) else ""
                if len(sizes) == len(row) and span in figures:
                    column += sizes[place]
                column = "" if row is header else column
                own = tuple(label for label in dict.fromkeys(labels) if label not in ("", span[2]))
                yield Cell(span[0], span[1], table, own, column, kind == "|" and not place)


def _is_header(kind: str, row: list[Span], figures: list[Span]) -> bool:
    """Whether the row is words, or a word and years. One with a decimal figure is data."""
    words = len(row) - len(figures)
    if any(re.fullmatch(r"\W*\d*\.\d[\d.e+-]*\W*", span[2]) for span in figures):
        return False
    return words > 1 or bool(words and kind != " " and _has_only_years(figures))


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
