"""Turns a list, a DataFrame or a file into `Question`s."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from io import IOBase
from pathlib import Path
from typing import Any

from research_assistant.studies.questions.formats import read_file, read_records
from research_assistant.studies.questions.grid import (
    Grid,
    NoColumnError,
    QuestionsError,
    find_own_headings,
    find_role,
    find_roles,
    fold_heading,
    is_saved_comparison,
    make_distinct,
    quote_all,
)
from research_assistant.studies.questions.row_inputs import hide_password
from research_assistant.studies.questions.template import Template, explain_unknown
from research_assistant.studies.rows import to_fields, to_native, to_plain
from research_assistant.studies.runs import Question

_UNNAMED = re.compile(r"Unnamed: 0|column_1")
"""The heading of an index that pandas wrote to a file."""


def read_questions(
    source: Any, column: str | None = None, typed: bool = False, template: str | None = None
) -> tuple[Question, ...]:
    """Every question, in order. `column` is their heading, if it is not a usual one."""
    if isinstance(source, tuple) and source and all(isinstance(q, Question) for q in source):
        return source
    column = None if column is None else str(column)
    if column is not None and template is not None:
        raise QuestionsError("`column` and `template` both say what to ask. Pass only one.")
    form = None if template is None else Template(template)
    try:
        grid = _read_grid(source, form.column if form else column)
    except NoColumnError as error:
        raise (explain_unknown(form.column, error.found, error.origin) if form else error) from None
    questions = _make_questions(grid, column, typed, form) if grid.rows else ()
    if not questions:
        raise QuestionsError(f"There are no questions in {grid.origin}. Add at least one.")
    return number_variants(questions)


def find_question_file(questions: Any) -> Path | None:
    """The question file, if `questions` names one."""
    if isinstance(questions, str | os.PathLike):
        # A question given in place of a path can be too long, or odd, for the file system.
        with suppress(OSError, ValueError, RuntimeError):
            path = Path(questions).expanduser().resolve()
            return path if path.is_file() else None
    return None


def read_index(source: Any, questions: Sequence[Question]) -> tuple[Any, tuple[str, ...]]:
    """The questions' labels in their DataFrame or Series, and the columns made of those labels."""
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(source, pandas.DataFrame | pandas.Series)):
        return None, ()
    index = source.index
    if len(index) > len(questions):
        index = index.take([question.row - 1 for question in questions])
    return index, tuple(map(str, _list_index_names(source)))


def _read_grid(source: Any, column: str | None) -> Grid:
    if isinstance(source, str | os.PathLike):
        if find_question_file(source) is None:
            raise QuestionsError(
                f"There is no question file `{source}` (looked from `{Path.cwd()}`). Give the path "
                'of a file, or put questions in a list: `["..."]`.'
            )
        return read_file(Path(source).expanduser(), column)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.Series):
        return _read_frame(source.to_frame(column or "question"), "the Series")
    if pandas and isinstance(source, pandas.DataFrame):
        return _read_frame(source, "the DataFrame")
    # A set's order changes from run to run, so a batch of it could not be resumed.
    is_refused = isinstance(source, Mapping | set | frozenset | bytes | IOBase)
    if is_refused or not isinstance(source, Iterable):
        raise QuestionsError(
            f"Cannot read questions from a value of type {type(source).__name__}. "
            "Give a list of texts or of dicts, a DataFrame, or the path of a file."
        )
    grid = read_records(enumerate(source, 1), column, "the list", "item")
    for number, cells in grid.rows:
        # Leaving it out would shift every later answer against the caller's list.
        if all(map(_is_blank, cells)):
            raise QuestionsError(f"In the list, item {number} is empty. Fill it in, or remove it.")
    return grid


def _read_frame(frame: Any, origin: str) -> Grid:
    if named := _list_index_names(frame):
        frame = frame.reset_index(named)
    columns = [frame.iloc[:, n].array for n in range(frame.shape[1])]
    rows = list(enumerate(zip(*columns, strict=True), 1))
    return Grid(origin, list(map(str, frame.columns)), rows)


