"""A conversation's journal: the code and queries that ran, and the versions of what they read."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from research_assistant.events import Notice
from research_assistant.results import (
    DATABASE,
    Answer,
    FileVersion,
    NotebookCell,
    Origin,
    Source,
    split_item_name,
)
from research_assistant.tools.base import Outcome, ResearchTool, ToolContext, ToolResult
from research_assistant.tools.inputs import refresh_uploads
from research_assistant.tools.kept import MAX_KEPT_BYTES, Kept, has_changed, read_stamp
from research_assistant.tools.masking import mask_outputs
from research_assistant.tools.python.frames import Frame
from research_assistant.tools.python.kernel import extract_code
from research_assistant.tools.python.tool_functions import PYTHON
from research_assistant.tools.sql.files import split_location
from research_assistant.tools.sql.tool import SqlTool

SQL = SqlTool.model_fields["name"].default
PICTURES = (".png", ".jpg", ".jpeg")

_MOST_BYTES_A_TURN = 4 * MAX_KEPT_BYTES
_NEW_IN_EVERY_RUN = re.compile(r"0x[0-9a-f]{6,}|\S*(?:ra-kernel-|ipykernel_|ipython-input)\S*")


class Journal:
    """Gathers what a turn's answer must keep, so that it stays as it was and can be run again."""

    def __init__(
        self,
        context: ToolContext,
        kept: Kept,
        frames: Mapping[str, Frame],
        settings: Mapping[str, Any],
    ) -> None:
        """`settings` are those that a notebook needs."""
        self._context, self.kept, self._frames, self._settings = context, kept, frames, settings
        self.clear()

    def clear(self) -> None:
        self._cells: list[NotebookCell] = []
        self._handed_in: dict[str, FileVersion] = {}
        self._read: dict[str, FileVersion] = {}
        self._read_by_code: dict[str, FileVersion] = {}
        self._budget = _MOST_BYTES_A_TURN
        self._replayed_frames: dict[str, Frame] = {}
        self._replayed_outputs: list[Path] = []

    def begin_turn(self) -> None:
        """Bring the files that were handed in up to date."""
        uploads = self._context.uploads
        self._handed_in = refresh_uploads(uploads.root, self.kept) if uploads else {}
        self._read, self._budget = {}, _MOST_BYTES_A_TURN

    def find_changed(self, seen: Mapping[str, FileVersion], database: str) -> list[str]:
        """The names of the files and databases that are no longer the versions seen."""
        workspace, changed = self._context.workspace, []
        for name, version in seen.items():
            paths = [workspace.root / name] if workspace else []
            if name.startswith(DATABASE):
                paths = find_database_files(database, name)
            elif self._context.inputs and name in self._handed_in:
                paths = [self._context.inputs / name]
            if paths and all(has_changed(path, version, self.kept.root) for path in paths):
                changed.append(name)
        return changed

    def note_file(self, name: str, *, by_code: bool) -> None:
        """Note the version of one of the user's files that is being read.

        What code reads is copied at once. Anything else is copied only if the answer cites it.
        """
        is_relative = not (Path(name).anchor or ".." in Path(name).parts)
        if is_relative and (path := self._context.user_files.locate(name)) and path.is_file():
            self._read[name] = self._find_version(name, path, copy=by_code)
            if by_code:
                self._read_by_code[name] = self._read[name]

    def note_result(
        self, tool: ResearchTool | None, args: Mapping[str, Any], outcome: Outcome
    ) -> None:
        """Note a step. A Python tool that has this journal notes its own."""
        result, context = outcome.result, self._context
        if not tool or outcome.fault not in (None, "tool") or getattr(tool, "journal", None):
            return
        mask_outputs(context.outputs, result.artifacts, context.secrets)
        for name in _list_files(result.sources):
            self.note_file(name, by_code=outcome.from_code)
        if tool.name == SQL and not result.failed:
            self._note_query(tool, str(args.get("sql_query")), outcome)
        if tool.name == PYTHON:
            self._note_replayed(extract_code(str(args.get("code"))), result)
        else:
            self._replayed_outputs += result.artifacts

    def keep_outputs(self, paths: Iterable[Path]) -> dict[str, str]:
        """Keep files of the working folder as they are now, and give their copies by name."""
        outputs = self._context.outputs
        copies = {
            path.relative_to(outputs).as_posix(): self.kept.add_output(outputs, path)
            for path in paths
        }
        return {name: copy for name, copy in copies.items() if copy}

    def add_code(self, cell: NotebookCell, result: ToolResult, frames: Mapping[str, Frame]) -> None:
        """Add code that has run, with the DataFrames that were loaded for it."""
        pictures = (path for path in result.artifacts if path.suffix.lower() in PICTURES)
        read, self._read_by_code = self._read_by_code, {}
        cell = replace(
            cell,
            digest=digest_output(result),
            failed=result.failed,
            max_chars=self._context.max_chars,
            files=self._handed_in | read,
            frames={n: self.kept.add_bytes(f"{n}.pickle", f.data) for n, f in frames.items()},
            figures=tuple(self.keep_outputs(pictures).values()),
        )
        self._cells.append(cell)

    def finish_turn(self, answer: Answer, database: str, seen: Mapping[str, FileVersion]) -> Answer:
        """The answer with its origin and its own files. `seen` is what earlier turns read."""
        cells, self._cells = self._cells, []
        files = {n: version for n, version in self._handed_in.items() if n not in seen} | self._read
        cited = [check.source for check in answer.checks if check.source] or answer.sources
        for name in _list_files(cited):
            if name in self._read:
                files[name] = self._copy_if_unchanged(name, self._read[name])
            elif name in seen:
                files[name] = seen[name]
        context = self._context
        inputs = self._handed_in and (self.kept.gather(self._handed_in) or context.inputs)
        origin = Origin(
            workspace=str(context.workspace.root) if context.workspace else "",
            inputs=str(inputs or ""),
            database=database,
            settings=self._settings if cells else {},
            kept=str(self.kept.root) if files or cells else "",
            files=files,
            cells=tuple(cells),
        )
        artifacts = tuple(filter(None, map(self._keep_artifact, answer.artifacts)))
        return replace(answer, artifacts=artifacts, origin=origin)

    def _keep_artifact(self, path: Path) -> Path | None:
        """The answer's own copy of a file. None if later code of the turn removed the file."""
        if not path.is_file() or path.is_symlink():
            return None
        if copy := self.kept.add_output(self._context.outputs, path):
            return self.kept.root / copy
        self._context.listener(
            Notice(
                f"No copy of `{path}` could be kept in `{self.kept.root}`, so a later turn may "
                "change it. Copy it elsewhere, and check that the disk has room."
            )
        )
        return path

    def _find_version(self, name: str, path: Path, copy: bool) -> FileVersion:
        if path.parent == self._context.inputs and path.name in self._handed_in:
            return self._handed_in[path.name]
        stamp, known = read_stamp(path), self._read.get(name)
        if known and known.copy and known.stamp == stamp:
            return known
        size = int(first) if (first := stamp.partition(" ")[0]).isdigit() else None
        if not copy or size is None or size > min(MAX_KEPT_BYTES, self._budget):
            return FileVersion(stamp=stamp)
        self._budget -= size
        return self.kept.add_version(path.name if name.startswith(DATABASE) else name, path)

    def _copy_if_unchanged(self, name: str, version: FileVersion) -> FileVersion:
        path = None if version.copy else self._context.user_files.locate(name)
        is_same = path and read_stamp(path) == version.stamp
        return self._find_version(name, path, copy=True) if path and is_same else version

    def _note_query(self, tool: ResearchTool, query: str, outcome: Outcome) -> None:
        files = {}
        paths = tool.database.list_files(query) if isinstance(tool, SqlTool) else {}
        for alias, path in paths.items():
            name = f"{DATABASE}/{alias}" if alias else DATABASE
            files[name] = self._read[name] = self._find_version(name, path, copy=True)
        if outcome.from_code:
            self._read_by_code |= files
            return
        digest, chars = digest_output(outcome.result), self._context.max_chars
        self._cells.append(
            NotebookCell(language="sql", code=query, digest=digest, max_chars=chars, files=files)
        )

    def _note_replayed(self, code: str, result: ToolResult) -> None:
        """Add code from a recording, for which no kernel ran."""
        frames = {n: f for n, f in self._frames.items() if self._replayed_frames.get(n) is not f}
        cell = NotebookCell(code=code, outputs=self.keep_outputs(self._replayed_outputs))
        self._replayed_frames, self._replayed_outputs = dict(self._frames), []
        self.add_code(cell, result, frames)


def digest_output(result: ToolResult) -> str:
    """A hash of what code or a query gave, less the addresses and paths that never repeat."""
    text = _NEW_IN_EVERY_RUN.sub("", "\n".join(source.text for source in result.sources))
    # Sorted, as the lines of the two output streams come in no fixed order.
    lines = "\n".join(sorted(text.splitlines()))
    return hashlib.sha256(lines.encode(errors="replace")).hexdigest()[:8]


@lru_cache(maxsize=64)
def find_database_files(location: str, name: str) -> list[Path]:
    """The files that a database's name may stand for. One on a server has none.

    A file that was read alone has no alias, so once others have joined it, it may be any of them.
    """
    if paths := split_location(location):
        return [path for alias, path in paths.items() if name in (DATABASE, f"{DATABASE}/{alias}")]
    if "://" in location:
        url = sa.make_url(location)
        location = url.database or "" if url.get_backend_name() in ("sqlite", "duckdb") else ""
    return [Path(location).expanduser().resolve()] if location else []


def _list_files(sources: Iterable[Source]) -> list[str]:
    files = (split_item_name(source.locator)[0] for source in sources if source.kind == "file")
    return list(dict.fromkeys(files))
