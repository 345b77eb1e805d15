"""Tables, found from the gaps that line up between cells."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median_low

from research_assistant.documents.pdf.drawing_order import order_by_row
from research_assistant.documents.pdf.lines import Line

# Distances are in ems.
_LEADING = 1.55
_TALLEST_CELL = 9
_ROW_GAP = 4
_MIN_COLUMNS = 3
_MAX_COLUMNS = 100
_PROSE_LENGTH = 60
_CAPTION = re.compile(r"(?:Table|TABLE|表) ?[A-Z]?\d[\d.]*[.:| ]+[^\W\d]")
_CONTINUED = re.compile(r"\bcont(?:inu|\.|’?'?d\b)|续", re.I)
_MAX_LINES_BETWEEN = 12
"""The most lines of notes and headings between two parts of a table."""
_LETTERS = re.compile(r"[^\W\d]{2}")


@dataclass
class Cell:
    """The lines of one cell, from the top."""

    lines: list[Line]

    @property
    def left(self) -> float:
        return min(line.left for line in self.lines)

    @property
    def right(self) -> float:
        return max(line.right for line in self.lines)


@dataclass
class Row:
    """Cells that stand side by side. A line of prose is a row of one cell."""

    cells: list[Cell]
    lines: list[Line]

    @property
    def top(self) -> float:
        return max(line.y for line in self.lines)

    @property
    def bottom(self) -> float:
        return min(line.y for line in self.lines)


@dataclass
class _Column:
    left: float
    right: float
    rows: set[int] = field(default_factory=set)

    def overlap(self, cell: Cell) -> float:
        return min(self.right, cell.right) - max(self.left, cell.left)

    def aligns(self, cell: Cell) -> bool:
        """Whether a cell is inside the column, or shares its left edge, right edge or middle."""
        left, right = cell.left - self.left, cell.right - self.right
        nearest = min(abs(left), abs(right), abs(left + right) / 2)
        return right < 0 < left or nearest < 0.2 * cell.lines[0].size


Grid = list[list[list[Line]]]
"""A table: for each row and column, the lines of that cell."""


class TableFinder:
    """Finds the tables of one document, page by page.

    It keeps the last table's columns, as one of them may be empty in all of the table's next part.
    """

    def __init__(self) -> None:
        self._columns: list[_Column] = []
        self._lines_since = 0
        self._is_header = False
        self._running_heads: set[int] = set()

    def find(self, lines: list[Line]) -> Iterator[Line | Grid]:
        """A page's lines in order, with those of each table replaced by its grid."""
        blocks = _group_blocks(_group_rows(order_by_row(lines)))
        for block in (part for whole in blocks for part in _split_tables(whole) if part):
            if grid := self._build_grid(block):
                yield grid
            else:
                yield from (line for row in block for line in row.lines)
        self._is_header = False

    def claims(self, line: Line) -> bool:
        """Whether a line in a page's top margin is a caption or the last table's next row."""
        rows = _group_rows([line])
        if len(rows[0].cells) > 1 and round(line.y) not in self._running_heads:
            if _continue_columns(rows, self._columns):
                return True
            self._running_heads.add(round(line.y))
        return bool(_CAPTION.match(line.text))

    def _build_grid(self, rows: list[Row]) -> Grid | None:
        widest = max(len(row.cells) for row in rows)
        if widest == 1 and not self._columns:
            return None
        text = rows[0].lines[0].text
        caption = _CAPTION.match(text)
        own = _find_columns(rows) if 2 <= widest <= _MAX_COLUMNS and not caption else []
        earlier = _continue_columns(rows, self._columns) if own and not self._is_header else []
        is_table = _is_table(rows, own)
        if earlier and not (is_table and len(own) >= len(earlier)):
            own, is_table = earlier, True
        if is_table or (len(rows) == 1 and len(own) >= _MIN_COLUMNS):
            # A row alone counts only if it ends the page, as a header whose table follows.
            self._columns, self._lines_since, self._is_header = own, 0, not is_table
        else:
            self._lines_since += len(rows)
            if (caption and not _CONTINUED.search(text)) or self._lines_since > _MAX_LINES_BETWEEN:
                self._columns = []
        return _place_cells(rows, own) if is_table else None


def _group_rows(lines: list[Line]) -> list[Row]:
    """Lines as rows. A cell that wraps is printed whole, before the cell to its right."""
    rows: list[Row] = []
    for line, parts in zip(lines, _split_lines(lines), strict=True):
        row = Row([Cell([part]) for part in parts], [line])
        if rows and _is_beside(rows[-1], line) and not _starts_other_table(rows[-1], row):
            _gather_first_cell(rows, line)
            rows[-1].cells += row.cells
            rows[-1].lines.append(line)
        elif rows and len(row.cells) == 1 and _is_wrapped(rows[-1], line):
            rows[-1].cells[-1].lines.append(line)
            rows[-1].lines.append(line)
        else:
            rows.append(row)
    return rows


