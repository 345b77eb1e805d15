"""Previews of table files: their columns, types and first rows, and the call that reads them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from research_assistant.errors import DocumentError
from research_assistant.events import Notice
from research_assistant.provenance import note_input
from research_assistant.redaction import redact
from research_assistant.tools.base import ToolContext
from research_assistant.tools.tables.files import SUFFIXES, read_table_file
from research_assistant.tools.tables.reading import Reading

_SHOWN_ROWS = 3
_SHOWN_SHEETS, _NAMED_SHEETS = 3, 20
_CELL_CHARS, _LABEL_CHARS = 30, 200
_KIND = r"(?:table|data ?set|spreadsheet|workbook|sheet|file|csv|表|数据|文件)"
_MAY_NAME_ONE = re.compile("|".join([_KIND, *map(re.escape, SUFFIXES)]), re.IGNORECASE)


def find_named_tables(question: str, names: Iterable[str]) -> list[str]:
    """The table files that a question names, as in "runs.csv" or "the runs table"."""
    if not _MAY_NAME_ONE.search(question):
        return []
    asked, found = question.casefold(), []
    for name in (name for name in names if name.lower().endswith(SUFFIXES)):
        path = PurePosixPath(name.casefold())
        if path.stem in asked:
            stem = re.escape(path.stem)
            forms = rf"{re.escape(path.name)}|{stem}\W?{_KIND}|{_KIND} \W?{stem}(?![.]\w)"
            if re.search(rf"(?<![a-z0-9_-])(?:{forms})(?![a-z0-9_])", asked):
                found.append(name)
    return [name for name in found if name.casefold() in asked and "/" in name] or found


def preview(name: str, path: Path, max_chars: int, context: ToolContext | None = None) -> str:
    """Describe a table file's columns and first rows for a model, or say why it cannot be read.

    With a `context`, the user is told what is ambiguous too.
    """
    note_input("file", name)
    try:
        sheets = read_table_file(path)
    except DocumentError as error:
        report_notes(name, "", [str(error)], context)
        return str(error)
    except ImportError:  # Whichever tool reads the file will name the package.
        return ""
    if not sheets:
        report_notes(name, "", [empty := f"`{name}` has no rows."], context)
        return empty
    shown, others = sheets[:_SHOWN_SHEETS], sheets[_SHOWN_SHEETS:_NAMED_SHEETS]
    for each in shown:
        report_notes(name, each.sheet, each.notes, context)
    parts = [_describe(name, each, max_chars // len(shown)) for each in shown]
    return "\n".join([*parts, *(f"Another sheet: {e.call.write(repr(name))}" for e in others)])


def report_notes(name: str, sheet: str, notes: Sequence[str], context: ToolContext | None) -> None:
    """Tell the user what is ambiguous about a table."""
    if notes and context:
        place = f"sheet `{sheet}` of `{name}`" if sheet else f"`{name}`"
        context.listener(Notice(redact(f"About {place}: {' '.join(notes)}", context.secrets)))


def _describe(name: str, table: Reading, max_chars: int) -> str:
    frame, call = table.frame, table.call.write(repr(name))
    labels = {key: f" ({_format_cell(text, _LABEL_CHARS)})" for key, text in table.labels.items()}
    columns = [f"{key!r} {kind}{labels.get(key, '')}" for key, kind in frame.dtypes.items()]
    count = len(columns)
    while count > 1 and len(", ".join(columns[:count])) > max_chars * 2 // 3:
        count -= 1
    more = f", and {len(columns) - count} more" if columns[count:] else ""
    lines = [f"{call} has the columns {', '.join(columns[:count])}{more}.", "Its first rows only:"]
    for row in frame.iloc[:_SHOWN_ROWS, :count].itertuples(index=False):
        if len(lines) == 2 or sum(map(len, lines)) < max_chars:
            lines.append(" | ".join(map(_format_cell, row)))
    return "\n".join([*lines, *table.notes])


def _format_cell(value: object, width: int = _CELL_CHARS) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= width else f"{text[:width]}…"
