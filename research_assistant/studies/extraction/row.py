"""Filling one row: having the model read a document, and checking the cells that it gives."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from research_assistant.agents.context_window import BYTES_PER_TOKEN
from research_assistant.agents.limits import CUT_OFF_ERROR
from research_assistant.agents.output import OutputType
from research_assistant.agents.reading.replies import CUT_OFF
from research_assistant.agents.turn import Stopped, TurnInput
from research_assistant.documents import Document
from research_assistant.errors import DocumentError, ReplayError, ToolError
from research_assistant.library.items import read_record
from research_assistant.prompts.loading import read_prompt
from research_assistant.redaction import redact_all
from research_assistant.results import Answer, Source, format_now, split_item_name
from research_assistant.runtime.arm import Arm
from research_assistant.runtime.workers import Ask
from research_assistant.store.typed_values import as_json
from research_assistant.studies.extraction.cells import check_cell
from research_assistant.studies.extraction.columns import Column, make_reply_type
from research_assistant.studies.extraction.figures import ask_for_figures, is_number
from research_assistant.studies.extraction.labels import (
    Label,
    is_same_row,
    list_labels,
    select_labels,
)
from research_assistant.studies.extraction.parts import (
    Part,
    add_overlap,
    choose_passages,
    describe_unreadable,
    list_pages,
    list_passages,
    measure_part,
    pack_parts,
)
from research_assistant.studies.reading import choose_budget, sum_usage

Cells = dict[str, dict[str, Any]]
"""By column, the fields of a `Cell`."""

_BYTES_PER_COLUMN = 1300
"""The bytes kept for each column among the best passages: enough for its own best."""
_TOKENS_PER_CELL = 110
_SMALLEST_PART_BYTES = 1000
_BEST_PASSAGES = "Only the best passages were read."
_SHORTENED = "A reply was cut off, and the shorter one may lack rows. Raise `max_tokens`."
_FROM_SILENCE = ("false", "no", "none", "unsure", "unclear", "unknown")
"""What a model may say of a part that has nothing on the matter."""


@dataclass(frozen=True)
class ExtractRow:
    """The task that fills these columns from one document. Its answer's value has the cells."""

    file: str
    columns: tuple[Column, ...]
    each: str = ""
    """What a row is, if there may be several. The value then has a list of cells, as `rows`."""
    labels: tuple[Label, ...] = ()
    """Those of the one row that is wanted, of a document that has several."""

    def __call__(self, arm: Arm, ask: Ask) -> Answer:
        answers: list[Answer] = []
        sources: tuple[Source, ...] = ()

        def end() -> Answer:
            """The last request's answer. Where code found every figure, there was none."""
            blank = Answer(question=self.file, text="", status="error", model=arm.model.name)
            return answers[-1] if answers else replace(blank, finished_at=format_now())

        try:
            document = self._read(arm)
            sources = (self._identify(arm, document),)
            reading = _Reading(self.file, document, arm, ask, answers, self.labels)
            columns = self.columns
            cells = reading.fill_rows(columns, self.each) if self.each else reading.fill(columns)
            text = "\n".join(answer.text for answer in answers if answer.status == "answered")
            ending = replace(end(), status="answered", text=text or json.dumps(cells), value=cells)
        except (DocumentError, ToolError, Stopped) as error:
            status = error.status if isinstance(error, Stopped) else "error"
            ending = replace(end(), status=status, error=str(error), value=None)
        seconds = sum(answer.seconds for answer in answers)
        return replace(ending, sources=sources, usage=sum_usage(answers), seconds=seconds)

    def _identify(self, arm: Arm, document: Document) -> Source:
        """The paper, as a source with no text, which a later list of retractions can flag."""
        library = arm.resources.library(arm.settings)
        assert library
        identity = library.identify(self.file, document)
        return library.flag(Source(kind="file", locator=self.file, text="", **vars(identity)))

    def _read(self, arm: Arm) -> Document:
        file, label = split_item_name(self.file)
        if not (path := arm.workspace and arm.workspace.locate(file)):
            raise DocumentError(f"There is no `{self.file}` now.")
        cache = arm.resources.documents(arm.settings)
        document = read_record(path, self.file) if label else cache.read(path)
        if not any(page.text.strip() for page in document.pages):
            raise DocumentError(f"`{self.file}` has no text. {document.note}".strip())
        whole: Document = redact_all(document, arm.secrets)
        return whole