def _split_lines(lines: list[Line]) -> Iterator[list[Line]]:
    """Each line's cells. Narrow gaps count where a row close by has its gaps there too."""
    clear = [line.split_cells() for line in lines]
    for n, line in enumerate(lines):
        near = [
            cells
            for cells in clear[max(n - 3, 0) : n + 4]
            if len(cells) > 1 and 0 < abs(cells[0].y - line.y) < _ROW_GAP * line.size
        ]
        tight = line.split_cells(tight=True) if near else clear[n]
        if len(tight) > len(clear[n]) and any(
            _is_aligned(tight, cells) or _is_aligned(cells, tight) for cells in near
        ):
            clear[n] = tight
        yield clear[n]


def _is_aligned(cells: list[Line], others: list[Line]) -> bool:
    """Whether each of the others is over or under one cell, and no two share it."""
    shared = [
        [n for n, cell in enumerate(cells) if cell.left < other.right and other.left < cell.right]
        for other in others
    ]
    return all(len(each) == 1 for each in shared) and len(set(map(min, shared))) == len(shared)


def _is_beside(row: Row, line: Line) -> bool:
    return (
        line.left > row.cells[-1].right
        and line.style.angle == row.lines[0].style.angle
        and row.bottom - 0.3 * line.size < line.y < row.top + _TALLEST_CELL * line.size
    )


def _starts_other_table(last: Row, row: Row) -> bool:
    """Whether a whole row stands well above another, so that two tables are side by side."""
    are_whole = len(last.lines) == 1 and min(len(last.cells), len(row.cells)) >= _MIN_COLUMNS
    return are_whole and row.top - last.top > 2 * row.lines[0].size


def _is_under(cell: Cell, line: Line) -> bool:
    drop = cell.lines[-1].y - line.y
    return 0 < drop < _LEADING * line.size and line.left < cell.right and cell.left < line.right


def _is_wrapped(row: Row, line: Line) -> bool:
    if len(row.cells) < 2 or line.left < row.cells[-2].right or not _is_under(row.cells[-1], line):
        return False
    # A number under a number starts a new row; only text wraps.
    return bool(_LETTERS.search(row.cells[-1].lines[-1].text + line.text) or line.text[0] in "([")


def _gather_first_cell(rows: list[Row], beside: Line) -> None:
    """Join the lines of a wrapped first cell, which look like prose until a second cell comes."""
    # The second cell is level with the top of the first, or with its middle.
    ceiling = 2 * beside.y - rows[-1].bottom + 0.3 * beside.size
    while len(rows) > 1 and len(rows[-1].cells) == len(rows[-2].cells) == 1:
        above, row = rows[-2:]
        if above.top > ceiling or not _is_under(above.cells[0], row.lines[0]):
            break
        if above.cells[0].right > beside.left:
            break
        above.cells[0].lines += row.cells[0].lines
        above.lines += rows.pop().lines


def _group_blocks(rows: list[Row]) -> Iterator[list[Row]]:
    """Runs of rows that could be one table, and every other row alone."""
    block: list[Row] = []
    labels: list[Row] = []
    for row in rows:
        is_label = len(row.cells) == 1
        if is_label and not block:
            yield [row]
            continue
        if block and (
            not _is_next_row((labels or block)[-1], row)
            or _CAPTION.match(row.lines[0].text)
            or (is_label and (len(labels) > 2 or len(row.lines[0].text) > _PROSE_LENGTH))
        ):
            yield from _end_block(block, labels)
            block, labels = [], []
        if _CAPTION.match(row.lines[0].text):
            yield [row]
        elif not is_label:
            block += [*labels, row]
            labels = []
        elif block:
            labels.append(row)
        else:
            yield [row]
    yield from _end_block(block, labels)


def _end_block(block: list[Row], labels: list[Row]) -> Iterator[list[Row]]:
    # A last row may have one value only, which must keep its column.
    while labels and labels[0].cells[0].left > block[-1].cells[0].right:
        block.append(labels.pop(0))
    yield block
    yield from ([label] for label in labels)


def _is_next_row(above: Row, row: Row) -> bool:
    line = row.lines[0]
    same_way = line.style.angle == above.lines[0].style.angle
    return same_way and row.top < above.top and above.bottom - row.top < _ROW_GAP * line.size


