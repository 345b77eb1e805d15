"""The rows to pool, from a DataFrame or an extraction: choosing them and reading their figures."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from research_assistant.errors import SettingsError
from research_assistant.review.pooling.measures import Figures
from research_assistant.studies.extraction.cell import Cell
from research_assistant.studies.extraction.table import Extraction

Columns = Mapping[str, tuple[str, str]]
"""For `events`, `mean`, `sd` or `n`, the treated group's column and then the control group's."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """A row of a table, with what is known of its study."""

    study: str
    row: Any
    """Its number among its file's rows, or its label in a frame's index."""
    values: Mapping[str, Any]
    file: str = ""
    doi: str = ""
    page: int | None = None
    """The page that a frame gives for the whole row."""
    retracted: bool = False
    cells: Mapping[str, Cell] = field(default_factory=dict)
    error: str = ""
    label: str = ""
    """What a reader is told it is, where a link takes the place of its file and row."""

    @property
    def name(self) -> str:
        """Enough to find it in its table, and to correct it."""
        if self.label:
            return self.label
        place = f"{self.file}, " * (self.file not in ("", self.study)) + f"row {self.row}"
        return f"{self.study} ({place})" if self.study else place


@dataclass(frozen=True, kw_only=True)
class Table:
    """The rows on offer, and what is known of them as a whole."""

    entries: tuple[Entry, ...]
    columns: tuple[str, ...]
    folder: Path
    """Where the rows' files are."""
    notes: tuple[str, ...] = ()


def read_table(source: pd.DataFrame | Extraction, study: str | None) -> Table:
    if isinstance(source, Extraction):
        return _read_extraction(source, study)
    if not isinstance(source, pd.DataFrame):
        raise SettingsError(
            f"Cannot pool a `{type(source).__name__}`. Pass a DataFrame or an `Extraction`."
        )
    if repeated := source.columns[source.columns.duplicated()].tolist():
        raise SettingsError(f"Several columns are named `{repeated[0]}`. Rename all but one.")
    entries = []
    for label, values in zip(source.index, source.to_dict("records"), strict=True):
        known = {_fold(name): value for name, value in values.items() if not is_missing(value)}
        # An extraction's frame gives its own columns this prefix where a field has their name.
        known |= {n.removeprefix("paper_"): x for n, x in known.items() if n.startswith("paper_")}
        file, page = str(known.get("file", "")), _read_number(known.get("page"))
        named = known.get("study", label if isinstance(label, str) else file)
        entry = Entry(
            study=_choose_name(values.get(study), named),
            row=known.get("row", label) if file else label,
            values=values,
            file=file,
            doi=str(known.get("doi", "")),
            page=int(page) if page and page.is_integer() else None,
            retracted=_fold(known.get("retracted")) in ("true", "yes", "1", "1.0"),
        )
        entries.append(entry)
    plain = "A DataFrame does not say which cells are in doubt: pool the `Extraction` to see them."
    notes = (plain,) if {"file", "status"} <= set(source.columns) else ()
    return Table(
        entries=tuple(entries), columns=tuple(source.columns), folder=Path.cwd(), notes=notes
    )


def _read_extraction(table: Extraction, study: str | None) -> Table:
    frame = table.to_frame()
    entries = tuple(
        Entry(
            study=_choose_name(values.get(study), row.study or row.file),
            row=row.row,
            values=values,
            file=row.file,
            doi=row.doi or "",
            retracted=bool(row.retracted),
            cells=row.cells,
            error="" if row.status == "answered" else row.error or row.status,
        )
        for row, values in zip(table.rows, frame.to_dict("records"), strict=True)
    )
    unread = f"The table is unfinished: {table.missing} of its documents have no row yet."
    notes = (unread,) if table.missing else ()
    return Table(entries=entries, columns=tuple(frame.columns), folder=table.workspace, notes=notes)


def _choose_name(given: Any, usual: Any) -> str:
    return str(usual if is_missing(given) else given).strip()


def is_missing(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else pd.isna(value) is True


def is_chosen(entry: Entry, where: Mapping[str, Any]) -> bool:
    """Whether each column has the wanted value, or one of a list, in any case and spacing."""
    for column, wanted in where.items():
        value = entry.values[column]
        is_list = isinstance(wanted, Collection) and not isinstance(wanted, str)
        if is_missing(value) or _fold(value) not in map(_fold, wanted if is_list else [wanted]):
            return False
    return True


def _fold(value: Any) -> str:
    number = _read_number(value)
    return " ".join(str(value if number is None else number).casefold().split())


def _read_number(value: Any) -> float | None:
    # One word in a column of a CSV file makes pandas read all its numbers as text.
    is_digits = isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]+(\.[0-9]+)?\s*", value)
    is_number = isinstance(value, Real | Decimal) and not isinstance(value, bool)
    return float(value) if (is_digits or is_number) and math.isfinite(float(value)) else None


def list_faults(entry: Entry, columns: Columns, least_n: int) -> Iterator[str]:
    """Say what is impossible in the values that a row has."""
    for kind, pair in columns.items():
        for column, size in dict(zip(pair, columns["n"], strict=True)).items():
            if is_missing(value := entry.values[column]):
                continue
            number, n = _read_number(value), _read_number(entry.values[size])
            if number is None:
                yield f"`{column}` is {str(value)[:60]!r}, which is not a number"
                continue
            said = f"`{column}` is {number:.10g}"
            if kind == "sd" and number <= 0:
                yield f"{said}, but a standard deviation must be above 0"
            elif kind in ("events", "n") and (number < 0 or not number.is_integer()):
                yield f"{said}, but a count must be a whole number and not negative"
            elif kind == "n" and number < least_n:
                yield f"{said}, but a group must have at least {least_n}"
            elif kind == "events" and n is not None and number > n:
                yield f"{said} and `{size}` is {n:.10g}: more events than participants"


def read_figures(entry: Entry, columns: Columns) -> Figures:
    values = entry.values
    return {kind: (float(values[a]), float(values[b])) for kind, (a, b) in columns.items()}


def list_pages(entry: Entry, columns: Sequence[str]) -> tuple[int, ...]:
    pages = [entry.page, *(entry.cells[name].page for name in columns if name in entry.cells)]
    return tuple(dict.fromkeys(page for page in pages if page))
