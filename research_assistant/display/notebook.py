"""Answers as a Jupyter notebook: their SQL and code, as cells that run again on the same data.

`rerun.py` has the other half: the cell magics that are written here.
"""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from research_assistant.display.answer import NotShown, read_picture
from research_assistant.display.local_paths import hide_local_paths
from research_assistant.display.references import sanitize_markdown, to_markdown
from research_assistant.results import Answer, FileVersion, NotebookCell, Step
from research_assistant.tools.journal import SQL
from research_assistant.tools.python.kernel import extract_code
from research_assistant.tools.python.tool_functions import PYTHON

_OPENING = (
    "A model wrote this code. Every cell after the next runs in a sandbox, on copies of your files "
    "as they were then, and says so if its result is no longer the same."
)
_CRASHED = "Code that crashed Python, or could not be stopped, is left out here."
_NO_FRAMES = (
    "The release that gave this answer did not keep the attached DataFrames. Define them here: "
)
_SAVED_ROWS = re.compile(r'pd\.read_csv\("(query_\d+\.csv)"[,)].*$')
_SOURCE_NUMBER = re.compile(r"\A\[\d+\]\n")


class Notebook:
    """The notebook of one answer, or of all the turns of a conversation."""

    def __init__(self, answers: Sequence[Answer]) -> None:
        self.copies: dict[str, Path] = {}
        """The kept files that it needs, by the names that it knows them by."""
        self._origins = [answer.origin for answer in answers]
        self._cells: list[dict[str, Any]] = []
        self._files: dict[str, FileVersion] = {}
        self._kernel: int | None = None
        self._max_chars = 0
        first = answers[0].origin
        if earlier := first.earlier_cells or list(_convert_steps(first.earlier_steps)):
            self._add_text("## Code of earlier turns")
            self._add_cells(earlier, (), Path(first.kept))
        for answer in answers:
            origin = answer.origin
            self._add_text(f"## Question\n\n{sanitize_markdown(answer.question)}")
            if origin.frames:
                self._add_text(_NO_FRAMES + ", ".join(f"`{name}`" for name in origin.frames))
            cells = origin.cells or list(_convert_steps(answer.steps))
            self._add_cells(cells, answer.steps, Path(origin.kept))
            given = to_markdown(hide_local_paths(answer), ())
            self._add_text(f"## The answer that was given\n\n{given}")

    def to_json(self, data: Path) -> str:
        """The notebook's file. `data` is the folder beside it that gets the `copies`."""
        opening = [_build_text(_OPENING), _build_code(self._write_setup(data))]
        cells = [{"id": f"cell-{n}", **cell} for n, cell in enumerate([*opening, *self._cells])]
        notebook = {
            "nbformat": 4,
            "nbformat_minor": 5,
            "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
            "cells": cells,
        }
        return json.dumps(notebook, ensure_ascii=False, indent=1) + "\n"

    def _write_setup(self, data: Path) -> str:
        given: dict[str, Any] = {}
        for origin in self._origins:
            inputs = "" if origin.cells else origin.inputs  # A cell names its own versions.
            places = {"workspace": origin.workspace, "inputs": inputs, "database": origin.database}
            given |= {name: value for name, value in {**places, **origin.settings}.items() if value}
        if self.copies:
            kept = dict.fromkeys(origin.kept for origin in self._origins if origin.kept)
            given["data"] = [data.name, str(data), *kept]
        arguments = "".join(f"    {name}={value!r},\n" for name, value in given.items())
        has_password = "***" in given.get("database", "")
        note = "# Put the password in place of ***.\n" if has_password else ""
        opening = "from research_assistant.rerun import set_up"
        return f"{opening}\n\n{note}set_up(\n    globals(),\n{arguments})"

    def _add_text(self, text: str) -> None:
        self._cells.append(_build_text(text))

    def _add_cells(self, cells: Sequence[NotebookCell], steps: Sequence[Step], kept: Path) -> None:
        left = [step for step in steps if not step.from_code]
        for cell in cells:
            step = next((step for step in left if _get_code(step) == cell.code), None)
            left = [other for other in left if other is not step]
            if cell.crashed:
                self._add_text(_CRASHED)
                continue
            self._add_inputs(cell, kept)
            outputs = list(_build_outputs(step, [kept / copy for copy in cell.figures]))
            self._cells.append(_build_code(f"{_write_magic(cell)}\n{cell.code}", outputs))

    def _add_inputs(self, cell: NotebookCell, kept: Path) -> None:
        """Add a cell for all that the next one needs and the one before did not have."""
        files = {name: each for name, each in cell.files.items() if self._files.get(name) != each}
        is_new = cell.language == "python" and cell.kernel != self._kernel
        if is_new and self._kernel is not None:
            self._add_text("Python was restarted here, and lost its variables.")
        inputs = {
            "kernel": cell.kernel if is_new else 0,
            "max_chars": cell.max_chars if cell.max_chars != self._max_chars else 0,
            "files": {name: vars(version) for name, version in files.items()},
            "frames": cell.frames,
            "outputs": cell.outputs,
        }
        self._kernel = cell.kernel if is_new else self._kernel
        self._files, self._max_chars = self._files | files, cell.max_chars
        copies = [*(v.copy for v in files.values()), *cell.frames.values(), *cell.outputs.values()]
        self.copies |= {copy: kept / copy for copy in copies if copy}
        if inputs := {name: value for name, value in inputs.items() if value}:
            code = _build_code(f"%%inputs\n{json.dumps(inputs, ensure_ascii=False, indent=1)}")
            self._cells.append(code | {"metadata": {"jupyter": {"source_hidden": True}}})