def _split_tables(rows: list[Row]) -> list[list[Row]]:
    """Split tables that follow one another closely, at a gap where the columns change."""
    if len(rows) < 4:
        return [rows]
    gaps = [above.bottom - row.top for above, row in pairwise(rows)]
    cut = gaps.index(max(gaps)) + 1
    halves = rows[:cut], rows[cut:]
    if max(gaps) < 1.25 * median_low(gaps):
        return [rows]
    counts = [sum(len(row.cells) > 1 for row in half) for half in halves]
    columns = _find_columns(rows)
    agree = len(columns) <= max(len(_find_columns(half)) for half in halves)
    if min(counts) < 2 or (agree and not _count_misfits(rows, columns)):
        return [rows]
    blocks = (block for half in halves for block in _group_blocks(half))
    return [part for block in blocks for part in _split_tables(block)]


def _count_misfits(rows: list[Row], columns: list[_Column]) -> int:
    """How many rows have two cells that reach into one column."""
    reached = ([n for cell in row.cells for n in _find_overlaps(cell, columns)] for row in rows)
    return sum(len(set(each)) < len(each) for each in reached)


def _is_table(rows: list[Row], columns: list[_Column]) -> bool:
    if len(rows) < 2 or not _MIN_COLUMNS <= len(columns) <= _MAX_COLUMNS:
        return False
    if sum(len(column.rows) > 1 for column in columns) < 2:
        return False
    return 3 * _count_misfits(rows, columns) < sum(len(row.cells) > 1 for row in rows)


def _continue_columns(rows: list[Row], earlier: list[_Column]) -> list[_Column]:
    """An earlier table's columns, if the rows are set in them; else none."""
    full = [row for row in rows if len(row.cells) > 1]
    if not earlier or not full:
        return []
    cells = [cell for row in full for cell in row.cells]
    # Left and right pages may have different margins, and a page may have two columns.
    for shift in (0, min(cell.left for cell in cells) - earlier[0].left):
        columns = [_Column(each.left + shift, each.right + shift) for each in earlier]
        under = [_find_overlaps(cell, columns) for cell in cells]
        if any(len(each) != 1 for each in under) or _count_misfits(full, columns):
            continue
        aligned = sum(columns[n].aligns(cell) for (n,), cell in zip(under, cells, strict=True))
        if 3 * aligned > 2 * len(cells) and not (shift and len(cells) < _MIN_COLUMNS):
            return columns
    return []


def _place_cells(rows: list[Row], columns: list[_Column]) -> Grid:
    grid: Grid = []
    for row in rows:
        places: list[list[Line]] = [[] for _ in columns]
        at = -1
        for cell in (part for whole in row.cells for part in _split(whole, columns)):
            under = _find_overlaps(cell, columns)
            under = under or [max(range(len(columns)), key=lambda n: columns[n].overlap(cell))]
            at = next((n for n in under if n > at), max(at, under[-1]))
            places[at] += cell.lines
        grid.append(places)
    return grid


def _find_overlaps(cell: Cell, columns: list[_Column]) -> list[int]:
    left, right = cell.left, cell.right
    return [n for n, each in enumerate(columns) if each.left < right and left < each.right]


def _find_columns(rows: list[Row]) -> list[_Column]:
    columns: list[_Column] = []
    # The fullest rows go first, since cells of the others may span columns.
    for number, row in sorted(enumerate(rows), key=lambda pair: (-len(pair[1].cells), -pair[0])):
        for cell in row.cells:
            under = [columns[n] for n in _find_overlaps(cell, columns)]
            if not under:
                columns.append(_Column(cell.left, cell.right, {number}))
            elif len(under) == 1 and len(row.cells) > 1:
                column = under[0]
                column.left = min(column.left, cell.left)
                column.right = max(column.right, cell.right)
                column.rows.add(number)
    merged: list[_Column] = []
    for column in sorted(columns, key=lambda each: each.left):
        # A left-aligned heading may not overlap its right-aligned numbers, so join the two.
        if merged and merged[-1].rows == {0} and 0 not in column.rows:
            merged[-1] = _Column(merged[-1].left, column.right, {0, *column.rows})
        else:
            merged.append(column)
    return merged


def _split(cell: Cell, columns: list[_Column]) -> list[Cell]:
    """Split the cells of a crowded row, whose gaps are hardly wider than spaces."""
    line = cell.lines[0]
    if len(line.words) == 1 or len(under := _find_overlaps(cell, columns)) < 2:
        return [cell]
    gutters = [(columns[a].right, columns[b].left) for a, b in pairwise(under)]
    cuts = [
        n
        for n, (a, b) in enumerate(pairwise(line.words), 1)
        if b.before
        and (
            b.left - a.right > 0.45 * line.size
            or not _LETTERS.search(a.text if b.placed else a.text + b.text)
            or any(abs(b.left - right) < 0.03 * line.size for _, right in gutters)
        )
        and any(
            a.left < left and a.right < right < b.right and left < b.left for left, right in gutters
        )
    ]
    ends = pairwise([0, *cuts, len(line.words)])
    parts = [Cell([line.part(line.words[start:end])]) for start, end in ends]
    parts[-1].lines += cell.lines[1:]
    return parts
