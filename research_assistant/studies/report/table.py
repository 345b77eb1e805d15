"""A report's own copy of a table, which it stores so that it opens with nothing else."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from research_assistant.errors import SettingsError
from research_assistant.evidence.words import find_terms
from research_assistant.results import Source
from research_assistant.store.codec import decode_source
from research_assistant.store.typed_values import as_json
from research_assistant.studies.extraction.cell import Cell
from research_assistant.studies.extraction.poolings import encode_pooling, load_poolings
from research_assistant.studies.extraction.table import Extraction, Row
from research_assistant.studies.study import make_key

POOLED_DOUBT = "it is worked out from cells that are flagged or not checked"
_LONGEST_HEADING = 45


@dataclass(frozen=True, kw_only=True)
class Value:
    """A cell that has a value."""

    study: str
    file: str
    column: str
    text: str
    state: str
    page: int | None
    quote: str
    corrected: bool
    confirmed: bool = False
    replaced: str
    """The model's value, if a person corrected it."""
    note: str = ""
    """Why they corrected it."""

    @property
    def standing(self) -> str:
        """`confirmed` or `corrected` if it is sound on a person's word, and else its state."""
        review = "confirmed" if self.confirmed else "corrected" if self.corrected else ""
        return review if review and self.is_sound else self.state

    @property
    def is_sound(self) -> bool:
        """Whether its quotation or a person stands behind it."""
        return self.state == "supported"

    @property
    def content(self) -> tuple[str, str, str]:
        return self.column, self.text, self.state

    @property
    def is_words(self) -> bool:
        return self.text[:1].isalpha()


@dataclass(frozen=True, kw_only=True)
class Line:
    """A row of the table."""

    study: str
    row: int
    paper: Source
    values: tuple[Value, ...]
    gaps: dict[str, str]
    """For each empty cell, why it is."""
    error: str


@dataclass(frozen=True, kw_only=True)
class Effect:
    """A pooled row's own effect."""

    study: str
    file: str
    row: int
    figures: list[str]
    """The effect and its limits."""
    weight: float

    def is_of(self, line: Line) -> bool:
        return (self.file, self.row) == (line.paper.locator, line.row)


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A pooled estimate."""

    measure: str
    model: str
    columns: dict[str, str]
    """The column for `events`, `control_events` and so on."""
    where: dict[str, str]
    effects: list[Effect]
    people: int
    figures: list[str]
    """The estimate and its limits."""
    direction: str
    """What its interval shows of the treated group: "lower", "higher" or "unclear"."""
    i2: int
    heterogeneity: str
    notes: list[str]
    is_sound: bool
    """Whether all the cells that it rests on are."""
    plot: str
    """The forest plot's path in `home`."""

    @property
    def compared(self) -> tuple[str, str]:
        """The columns of the treated group's result and of the control group's."""
        treated, control, *_ = self.columns.values()
        return treated, control


