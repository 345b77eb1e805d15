"""The result of an extraction: its table, and the evidence for each cell."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from research_assistant.agents.output import InvalidValue
from research_assistant.errors import SettingsError
from research_assistant.results import RETRACTED, Answer, Source, State, Status, Usage
from research_assistant.studies.export import check_destination, save_rows
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.naming import name_studies
from research_assistant.studies.reading import is_unfinished
from research_assistant.studies.rows import make_frame, to_fields

if TYPE_CHECKING:
    import pandas as pd

    from research_assistant.review.pooling.pooled import Pooled

_EVIDENCE = ("file", "column", "value", "quote", "page", "supported", "note", "state")
_FILLS = {"flagged": "FFE3A8", "not checked": "DCE9F9"}
_DTYPES = {"integer": "Int64", "number": "float64", "boolean": "boolean"}
_READ_EARLIER = (
    "An earlier release may have read only part of the document. Use a new `name` to read it again."
)


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One value, with its evidence. A value of None is one that was not found in what was read."""

    value: Any
    quote: str | None = None
    found: bool = False
    """Whether the document has the quotation."""
    page: int | None = None
    ocr: bool = False
    supported: bool | None = None
    """None if there is no value, or if code cannot tell whether the quotation bears it out."""
    reason: str = ""
    """Why it is flagged or not checked, or that it is derived, in a few words."""
    unread: str = ""
    """What of the document the model did not see. Only if it is empty is None "not reported"."""

    @property
    def note(self) -> str:
        """All that should be known before the cell is relied on."""
        if self.value is None:
            return f"Not found in what was read. {self.unread}" if self.unread else "Not reported."
        derived = f"{self.reason.capitalize()}." if self.supported and self.reason else ""
        return " ".join(
            filter(None, [self.doubt or derived, "Read by OCR." if self.ocr else "", self.unread])
        )

    @property
    def state(self) -> State | None:
        """`supported`, `flagged` or `not checked`; None if there is no value."""
        if self.value is None:
            return None
        if self.supported is None:
            return "not checked"
        return "supported" if self.supported else "flagged"

    @property
    def doubt(self) -> str:
        """Why its value is flagged or not checked; otherwise empty."""
        if self.state == "not checked":
            reason = self.reason or "code cannot tell whether the quotation bears the value out"
            return f"Not checked: {reason}."
        if self.state != "flagged":
            return ""
        if self.reason:
            return f"{self.reason[0].upper()}{self.reason[1:]}."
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
    row: int = 0
    """Its place among its document's rows."""
    study: str = ""
    """Such as "Kim 2021" or "Kim 2021a"; the file's name where no author is known."""

    @classmethod
    def from_answers(cls, file: str, found: Sequence[tuple[Column, Answer]]) -> Self:
        cells = {}
        for column, answer in found:
            if answer.status == "answered":
                fields = dict(answer.value[column.name])
                fields.setdefault("unread", _READ_EARLIER if fields["value"] is None else "")
                with suppress(InvalidValue):  # A null, for a value that is not reported, stays.
                    fields["value"] = to_fields(column.output.validate(fields["value"]))
                cells[column.name] = Cell(**fields)
        answers = tuple({id(answer): answer for _, answer in found}.values())
        last = next((answer for answer in answers if answer.status != "answered"), answers[0])
        return cls(file=file, status=last.status, error=last.error, cells=cells, answers=answers)

    @property
    def paper(self) -> Source:
        """Its paper's title, authors, year, venue and DOI, as a source with no text."""
        known = (s for answer in self.answers for s in answer.sources if not s.text)
        return replace(next(known, Source(kind="file", locator="", text="")), locator=self.file)

    @property
    def doi(self) -> str:
        return self.paper.doi

    @property
    def retracted(self) -> bool | None:
        """Whether its paper is retracted; None if nothing could be checked."""
        said = {source.retracted for answer in self.answers for source in answer.sources} - {None}
        return any(said) if said else None

    def list_columns(self, state: State) -> list[str]:
        """List the columns whose cells are in that state."""
        return [name for name, cell in self.cells.items() if cell.state == state]

    @property
    def unread(self) -> str:
        """The columns that rest on less than the whole document, with what was not read."""
        names = defaultdict(list)
        for name, cell in self.cells.items():
            names[cell.unread].append(name)
        return "\n".join(f"{', '.join(each)}: {unread}" for unread, each in names.items() if unread)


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
    usage: Usage
    """The `Usage` of every request made under its name, for failed and replaced cells too."""
    missing: int = 0
    """How many documents of an unfinished study have no row yet."""
    copies: dict[str, str] = field(default_factory=dict)
    """For each file or record that was left out as a copy, the one whose row stands for it."""
    each: str = ""
    """Private: what a row is, as `rows=` said. Empty for a row a document."""
    poolings: dict[str, Callable[[Extraction], Pooled]] = field(default_factory=dict)
    """Private: the latest way in which each outcome was pooled, for a report to repeat."""

    def __post_init__(self) -> None:
        names = name_studies({row.file: row.paper for row in self.rows})
        object.__setattr__(self, "rows", tuple(replace(r, study=names[r.file]) for r in self.rows))

    @property
    def finished(self) -> bool:
        """Whether every document was read, and none ended in an error that resuming retries."""
        answers = (answer for row in self.rows for answer in row.answers)
        return not (self.missing or any(map(is_unfinished, answers)))

    @property
    def errors(self) -> dict[str, str]:
        """A dict that says, by file, why a status is not `answered`."""
        return {row.file: row.error or row.status for row in self.rows if row.status != "answered"}

    def to_frame(self) -> pd.DataFrame:
        """A DataFrame with a row for each document: `file`, `status` and the typed fields.

        With `rows=`, it and `evidence()` have `row`, `study` and `doi`. Without, they have the
        last two once any paper is identified; and `retracted` once any could be checked. Where a
        field has such a name, ours begins with `paper_`.
        """
        frame = make_frame(self._make_value_rows(), [column.name for column in self.columns])
        for column in self.columns:
            kind = _DTYPES.get(str(column.output.schema.get("type")))
            if kind and frame[column.name].isna().all():
                frame[column.name] = frame[column.name].astype(kind)
        return frame

    def evidence(self) -> pd.DataFrame:
        """A DataFrame of the cells: `file`, `column`, `value`, `quote`, `page` and `supported`.

        A value's `state` is `supported`, `flagged` or `not checked`, for which `supported` is
        missing. The `note` says why, or why a cell is empty, and what was not read.
        """
        import pandas as pd

        columns = [*_EVIDENCE, *self._headings.values()]
        frame = pd.DataFrame(self._make_evidence_rows(), columns=columns, dtype=object)
        return frame.astype({"page": "Int64", "supported": "boolean"})

    def pool(self, measure: str, *, model: str = "random", **columns: Any) -> Pooled:
        """Pool its rows as `research_assistant.review.pool` does, naming the cells in doubt."""
        from research_assistant.review.pooling.pool import pool

        return pool(self, measure, model=model, **columns)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the table as `.xlsx` (with its evidence), `.csv` or `.jsonl`; return the path."""
        target = check_destination(path, None)
        if target.resolve() in {self.workspace / row.file for row in self.rows}:
            raise SettingsError(f"`{path}` is one of the documents. Save under another name.")
        rows = [
            values
            | {"unsupported": ", ".join(row.list_columns("flagged"))}
            | {"not_checked": ", ".join(row.list_columns("not checked"))}
            | {"error": row.error, "not_read": row.unread}
            for values, row in zip(self._make_value_rows(), self.rows, strict=True)
        ]
        fills = {
            (position, name): _FILLS[cell.state]
            for position, row in enumerate(self.rows)
            for name, cell in row.cells.items()
            if cell.state in _FILLS
        }
        save_rows(rows, target, {"evidence": self._make_evidence_rows()}, fills)
        return target

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        counts = Counter(row.status for row in self.rows).most_common()
        states = Counter(cell.state for row in self.rows for cell in row.cells.values())
        said = [f"{count} {status}" for status, count in counts]
        if self.missing:
            said.insert(0, f"unfinished, {len(self)} of {len(self) + self.missing}")
        said.append(f"{states['flagged']} flagged cells")
        if states["not checked"]:
            said.append(f"{states['not checked']} not checked")
        if retracted := sum(bool(row.retracted) for row in self.rows):
            said.append(f"{retracted} {RETRACTED}")
        if partly := sum(bool(row.unread) for row in self.rows):
            said.append(f"{partly} not wholly read")
        if self.copies:
            said.append(f"{len(self.copies)} copies left out")
        return f"<Extraction {self.name!r}: {', '.join(said)}>"

    def _repr_html_(self) -> str:
        from research_assistant.display.extraction import render_extraction

        return render_extraction(self)

    @cached_property
    def _headings(self) -> dict[str, str]:
        """The heading of each attribute of a row that is shown. A field may have the usual one."""
        is_named = bool(self.each) or any(row.doi or row.paper.authors for row in self.rows)
        is_checked = any(row.retracted is not None for row in self.rows)
        shown = {"row": self.each, "study": is_named, "doi": is_named, "retracted": is_checked}
        taken, headings = {column.name for column in self.columns}, {}
        for name in filter(shown.get, shown):
            headings[name] = name
            while headings[name] in taken:
                headings[name] = f"paper_{headings[name]}"
        return headings

    def _describe(self, row: Row) -> dict[str, Any]:
        values = {heading: getattr(row, name) for name, heading in self._headings.items()}
        return {heading: None if value == "" else value for heading, value in values.items()}

    def _make_value_rows(self) -> list[dict[str, Any]]:
        blank = dict.fromkeys(column.name for column in self.columns)
        return [
            {"file": row.file, "status": row.status, **blank}
            | {name: cell.value for name, cell in row.cells.items()}
            | self._describe(row)
            for row in self.rows
        ]

    def _make_evidence_rows(self) -> list[dict[str, Any]]:
        return [
            {"file": row.file, "column": name}
            | {key: getattr(cell, key) for key in _EVIDENCE[2:]}
            | self._describe(row)
            for row in self.rows
            for name, cell in row.cells.items()
        ]
