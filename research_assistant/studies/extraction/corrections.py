"""A person's corrections: kept as marks, laid over the model's cells, and read from a workbook."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from research_assistant.agents.output import InvalidValue
from research_assistant.store.marks import Item, Mark, Marks
from research_assistant.store.typed_values import as_json
from research_assistant.studies.edits import STAMP, Cells, Edit, Stamp, make_digest, read_yes_no
from research_assistant.studies.export import format_text
from research_assistant.studies.extraction.cell import Cell
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.labels import Values, follow_row, select_labels
from research_assistant.studies.rows import to_fields, to_native

if TYPE_CHECKING:
    from research_assistant.studies.extraction.table import Row

_CELL = "cell"
_BOOLEANS = {"yes": "true", "no": "false"}
_ONE_CELL = "cell"
"""In a stamp, says that the saved row is one of the evidence sheet."""


@dataclass(frozen=True)
class Corrections:
    """The corrections of a table's rows.

    A mark holds the document's name, version and rows as the person saw them, by which it finds
    its cell again.
    """

    marks: Marks
    columns: Sequence[Column]
    rows: Sequence[Row]
    several: bool
    """Whether a document may have several rows."""

    def apply(self) -> tuple[list[Row], list[Mark]]:
        """The rows with the stored corrections, and the corrections whose cell is gone."""
        rows = [replace(row, cells=row.machine_cells) for row in self.rows]
        columns, places, lost = {c.name: c for c in self.columns}, self._group(), []
        by_version = {row.version: row.file for row in rows}
        for mark in (mark for item, mark in self.marks.load().items() if item[0] == _CELL):
            said, name = mark.value, str(mark.item[-1])
            own = places.get(by_version.get(said["version"], said["file"]), [])
            now = [_list_values(rows[at]) for at in own]
            found = follow_row(said["rows"], said["row"], now) if self.several else 0
            if (
                found is None
                or not own
                or name not in columns
                or (said["row"] and not self.several)
            ):
                lost.append(mark)
                continue
            row = rows[own[found]]
            try:
                value = _validate(columns[name], said["value"])
            except InvalidValue:  # The column has another type now.
                lost.append(mark)
                continue
            machine = row.machine_cells.get(name)
            cell = replace(machine or Cell(value=None), value=value, unread="", ocr=False)
            changed = mark.judged != _judge(row, columns[name])
            cell = cell.correct(mark, machine, changed=changed)
            cells = row.cells | {name: cell}
            rows[own[found]] = replace(row, cells={n: cells[n] for n in columns if n in cells})
        return rows, lost

    def make_mark(self, row: Row, column: Column, value: Any, note: str = "") -> Mark:
        """The mark that gives a cell this value. Raises `InvalidValue`."""
        own = [each for each in self.rows if each.file == row.file]
        said = {"value": as_json(_validate(column, value)), "file": row.file, "row": row.row}
        said |= {"version": row.version, "rows": list(map(_list_values, own)) * self.several}
        item = self._name_cell(row, column.name)
        return Mark(item=item, value=said, judged=_judge(row, column), note=note)

    def make_stamps(self) -> Iterator[tuple[str, dict[str, str]]]:
        """For each row, its stamp, and that of each of its cells on the evidence sheet."""
        versions = self.marks.count_versions()
        for row in self.rows:
            shown = {
                c.name: _digest_text(c.name)
                + _digest_text(
                    format_text(row.cells[c.name].value if c.name in row.cells else None)
                )
                + str(versions[self._name_cell(row, c.name)])
                for c in self.columns
            }
            item = self._digest_row(row)
            cells = {name: str(Stamp(item, _ONE_CELL, 0, each)) for name, each in shown.items()}
            yield str(Stamp(item, "", 0, "x".join(shown.values()))), cells

    def read_edits(self, cells: Cells, rows: dict[str, Row]) -> Iterator[Edit]:
        """The values that were typed into a saved row. Raises `ValueError`."""
        stamp = Stamp.read(cells[STAMP])
        saved = {each[:8]: (each[8:16], int(each[16:])) for each in stamp.shown.split("x")}
        if stamp.judged == _ONE_CELL:
            cells = {cells.get("column", ""): cells.get("value", "")}
        for name, text in cells.items():
            was, version = saved.get(_digest_text(name), (None, 0))
            column = next((column for column in self.columns if column.name == name), None)
            is_text = column and column.kind == "string"
            plain = text if is_text else _BOOLEANS.get(text.lower(), text)
            if was in (None, _digest_text(text), _digest_text(plain)):
                continue
            if not (column and (row := rows.get(stamp.item))):
                raise ValueError(
                    f"`{name}` is no cell of `{self.marks.study}` as it is now: its row or its "
                    "document may have changed. Save the table anew, and type it there"
                )
            try:
                mark = self.make_mark(row, column, read_typed(column, text))
                yield Edit(self.marks, mark, version)
            except InvalidValue as problem:
                raise ValueError(f"`{name}` cannot be {text!r}: {problem}") from None

    def index_rows(self) -> dict[str, Row]:
        """The rows, by the item of their stamps."""
        return {self._digest_row(row): row for row in self.rows}

    def _group(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for at, row in enumerate(self.rows):
            places[row.file].append(at)
        return places

    def _name_row(self, row: Row) -> str:
        """A name that holds when the rows come in another order."""
        if not self.several:
            return ""
        own = [_list_values(each) for each in self.rows if each.file == row.file]
        values = _list_values(row)
        if list(map(select_labels, own)).count(labels := select_labels(values)) == 1:
            return make_digest(sorted(labels.items()))
        return make_digest(sorted(values.items()), own[: row.row].count(values))

    def _name_cell(self, row: Row, column: str) -> Item:
        earlier = column in row.cells and row.cells[column].mark
        return earlier.item if earlier else (_CELL, row.version, self._name_row(row), column)

    def _digest_row(self, row: Row) -> str:
        return make_digest(self.marks.study, row.version, self._name_row(row))


def _list_values(row: Row) -> Values:
    return {name: as_json(cell.value) for name, cell in row.machine_cells.items()}


def _judge(row: Row, column: Column) -> str:
    return make_digest(row.version, column.key, _list_values(row).get(column.name))


def _validate(column: Column, value: Any) -> Any:
    value = to_native(value)
    return None if value is None else to_fields(column.output.validate(value))


def read_typed(column: Column, text: str) -> Any:
    """A typed text as a value of the column's type. An emptied cell is not reported."""
    if not text:
        return None
    if column.kind == "boolean":
        return read_yes_no(text)
    return text if column.output.schema == {"type": "string"} else column.output.read(text)


def _digest_text(text: str) -> str:
    """A digest that holds when a spreadsheet rewrites 5.0 as 5, or True as TRUE."""
    text = " ".join(text.split())
    with suppress(ValueError):
        text = f"{float(text):.14g}"
    return make_digest(text.lower() if text.lower() in ("true", "false") else text)[:8]
