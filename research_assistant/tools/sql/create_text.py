"""Reading the text of a CREATE TABLE, which is where SQLite keeps comments and constraints.

sqlglot's parser rejects some type names that SQLite takes, and moves comments between columns.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from research_assistant.tools.sql.constraints import find_allowed_values, quote_text
from research_assistant.tools.sql.schema import SqlTable

TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]"""
    r"|[\w.]+|->>?|[<>=!]+|\|\||\S",
    re.DOTALL,
)
_TABLE = -1

Token = re.Match[str]


def annotate(table: SqlTable, sql: str) -> SqlTable:
    """The table, with the comments, allowed values and collations that its definition has."""
    tokens = list(TOKEN.finditer(sql))
    code = [token for token in tokens if not is_comment(token)]
    # SQLite puts the columns first, in order, and the table's constraints after them.
    owners = dict(zip(code, _number_definitions(code), strict=True))
    comments, passed = defaultdict(list), 0
    for token in tokens:
        if not is_comment(token):
            passed += 1
        elif text := re.sub(r"^(--+|/\*+)|(--+|\*+/)\s*$", "", token[0]).strip():
            owner = owners[_find_subject(token, code[passed - 1], code[passed : passed + 2])]
            comments[owner if owner < len(table.columns) else _TABLE].append(text)
    words = [token[0] for token in code]
    names = {name.lower() for name in (table.name, *(column.name for column in table.columns))}
    allowed = find_allowed_values(_list_checks(words, names), "sqlite")
    caseless = {
        owners[token]
        for before, token in zip(words, code[1:], strict=False)
        if (before.upper(), token[0].strip("'\"").upper()) == ("COLLATE", "NOCASE")
    }
    columns = tuple(
        replace(
            column,
            comment=" ".join(comments[at]),
            values=allowed.get(column.name.lower(), ()),
            is_caseless=at in caseless,
        )
        for at, column in enumerate(table.columns)
    )
    return replace(table, columns=columns, comment=" ".join(comments[_TABLE]))


def is_comment(token: Token) -> bool:
    return token[0].startswith(("--", "/*"))


def _number_definitions(code: Sequence[Token]) -> Iterator[int]:
    """For each token, the number of the definition that it is in or ends, or else `_TABLE`."""
    depth = number = 0
    for token in code:
        yield number if depth else _TABLE
        number += depth == 1 and token[0] == ","
        depth += (token[0] == "(") - (token[0] == ")")


def _find_subject(comment: Token, before: Token, following: Sequence[Token]) -> Token:
    """The token that a comment is about: the one on its line, or else the one under it."""
    sql, after = comment.string, following[0] if following else before
    if "\n" not in sql[comment.end() : after.start()]:
        return after
    is_beside = "\n" not in sql[before.end() : comment.start()]
    if is_beside or after[0] == ")" or _measure_indent(comment) > _measure_indent(after):
        return before
    return following[-1] if after[0] == "," else after


def _measure_indent(token: Token) -> int:
    return len(token.string[: token.start()].rpartition("\n")[2].expandtabs())


def _list_checks(words: Sequence[str], names: set[str]) -> Iterator[str]:
    for start in (at + 1 for at, word in enumerate(words) if word.upper() == "CHECK"):
        depth, condition = 0, []
        for word in words[start:]:
            text = word[1:-1].replace('""', '"')
            # SQLite takes what is in double quotes for a text, if it names no column.
            is_text = word.startswith('"') and text.lower() not in names
            condition.append(quote_text(text) if is_text else word)
            if not (depth := depth + (word == "(") - (word == ")")):
                break
        yield " ".join(condition)
