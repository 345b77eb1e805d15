"""The tool that queries the database."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from pydantic import BaseModel

from research_assistant import provenance
from research_assistant.errors import ToolError
from research_assistant.redaction import redact, redact_all
from research_assistant.results import Source
from research_assistant.tools.base import ResearchTool, Table, ToolResult, called_from_code
from research_assistant.tools.outputs import save_numbered
from research_assistant.tools.sql.backend import MAX_SAVED_BYTES, MAX_SAVED_ROWS, Rows
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.nearest_values import suggest_values

MAX_ROWS = 100
WRONG_VALUE = "The filter may have the wrong value or column."
NO_ROWS = "No rows match."
_NOTE_CHARS = 300
_SHORTEST_CUT = 80
_MOST_ROWS_WITHOUT_COUNT = 5
_PLAIN = (str, int, float, bool, bytes, date, datetime, time, timedelta)
_FENCED = re.compile(
    r"```(?:(?:my|postgre)?sql\w*\b|postgres\b)?(.*)```", re.DOTALL | re.IGNORECASE
)


class SqlArguments(BaseModel):
    sql_query: str


class SqlTool(ResearchTool):
    """The `query_sqlite` tool, which runs one reading statement and shows the rows that fit."""

    name: str = "query_sqlite"
    description: str = "Run one read-only SQL query on the database."
    args_schema: type[BaseModel] = SqlArguments
    database: Database

    def work(self, sql_query: str) -> ToolResult:
        fenced = _FENCED.fullmatch(sql_query.strip())
        sql = (fenced[1] if fenced else sql_query).strip()
        if provenance.is_tracking():
            self._note_tables(sql)
        try:
            return self._query_for_code(sql) if called_from_code.get() else self._query(sql)
        except ToolError:
            provenance.note_input("schema")
            raise

    def _note_tables(self, sql: str) -> None:
        """Note each table whose name is in the query or, if none is, the schema."""
        text = sql.casefold()
        named = [table for table in self.database.tables(sql) if _has_name(text, table.name)]
        for table in named:
            provenance.note_input("table", table.written)
        if not named:
            provenance.note_input("schema")

    def _query(self, sql: str) -> ToolResult:
        found = redact_all(self.database.query(sql, MAX_ROWS), self.context.secrets)
        text, note, whole = _present(found, self.context.max_chars)
        if _is_empty(found) and (near := suggest_values(sql, self.database)):
            note = f"{note} {WRONG_VALUE} {near}".strip()
        result = ToolResult(sources=(Source(kind="sql", locator=sql, text=text),), note=note)
        return result if whole else self._attach_csv(result, found)

    def _query_for_code(self, sql: str) -> ToolResult:
        """Fetch every row for a DataFrame. Too many is an error, as a part gives wrong totals."""
        found = self.database.query(sql, MAX_SAVED_ROWS, MAX_SAVED_BYTES)
        if not found.exact or len(found.rows) < found.total:
            raise ToolError(
                f"The result has over {len(found.rows):,} rows, which is too much for a DataFrame. "
                "Aggregate or filter in SQL."
            )
        first = redact_all(replace(found, rows=found.rows[:MAX_ROWS]), self.context.secrets)
        text, _, _ = _present(first, self.context.max_chars)
        return ToolResult(
            sources=(Source(kind="sql", locator=sql, text=text),),
            note=f"The DataFrame has {found.total:,} rows.",
            value=Table(found.columns, [tuple(map(_make_portable, row)) for row in found.rows]),
        )

    def _attach_csv(self, result: ToolResult, found: Rows) -> ToolResult:
        data = redact(found.csv.decode(), self.context.secrets).encode()
        try:
            path = save_numbered(self.context.outputs, "query", ".csv", data)
        except OSError as error:
            return replace(result, note=f"{result.note} No CSV was saved: {error.strerror}.")
        which = "All rows are" if found.exact else f"Only the first {found.total:,} are"
        self.context.saved_calls[path] = found.call
        call = found.call.write(json.dumps(path.name))
        note = f"{result.note} {which} saved for Python: {call}."
        return replace(result, note=note, artifacts=(path,))


def _has_name(sql: str, table: str) -> bool:
    name = table.casefold().replace('"', '""')
    return name in sql and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql) is not None


def _is_empty(found: Rows) -> bool:
    """Whether it has no rows, or only what an aggregate gives for none."""
    return len(found.rows) < 2 and all(v is None or v == 0 for row in found.rows for v in row)


def _make_portable(value: object) -> object:
    """A value that needs no database driver, as the kernel may have none."""
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, list | tuple):
        return list(map(_make_portable, value))
    if isinstance(value, dict):
        return {str(key): _make_portable(item) for key, item in value.items()}
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC)
    return value if value is None or type(value) in _PLAIN else str(value)


def _present(found: Rows, max_chars: int) -> tuple[str, str, bool]:
    """Format the rows that fit. Also return a note of what was cut, and whether all was shown."""
    budget = max(max_chars - _NOTE_CHARS, max_chars // 2)
    header, *lines = [_format_row(row, budget) for row in [found.columns, *found.rows]]
    width = budget
    if sum(len(line) + 1 for line in [header, *lines]) > budget:
        width = max(_SHORTEST_CUT, budget // (len(found.columns) * (len(found.rows) + 1)))
        lines = [_format_row(row, width) for row in found.rows]
    text, shown = header, 0
    for line in lines:
        if shown and len(text) + len(line) >= budget:
            break
        text, shown = f"{text}\n{line}", shown + 1
    notes = [_describe_rows(found, shown)]
    if len(text) > budget:
        half = budget // 2 - 2
        text = "\n".join(f"{line[:half]}…" for line in text.split("\n"))
        notes.append(f"The {len(found.columns)} columns do not fit: select fewer.")
    elif any(len(_format_value(v)) > width for row in found.rows[:shown] for v in row):
        notes.append("Long values are cut: read on with substr(column, start).")
    whole = not found.rows or not any(notes)
    if whole and shown > _MOST_ROWS_WITHOUT_COUNT:
        notes.append(f"{shown} rows.")
    if not found.rows and found.read_as_text:
        notes.append(f'"{found.read_as_text[0][:60]}" is not a column, so it was read as text.')
    return text, " ".join(filter(None, notes)), whole


def _describe_rows(found: Rows, shown: int) -> str:
    if not found.rows:
        return NO_ROWS
    if found.exact and shown == found.total:
        return ""
    total = f"{found.total:,}" if found.exact else f"at least {found.total:,}"
    return (
        f"Showing {shown} of {total} rows. Aggregate or filter in SQL, "
        f"or read on with LIMIT {shown} OFFSET {shown}."
    )


def _format_row(values: Iterable[object], width: int) -> str:
    return " | ".join(_format_cell(value, width) for value in values)


def _format_value(value: object) -> str:
    if isinstance(value, bytes):
        return f"<BLOB of {len(value):,} bytes>"
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _format_cell(value: object, width: int) -> str:
    if value is None:
        return "NULL"
    text = _format_value(value)
    shown = text[:width]
    if shown in ("", "NULL") or "|" in shown or not shown.isprintable():
        shown = json.dumps(shown, ensure_ascii=False)
    return shown if len(text) <= width else f"{shown}… ({len(text) - width:,} more characters)"