@dataclass(frozen=True, kw_only=True)
class Table:
    """All that a report knows of a table."""

    columns: dict[str, str]
    """Each column's description."""
    lines: tuple[Line, ...]
    estimates: tuple[Estimate, ...]
    missing: int
    workspace: str
    name: str = ""
    """That of the table that it is a copy of."""
    pooling: dict[str, Any] | None = None
    """`pool`'s arguments, if the report is of that one estimate."""
    version: str = ""
    """What `digest_table` gave when the copy was made."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any], revise: Callable[[Source], Source] | None) -> Self:
        def read_line(line: dict[str, Any]) -> Line:
            paper, values = decode_source(line["paper"]), (Value(**v) for v in line["values"])
            paper = revise(paper) if revise else paper
            return replace(Line(**line), paper=paper, values=tuple(values))

        lines = tuple(map(read_line, fields["lines"]))
        estimates = tuple(
            Estimate(**each | {"effects": [Effect(**effect) for effect in each["effects"]]})
            for each in fields["estimates"]
        )
        return replace(cls(**fields), lines=lines, estimates=estimates)

    @cached_property
    def studies(self) -> list[str]:
        return list(dict.fromkeys(line.study for line in self.lines))

    @cached_property
    def values(self) -> list[Value]:
        return [value for line in self.lines for value in line.values]

    @cached_property
    def headings(self) -> dict[str, str]:
        """Each column's description if that is short and its own, and else its name."""
        headings, described = {}, list(self.columns.values())
        for name, words in self.columns.items():
            is_fit = 0 < len(words) <= _LONGEST_HEADING and described.count(words) == 1
            heading = re.sub(r"^The |[.。]$", "", words) if is_fit else name.replace("_", " ")
            is_word = re.match(r"[a-z]{2,}\b", heading)
            headings[name] = heading[0].upper() + heading[1:] if is_word else heading
        return headings

    @cached_property
    def names(self) -> list[tuple[re.Pattern[str], list[str]]]:
        """The ways in which a text names a study, the longest first, and which each may mean."""
        meanings = defaultdict(list)
        for study in self.studies:
            ways = {re.escape(study)}
            if parts := re.fullmatch(r"(.+) (\d{4}[a-z]?)", study):
                author, year = re.escape(parts[1]), parts[2]
                ways |= {author, rf"{author}(?: et al\.?| and \w+)?(?:['’]s)?,? \(?{year}\)?"}
            for way in ways:
                meanings[way].append(study)
        longest = sorted(meanings, key=lambda way: (-len(way), way))
        return [
            (re.compile(rf"(?<![^\W\u3400-\u9fff]){w}(?![A-Za-z0-9])"), meanings[w])
            for w in longest
        ]

    @cached_property
    def sources(self) -> dict[tuple[str, int | None], Source]:
        """A source for each page that has a cell. Only sound values are in its text."""
        texts: dict[tuple[str, int | None], list[str]] = defaultdict(list)
        for line in self.lines:
            for value in line.values:
                texts[value.file, value.page].append(_describe_value(value))
        papers = {line.paper.locator: line.paper for line in self.lines}
        texts |= {(file, None): [] for file in papers.keys() - {file for file, _ in texts}}
        order = {file: at for at, file in enumerate(papers)}
        places = sorted(texts, key=lambda place: (order[place[0]], place[1] or 0))
        return {
            (file, page): replace(
                papers[file], number=n, page=page, text="\n".join(texts[file, page])
            )
            for n, (file, page) in enumerate(places, 1)
        }

    def get_source(self, value: Value) -> Source:
        return self.sources[value.file, value.page]

    def list_lines(self, study: str) -> list[Line]:
        return [line for line in self.lines if line.study == study]

    def list_values(self, study: str) -> list[Value]:
        return [value for line in self.list_lines(study) for value in line.values]

    def list_labels(self, study: str) -> list[tuple[Value, frozenset[str]]]:
        """Each of a study's values, with the terms of its column and of its row's texts."""
        labels = []
        for line in self.list_lines(study):
            texts = " ".join(value.text for value in line.values if value.is_words)
            for value in line.values:
                words = f"{value.column.replace('_', ' ')}; {self.columns[value.column]}; {texts}"
                labels.append((value, frozenset(find_terms(words))))
        return labels

    def list_sources(self, study: str) -> list[Source]:
        files = {line.paper.locator for line in self.list_lines(study)}
        return [source for source in self.sources.values() if source.locator in files]

    def make_passage(self, study: str) -> Source:
        """What the model is shown of a study: its values, each with its column's description."""
        lines = self.list_lines(study)
        rows = (
            "\n".join(f"{v.column} ({self.columns[v.column]}): {v.text}" for v in line.values)
            for line in lines
        )
        text = "\n\n".join([f"Study: {study}", *filter(None, rows)])
        return replace(lines[0].paper, text=text)


def copy_table(given: Any, home: Path) -> Table:
    """Copy an extraction with its pooled estimates, or one estimate with its extraction."""
    table = given if isinstance(given, Extraction) else getattr(given, "extraction", None)
    if not isinstance(table, Extraction):
        raise SettingsError(
            f"`table` cannot be a `{type(given).__name__}` that has no cells' evidence. Pass what "
            "`extract` gave, or what its `pool` gave."
        )
    if not table.rows:
        raise SettingsError(f"The table `{table.name}` has no rows. Resume it first.")
    # Each is pooled again, as a cell may have been corrected since, even by another program.
    pooling = None if given is table else encode_pooling(given.arguments)
    poolings = load_poolings(table) if given is table else [given.arguments]
    table = replace(table)
    return Table(
        columns={column.name: column.description for column in table.columns},
        lines=tuple(_copy_row(row, table) for row in table.rows),
        estimates=tuple(
            _copy_estimate(table.pool(**each), number, home)
            for number, each in enumerate(poolings, 1)
        ),
        missing=table.missing,
        workspace=str(table.workspace),
        name=table.stored_name or table.name,
        pooling=pooling,
        version=digest_table(table, pooling),
    )


