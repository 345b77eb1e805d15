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
from research_assistant.studies.reading import sum_usage
from research_assistant.studies.rows import make_frame, to_fields

if TYPE_CHECKING:
    import pandas as pd

_EVIDENCE = ("file", "column", "value", "quote", "page", "supported")
_DTYPES = {"integer": "Int64", "number": "float64", "boolean": "boolean"}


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
    def from_answers(cls, file: str, found: Sequence[tuple[Column, Answer]]) -> Self:
        cells = {}
        for column, answer in found:
            if answer.status == "answered":
                fields = dict(answer.value[column.name])
                with suppress(InvalidValue):  # A null, for a value that is not reported, stays.
                    fields["value"] = to_fields(column.output.validate(fields["value"]))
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
    """Private: the fields that were asked for."""
    rows: tuple[Row, ...]
    """Private: each document's cells."""
    home: Path
    """The folder where it is stored."""
    workspace: Path
    """Private: the folder of the documents."""

    @property
    def usage(self) -> Usage:
        """The `Usage` of all its requests."""
        return sum_usage([answer for row in self.rows for answer in row.answers])

    @property
    def errors(self) -> dict[str, str]:
        """A dict that says, by file, why a status is not `answered`."""
        return {row.file: row.error or row.status for row in self.rows if row.status != "answered"}

    def to_frame(self) -> pd.DataFrame:
        """A DataFrame with a row for each document: `file`, `status` and the typed fields."""
        frame = make_frame(self._make_value_rows(), [column.name for column in self.columns])
        for column in self.columns:
            kind = _DTYPES.get(str(column.output.schema.get("type")))
            if kind and frame[column.name].isna().all():
                frame[column.name] = frame[column.name].astype(kind)
        return frame

    def evidence(self) -> pd.DataFrame:
        """A DataFrame of the cells: `file`, `column`, `value`, `quote`, `page` and `supported`."""
        import pandas as pd

        frame = pd.DataFrame(self._make_evidence_rows(), columns=list(_EVIDENCE), dtype=object)
        return frame.astype({"page": "Int64", "supported": "boolean"})

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the table as `.xlsx` (with its evidence), `.csv` or `.jsonl`; return the path."""
        target = check_destination(path, None)
        if target.resolve() in {self.workspace / row.file for row in self.rows}:
            raise SettingsError(f"`{path}` is one of the documents. Save under another name.")
        mark_private(self.home, target)
        doubted = [[name for name, cell in row.cells.items() if cell.doubt] for row in self.rows]
        rows = [
            values | {"unsupported": ", ".join(names), "error": row.error}
            for values, names, row in zip(self._make_value_rows(), doubted, self.rows, strict=True)
        ]
        marked = {(position, name) for position, names in enumerate(doubted) for name in names}
        save_rows(rows, target, {"evidence": self._make_evidence_rows()}, marked)
        return target

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        counts = Counter(row.status for row in self.rows).most_common()
        doubts = sum(bool(cell.doubt) for row in self.rows for cell in row.cells.values())
        said = [*(f"{count} {status}" for status, count in counts), f"{doubts} unsupported cells"]
        return f"<Extraction {self.name!r}: {', '.join(said)}>"

    def _repr_html_(self) -> str:
        from research_assistant.display.extraction import render_extraction

        return render_extraction(self)

    def _make_value_rows(self) -> list[dict[str, Any]]:
        blank = dict.fromkeys(column.name for column in self.columns)
        return [
            {"file": row.file, "status": row.status, **blank}
            | {name: cell.value for name, cell in row.cells.items()}
            for row in self.rows
        ]

    def _make_evidence_rows(self) -> list[dict[str, Any]]:
        return [
            {"file": row.file, "column": name}
            | {field: getattr(cell, field) for field in _EVIDENCE[2:]}
            | {"note": cell.doubt or _write_note(cell)}
            for row in self.rows
            for name, cell in row.cells.items()
        ]


def _write_note(cell: Cell) -> str:
    return "Not reported." if cell.value is None else "Read by OCR." if cell.ocr else ""
