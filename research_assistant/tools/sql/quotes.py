"""Telling a double-quoted value from a misspelt column, which SQLite takes for a value too."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]"""
    r"|[\w.]+|->>?|[<>=!]+|\|\||\S",
    re.DOTALL,
)
_BEFORE_VALUES = frozenset(
    {"=", "==", "!=", "<>", "<", ">", "<=", ">=", "->", "->>"}
    | {"IS", "LIKE", "GLOB", "REGEXP", "MATCH", "ESCAPE", "BETWEEN"}
)
_MISSING = "no such column: "


def settle_quotes(
    connection: Connection, sql: str, columns: Callable[[], Sequence[str]]
) -> tuple[str, tuple[str, ...]]:
    """The SQL with its "values" in single quotes, and those values. A misspelt name raises."""
    tokens = [token for token in _TOKEN.finditer(sql) if not token[0].startswith(("--", "/*"))]
    words = [token[0].upper() for token in tokens]
    names = {
        at: token[0][1:-1].replace('""', '"')
        for at, token in enumerate(tokens)
        if token[0].startswith('"') and len(token[0]) > 1
    }
    values: dict[int, str] = {}
    while names and words[0] not in ("EXPLAIN", "PRAGMA"):
        # A name in backticks is never taken for a value.
        strict = _rewrite(sql, tokens, _quoted(names, "`") | _quoted(values, "'"))
        try:
            connection.exec_driver_sql(f"EXPLAIN {strict}").close()
            break
        except DBAPIError as error:
            if not str(error.orig).startswith(_MISSING):
                break
            text = str(error.orig).removeprefix(_MISSING)
            places = [at for at, name in names.items() if name == text]
            honest = [at for at in places if _is_value(words, at, text, columns)]
            if not honest:
                raise
            values |= {at: names.pop(at) for at in honest}
    return _rewrite(sql, tokens, _quoted(values, "'")), tuple(dict.fromkeys(values.values()))


def _quoted(texts: dict[int, str], mark: str) -> dict[int, str]:
    return {at: mark + text.replace(mark, mark * 2) + mark for at, text in texts.items()}


def _rewrite(sql: str, tokens: list[re.Match[str]], changes: dict[int, str]) -> str:
    for at in sorted(changes, reverse=True):
        sql = sql[: tokens[at].start()] + changes[at] + sql[tokens[at].end() :]
    return sql


def _is_value(words: list[str], at: int, text: str, columns: Callable[[], Sequence[str]]) -> bool:
    """Whether a quoted text that names no column stands where people write values."""
    before, after = words[at - 1], words[at + 1] if at + 1 < len(words) else ""
    owner, owner_at = _owner(words, at) if before in ("(", ",") else ("", 0)
    if (
        before in _BEFORE_VALUES
        or owner in ("IN", "VALUES")
        or (before == "AND" and words[max(at - 3, 0)] == "BETWEEN")
        or (before == "NOT" and words[at - 2] == "IS")
    ):
        return True
    if get_close_matches(text.lower(), [name.lower() for name in columns()], cutoff=0.75):
        return False
    compared_with_name = after == "=" and re.match(r"[^\W\d]", "".join(words[at + 2 : at + 3]))
    return bool(
        not re.match(r"[^\W\d]", text)
        or before in ("THEN", "ELSE")
        or after == "THEN"
        or ("||" in (before, after) and not text.isidentifier())
        or compared_with_name
        or (owner and text.lower() == "now")
        or (owner and (before == "," or words[owner_at - 1] in _BEFORE_VALUES))
    )


def _owner(words: list[str], at: int) -> tuple[str, int]:
    """The function or keyword whose brackets hold this token, and its place."""
    depth = 0
    for place in range(at - 1, 0, -1):
        depth += (words[place] == ")") - (words[place] == "(")
        if depth < 0:
            return words[place - 1], place - 1
        if depth == 0 and words[place] in ("SELECT", "BY"):
            break
    return "", 0
