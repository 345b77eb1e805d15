"""Taking a result of any size in bounded memory: its first rows, a count and a CSV."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from research_assistant.deadline import Deadline
from research_assistant.errors import ToolError
from research_assistant.tools.sql.backend import Stream

MAX_SAVED_ROWS = 1_000_000
MAX_SAVED_BYTES = 100_000_000
MAX_HELD_BYTES = 10_000_000
SAVING_SECONDS = 15.0
OUT_OF_TIME = "The query ran out of time. Add a WHERE or LIMIT, and give each JOIN an ON."


@dataclass(frozen=True, kw_only=True)
class Rows:
    """The start of a query's result."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]
    total: int
    exact: bool
    """False when fetching stopped early, so that `total` is a lower bound."""
    csv: bytes = field(repr=False)
    """A header and `total` rows, in UTF-8."""
    read_as_text: tuple[str, ...] = ()
    """What the query put in double quotes, though it names no column."""


def fetch(stream: Stream, max_rows: int, errors: tuple[type[Exception], ...]) -> Rows:
    """Hold up to `max_rows`, and write as many rows as the limits allow."""
    if not stream.columns:
        raise ToolError("That statement gives no rows. Send one SELECT statement.")
    deadline = Deadline.current()
    saving = deadline.within(min(SAVING_SECONDS, deadline.remaining / 2))
    data = io.BytesIO()
    writer = csv.writer(io.TextIOWrapper(data, "utf-8", "replace", "", write_through=True))
    writer.writerow(stream.columns)
    rows: list[tuple[Any, ...]] = []
    total, exact, full = 0, False, False
    try:
        for row in stream.rows:
            full = len(rows) >= max_rows or data.tell() > MAX_HELD_BYTES
            if not full:
                rows.append(tuple(row))
            elif total >= MAX_SAVED_ROWS or data.tell() > MAX_SAVED_BYTES or saving.expired:
                break
            writer.writerow(_cells(row))
            total += 1
        else:
            exact = not deadline.expired
    except errors:
        # The rows in hand are still good if time runs out while the rest are saved.
        if not deadline.expired:
            raise
    # MySQL answers some interrupted queries with a made-up value in place of an error.
    if not exact and not full:
        raise ToolError(OUT_OF_TIME)
    return Rows(
        columns=stream.columns,
        rows=tuple(rows),
        total=total,
        exact=exact,
        csv=data.getvalue(),
        read_as_text=stream.read_as_text,
    )


def _cells(row: Sequence[Any]) -> list[Any]:
    return [cell.hex() if isinstance(cell, bytes) else cell for cell in row]