def _write_magic(cell: NotebookCell) -> str:
    """A cell's first line. Without `set_up` it is an error, so the code never runs unconfined."""
    words = [
        "%%sandbox" if cell.language == "python" else "%%query",
        f"seconds={cell.stopped_after}" if cell.stopped_after else "",
        f"output={cell.digest}" if cell.digest else "",
        "failed=yes" if cell.failed else "",
    ]
    return " ".join(filter(None, words))


def _get_code(step: Step) -> str | None:
    if step.tool == PYTHON:
        return extract_code(str(step.args.get("code", "")))
    return str(step.args.get("sql_query")) if step.tool == SQL else None


def _convert_steps(steps: Sequence[Step]) -> Iterator[NotebookCell]:
    """The cells of an answer that has only steps, as one from an earlier release does."""
    for step in (step for step in steps if not step.from_code):
        code, args = _get_code(step) or "", step.args
        if step.tool == PYTHON and code.strip():
            has_run_out = step.failed and "ran out of time" in step.observation
            seconds = max(step.seconds, 1) if has_run_out else 0
            yield NotebookCell(code=code, failed=step.failed, stopped_after=seconds)
        elif step.failed:
            continue
        elif code and (saved := _SAVED_ROWS.search(step.observation)):
            yield NotebookCell(code=f"{SQL}({code!r}).to_csv({saved[1]!r}, index=False)")
        elif code:
            yield NotebookCell(language="sql", code=code)
        elif step.tool == "manage_files" and args.get("action") == "write":
            write = f"{step.tool}('write', {args.get('filepath')!r}, {args.get('content')!r})"
            yield NotebookCell(code=write)


def _build_outputs(step: Step | None, figures: Sequence[Path]) -> Iterator[dict[str, Any]]:
    if step:
        text = _SOURCE_NUMBER.sub("", step.observation)
        yield {"output_type": "stream", "name": "stdout", "text": f"{text}\n"}
    for figure in figures:
        with suppress(NotShown):
            kind, data = read_picture(figure)
            picture = {kind: base64.b64encode(data).decode()}
            yield {"output_type": "display_data", "data": picture, "metadata": {}}


def _build_text(source: str) -> dict[str, Any]:
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def _build_code(source: str, outputs: Sequence[dict[str, Any]] = ()) -> dict[str, Any]:
    cell = {"cell_type": "code", "metadata": {}, "source": source}
    return {**cell, "outputs": outputs, "execution_count": None}
