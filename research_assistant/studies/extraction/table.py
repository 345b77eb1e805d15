"""The result of an extraction: its table, and the evidence for each cell."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from research_assistant.agents.output import InvalidValue
from research_assistant.errors import SettingsError
from research_assistant.results import RETRACTED, Answer, Source, State, Status, Usage
from research_assistant.store.marks import Mark, Marks
from research_assistant.studies.edits import APPLIED, STAMP, apply_edits, make_digest
from research_assistant.studies.export import check_destination, save_rows
from research_assistant.studies.extraction.cell import Cell
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.corrections import Corrections
from research_assistant.studies.extraction.naming import name_studies
from research_assistant.studies.extraction.versions import is_current
from research_assistant.studies.reading import is_unfinished
from research_assistant.studies.rows import make_frame, to_fields

if TYPE_CHECKING:
    import pandas as pd

    from research_assistant.review.pooling.pooled import Pooled

_EVIDENCE = ("file", "column", "value", "quote", "page", "supported", "note", "state")
_CORRECTION = ("file", "row", "column", "value", "note", "corrected_by", "corrected_at")
_CORRECTED_FILL = "D5EFD0"
_FILLS = {"flagged": "FFE3A8", "not checked": "DCE9F9"}
_DTYPES = {"integer": "Int64", "number": "float64", "boolean": "boolean"}
NOT_ASKED = "Not all its columns are asked yet."
"""The error of a row that a run has not come to since columns were added."""
_READ_EARLIER = (
    "An earlier release may have read only part of the document. Use a new `name` to read it again."
)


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
    doi: str = ""
    """Its study's DOI."""
    version: str = ""
    """Stands for its document's content, and holds when the file is renamed."""
    key: str = ""
    """Stands for this row of the model's reply."""

    @property
    def machine_cells(self) -> dict[str, Cell]:
        """Its cells as the model gave them."""
        cells = ((name, cell.machine if cell.mark else cell) for name, cell in self.cells.items())
        return {name: cell for name, cell in cells if cell}

    @property
    def paper(self) -> Source:
        """Its paper's title, authors, year, venue and DOI, as a source with no text."""
        known = (s for answer in self.answers for s in answer.sources if not s.text)
        return replace(next(known, Source(kind="file", locator="", text="")), locator=self.file)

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


def read_cell(column: Column, stored: dict[str, Any]) -> Cell:
    fields: dict[str, Any] = {"unread": _READ_EARLIER if stored["value"] is None else ""} | stored
    with suppress(InvalidValue):  # A null, for a value that is not reported, stays.
        fields["value"] = to_fields(column.output.validate(fields["value"]))
    return Cell(**fields)


def make_rows(
    file: str, version: str, found: Sequence[tuple[Column, Answer]], each: str
) -> list[Row]:
    """A document's rows, from the answer for each column."""
    rows: list[dict[str, Cell]] = [{}]
    for column, answer in found:
        if answer.status != "answered":
            continue
        for at, stored in enumerate(answer.value["rows"] if each else [answer.value]):
            if at == len(rows):
                rows.append({})
            rows[at][column.name] = read_cell(column, stored[column.name])
    answers = tuple({id(answer): answer for _, answer in found}.values())
    last = next((answer for answer in answers if answer.status != "answered"), answers[0])
    new = partial(Row, file=file, version=version, status=last.status, error=last.error)
    reply = last.text if each else ""
    return [
        new(cells=cells, answers=answers, row=at, key=make_digest(at, reply))
        for at, cells in enumerate(rows)
    ]


def _simplify(value: Any, suffix: str) -> Any:
    """A value as a person writes it: 999, and in a workbook Yes or No."""
    if isinstance(value, bool) and suffix == ".xlsx":
        return "Yes" if value else "No"
    return int(value) if isinstance(value, float) and repr(value).endswith(".0") else value


