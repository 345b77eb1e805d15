"""Advice for code that reads a table otherwise than it is meant, as a plain `read_csv` may.

The code is not corrected: it is shown as evidence, and must mean the same in any other Python.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.errors import DocumentError
from research_assistant.tools.base import ToolContext
from research_assistant.tools.previews import report_notes
from research_assistant.tools.tables.calls import Call
from research_assistant.tools.tables.files import SUFFIXES, read_table_file

_MOST_FILES, _MOST_NOTES = 20, 3
_SPARE = {"sheet_name", "engine", "preserve_dtypes", "encoding", "date_format"}


class TableAdvisor:
    """One kernel's check of the tables that its code reads, up to `_MOST_FILES` in each call."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._checked: set[str] = set()
        self._notes: dict[str, None] = {}
        self._told: set[str] = set()

    def check(self, name: str, sheet: object, options: Collection[str]) -> None:
        """Check a read, given its options' names. All three come from untrusted code."""
        if Path(name).anchor or ".." in Path(name).parts or len(self._checked) >= _MOST_FILES:
            return
        self._checked.add(name)
        if path := self._context.user_files.locate(name):
            with suppress(ImportError, waiting.Expired):
                self._check_file(name, path, sheet, options)
        elif call := self._context.saved_calls.get(self._context.outputs / name):
            self._check_call(name, call, options)

    def take_notes(self) -> list[str]:
        """What the model must be told of the reads since the last time."""
        notes, self._notes, self._checked = list(self._notes), {}, set()
        self._told.update(notes[:_MOST_NOTES])
        more = f"{len(notes) - _MOST_NOTES} more notes on how tables are read are left out."
        return notes[:_MOST_NOTES] + [more] * (len(notes) > _MOST_NOTES)

    def _check_file(self, name: str, path: Path, sheet: object, options: Collection[str]) -> None:
        if not name.lower().endswith(SUFFIXES):
            return
        deadline = Deadline(self._context.timeout)
        try:
            tables = waiting.finish(
                waiting.start(partial(read_table_file, path), deadline), deadline
            )
        except DocumentError as error:
            self._tell_once(f"`{name}` could not be checked. {error}")
            return
        for number, table in enumerate(tables):
            if sheet in (None, number, table.sheet) or not table.sheet:
                self._check_call(name, table.call, options)
                doubts = f"With {table.call.write(repr(name))}: {' '.join(table.notes)}"
                if table.notes and self._tell_once(doubts):
                    report_notes(name, table.sheet, table.notes, self._context)

    def _check_call(self, name: str, call: Call, options: Collection[str]) -> None:
        needed = call.options.keys() - _SPARE
        if re.match("%Y-|ISO", str(call.options.get("date_format"))):
            needed.discard("parse_dates")  # These compare rightly as text.
        if not needed <= set(options):
            right = call.write(repr(name))
            self._notes[f"That may have misread `{name}`. Read it with {right}"] = None

    def _tell_once(self, note: str) -> bool:
        is_new = note not in self._told and note not in self._notes
        self._notes |= {note: None} if is_new else {}
        return is_new
