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
from research_assistant.agents.guidance.outlines import as_frame, definition, needed, outline
from research_assistant.agents.guidance.sources import Finder, Tables
from research_assistant.agents.reading.results import Call
from research_assistant.tools.python.pandorabox import PandoraBox
from research_assistant.tools.python.tool import PythonTool, unfenced_code
from research_assistant.tools.python.tool_functions import PYTHON
from research_assistant.tools.sql.tool import NO_ROWS, SqlTool

_SQL = SqlTool.model_construct()
"""The SQL tool as the model sees it, which is the same for a database and for a table file."""
_PRINT_ROWS = (
    f"print(_rows.to_csv(sep='|', na_rep='NULL', index=False) if len(_rows) else {NO_ROWS!r})"
)
_RELATIVE_DATE = re.compile(r"\b(?:today|yesterday|ago|now|current|last|past|this|next)\b", re.I)


def calculate(jobs: Jobs, python: PythonTool, question: str) -> Moves[Finding]:
    """Work out what needs only the figures that are given."""
    return (yield from work_out(jobs, Way("math", python, dated(jobs, question), _as_code)))


def ask_tables(
    jobs: Jobs, finder: Finder, tables: Tables, question: str, in_python: bool
) -> Moves[Finding]:
    """Unless Python is asked for, the model writes SQL, in which it makes fewer mistakes."""
    matches = needed(tables.matches) if tables.in_database else tables.matches
    asked, python = f"Question: {dated(jobs, question)}", finder.python
    # A PandoraBox server cannot reach the database, and its packages are not known.
    is_local = python is not None and not isinstance(python.sandbox, PandoraBox)
    if tables.in_database and finder.sql and not (in_python and is_local):
        ways = _on_database(finder.sql, matches, asked)
    elif python and is_local and not in_python and python.interpreter.has("duckdb"):
        ways = [*_on_files(matches, asked), _in_pandas(python, matches, False, asked)]
    else:
        assert python
        ways = [_in_pandas(python, matches, tables.in_database, asked)]
    found = yield from work_out(jobs, replace(ways[0], may_decline=True), *ways[1:])
    return replace(found, looked_in=tuple(match.table.name for match in matches))


def _on_database(sql: SqlTool, matches: Sequence[Match], asked: str) -> list[Way]:
    def complete(query: str) -> Call:
        return Call(sql.name, {"sql_query": _respell(matches, query)})

    tables = {match.table.name: match for match in matches}
    return _in_sql(sql.database.dialect, tables, str, asked, complete)


def _on_files(matches: Sequence[Match], asked: str) -> list[Way]:
    """Table files and DataFrames are queried by DuckDB, in Python."""
    tables: dict[str, Match] = {}
    for match in matches:
        name = re.sub(r"^[\W\d_]+|\W+", "_", PurePosixPath(match.table.name).stem).strip("_")
        tables[f"table{len(tables) + 1}" if name in ("", *tables) else name] = match
    opening = ["import duckdb", "import pandas as pd", "_db = duckdb.connect()"]
    opening += [f"_db.register({n!r}, {m.table.loader or m.table.name})" for n, m in tables.items()]

    def complete(query: str) -> Call:
        rows = f"_rows = _db.sql({_respell(matches, query)!r}).df()"
        return _as_code("\n".join([*opening, rows, _PRINT_ROWS]))

    return _in_sql("DuckDB", tables, _quoted, asked, complete)


def _in_sql(
    dialect: str,
    tables: Mapping[str, Match],
    write_name: Callable[[object], str],
    asked: str,
    complete: Callable[[str], Call],
) -> list[Way]:
    """Two ways that differ in how the tables are shown, and in whether the model plans first."""
    listed = [f"Table {write_name(n)}:\n{outline(m, write_name)}" for n, m in tables.items()]
    defined = [definition(name, match, write_name) for name, match in tables.items()]
    return [
        Way(job, _SQL, "\n".join([f"{dialect} database.", *shown, asked]), complete)
        for job, shown in {"planned_sql": defined, "sql": listed}.items()
    ]


def _in_pandas(python: PythonTool, matches: Sequence[Match], in_database: bool, asked: str) -> Way:
    free = (name for name in ("df", *(f"df{n}" for n in range(2, 99))) if name not in python.frames)
    loaders, outlines = {}, []
    for match in map(as_frame, matches) if in_database else matches:
        table, variable = match.table, match.table.name
        whole = f"{_SQL.name}({f'SELECT * FROM {table.name}'!r})"
        if loader := whole if in_database else table.loader:
            loaders[variable := next(free)] = loader
        origin = f" ({table.name})" if loader else ""
        outlines.append(f"DataFrame {variable}{origin}:\n{outline(match, repr)}")

    def complete(code: str) -> Call:
        used = [f"{n} = {load}" for n, load in loaders.items() if re.search(rf"\b{n}\b", code)]
        own = _respell(matches, _print_all(unfenced_code(code)))
        return _as_code("\n".join(["import pandas as pd", *used, own]))

    return Way("pandas", python, "\n".join([*outlines, asked]), complete)


def _as_code(code: str) -> Call:
    return Call(PYTHON, {"code": code})


def _quoted(name: object) -> str:
    return to_identifier(str(name)).sql("duckdb")


def _print_all(code: str) -> str:
    """The code, printing each selection that stands alone. The model takes it to be shown."""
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


def dated(jobs: Jobs, question: str) -> str:
    """The date is given only where it may be meant, as a small model puts it into its sums."""
    return (
        f"{question} ({jobs.turn.briefing.today})" if _RELATIVE_DATE.search(question) else question
    )
