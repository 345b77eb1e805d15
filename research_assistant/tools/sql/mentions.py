"""Finding the places where a query names a table, so that those names can be rewritten."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from research_assistant.tools.sql.check import blank_explain, parse


@dataclass(frozen=True)
class Mention:
    """A table's name in a query, with whatever qualifies it."""

    names: tuple[str, ...]
    """Its parts, in lower case and without quotes."""
    written: tuple[str, ...]
    start: int
    end: int
    is_implied_alias: bool = False
    """Whether the query may call the table by the last part, so that a new name needs an AS."""


def find_mentions(sql: str, grammars: Sequence[str]) -> list[Mention]:
    """The tables that a query reads. Of SQL that does not parse, every `name.name` is given."""
    from sqlglot import Dialect, exp

    text = blank_explain(sql, grammars[0])
    for grammar in grammars:
        tree = parse(blank_explain(sql, grammar), grammar)
        if tree and not isinstance(tree, exp.Pragma | exp.Command):
            with suppress(KeyError):  # sqlglot notes no position for some forms of a name.
                return list(_read_tree(sql, tree))
    tokens = Dialect.get_or_raise(grammars[0]).tokenize(text)
    return [
        _make_mention(sql, [(each.text, each.start, each.end) for each in (first, last)])
        for first, dot, last in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if dot.text == "."
    ]


def rewrite(sql: str, changes: Mapping[Mention, str]) -> str:
    for mention in sorted(changes, key=lambda mention: -mention.start):
        sql = sql[: mention.start] + changes[mention] + sql[mention.end :]
    return sql


def _read_tree(sql: str, tree: Any) -> Iterator[Mention]:
    from sqlglot import exp

    def locate(parts: Iterable[Any]) -> list[tuple[str, int, int]]:
        return [(part.name, part.meta["start"], part.meta["end"]) for part in parts if part]

    # The `north.visits` of `north.visits.id`.
    prefixes = [
        _make_mention(sql, locate(map(column.args.get, ("catalog", "db", "table"))))
        for column in tree.find_all(exp.Column)
        if column.db
    ]
    own = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    for table in tree.find_all(exp.Table):
        if table.db or (isinstance(table.this, exp.Identifier) and table.name.lower() not in own):
            parts = locate(table.parts)
            same = [each for each in prefixes if each.names == _make_mention(sql, parts).names]
            yield _make_mention(sql, parts, not (table.alias or same))
            yield from same


def _make_mention(
    sql: str, parts: Sequence[tuple[str, int, int]], is_implied_alias: bool = False
) -> Mention:
    names = tuple(name.lower() for name, _, _ in parts)
    written = tuple(sql[first : last + 1] for _, first, last in parts)
    return Mention(names, written, parts[0][1], parts[-1][2] + 1, is_implied_alias)