def digest_table(table: Extraction, pooling: dict[str, Any] | None) -> str:
    """A text that changes with what a report says of the table, or of one pooling of it."""
    cells = [
        [row.study, row.file, row.error, row.retracted]
        + [
            (
                name,
                str(cell.value),
                cell.state,
                cell.page,
                cell.review,
                cell.mark and cell.mark.note,
            )
            for name, cell in row.cells.items()
        ]
        for row in table.rows
    ]
    poolings = json.dumps([pooling] if pooling else load_poolings(table), sort_keys=True)
    return make_key([column.key for column in table.columns], cells, table.missing, poolings)


def _copy_row(row: Row, table: Extraction) -> Line:
    values, gaps = [], {}
    for name in (column.name for column in table.columns):
        if not (cell := row.cells.get(name)):
            gaps[name] = "not read"
        elif cell.value is None:
            gaps[name] = "not found" if cell.unread else "not reported"
        else:
            values.append(_copy_cell(cell, name, row))
    error = "" if row.status == "answered" else row.error or row.status
    return Line(
        study=row.study, row=row.row, paper=row.paper, values=tuple(values), gaps=gaps, error=error
    )


def _copy_cell(cell: Cell, column: str, row: Row) -> Value:
    return Value(
        study=row.study,
        file=row.file,
        column=column,
        text=_write_value(as_json(cell.value)),
        state=str(cell.state),
        page=cell.page,
        quote=(cell.quote or "") if cell.found else "",
        corrected=cell.review == "corrected",
        confirmed=cell.is_confirmed,
        replaced=_write_value(as_json(cell.machine.value)) if cell.machine else "",
        note=cell.mark.note if cell.mark and not cell.is_confirmed else "",
    )


def _write_value(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_write_value(each)}" for name, each in value.items())
    if isinstance(value, list):
        return "; ".join(map(_write_value, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def _describe_value(value: Value) -> str:
    name = f"{value.study}, {value.column}"
    if value.standing != value.state:
        quote = f" “{value.quote}”" if value.confirmed and value.quote else ""
        return f"{name}: {value.text}, as {value.standing} by a person.{quote}"
    return (
        f"{name}: {value.text}. “{value.quote}”" if value.is_sound else f"{name} is {value.state}."
    )


def _copy_estimate(pooled: Any, number: int, home: Path) -> Estimate:
    from research_assistant.display.forest import encode_figure, plot_forest

    picture = encode_figure(plot_forest(pooled, links=False, notes=False), "png", 300)
    name = Path("outputs", "plots", make_key(picture.hex()), f"forest-plot-{number}.png")
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_bytes(picture)
    effects = [
        Effect(
            study=each.entry.study,
            file=each.entry.file,
            row=each.entry.row,
            figures=list(map(pooled.format, (each.effect, each.ci_low, each.ci_high))),
            weight=each.weight,
        )
        for each in pooled.effects
    ]
    return Estimate(
        measure=pooled.measure,
        model=pooled.model,
        columns={
            group + kind: column
            for kind in pooled.effects[0].figures
            for group, column in zip(("", "control_"), pooled.arguments[kind], strict=True)
        },
        where={
            column: " / ".join(map(str, v)) if isinstance(v, list | tuple | set) else str(v)
            for column, v in pooled.arguments["where"].items()
        },
        effects=effects,
        people=round(sum(pooled.count("n"))),
        figures=list(map(pooled.format, (pooled.estimate, pooled.ci_low, pooled.ci_high))),
        direction=pooled.direction,
        i2=round(pooled.i2) if effects[1:] else 0,
        heterogeneity=pooled.describe_heterogeneity().partition(": ")[2].rstrip("."),
        notes=list(pooled.notes),
        is_sound=not any(
            e.list_columns(s) for e in pooled.effects for s in ("flagged", "not checked")
        ),
        plot=name.as_posix(),
    )