@dataclass(frozen=True)
class _Reading:
    """The model's reading of one document. A request that fails ends it with `Stopped`."""

    file: str
    document: Document
    arm: Arm
    ask: Ask
    answers: list[Answer] = field(repr=False)
    """Those of every request so far."""
    labels: tuple[Label, ...] = ()

    def fill(self, columns: tuple[Column, ...]) -> Cells:
        """Each column's cell, whose `unread` says what the model did not see."""
        try:
            cells = self._read_figures(columns, self.labels)
            cells |= self._read_passages(tuple(c for c in columns if c.name not in cells))
        except ReplayError:
            if self.answers:
                raise
            cells = self._read_as_released(columns)
        unreadable = describe_unreadable(self.document)
        return {
            name: cell | {"unread": f"{cell.get('unread', '')} {unreadable}".strip()}
            for name, cell in cells.items()
        }

    def fill_rows(self, columns: tuple[Column, ...], each: str) -> dict[str, Any]:
        """The cells of each row. A document with none has one row of empty cells."""
        numbers = self._select_numbers(columns)
        others = tuple(column for column in columns if column not in numbers)
        # The rows are named first, by a column of ours if the table has none to do it.
        rows = self._read_rows(others or (Column(each, each, OutputType(str)),), each)
        values = [{name: cell["value"] for name, cell in row.items()} for row in rows]
        for at, row in enumerate(rows):
            if any(value is not None for value in values[at].values()):
                row |= self._read_figures(numbers, list_labels(values, at, each))
        empty = {"value": None, "unread": next(iter(rows[0].values()))["unread"]}
        return {"rows": [{c.name: row.get(c.name, empty) for c in columns} for row in rows]}

    def _read_rows(self, columns: tuple[Column, ...], each: str) -> list[Cells]:
        model, pages = self.arm.model, list_pages(self.file, self.document)
        budget = choose_budget(model)
        is_best = model.embedded and measure_part(pages) > budget
        notes = dict.fromkeys([_BEST_PASSAGES * is_best, describe_unreadable(self.document)])
        rows: list[dict[str, Any]] = []
        replies: list[list[Cells]] = []  # For each row, what each part said of it.

        def read(passages: Part, number: int, count: int) -> bool:
            named = [labels for row in rows if (labels := select_labels(row))]
            known = read_prompt("rows_known").format(rows=json.dumps(named, ensure_ascii=False))
            question = read_prompt("rows").format(
                file=self.file,
                part=f", part {number} of {count}" if count > 1 else "",
                each=each,
                known=f" {known}" if named else "",
                fields="\n".join(column.line for column in columns),
            )
            given = self._ask(question, make_reply_type(columns, True), passages)["rows"]
            # After a cut-off the model is asked to be shorter, which it can be by leaving rows out.
            if any(CUT_OFF in step.observation for step in self.answers[-1].steps):
                if not is_best and measure_part(passages) // 2 >= 2 * _SMALLEST_PART_BYTES:
                    raise Stopped("cut_off", CUT_OFF_ERROR)
                notes[_SHORTENED] = None
            for reply in given:
                _add_row(rows, replies, reply)
            return True

        if is_best:
            read(choose_passages(self.arm, self.file, self.document, columns, budget), 1, 1)
        else:
            self._walk_parts(pages, read, split_cut_off=True)
        unread = " ".join(filter(None, notes))
        checked: list[Cells] = []
        for at, said in enumerate(replies):
            labels = list_labels(rows, at, each)
            tries = {
                c.name: [check_cell(reply[c.name], c, self.document, labels) for reply in said]
                for c in columns
            }
            checked.append({name: max(cells, key=_rank_cell) for name, cells in tries.items()})
        checked = checked or [{column.name: {"value": None} for column in columns}]
        return [{n: cell | {"unread": unread} for n, cell in row.items()} for row in checked]

    def _read_passages(self, columns: tuple[Column, ...]) -> Cells:
        model, pages = self.arm.model, list_pages(self.file, self.document)
        if model.embedded and measure_part(pages) > choose_budget(model):
            return self._read_best_passages(columns)
        groups = self._group(columns, len(columns))
        return {
            n: cell for group in groups for n, cell in self._read_in_parts(group, pages).items()
        }

    def _read_as_released(self, columns: tuple[Column, ...]) -> Cells:
        """Make the requests that an earlier release's recording has."""
        is_long = measure_part(list_pages(self.file, self.document)) > choose_budget(self.arm.model)
        return self._read_best_passages(columns) if is_long else self._read_passages(columns)

    def _read_figures(self, columns: Sequence[Column], labels: Sequence[Label]) -> Cells:
        """The cells of those columns that the embedded model is asked for one by one."""
        if not (numbers := self._select_numbers(columns)):
            return {}
        cells = ask_for_figures(self.document, numbers, labels, lambda q: self._send(q).text)
        return {name: cell | {"unread": _BEST_PASSAGES} for name, cell in cells.items()}

    def _select_numbers(self, columns: Sequence[Column]) -> list[Column]:
        return [column for column in columns if self.arm.model.embedded and is_number(column)]

    def _read_best_passages(self, columns: tuple[Column, ...]) -> Cells:
        cells: Cells = {}
        max_bytes = choose_budget(self.arm.model)
        for group in self._group(columns, max_bytes // _BYTES_PER_COLUMN - 1):
            passages = choose_passages(self.arm, self.file, self.document, group, max_bytes)
            cells |= self._request(group, passages)
        return {name: cell | {"unread": _BEST_PASSAGES} for name, cell in cells.items()}

    def _read_in_parts(self, columns: tuple[Column, ...], pages: Part) -> Cells:
        """Read until each column has its value."""
        cells: Cells = {column.name: {"value": None} for column in columns}

        def read(passages: Part, number: int, count: int) -> bool:
            left = tuple(c for c in columns if not _is_settled(cells[c.name]))
            for name, cell in self._request(left, passages, number, count).items():
                cells[name] = _join_cells(cells[name], cell)
            return not all(map(_is_settled, cells.values()))

        self._walk_parts(pages, read)
        return cells

    def _walk_parts(
        self, pages: Part, read: Callable[[Part, int, int], bool], *, split_cut_off: bool = False
    ) -> None:
        """Read it whole if it fits, or else part by part for as long as `read` asks for more."""
        max_bytes, parts = self.arm.model.context_tokens * BYTES_PER_TOKEN // 2, [pages]
        if measure_part(pages) > max_bytes:
            parts = pack_parts(list_passages(self.file, self.document), max_bytes)
        at = 0
        while at < len(parts):
            try:
                if not read(add_overlap(parts, at), at + 1, len(parts)):
                    return
                at += 1
            except Stopped as stop:
                # A server's context is often smaller than it is taken to be.
                max_bytes = measure_part(parts[at]) // 2
                is_overflow = stop.status == "error" and "model's context" in stop.error
                is_too_much = is_overflow or (split_cut_off and stop.status == "cut_off")
                if not is_too_much or max_bytes < _SMALLEST_PART_BYTES:
                    raise
                rest = [passage for part in parts[at:] for passage in part]
                parts[at:] = pack_parts(
                    rest if at else list_passages(self.file, self.document), max_bytes
                )

    def _group(self, columns: tuple[Column, ...], most: int) -> Iterator[tuple[Column, ...]]:
        """The columns in groups whose cells fit one reply."""
        model = self.arm.model
        reply = self.arm.settings.max_tokens or (512 if model.embedded else 4000)
        size = max(1, min(most, min(reply, model.context_tokens // 7) // _TOKENS_PER_CELL))
        return (columns[start : start + size] for start in range(0, len(columns), size))

    def _request(
        self, columns: Sequence[Column], passages: Part, number: int = 1, count: int = 1
    ) -> Cells:
        # A recording finds a reply by its question, so each part has a question of its own.
        question = read_prompt("fields" if count == 1 else "fields_of_part").format(
            file=self.file, fields="\n".join(c.line for c in columns), number=number, count=count
        )
        if self.labels:
            labels = json.dumps(
                {each.column: each.text for each in self.labels}, ensure_ascii=False
            )
            question += "\n" + read_prompt("fields_of_row").format(labels=labels)
        reply = self._ask(question, make_reply_type(columns), passages)
        return {c.name: check_cell(reply[c.name], c, self.document, self.labels) for c in columns}

    def _ask(self, question: str, output: OutputType, passages: Part) -> Any:
        return self._send(TurnInput(question, output=output, passages=passages)).value

    def _send(self, asked: TurnInput) -> Answer:
        limit, spent = self.arm.settings.max_cost, sum_usage(self.answers).cost or 0
        if limit and spent >= limit:
            raise Stopped("budget", f"The cost reached ${spent:.4g}. Raise `max_cost`.")
        answer = self.ask(replace(asked, max_cost=limit and limit - spent))
        self.answers.append(answer)
        if answer.status != "answered":
            raise Stopped(answer.status, answer.error or answer.status)
        return answer


def _add_row(rows: list[dict[str, Any]], replies: list[list[Cells]], reply: Cells) -> None:
    """Add a row that the model gave, or fill the gaps of the one that it repeats."""
    values = {name: as_json(cell["value"]) for name, cell in reply.items()}
    given = {name: value for name, value in values.items() if value is not None}
    same = [at for at, row in enumerate(rows) if is_same_row(row, values)]
    if len(same) == 1:
        rows[same[0]] |= given
        replies[same[0]].append(reply)
    elif given and not any(given.items() <= rows[at].items() for at in same):
        rows.append(values)
        replies.append([reply])


def _is_settled(cell: dict[str, Any]) -> bool:
    """Whether the value is found, so that later parts need not be read. They may add to a list."""
    is_open = isinstance(cell["value"], list) or str(cell["value"]).casefold() in _FROM_SILENCE
    return _rank_support(cell) > 0 and not is_open


def _join_cells(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """The better of two parts' cells or, of two lists, the items of both."""
    if not all(isinstance(cell["value"], list) and cell["value"] for cell in (earlier, later)):
        return max(earlier, later, key=_rank_cell)
    if not (more := [item for item in later["value"] if item not in earlier["value"]]):
        return earlier
    weaker = min(earlier, later, key=_rank_support)
    return earlier | {
        "value": [*earlier["value"], *more],
        "quote": "\n".join(filter(None, [earlier["quote"], later["quote"]])) or None,
        "found": earlier["found"] and later["found"],
        "ocr": earlier["ocr"] or later["ocr"],
        "supported": weaker["supported"],
        "reason": weaker.get("reason", ""),
    }


def _rank_support(cell: dict[str, Any]) -> int:
    """0 for a cell that is flagged or empty, 1 for one that is not checked, 2 for one supported."""
    return (False, None, True).index(cell.get("supported", False))


def _rank_cell(cell: dict[str, Any]) -> tuple[int, ...]:
    value = cell["value"]
    is_filled_list = isinstance(value, list) and bool(value)
    return _is_settled(cell), is_filled_list, _rank_support(cell), value is not None
