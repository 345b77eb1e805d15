"""Each format of question file, read into a grid."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from research_assistant.documents import read_tables, read_text
from research_assistant.documents.csv_writing import unescape_formula
from research_assistant.documents.delimited import ONE_COLUMN, sniff
from research_assistant.documents.office import OLD_SIGNATURE, ZIP_SIGNATURE
from research_assistant.errors import DocumentError
from research_assistant.studies.questions.grid import (
    Grid,
    QuestionsError,
    find_header,
    find_role,
    has_questions,
    is_prose,
    is_saved_result,
    quote_all,
    read_table,
)
from research_assistant.studies.rows import list_headings, to_native

_SPACE = re.compile(r"[\s\ufeff\x1a]*")
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*[{"])')
_FENCED = re.compile(r"\s*```\w*(\n.*\n)```\s*", re.DOTALL)


def read_file(path: Path, column: str | None) -> Grid:
    origin, suffix = f"`{path.name}`", path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson"):
        return read_json(_read_unfenced(path), column, origin)
    if _is_workbook(path):
        return _read_workbook(path, column, origin)
    if suffix in (".csv", ".tsv", ".xls", ".xlsx", ".xlsm"):
        return _read_delimited(path, column, origin) or _read_one_column(path, column, origin)
    if suffix not in ("", ".txt", ".text", ".md"):
        raise QuestionsError(
            f"Cannot read questions from a {suffix} file such as {origin}. "
            "Save them as .csv, .tsv, .xlsx, .json, .jsonl or .txt."
        )
    text = _read_unfenced(path)
    if _JSON_START.match(text):
        return read_json(text, column, origin)
    # Excel's "Unicode text" is a table in a .txt file, but "Explain key, query, value" is not.
    if table := _read_delimited(path, column, origin):
        roles = sum(bool(find_role(heading, column)) for heading in table.headings)
        if "\t" in text or " " not in table.headings[0] or roles > 1:
            return table
    return read_table([[line] for line in text.split("\n")], column, origin)


def read_records(
    items: Iterable[tuple[int, Any]], column: str | None, origin: str, unit: str
) -> Grid:
    """A grid made from numbered texts and dicts."""
    numbered = [(number, to_native(item)) for number, item in items]
    keys = list_headings([item for _, item in numbered if isinstance(item, Mapping)])
    asking = [key for key in keys if find_role(str(key), column) == "question"]
    key = asking[0] if asking else column or "question"
    records = []
    for number, item in numbered:
        if not (item is None or isinstance(item, str | Mapping)):
            raise QuestionsError(
                f"In {origin}, {unit} {number} is of type {type(item).__name__}. "
                "Give each question as a text, or as a dict with a `question` key."
            )
        records.append((number, item if isinstance(item, Mapping) else {key: item}))
    keys = list_headings([record for _, record in records])
    rows = [(number, [record.get(each) for each in keys]) for number, record in records]
    return Grid(origin, list(map(str, keys)), rows, unit)


def _read_unfenced(path: Path) -> str:
    """The text, without the code fence that comes along when it is copied from a chat."""
    text = read_text(path).removesuffix("\x1a")
    return fenced[1] if (fenced := _FENCED.fullmatch(text)) else text


def _is_workbook(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(4) in (ZIP_SIGNATURE, OLD_SIGNATURE)
    return False


def _read_workbook(path: Path, column: str | None, origin: str) -> Grid:
    sheets = [sheet for sheet in read_tables(path) if any(map(any, sheet.rows))]
    asking = [sheet for sheet in sheets if has_questions(sheet.rows, column)]
    # A saved comparison repeats its questions on later sheets.
    if len(asking) > 1 and not is_saved_result(asking[0].rows[0]):
        raise QuestionsError(
            f"More than one sheet of {origin} has questions: {quote_all(s.name for s in asking)}. "
            "Keep one, or pass it as a DataFrame: "
            "`pandas.read_excel(path, sheet_name=..., dtype=str, keep_default_na=False)`."
        )
    if not asking and len(sheets) > 1:
        raise QuestionsError(
            f"No sheet of {origin} ({quote_all(s.name for s in sheets)}) has questions under the "
            f"heading `{column or 'question'}`. Give their column that heading, or pass `column=`."
        )
    if not sheets:
        return Grid(origin, [], [])
    sheet = (asking or sheets)[0]
    return read_table(sheet.rows, column, f"sheet `{sheet.name}` of {origin}")


def _read_delimited(path: Path, column: str | None, origin: str) -> Grid | None:
    """The table, if some delimiter gives it a header of several columns."""
    text = read_text(path).removesuffix("\x1a")
    _, delimiter = sniff(text, rank_header=lambda rows: (find_header(rows, column) or [()])[0])
    try:
        rows = read_tables(path, delimiter)[0].rows
    except DocumentError:
        return None
    header = find_header(rows, column)
    if not header or len(rows[header[1]]) == 1:
        return None
    grid = read_table(rows, column, origin, delimiter)
    if not is_saved_result(grid.headings):
        return grid
    return replace(
        grid,
        headings=list(map(unescape_formula, grid.headings)),
        rows=[(number, list(map(unescape_formula, row))) for number, row in grid.rows],
    )


def _read_one_column(path: Path, column: str | None, origin: str) -> Grid:
    """A file with one heading, or none, as a grid. Its commas belong to the questions."""
    rows = read_tables(path)[0].rows
    if any(len(row) > 1 for row in rows):
        with suppress(DocumentError):
            lines = read_tables(path, ONE_COLUMN)[0].rows
            tabbed = any("\t" in cell.strip() for line in lines for cell in line)
            if not tabbed and (find_header(lines, column) or all(map(is_prose, rows))):
                rows = lines
    return read_table(rows, column, origin)


def read_json(text: str, column: str | None, origin: str) -> Grid:
    """A grid from one JSON value or a series of them, as the two suffixes are often swapped."""
    values = _parse_json_values(text, origin)
    if len(values) != 1:
        return read_records(values, column, origin, "line")
    items = _find_items(values[0][1], column, origin)
    return read_records(enumerate(items, 1), column, origin, "item")


def _parse_json_values(text: str, origin: str) -> list[tuple[int, Any]]:
    def make_record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record: dict[str, Any] = {}
        for key, value in pairs:
            if record.setdefault(key, value) is not value and record[key] != value:
                raise QuestionsError(f"An object in {origin} has `{key}` twice. Keep one.")
        return record

    def read_float(number: str) -> float | str:
        # 3.50 stays text, because its last zero tells the scorer the precision.
        return float(number) if repr(float(number)) == number else number

    decoder = json.JSONDecoder(parse_float=read_float, object_pairs_hook=make_record, strict=False)
    values, line, start, end = [], 1, 0, 0
    while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise QuestionsError(
                f"{origin} is not valid JSON at line {getattr(error, 'lineno', line)}: "
                f"{getattr(error, 'msg', error)}. Correct it there; JSON has no comments, "
                "single quotes or trailing commas."
            ) from error
        values.append((line, value))
    return values


def _find_items(value: Any, column: str | None, origin: str) -> list[Any]:
    """The questions in a list, in an object that wraps one, in an object of columns, or alone."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    lists = {key: each for key, each in value.items() if isinstance(each, list) and each}
    asking = [key for key in value if find_role(key, column) == "question"]
    if any(isinstance(value[key], str) for key in asking):
        return [value]
    if asking and all(isinstance(each, dict) for each in value.values()):
        # DataFrame.to_json() writes {column: {row: value}}.
        return [{key: value[key].get(row) for key in value} for row in value[asking[0]]]
    if len(asking) == 1 and asking[0] in lists:
        return _zip_columns(lists, asking[0], origin)
    tables = [key for key, each in lists.items() if isinstance(each[0], dict)] or list(lists)
    if len(tables) > 1:
        raise QuestionsError(f"{origin} holds several lists: {quote_all(tables)}. Keep only one.")
    return lists[tables[0]] if tables else [value]


def _zip_columns(lists: Mapping[str, list[Any]], key: str, origin: str) -> list[Any]:
    questions = lists[key]
    if any(isinstance(each, dict) for each in questions):
        return questions
    columns = {k: each for k, each in lists.items() if len(each) == len(questions) or find_role(k)}
    if any(len(each) != len(questions) for each in columns.values()):
        raise QuestionsError(
            f"The lists {quote_all(columns)} in {origin} differ in length. Give each one item for "
            "every question."
        )
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