def _describe_mark(mark: Mark) -> dict[str, Any]:
    said = mark.value
    values = said["file"], said["row"], mark.item[-1], said["value"]
    return dict(zip(_CORRECTION, [*values, mark.note, mark.person, mark.made_at], strict=True))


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
    stored_name: str = ""
    """Private: its name in the store, which differs for a replay."""
    unplaced: tuple[Mark, ...] = field(default=(), init=False)
    """Private: the corrections whose row, column or document is no longer in the table."""

    def __post_init__(self) -> None:
        papers = {row.file: row.paper for row in self.rows}
        studies = name_studies(papers)
        rows = (
            replace(row, study=studies[row.file][0], doi=studies[row.file][1]) for row in self.rows
        )
        object.__setattr__(self, "rows", tuple(rows))
        self._load_corrections()

    def correct(
        self, file: str | os.PathLike[str], column: str, value: Any, *, row: int = 0, note: str = ""
    ) -> None:
        """Store your value for a cell, which outranks the model's in every later run.

        `row` counts within the document, from 0. None means that it is not reported. Giving the
        model's own value confirms it.
        """
        own = [each for each in self.rows if each.file == file] or [
            each for each in self.rows if self.workspace / each.file == self.workspace / file
        ]
        if not own:
            files = list(dict.fromkeys(each.file for each in self.rows))
            like = ", ".join(f"`{each}`" for each in get_close_matches(str(file), files, 3, 0))
            raise SettingsError(f"`{self.name}` has no document `{file}`. Name one such as {like}.")
        if not (wanted := next((c for c in self.columns if c.name == column), None)):
            names = ", ".join(f"`{each.name}`" for each in self.columns)
            raise SettingsError(f"`{self.name}` has no column `{column}`. Use one of {names}.")
        if isinstance(row, bool) or row not in range(len(own)):
            raise SettingsError(f"`{file}` has no row {row!r}. Use 0 to {len(own) - 1}.")
        try:
            mark = self._corrections.make_mark(own[int(row)], wanted, value, str(note or ""))
        except InvalidValue as problem:
            raise SettingsError(
                f"`{column}` cannot be {value!r}: {problem}. Give {wanted.output.form}."
            ) from None
        self._corrections.marks.add(mark)
        self._load_corrections()

    def apply_edits(self, path: str | os.PathLike[str]) -> pd.DataFrame:
        """Store as corrections the values typed into an `.xlsx` or `.csv` that `save` wrote.

        It returns each with its `outcome`. If any value is invalid, none is stored.
        """
        import pandas as pd

        self._load_corrections()
        read = partial(self._corrections.read_edits, rows=self._corrections.index_rows())
        edits = [
            _describe_mark(e.mark) | {"outcome": o}
            for _, e, o in apply_edits(path, [[STAMP]], read)
        ]
        self._load_corrections()
        return pd.DataFrame(edits, columns=[*_CORRECTION, "outcome"])

    def corrections(self) -> pd.DataFrame:
        """A DataFrame of the corrections. `outcome` tells those whose cell has changed or gone."""
        import pandas as pd

        return pd.DataFrame(self._make_correction_rows(), columns=[*_CORRECTION, "outcome"])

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
        missing. The `note` says why, or why a cell is empty, and what was not read. Once a cell
        is corrected, there are `corrected_by` and `model_value` too; once one is confirmed,
        `confirmed_by`.
        """
        import pandas as pd

        columns = [*_EVIDENCE, *self._headings.values()]
        columns += self._review_headings
        frame = pd.DataFrame(self._make_evidence_rows(), columns=columns, dtype=object)
        return frame.astype({"page": "Int64", "supported": "boolean"})

    def pool(self, measure: str, *, model: str = "random", **columns: Any) -> Pooled:
        """Pool its rows as `research_assistant.review.pool` does, naming the cells in doubt."""
        from research_assistant.review.pooling.pool import pool

        return pool(self, measure, model=model, **columns)

    def has_changed(self, row: Row) -> bool:
        """Private: whether a row's document has changed or gone since it was read."""
        return not is_current(self.workspace, row.file, row.version, self.each, row.answers)

    @property
    def marks(self) -> Marks:
        """Private: what a person has stored with it: corrections, and how it was pooled."""
        return Marks(self.home, self.stored_name or self.name)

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
            (position, name): _FILLS.get(cell.state or "", _CORRECTED_FILL)
            for position, row in enumerate(self.rows)
            for name, cell in row.cells.items()
            if cell.state in _FILLS or cell.mark
        }
        sheets = {"evidence": self._make_evidence_rows()}
        if corrections := self._make_correction_rows():
            sheets["corrections"] = corrections
            for values, row in zip(rows, self.rows, strict=True):
                notes = (f"{name}: {cell.note}" for name, cell in row.cells.items() if cell.mark)
                values["corrections" + "_" * ("corrections" in row.cells)] = "\n".join(notes)
        if target.suffix.lower() in (".xlsx", ".csv"):
            evidence = iter(sheets["evidence"])
            stamps = self._corrections.make_stamps()
            for values, row, (stamp, cells) in zip(rows, self.rows, stamps, strict=True):
                values[STAMP] = stamp
                for name in row.cells:
                    next(evidence)[STAMP] = cells[name]
            for values in (each for sheet in (rows, *sheets.values()) for each in sheet):
                values |= {k: _simplify(v, target.suffix.lower()) for k, v in values.items()}
        save_rows(rows, target, sheets, fills)
        return target

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        counts = Counter(row.status for row in self.rows).most_common()
        states = Counter(cell.state for row in self.rows for cell in row.cells.values())
        said = [f"{count} {status}" for status, count in counts]
        if self.missing:
            said.insert(0, f"unfinished, {self.documents} of {self.documents + self.missing}")
        said.append(f"{states['flagged']} flagged cells")
        if states["not checked"]:
            said.append(f"{states['not checked']} not checked")
        said += (f"{count} {review}" for review, count in self.reviews.items())
        if self.unplaced:
            said.append(f"{len(self.unplaced)} corrections whose cell has changed or gone")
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

    @property
    def documents(self) -> int:
        """How many documents have rows."""
        return len({row.file for row in self.rows})

    @property
    def _corrections(self) -> Corrections:
        return Corrections(self.marks, self.columns, self.rows, bool(self.each))

    @property
    def reviews(self) -> dict[str, int]:
        """Private: how many cells a person has `confirmed`, and how many `corrected`."""
        cells = (cell for row in self.rows for cell in row.cells.values())
        return dict(sorted(Counter(cell.review for cell in cells if cell.mark).items()))

    @property
    def _review_headings(self) -> list[str]:
        reviews = self.reviews
        return [f"{review}_by" for review in reviews] + ["model_value"] * ("corrected" in reviews)

    def _load_corrections(self) -> None:
        rows, lost = self._corrections.apply()
        object.__setattr__(self, "rows", tuple(rows))
        object.__setattr__(self, "unplaced", tuple(lost))

    def _make_correction_rows(self) -> list[dict[str, Any]]:
        def describe_outcome(cell: Cell) -> str:
            outcome = cell.review if cell.is_confirmed else APPLIED
            return f"{outcome}, but {cell.reason}" if cell.reason else outcome

        placed = [
            _describe_mark(cell.mark)
            | {"file": row.file, "row": row.row}
            | {"outcome": describe_outcome(cell)}
            for row in self.rows
            for cell in row.cells.values()
            if cell.mark
        ]
        gone = {"row": None, "outcome": "not applied: its cell has changed or gone"}
        return placed + [_describe_mark(mark) | gone for mark in self.unplaced]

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
        def describe_review(cell: Cell) -> dict[str, Any]:
            machine = cell.machine if cell.mark else cell
            person = cell.mark and (cell.mark.person or "a person")
            said = {f"{cell.review}_by": person, "model_value": machine and machine.value}
            return {heading: said.get(heading) for heading in headings}

        headings = self._review_headings
        return [
            {"file": row.file, "column": name}
            | {key: getattr(cell, key) for key in _EVIDENCE[2:]}
            | self._describe(row)
            | describe_review(cell)
            for row in self.rows
            for name, cell in row.cells.items()
        ]
