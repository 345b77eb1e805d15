"""An answer as a Jupyter notebook: its SQL and code, as cells that run again."""

import ast
import json
import re
from typing import Any

from research_assistant.display.references import sanitize_markdown, to_markdown
from research_assistant.results import Answer, Origin, Step
from research_assistant.tools.python.tool import extract_code
from research_assistant.tools.python.tool_functions import PYTHON

_WARNING = (
    "A model wrote this code, and here it runs with no sandbox: read it first. The next cell moves "
    "to a new temporary folder, with copies of your files."
)
_SAVED_ROWS = re.compile(r'pd\.read_csv\("(query_\d+\.csv)"\)\.$')
_FAILED_LINE = re.compile(r"^Line (\d+): (.*)$", re.MULTILINE)


def to_notebook(answer: Answer) -> str:
    origin = answer.origin
    cells = [("markdown", f"**Question:** {sanitize_markdown(answer.question)}\n\n{_WARNING}")]
    cells.append(("code", _write_setup(origin)))
    if origin.frames:
        names = ", ".join(f"`{name}`" for name in origin.frames)
        cells.append(("markdown", f"Define the DataFrames that were attached here: {names}."))
    for title, steps in (("Earlier turns", origin.earlier_steps), ("Steps", answer.steps)):
        if codes := list(filter(None, map(_write_code, steps))):
            cells += [("markdown", f"## {title}"), *(("code", code) for code in codes)]
    cells.append(("markdown", f"## The answer that was given\n\n{to_markdown(answer, ())}"))
    notebook = {
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "cells": [_build_cell(number, *cell) for number, cell in enumerate(cells)],
    }
    return json.dumps(notebook, ensure_ascii=False, indent=1) + "\n"


def _write_setup(origin: Origin) -> str:
    places = {"workspace": origin.workspace, "inputs": origin.inputs, "database": origin.database}
    arguments = "".join(f"    {name}={place!r},\n" for name, place in places.items() if place)
    note = "# Put the password in place of ***.\n" if "***" in origin.database else ""
    opening = "from research_assistant.rerun import set_up"
    return f"{opening}\n\n{note}set_up(\n    globals(),\n{arguments})"


def _write_code(step: Step) -> str:
    """Write the code that repeats a step; empty if there is nothing to repeat."""
    if step.tool == PYTHON:
        code = extract_code(str(step.args.get("code", "")))
        return _trim_failed_code(code, step.observation) if step.failed else code
    if step.failed or step.from_code:
        return ""
    if step.tool == "query_sqlite":
        query = f"query_sqlite({_write_literal(str(step.args['sql_query']))})"
        saved = _SAVED_ROWS.search(step.observation)
        return f"{query}.to_csv({saved[1]!r}, index=False)" if saved else query
    if step.tool == "manage_files" and step.args.get("action") == "write":
        name, text = (_write_literal(str(step.args.get(key))) for key in ("filepath", "content"))
        return (
            f"from pathlib import Path\n\nPath({name}).parent.mkdir(parents=True, exist_ok=True)\n"
            f'Path({name}).write_text({text}, encoding="utf-8")'
        )
    return ""


def _trim_failed_code(code: str, observation: str) -> str:
    """Keep the statements before the one that failed, as later code may use what they defined."""
    lines, failures = code.split("\n"), _FAILED_LINE.findall(observation)
    number, line = (int(failures[-1][0]), failures[-1][1]) if failures else (0, None)
    if not 0 < number <= len(lines) or lines[number - 1].strip() != line:
        return ""
    try:
        ends = [node.end_lineno or 0 for node in ast.parse(code).body]
    except (SyntaxError, ValueError, RecursionError):
        return ""
    ran = "\n".join(lines[: max((end for end in ends if end < number), default=0)])
    return ran and f"# The rest of this block failed, and is left out.\n{ran}"


def _write_literal(text: str) -> str:
    readable = text.replace("\n", "").isprintable() and not re.search(r'\\|"""|"$', text)
    return f'"""{text}"""' if readable and re.search(r"""["\n]""", text) else repr(text)


def _build_cell(number: int, kind: str, source: str) -> dict[str, Any]:
    cell = {"id": f"cell-{number}", "cell_type": kind, "metadata": {}, "source": source}
    return {**cell, "outputs": [], "execution_count": None} if kind == "code" else cell
