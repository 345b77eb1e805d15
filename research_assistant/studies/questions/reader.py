"""The user's questions, from a list, a DataFrame or a file."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from io import IOBase
from pathlib import Path
from typing import Any

from research_assistant.studies.questions.formats import file_grid, records_grid
from research_assistant.studies.questions.grid import (
    Grid,
    QuestionsError,
    distinct,
    find_roles,
    listed,
    own_headings,
)
from research_assistant.studies.rows import as_fields, native, plain
from research_assistant.studies.runs import Question


def read_questions(
    given: Any, column: str | None = None, typed: bool = False
) -> tuple[Question, ...]:
    """Every question, in order. `column` names the one that holds them, if its heading is odd."""
    column = None if column is None else str(column)
    grid = _grid(given, column)
    questions = _questions(grid, column, typed) if grid.rows else ()
    if not questions:
        raise QuestionsError(f"There are no questions in {grid.origin}. Add at least one.")
    return questions


def source_of(given: Any) -> Path | None:
    """The question file, if `given` names one."""
    if isinstance(given, str | os.PathLike):
        # A question given in place of a path can be too long, or odd, for the file system.
        with suppress(OSError, ValueError, RuntimeError):
            path = Path(given).expanduser().resolve()
            return path if path.is_file() else None
    return None


def _grid(given: Any, column: str | None) -> Grid:
    if isinstance(given, str | os.PathLike):
        if source_of(given) is None:
            raise QuestionsError(
                f"There is no question file `{given}` (looked from `{Path.cwd()}`). Give the path "
                'of a file, or put questions in a list: `["..."]`.'
            )
        return file_grid(Path(given).expanduser(), column)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, pandas.Series):
        return _frame_grid(given.to_frame(column or "question"), "the Series")
    if pandas and isinstance(given, pandas.DataFrame):
        return _frame_grid(given, "the DataFrame")
    # A set's order changes from run to run, so a batch of it could not be resumed.
    if not isinstance(given, Iterable) or isinstance(
        given, Mapping | set | frozenset | bytes | IOBase
    ):
        raise QuestionsError(
            f"Cannot read questions from a value of type {type(given).__name__}. "
            "Give a list of texts or of dicts, a DataFrame, or the path of a file."
        )
    grid = records_grid(enumerate(given, 1), column, "the list", "item")
    for number, cells in grid.rows:
        # Leaving it out would shift every later answer against the caller's list.
        if all(map(_is_blank, cells)):
            raise QuestionsError(f"In the list, item {number} is empty. Fill it in, or remove it.")
    return grid


def _frame_grid(frame: Any, origin: str) -> Grid:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named:
        frame = frame.reset_index(named)
    columns = [frame.iloc[:, n].array for n in range(frame.shape[1])]
    rows = list(enumerate(zip(*columns, strict=True), 1))
    return Grid(origin, list(map(str, frame.columns)), rows)


def _questions(grid: Grid, column: str | None, typed: bool) -> tuple[Question, ...]:
    own = own_headings(grid.headings)
    headings = list(own.values())
    roles, names = find_roles(headings, column, grid.origin), distinct(headings)
    questions: list[Question] = []
    for number, row in grid.rows:
        cells = [native(row[n]) for n in own]
        if all(map(_is_blank, cells)):
            continue
        place = f"In {grid.origin}, {grid.unit} {number}"
        own_id = None if roles.id is None else cells[roles.id]
        questions.append(
            Question(
                id=str(len(questions) + 1) if _is_blank(own_id) else _id(own_id),
                text=_text(cells, roles.question, names[roles.question], place),
                expected=None
                if roles.expected is None
                else _expected(cells[roles.expected], place, typed),
                columns=dict(zip(names, cells, strict=True)),
            )
        )
    return tuple(questions)


def _text(cells: list[Any], position: int, heading: str, place: str) -> str:
    value = cells[position]
    if _is_blank(value):
        others = listed(str(cell) for cell in cells if not _is_blank(cell))
        hint = ' pandas reads "NA" as missing, unless `keep_default_na=False`.'
        raise QuestionsError(
            f"{place} has {others} but nothing under `{heading}`. Fill in the question, or "
            f"remove it.{hint if 'DataFrame' in place else ''}"
        )
    if isinstance(value, Mapping | list | tuple):
        raise QuestionsError(
            f"{place} has a {type(value).__name__} under `{heading}`. Give one text there."
        )
    return str(value).replace("\r\n", "\n").strip()


def _id(value: Any) -> str:
    # One missing value turns a DataFrame's whole numbers into floats.
    whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if whole else value).strip()


def _expected(value: Any, place: str, typed: bool) -> Any:
    """With `typed` answers, one that has parts of its own is kept as JSON."""
    value = as_fields(value)
    value = plain(value)
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value, parse_float=str)
            if all(isinstance(each, str | int) for each in parsed):
                value = parsed
    several = isinstance(value, list)
    options = [each for each in (value if several else [value]) if not _is_blank(each)]
    if any(isinstance(each, list | dict) for each in options):
        if typed:
            return json.dumps(value, ensure_ascii=False)
        raise QuestionsError(
            f"{place} has an expected answer with parts of its own. "
            "Give a text, a number, or a list of acceptable ones."
        )
    cleaned = tuple(each.strip() if isinstance(each, str) else each for each in options)
    if not cleaned:
        return None
    return cleaned if several else cleaned[0]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip(" \ufeff\u200b").strip())
