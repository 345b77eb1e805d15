"""Finding a folder's database files, and naming several of them as one location."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping
from importlib.util import find_spec
from itertools import chain, count
from pathlib import Path, PurePosixPath

from research_assistant.events import Listener, Notice, ignore
from research_assistant.tools.sql import duckdb, sqlite
from research_assistant.workspace import Workspace

_SUFFIXES = (".db", ".db3", ".s3db", ".sl3", ".sqlite", ".sqlite3")
SUFFIXES = (*_SUFFIXES, *duckdb.SUFFIXES)
_TAKEN = "main temp memory system information_schema pg_catalog at by lambda unpack"


def find_databases(workspace: Workspace, listener: Listener = ignore) -> dict[str, Path]:
    """The SQLite and DuckDB files that can be opened, by their names in the folder."""
    named = (workspace.locate(n) for n in workspace.files() if n.lower().endswith(SUFFIXES))
    found, passed_over = {}, []
    for path in sorted({path for path in named if path and path.stat().st_size}):
        name = path.relative_to(workspace.root).as_posix()
        if path.suffix.lower() in _SUFFIXES and sqlite.is_database(path):
            found[name] = path
        elif duckdb.is_database(path):
            if find_spec("duckdb"):
                found[name] = path
            else:
                passed_over.append(f"`{name}`")
    if passed_over:
        listener(Notice(f'To query {", ".join(passed_over)}, run: pip install ".[duckdb]"'))
    return found


def write_location(files: Mapping[str, Path]) -> str:
    """The location of some files: the path of one, or for several, JSON of paths by alias."""
    if len(files) < 2:
        return str(next(iter(files.values()), ""))
    return join_location(dict(zip(_make_aliases(files), files.values(), strict=True)))


def join_location(paths: Mapping[str, Path]) -> str:
    """The location of files that have their aliases already."""
    return json.dumps({alias: str(path) for alias, path in paths.items()}, ensure_ascii=False)


def split_location(location: str | Path) -> dict[str, Path]:
    """The files of a location that has several, by alias. Empty for any other location."""
    if not (isinstance(location, str) and location.startswith('{"')):
        return {}
    return {alias: Path(path) for alias, path in json.loads(location).items()}


def _make_aliases(names: Collection[str]) -> list[str]:
    """Name each file by its stem, adding its folders and then its suffix if others are alike."""
    reserved = _list_reserved_words()
    forms = [
        [_make_identifier(text, reserved) for text in (path.stem, path.with_suffix(""), path)]
        for path in map(PurePosixPath, names)
    ]
    uses = [Counter(level) for level in zip(*forms, strict=True)]
    aliases: list[str] = []
    for own in forms:
        unique = (form for form, used in zip(own, uses, strict=True) if used[form] == 1)
        base = next(unique, own[0])
        choices = chain([base], (f"{base}_{n}" for n in count(2)))
        aliases.append(next(each for each in choices if each not in aliases))
    return aliases


def _make_identifier(text: object, reserved: set[str]) -> str:
    """A name that needs no quotes, as a small model forgets them."""
    name = re.sub(r"\W+", "_", str(text).lower()).strip("_")
    return f"db_{name}" if name in reserved or not name[:1].isalpha() else name


def _list_reserved_words() -> set[str]:
    from sqlalchemy.dialects.postgresql.base import RESERVED_WORDS
    from sqlalchemy.dialects.sqlite.base import SQLiteIdentifierPreparer
    from sqlglot import Dialect

    readers = (Dialect.get_or_raise(grammar).tokenizer_class for grammar in ("sqlite", "duckdb"))
    keywords = {word.lower() for reader in readers for word in reader.KEYWORDS}
    return {*keywords, *RESERVED_WORDS, *SQLiteIdentifierPreparer.reserved_words, *_TAKEN.split()}
