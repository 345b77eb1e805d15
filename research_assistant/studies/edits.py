"""Reading back what a person typed into a saved table, without undoing a later mark.

Each saved row has a `Stamp`: which item it is, and how that stood when it was saved. So rows may be
sorted or deleted, and a cell counts as typed only if it differs from what was saved in it.
"""

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Self

from research_assistant.documents.csv_writing import unescape_formula
from research_assistant.documents.delimited import sniff
from research_assistant.documents.excel.cells import format_value, read_grids
from research_assistant.documents.office import OLD_SIGNATURE, ZIP_SIGNATURE
from research_assistant.documents.reader import load, read_tables, read_text
from research_assistant.errors import DocumentError, SettingsError
from research_assistant.store.marks import Item, Mark, Marks
from research_assistant.studies.study import make_key

STAMP = "mark_key"
"""The heading of the column of stamps."""
APPLIED, UNCHANGED, OVERTAKEN = "applied", "already applied", "not applied: marked since"
# Spreadsheets write TRUE and FALSE to a CSV file in their user's language.
_YES = "true t yes y 1 right correct ✓ ✔ √ 是 对 對 正确 正確 真 wahr vrai verdadero vero waar"
_NO = (
    "false f no n 0 wrong incorrect ✗ ✘ × 否 不是 错 錯 不对 错误 錯誤 假 falsch faux falso onwaar"
)
_WORDS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_STAMP = re.compile(r"k([0-9a-f]{16})_(\w*?)_(\d+)_(\w*)")
_ERRORS_SHOWN = 10


def read_yes_no(value: Any) -> bool:
    """A yes or a no, however a person or a spreadsheet writes it. Raises `ValueError`."""
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold()
    if (found := _WORDS.get(re.sub(r"[.,]0+$|[.。\ufe0f]$", "", text))) is None:
        raise ValueError(f"{value!r} is neither yes nor no. Use TRUE or FALSE, yes or no, 1 or 0")
    return found


def make_digest(*parts: Any) -> str:
    """A key that is short enough for a stamp."""
    return make_key(*parts)[:16]


@dataclass(frozen=True)
class Stamp:
    """A saved row's item and state, as a text that no spreadsheet takes for a number or a date."""

    item: str
    """A digest of the study and the item."""
    judged: str
    version: int
    """How often the item had been marked."""
    shown: str
    """Letters or a digest that tell what was saved in the cells that may be typed in."""

    def __str__(self) -> str:
        return "k" + "_".join(map(str, astuple(self)))

    @classmethod
    def read(cls, text: str) -> Self:
        if not (found := _STAMP.fullmatch(text)):
            raise ValueError(f"its `{STAMP}` was changed. Copy it from a table that is saved anew")
        return cls(found[1], found[2], int(found[3]), found[4])


@dataclass(frozen=True)
class Edit:
    """A mark that was typed into a row."""

    marks: Marks
    mark: Mark
    version: int
    """How often the item had been marked when the row was saved."""


Cells = Mapping[str, str]


def apply_edits(
    path: str | os.PathLike[str],
    headings: Sequence[Collection[str]],
    read_row: Callable[[Cells], Iterable[Edit]],
) -> list[tuple[int, Edit, str]]:
    """Store what was typed into a table, and return each edit with its row and its outcome.

    Sheets with any one set of `headings` are read. If `read_row` raises `ValueError` for any row,
    nothing is stored.
    """
    file = Path(path).expanduser().resolve()
    edits: dict[tuple[Marks, Item], tuple[int, Edit]] = {}
    faults = []
    for sheet, number, cells in _read_rows(file, headings):
        try:
            for edit in read_row(cells):
                row, first = edits.setdefault((edit.marks, edit.mark.item), (number, edit))
                if first.mark.value != edit.mark.value:
                    raise ValueError(f"it contradicts row {row}. Keep one of the two")
        except ValueError as error:
            faults.append(f"In row {number}{sheet}, {str(error).rstrip('.')}.")
    if faults:
        more = [f"{len(faults) - _ERRORS_SHOWN} more rows have faults."] * (
            len(faults) > _ERRORS_SHOWN
        )
        said = " ".join(faults[:_ERRORS_SHOWN] + more)
        raise SettingsError(f"Nothing in `{file.name}` was applied. {said}")
    outcomes = []
    for marks in {marks for marks, _ in edits}:
        own = [each for each in edits.values() if each[1].marks == marks]
        outcomes += _store(marks, own, file)
    return sorted(outcomes, key=lambda each: each[0])


def _store(
    marks: Marks, edits: Iterable[tuple[int, Edit]], file: Path
) -> list[tuple[int, Edit, str]]:
    """Store each edit, unless its item was marked since, other than from this file when older."""
    stored, versions = marks.load(), marks.count_versions()
    source, changed_at = make_digest(str(file)), file.stat().st_mtime_ns
    new, outcomes = [], []
    for row, edit in edits:
        mark, item = edit.mark, edit.mark.item
        version, now, last = versions[item], stored.get(item), stored.get(("typed", *item))
        is_revised = last and last.value[:2] == [source, version] and last.value[2] < changed_at
        if now and (now.value, now.judged, now.note) == (mark.value, mark.judged, mark.note):
            outcome = UNCHANGED
        elif version <= edit.version or is_revised:
            outcome = APPLIED
            new += [mark, Mark(item=("typed", *item), value=[source, version + 1, changed_at])]
        else:
            outcome = OVERTAKEN
        outcomes.append((row, edit, outcome))
    marks.add(*new)
    return outcomes


def _read_rows(file: Path, wanted: Sequence[Collection[str]]) -> list[tuple[str, int, Cells]]:
    """Each row under a header: the words for its sheet, its number, and its cells by heading."""

    def is_header(row: Sequence[str]) -> bool:
        return any({cell.strip() for cell in row}.issuperset(each) for each in wanted)

    data, sheets = load(file), {}
    if data.startswith((ZIP_SIGNATURE, OLD_SIGNATURE)):
        # Bare values are read, since a cell's font or number format is no part of a mark.
        try:
            for name, grid in read_grids(data):
                sheets[f" of sheet `{name}`"] = [list(map(format_value, row)) for row in grid]
        except Exception as error:
            raise DocumentError(f"Cannot read `{file.name}` as a workbook: {error}") from error
    else:
        _, delimiter = sniff(
            read_text(file), rank_header=lambda rows: (1,) * any(map(is_header, rows))
        )
        table = read_tables(file, delimiter)[0]
        sheets[""] = [list(map(unescape_formula, row)) for row in table.rows]
    found, has_header = list[tuple[str, int, Cells]](), False
    for sheet, rows in sheets.items():
        # Sorting can move the header down among the rows.
        header, is_below = [cell.strip() for cell in next(filter(is_header, rows), ())], False
        for number, row in enumerate(rows, 1):
            cells = [cell.strip() for cell in row]
            if is_header(cells):
                header, has_header, is_below = cells, True, True
            elif header and any(cells if is_below else map(_STAMP.fullmatch, cells)):
                by_heading = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
                found.append((sheet, number, by_heading))
    if not has_header:
        names = ", or ".join(" and ".join(f"`{name}`" for name in each) for each in wanted)
        raise SettingsError(
            f"`{file.name}` has no table with the columns {names}. "
            "Type into an .xlsx or .csv file that `save` wrote, and keep its headings."
        )
    return found
