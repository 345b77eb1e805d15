"""Answering from a table or from figures: the model writes SQL or Python, and reads the result."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage

from research_assistant.agents.guidance.findings import Finding, unsupported_figures
from research_assistant.agents.guidance.jobs import NOT_FOUND, Jobs, Moves, read_job
from research_assistant.agents.guidance.language import language_of
from research_assistant.agents.guidance.matching import Match
from research_assistant.agents.guidance.sources import Finder, Tables
from research_assistant.agents.reading.values import Call, Reading
from research_assistant.agents.styles.base import Expect, Round
from research_assistant.prompts import read_prompt
from research_assistant.redaction import redact
from research_assistant.tools.base import ToolResult
from research_assistant.tools.profiles import ColumnProfile
from research_assistant.tools.python.pandorabox import PandoraBox
from research_assistant.tools.python.tool import unfenced_code
from research_assistant.tools.sql.tool import NO_ROWS, WRONG_VALUE

_TRIES = 3
_AGAIN = read_prompt("try_again")
_MOST_LINES = 8
"""A longer result is given as it is: the model would take minutes to copy it, and drop rows."""
_MOST_TABLES, _MOST_COLUMNS, _ROOM_FOR_COLUMNS = 4, 30, 20
_VALUE_CHARS, _ERROR_CHARS = 40, 200
_NOTHING = re.compile(r"nan|NaT|None|np\.float64\(nan\)|.*\nNULL")
_RELATIVE_DATE = re.compile(r"\b(?:today|yesterday|ago|now|current|last|past|this|next)\b", re.I)


def calculate(jobs: Jobs, question: str) -> Moves[Finding]:
    """Work out what needs only the figures that are given."""
    return (yield from _work(jobs, "math", dated(jobs, question)))


def ask_tables(
    jobs: Jobs, finder: Finder, tables: Tables, question: str, in_python: bool
) -> Moves[Finding]:
    matches = _needed(tables.matches) if tables.in_database else tables.matches
    names = tuple(match.table.name for match in matches)
    asked = f"Question: {dated(jobs, question)}"
    # Code on a PandoraBox server cannot reach the database.
    can_query = finder.python and not isinstance(finder.python.sandbox, PandoraBox)
    if tables.in_database and finder.sql and not (in_python and can_query):
        described = [f"Table {match.table.name}:\n{_describe(match, str)}" for match in matches]
        text = "\n".join([f"{finder.sql.database.dialect} database.", *described, asked])
        found = yield from _work(jobs, "sql", text, partial(_respell, matches))
        return replace(found, looked_in=names)
    taken = finder.python.frames if finder.python else ()
    free = (name for name in ("df", *(f"df{n}" for n in range(2, 99))) if name not in taken)
    loaders, described = {}, []
    for match in matches:
        table, variable = match.table, match.table.name
        if tables.in_database:
            match = _as_frame(match)
        if loader := _query(table.name) if tables.in_database else table.loader:
            loaders[variable := next(free)] = loader
        origin = f" ({table.name})" if loader else ""
        described.append(f"DataFrame {variable}{origin}:\n{_describe(match, repr)}")

    def complete(code: str) -> str:
        used = [f"{n} = {call}" for n, call in loaders.items() if re.search(rf"\b{n}\b", code)]
        return "\n".join(
            ["import pandas as pd", *used, _respell(matches, _print_all(unfenced_code(code)))]
        )

    text = "\n".join([*described, asked])
    return replace((yield from _work(jobs, "pandas", text, complete)), looked_in=names)


def _work(jobs: Jobs, job: str, text: str, complete: Callable[[str], str] = str) -> Moves[Finding]:
    """Have the model call the job's tool until that works, and then say what the result is."""
    tool, language = read_job(job)["tool"], language_of(jobs.turn.question)
    text = redact(text, jobs.turn.tools[tool].context.secrets)
    rounds: list[Round] = []
    result = None
    may_decline = job != "math"
    for attempt in range(_TRIES):
        reading = jobs.act(job, text, rounds, Expect(tools=(tool,), answer=may_decline))
        if NOT_FOUND in (reading.answer or ""):
            return Finding()
        if not (call := next((each for each in reading.calls if not each.problem), None)):
            may_decline = False
            continue
        if any(call.args == earlier.reading.calls[0].args for earlier in rounds):
            break
        call = replace(call, id=f"attempt{attempt:02}")  # A server may use an id twice.
        whole = Call(tool, {name: complete(str(value)) for name, value in call.args.items()})
        (result,) = yield from jobs.run(whole)
        is_usable = _is_usable(result) and (attempt > 0 or WRONG_VALUE not in result.note)
        told = f"{result.text}\n\n{_AGAIN}"
        rounds.append(
            Round(reply=AIMessage(""), reading=Reading(calls=(call,)), observations=(told,))
        )
        if is_usable:
            break
        may_decline = job != "math" and result.failed
    if result is None or result.failed:
        error = result.note.partition("\n")[0][:_ERROR_CHARS] if result else ""
        return Finding(problem=f"{language.failed} {error}".strip())
    if not _is_usable(result) or NO_ROWS in result.note:
        return Finding(problem=language.no_rows)
    rounds[-1] = replace(rounds[-1], observations=(language.remind(result.text),))
    output = "\n".join(source.text for source in result.sources)
    if output.count("\n") < _MOST_LINES:
        answer = jobs.act(job, text, rounds, Expect(tools=())).answer or ""
        if NOT_FOUND in answer:
            return Finding()
        if answer and not unsupported_figures(jobs.turn, answer):
            return Finding(answer)
    return Finding(f"{language.result}\n\n```\n{output}\n```\n{result.note}".strip())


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
    for value in (v for match in matches for named in match.values.values() for v in named):
        if isinstance(value, str) and value.casefold() not in columns and "\\" not in value:
            code = re.sub(rf"""(?i)(?<=['"]){re.escape(value)}(?=['"])""", value, code)
    return code