def _list_index_names(frame: Any) -> list[Any]:
    columns = frame.columns if frame.ndim > 1 else ()
    return [name for name in frame.index.names if name is not None and name not in columns]


def _drop_repeated_runs(grid: Grid, keys: Sequence[int]) -> list[tuple[int, Sequence[Any]]]:
    """Of a saved comparison's rows, the first for each question, which the `keys` cells name."""
    run = [grid.headings.index("arm"), grid.headings.index("repeat")]
    seen: Counter[tuple[str, ...]] = Counter()
    rows: dict[tuple[object, ...], tuple[int, Sequence[Any]]] = {}
    for number, row in grid.rows:
        question = tuple(str(row[n]) for n in keys)
        seen[place := (*question, *(str(row[n]) for n in run))] += 1
        rows.setdefault((question, seen[place]), (number, row))
    return list(rows.values())


def number_variants(questions: Sequence[Question]) -> tuple[Question, ...]:
    """Tell apart the rows that share a text and inputs, and differ in more than their id."""
    texts = [" ".join([question.inputs, *question.text.split()]) for question in questions]
    counts, numbered = Counter(texts), list(questions)
    variants: dict[str, dict[str, int]] = {}
    for n, (text, question) in enumerate(zip(texts, questions, strict=True)):
        numbered[n] = replace(question, variant=0) if question.variant else question
        if counts[text] > 1:
            cells = [
                " ".join(str(cell).split())
                for heading, cell in question.columns.items()
                if find_role(heading) != "id" and not _UNNAMED.fullmatch(heading)
            ]
            known = variants.setdefault(text, {})
            numbered[n] = replace(question, variant=known.setdefault(repr(cells), len(known)))
    return tuple(numbered)


def _make_questions(
    grid: Grid, column: str | None, typed: bool, template: Template | None
) -> tuple[Question, ...]:
    own = find_own_headings(grid.headings)
    headings = list(own.values())
    roles, names = (
        find_roles(headings, column, grid.origin, bool(template)),
        make_distinct(headings),
    )
    fields = template.find_columns(headings, roles.get("expected"), grid.origin) if template else {}
    asked = make_distinct([*names, _name_asked(names)])[-1]
    secret = {n for n, heading in enumerate(headings) if fold_heading(heading) == "database"}
    questions: list[Question] = []
    rows = grid.rows
    if is_saved_comparison(grid.headings):
        rows = _drop_repeated_runs(
            grid, [list(own)[n] for n in (*roles.values(), *fields.values())]
        )
    for number, row in rows:
        cells = [to_native(row[n]) for n in own]
        if not template and all(map(_is_blank, cells)):
            continue
        place = f"In {grid.origin}, {grid.unit} {number}"
        by_role = {role: cells[position] for role, position in roles.items()}
        own_id = by_role.get("id")
        if isinstance(own_id, float) and own_id.is_integer():
            own_id = int(own_id)  # One missing value turns a DataFrame's integers into floats.
        columns = dict(zip(names, cells, strict=True))
        shown = [hide_password(row[at]) if n in secret else row[at] for n, at in enumerate(own)]
        if template:
            text = template.fill({field: shown[n] for field, n in fields.items()}, place)
            columns[asked] = text
        else:
            at = roles["question"]
            text = _read_text(list(map(to_native, shown)), at, names[at], place)
        questions.append(
            Question(
                id=str(len(questions) + 1) if _is_blank(own_id) else str(own_id).strip(),
                text=text,
                expected=_read_expected(by_role.get("expected"), place, typed),
                columns=columns,
                row=number,
            )
        )
    return tuple(questions)


def _name_asked(headings: Sequence[str]) -> str:
    """The heading for the questions that a template makes."""
    is_taken = any(find_role(heading) == "question" for heading in headings)
    return "asked" if is_taken else "question"


def _read_text(cells: list[Any], position: int, heading: str, place: str) -> str:
    value = cells[position]
    if _is_blank(value):
        others = quote_all(str(cell) for cell in cells if not _is_blank(cell))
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


def _read_expected(value: Any, place: str, typed: bool) -> Any:
    """A cell's expected answer. For `typed` answers, a nested one is kept as JSON text."""
    value = to_plain(to_fields(value))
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
