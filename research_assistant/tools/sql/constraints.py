"""Finding the values to which CHECK constraints limit a column."""

from collections.abc import Iterable
from typing import Any

from research_assistant.tools.sql.check import parse

Allowed = dict[str, tuple[str, ...]]
"""SQL literals, by the name of their column in lower case."""


def find_allowed_values(checks: Iterable[str], grammar: str) -> Allowed:
    """Read conditions such as `arm IN ('a', 'b')`. Those that list no values are passed over."""
    allowed: Allowed = {}
    for condition in checks:
        allowed |= _read_condition(parse(condition, grammar))
    return allowed


def quote_text(text: str) -> str:
    """Write a text as a SQL literal."""
    return "'" + text.replace("'", "''") + "'"


def _read_condition(node: Any) -> Allowed:
    from sqlglot import exp

    node = _unwrap(node)
    if isinstance(node, exp.And):
        return _read_condition(node.left) | _read_condition(node.right)
    if isinstance(node, exp.Or):
        sides = list(map(_read_condition, node.flatten()))
        names = set(sides[0]).intersection(*sides)
        return {name: tuple(value for side in sides for value in side[name]) for name in names}
    if not isinstance(node, exp.In | exp.EQ | exp.Is) or node.args.get("negate"):
        return {}
    column, other = _unwrap(node.this), _unwrap(node.expression)
    if not isinstance(column, exp.Column):
        return {}
    if isinstance(node, exp.Is):
        return {column.name.lower(): ()} if isinstance(other, exp.Null) else {}
    items = other.expressions if isinstance(other, exp.Array) else node.expressions or [other]
    values = tuple(_write_literal(_unwrap(item)) for item in items)
    return {column.name.lower(): values} if all(values) else {}


def _unwrap(node: Any) -> Any:
    """Strip what servers add: PostgreSQL stores `IN ('a')` as `= ANY (ARRAY['a'::text])`."""
    from sqlglot import exp

    while isinstance(node, exp.Paren | exp.Cast | exp.Any | exp.Introducer):
        node = node.expression if isinstance(node, exp.Introducer) else node.this
    return node


def _write_literal(node: Any) -> str:
    if node and node.is_string:
        return quote_text(node.name)
    return str(node.sql()) if node and node.is_number else ""
