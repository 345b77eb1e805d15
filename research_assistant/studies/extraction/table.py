"""The result of an extraction: its table, and the evidence for each cell."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from research_assistant.agents.output import InvalidValue
from research_assistant.errors import SettingsError
from research_assistant.results import Answer, Status, Usage
from research_assistant.store.private import mark_private
from research_assistant.studies.export import check_destination, save_rows
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.reading import total_usage
from research_assistant.studies.rows import as_fields, typed_frame

if TYPE_CHECKING:
    import pandas as pd

_EVIDENCE = ("file", "column", "value", "quote", "page", "supported")


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One value, with its evidence. A value of None is one that the document does not report."""

    value: Any
    quote: str | None = None
    found: bool = False
    """Whether the document has the quotation."""
    page: int | None = None
    ocr: bool = False
    supported: bool | None = None

    @property
    def doubt(self) -> str:
        """Why it is not supported; empty if it is."""
        if self.supported is not False:
            return ""
        if self.found:
            return "The quotation does not bear the value out."
        return "The document has no such quotation." if self.quote else "It has no quotation."


@dataclass(frozen=True, kw_only=True)
class Row:
    """One document's cells. A column whose request failed has none."""

    file: str
    status: Status
    error: str | None
    cells: dict[str, Cell]
    answers: tuple[Answer, ...]

    @classmethod
    def of(cls, file: str, found: Sequence[tuple[Column, Answer]]) -> Self:
        cells = {}
        for column, answer in found:
            if answer.status == "answered":
                fields = dict(answer.value[column.name])
                with suppress(InvalidValue):  # Not reported, so null.
                    fields["value"] = as_fields(column.output.validate(fields["value"]))
                cells[column.name] = Cell(**fields)
        answers = tuple({id(answer): answer for _, answer in found}.values())
        last = next((answer for answer in answers if answer.status != "answered"), answers[0])
        return cls(file=file, status=last.status, error=last.error, cells=cells, answers=answers)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Extraction:
    """A row for each document and a column for each field, with the evidence for each cell."""

    name: str
    """Pass it as `name=` to resume, or to add columns or documents."""
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    home: Path
    workspace: Path

    @property
    def usage(self) -> Usage:
        return total_usage([answer for row in self.rows for answer in row.answers])

    @property
    def errors(self) -> dict[str, str]:
        """By file, why its status is not "answered"."""
        return {row.file: row.error or row.status for row in self.rows if row.status != "answered"}

    def to_frame(self) -> pd.DataFrame:
        """The `file`, its `status`, and a typed column for each field."""
        frame = typed_frame(self._values(), [column.name for column in self.columns])
        for column in self.columns:
            kind = {"integer": "Int64", "number": "float64", "boolean": "boolean"}.get(
                str(column.output.schema.get("type"))
            )
            if kind and frame[column.name].isna().all():
                frame[column.name] = frame[column.name].astype(kind)
        return frame

    def evidence(self) -> pd.DataFrame:
        """A row for each cell, with its quotation and page, and whether they support it."""
        import pandas as pd

        rows = self._evidence()
        frame = pd.DataFrame(rows, columns=list(_EVIDENCE), dtype=object)
        return frame.astype({"page": "Int64", "supported": "boolean"})

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the table as .xlsx, which has an evidence sheet too, or as .csv or .jsonl."""
        target = check_destination(path, None)
        if target.resolve() in {self.workspace / row.file for row in self.rows}:
            raise SettingsError(f"`{path}` is one of the documents. Save under another name.")
        mark_private(self.home, target)
        doubted = [[name for name, cell in row.cells.items() if cell.doubt] for row in self.rows]
        rows = [
            values | {"unsupported": ", ".join(names), "error": row.error}
            for values, names, row in zip(self._values(), doubted, self.rows, strict=True)
        ]
        marked = {(position, name) for position, names in enumerate(doubted) for name in names}
        save_rows(rows, target, {"evidence": self._evidence()}, marked)
        return target

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        counts = Counter(row.status for row in self.rows).most_common()
        doubts = sum(bool(cell.doubt) for row in self.rows for cell in row.cells.values())
        said = [*(f"{count} {status}" for status, count in counts), f"{doubts} unsupported cells"]
        return f"<Extraction {self.name!r}: {', '.join(said)}>"

    def _repr_html_(self) -> str:
        from research_assistant.display.extraction import extraction_html

        return extraction_html(self)

    def _values(self) -> list[dict[str, Any]]:
        blank = dict.fromkeys(column.name for column in self.columns)
        return [
            {"file": row.file, "status": row.status, **blank}
            | {name: cell.value for name, cell in row.cells.items()}
            for row in self.rows
        ]

    def _evidence(self) -> list[dict[str, Any]]:
        return [
            {"file": row.file, "column": name}
            | {field: getattr(cell, field) for field in _EVIDENCE[2:]}
            | {"note": cell.doubt or _note(cell)}
            for row in self.rows
            for name, cell in row.cells.items()
        ]


def _note(cell: Cell) -> str:
    return "Not reported." if cell.value is None else "Read by OCR." if cell.ocr else ""
