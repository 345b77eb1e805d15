"""The `files` and `database` columns, which give each row its own."""

import ast
import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from research_assistant.events import Listener, Notice
from research_assistant.studies.questions.grid import QuestionsError, fold_heading
from research_assistant.studies.rows import to_native
from research_assistant.studies.runs import Question
from research_assistant.tools.sql.database import mask_location
from research_assistant.tools.sql.files import SUFFIXES

_FILE_NAME = re.compile(r"\.\d?[A-Za-z][A-Za-z\d]{0,7}$")
_WEB_ADDRESS = re.compile(r"\s*https?://", re.IGNORECASE)
_FILE_URL = re.compile(r"(?:sqlite|duckdb):///([^?]+)")
_SEPARATOR = re.compile(r"[\n;|,；，]")


def add_row_inputs(
    questions: Sequence[Question], folders: Sequence[Path], listener: Listener
) -> tuple[tuple[Question, ...], dict[str, str]]:
    """The questions with their own files and databases, which are looked for in the `folders`.

    No question keeps a password. The second value has each whole URL, by the form that is kept.
    """
    headings = {fold_heading(heading): heading for heading in reversed([*questions[0].columns])}
    used = {}
    for kind in filter(headings.__contains__, ("files", "database")):
        cells = [_to_location(each.columns[headings[kind]]) for each in questions]
        if any(_is_location(cell, kind, folders) for cell in cells):
            used[kind] = headings[kind]
        elif any(cells):
            label = f"The column `{headings[kind]}` names no file, so it is kept as a label"
            listener(Notice(f"{label}. To give each row its own {kind}, write paths there."))
    urls: dict[str, str] = {}
    return tuple(_add_own(each, used, folders, urls) for each in questions), urls


def hide_password(cell: Any) -> Any:
    """A `database` cell as it may be shown and stored."""
    location = _to_location(cell)
    masked = mask_location(location) if isinstance(location, str) else location
    return cell if masked == location else masked


def _add_own(
    question: Question, used: Mapping[str, str], folders: Sequence[Path], urls: dict[str, str]
) -> Question:
    cells = {kind: _to_location(question.columns[heading]) for kind, heading in used.items()}
    columns = {
        heading: hide_password(cell) if fold_heading(heading) == "database" else cell
        for heading, cell in question.columns.items()
    }
    files, written = _read_files(cells.get("files"), folders)
    if not isinstance(given := cells.get("database") or "", str):
        raise QuestionsError(
            f"The row with the id `{question.id}` has a {type(given).__name__} under "
            f"`{used['database']}`. Give one path or URL."
        )
    given = found[1] if (found := _FILE_URL.fullmatch(given)) else given
    database = name = mask_location(given)
    if database != given:
        urls[database] = given
    elif given and "://" not in given:
        database, name = _locate(given, folders), _normalize(given)
    # The names as written, so that a moved folder, or a replay elsewhere, has the same questions.
    inputs = hashlib.sha256(json.dumps([sorted(set(written)), name]).encode()).hexdigest()[:16]
    inputs = inputs if files or database else ""
    return replace(question, columns=columns, files=files, database=database, inputs=inputs)


def _read_files(cell: Any, folders: Sequence[Path]) -> tuple[tuple[str, ...], list[str]]:
    """A cell's paths, and its names in a form that does not depend on which files exist."""
    paths: list[str] = []
    written: list[str] = []
    for item in _list_items(cell):
        names = [name.strip() for name in _SEPARATOR.split(item) if name.strip()]
        written += map(_normalize, names)
        if isinstance(cell, list) or _exists(item, folders):
            names = [item]
        elif all(_exists(name, folders) for name in re.split(r"\s*[\n;|]\s*", item)):
            names = re.split(r"\s*[\n;|]\s*", item)  # Their commas are their own.
        paths += [_locate(name, folders) for name in names]
    return tuple(dict.fromkeys(paths)), written


def _is_location(cell: Any, kind: str, folders: Sequence[Path]) -> bool:
    """Whether a cell is meant as a path or URL, and not as a label such as "PubMed"."""
    items = (item for item in _list_items(cell) if not _WEB_ADDRESS.match(item))
    if kind == "database":
        return any(
            "://" in item or item.lower().endswith(SUFFIXES) or _exists(item, folders)
            for item in items
        )
    names = (name.strip() for item in items for name in (item, *_SEPARATOR.split(item)))
    return any(_FILE_NAME.search(name) or _exists(name, folders) for name in names)


def _to_location(cell: Any) -> Any:
    """A cell as a text, or as a list if it is one or spells one out."""
    cell = to_native(cell)
    if hasattr(cell, "render_as_string"):
        return cell.render_as_string(hide_password=False)
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        for parse in (json.loads, ast.literal_eval):  # pandas writes a list as Python does.
            with suppress(ValueError, SyntaxError, RecursionError):
                return list(parse(cell.strip()))
    if isinstance(cell, Iterable) and not isinstance(cell, str | bytes | Mapping):
        return list(cell)
    return "" if cell is None else str(cell).strip()


def _list_items(cell: Any) -> list[str]:
    items = map(to_native, cell if isinstance(cell, list) else [cell])
    return [text for item in items if item is not None and (text := str(item).strip())]


def _locate(name: str, folders: Sequence[Path]) -> str:
    """The path in the first folder that has the file, or else in the first of all."""
    paths = [(folder / os.path.expanduser(name)).absolute() for folder in folders]  # noqa: PTH111
    return str(next(filter(os.path.isfile, paths), paths[0]))


def _exists(name: str, folders: Sequence[Path]) -> bool:
    return os.path.isfile(_locate(name, folders))  # noqa: PTH113 (pathlib raises for a long name)


def _normalize(name: str) -> str:
    return Path(name).as_posix()
