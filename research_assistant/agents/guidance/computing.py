"""Answering from a table or from figures: the model writes SQL or Python, and the guide runs it."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from sqlglot.expressions import to_identifier

from research_assistant.agents.guidance.attempts import Way, work_out
from research_assistant.agents.guidance.findings import Finding
from research_assistant.agents.guidance.jobs import Jobs, Moves
from research_assistant.agents.guidance.matching import Match
from research_assistant.agents.guidance.outlines import (
    choose_tables,
    convert_to_frame,
    write_definition,
    write_outline,
)
from research_assistant.agents.guidance.sources import Finder, Tables
from research_assistant.agents.reading.results import Call
from research_assistant.tools.previews import report_notes
from research_assistant.tools.python.kernel import extract_code
from research_assistant.tools.python.pandorabox import PandoraBox
from research_assistant.tools.python.tool import PythonTool
from research_assistant.tools.python.tool_functions import PYTHON
from research_assistant.tools.sql.tool import NO_ROWS, SqlTool

_SQL = SqlTool.model_construct()
"""The SQL tool as the model sees it, which is the same for a database and for a table file."""
_IMPORTS = {"np": "import numpy as np", "plt": "import matplotlib.pyplot as plt"}
"""What a small model uses without importing it."""
_PRINT_ROWS = (
    f"print(_rows.to_csv(sep='|', na_rep='NULL', index=False) if len(_rows) else {NO_ROWS!r})"
)
_RELATIVE_DATE = re.compile(r"\b(?:today|yesterday|ago|now|current|last|past|this|next)\b", re.I)


def calculate(jobs: Jobs, python: PythonTool, question: str) -> Moves[Finding]:
    """Work out what needs only the figures that are given."""
    asked = add_briefing(jobs, question)
    return (yield from work_out(jobs, Way("math", python, asked, _make_python_call)))


def ask_tables(
    jobs: Jobs, finder: Finder, tables: Tables, question: str, in_python: bool
) -> Moves[Finding]:
    """Answer from tables: in SQL, in which the model makes fewer mistakes, or else in pandas."""
    matches = choose_tables(tables.matches) if tables.in_database else tables.matches
    asked, python = f"Question: {add_briefing(jobs, question)}", finder.python
    if python and not tables.in_database:
        matches = list(map(finder.read_whole, matches))
        for table in (match.table for match in matches):
            report_notes(table.name, table.sheet, table.notes, python.context)
    asked = "\n".join([*(note for match in matches for note in match.table.notes), asked])
    # A PandoraBox server cannot reach the database, and its packages are not known.
    is_local = python is not None and not isinstance(python.sandbox, PandoraBox)
    if tables.in_database and finder.sql and not (in_python and is_local):
        ways = _query_database(finder.sql, matches, asked)
    elif python and is_local and not in_python and python.interpreter.has("duckdb"):
        ways = [*_query_files(matches, asked), _make_pandas_way(python, matches, False, asked)]
    else:
        assert python
        ways = [_make_pandas_way(python, matches, tables.in_database, asked)]
    found = yield from work_out(jobs, replace(ways[0], may_decline=True), *ways[1:])
    return replace(found, looked_in=tuple(match.table.name for match in matches))


def _query_database(sql: SqlTool, matches: Sequence[Match], asked: str) -> list[Way]:
    def complete(query: str) -> Call:
        return Call(sql.name, {"sql_query": _respell(matches, query)})

    tables = {match.table.name: match for match in matches}
    dialect = sql.database.find_dialect(f"SELECT 1 FROM {', '.join(tables)}")
    return _make_sql_ways(dialect, tables, str, asked, complete)


def _query_files(matches: Sequence[Match], asked: str) -> list[Way]:
    """Table files and DataFrames are queried by DuckDB, in Python."""
    tables: dict[str, Match] = {}
    for match in matches:
        name = re.sub(r"^[\W\d_]+|\W+", "_", PurePosixPath(match.table.name).stem).strip("_")
        tables[f"table{len(tables) + 1}" if name in ("", *tables) else name] = match
    opening = ["import duckdb", "import pandas as pd", "_db = duckdb.connect()"]
    opening += [f"_db.register({n!r}, {m.table.loader or m.table.name})" for n, m in tables.items()]

    def complete(query: str) -> Call:
        rows = f"_rows = _db.sql({_respell(matches, query)!r}).df()"
        return _make_python_call("\n".join([*opening, rows, _PRINT_ROWS]))

    return _make_sql_ways("DuckDB", tables, _quote_name, asked, complete)


def _make_sql_ways(
    dialect: str,
    tables: Mapping[str, Match],
    write_name: Callable[[object], str],
    asked: str,
    complete: Callable[[str], Call],
) -> list[Way]:
    """Two ways that differ in how the tables are shown, and in whether the model plans first."""
    listed = [f"Table {write_name(n)}:\n{write_outline(m, write_name)}" for n, m in tables.items()]
    defined = [write_definition(name, match, write_name) for name, match in tables.items()]
    names = (str(column.name) for match in tables.values() for column in match.table.columns)
    columns = frozenset(name.strip('"`').casefold() for name in names)
    return [
        Way(job, _SQL, "\n".join([f"{dialect} database.", *shown, asked]), complete, columns)
        for job, shown in {"planned_sql": defined, "sql": listed}.items()
    ]


def _make_pandas_way(
    python: PythonTool, matches: Sequence[Match], in_database: bool, asked: str
) -> Way:
    free = (name for name in ("df", *(f"df{n}" for n in range(2, 99))) if name not in python.frames)
    loaders, outlines = {}, []
    for match in map(convert_to_frame, matches) if in_database else matches:
        table, variable = match.table, match.table.name
        whole = f"{_SQL.name}({f'SELECT * FROM {table.name}'!r})"
        if loader := whole if in_database else table.loader:
            loaders[variable := next(free)] = loader
        origin = f" ({table.name})" if loader else ""
        outlines.append(f"DataFrame {variable}{origin}:\n{write_outline(match, repr)}")

    def complete(code: str) -> Call:
        used = [f"{n} = {load}" for n, load in loaders.items() if re.search(rf"\b{n}\b", code)]
        own = _respell(matches, _print_all(extract_code(code)))
        imports = [line for name, line in _IMPORTS.items() if re.search(rf"\b{name}\.", own)]
        return _make_python_call("\n".join(["import pandas as pd", *imports, *used, own]))

    return Way("pandas", python, "\n".join([*outlines, asked]), complete)


def _make_python_call(code: str) -> Call:
    return Call(PYTHON, {"code": code})


def _quote_name(name: object) -> str:
    return to_identifier(str(name)).sql("duckdb")


def _print_all(code: str) -> str:
    """The code with `print` around each bare `df[…]` line, which the model expects to see."""
    try:
        alone = [node for node in ast.parse(code).body if isinstance(node, ast.Expr)]
    except (SyntaxError, ValueError):
        return code
    lines = code.split("\n")
    for node in alone:
        line = lines[node.lineno - 1]
        if isinstance(node.value, ast.Subscript) and line == ast.get_source_segment(code, node):
            lines[node.lineno - 1] = f"print({line})"
    return "\n".join(lines)


def _respell(matches: Sequence[Match], code: str) -> str:
    """The code, with each value that the question names in the table's own capitals."""
    columns = {str(column.name).casefold() for match in matches for column in match.table.columns}
    named = {v for match in matches for each in match.values.values() for v in each}
    texts = [value for value in named if isinstance(value, str) and "\\" not in value]
    spellings = Counter(value.casefold() for value in texts)
    for value in texts:
        if value.casefold() not in columns and spellings[value.casefold()] == 1:
            code = re.sub(rf"""(?i)(?<=['"]){re.escape(value)}(?=['"])""", value, code)
    return code


def add_briefing(jobs: Jobs, question: str) -> str:
    """The question with what has changed since earlier turns, and the date if it may need that.

    A small model misuses needless digits.
    """
    briefing = jobs.turn.briefing
    notes = [briefing.today if _RELATIVE_DATE.search(question) else "", briefing.hint.strip()]
    return " ".join([question, *(f"({note})" for note in notes if note)])