def _is_usable(result: ToolResult) -> bool:
    is_nothing = all(_NOTHING.fullmatch(source.text) for source in result.sources)
    return not result.failed and bool(result.artifacts or not is_nothing)


def dated(jobs: Jobs, question: str) -> str:
    """The date is given only where it may be meant, as a small model puts it into its sums."""
    return (
        f"{question} ({jobs.turn.briefing.today})" if _RELATIVE_DATE.search(question) else question
    )


def _needed(matches: Sequence[Match]) -> list[Match]:
    """The few tables that between them have the question's words, and some that are linked."""
    chosen: list[Match] = []
    covered: dict[str, float] = {}

    def gain(match: Match) -> tuple[float, int]:
        new = {word: n - covered.get(word, 0) for word, n in match.words.items()}
        named = sum(n for word, n in match.named.items() if new[word] > 0)
        return sum(n for n in new.values() if n > 0) + named, -len(match.table.name)

    while matches and len(chosen) < _MOST_TABLES and gain(best := max(matches, key=gain))[0] > 0:
        chosen.append(best)
        covered |= {word: max(n, covered.get(word, 0)) for word, n in best.words.items()}
    names = {match.table.name for match in chosen}
    links = [m for m in matches if m not in chosen and len(_targets(m) & names) > 1]
    chosen += links[:2]
    for known in chosen:
        for match in (m for m in matches if m not in chosen):
            is_linked = known.table.name in _targets(match) or match.table.name in _targets(known)
            columns = sum(len(each.table.columns) for each in [*chosen, match])
            if is_linked and columns <= _ROOM_FOR_COLUMNS:
                chosen.append(match)
    return chosen or list(matches[:_MOST_TABLES])


def _targets(match: Match) -> set[str]:
    return {column.references[0] for column in match.table.columns if column.references}


def _query(table: str) -> str:
    return f"query_sqlite({f'SELECT * FROM {table}'!r})"


def _as_frame(match: Match) -> Match:
    """A database's table, with its columns' names as a DataFrame has them."""
    columns = tuple(replace(c, name=c.name.strip('"`')) for c in match.table.columns)
    values = {name.strip('"`'): found for name, found in match.values.items()}
    return replace(match, table=replace(match.table, columns=columns), values=values)


def _describe(match: Match, write_name: Callable[[Any], str]) -> str:
    columns = match.table.columns
    kept = sorted(columns, key=lambda column: column.name not in match.columns)[:_MOST_COLUMNS]
    lines = [
        f"- {write_name(column.name)}{_contents(column, match.values.get(column.name, ()))}"
        for column in columns
        if column in kept
    ]
    others = ", ".join(write_name(column.name) for column in columns if column not in kept)
    return "\n".join([*lines, f"- and {others[:600]}"] if others else lines)


def _contents(column: ColumnProfile, named: Sequence[Any]) -> str:
    if column.references:
        return " = {}.{}".format(*column.references)
    if column.is_category:
        return f": {' or '.join(map(_value, column.examples))}"
    if column.kind == "number" or not column.examples:
        return ""
    return f": {', '.join(map(repr, named)) or _value(column.examples[0])}, …"


def _value(value: Any) -> str:
    if not isinstance(value, str):
        return str(value)
    return repr(value if len(value) <= _VALUE_CHARS else f"{value[:_VALUE_CHARS]}…")
