"""Tracing the inputs of a SQL query's columns."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from research_assistant.evidence.inputs import DATA, NOTHING, RANDOM, Input, Inputs, compute, quote

_QUERY = re.compile(r"\s*(?:(?:select|with|values)\b|[(/-])", re.I)
_SQL_PASSING = {
    *("alias", "paren", "neg", "cast", "trycast", "abs", "max", "min", "avg", "tuple", "dpipe"),
    *("concat", "format", "anonymous", "upper", "lower", "trim", "groupconcat", "coalesce"),
}
_SQL_ARITHMETIC = ("add", "sub", "mul", "div")
_FILTERS = {"where", "having", "exists", "order", "limit"}


@lru_cache(maxsize=256)
def trace_query(sql: str, column: int | None) -> Inputs:
    """Find the inputs of that column, or of any; the whole query if it is unreadable."""
    from sqlglot import exp

    tree = parse_query(sql)
    if tree is None:
        return quote(sql)
    nodes = list(tree.walk(prune=lambda node: node.key in _FILTERS))
    selects = [n for n in nodes if isinstance(n, exp.Select | exp.Values) and n is not tree]
    inner = NOTHING.union(*(_trace_sql(each) for node in selects for each in node.expressions))
    own_tables = {cte.alias.lower() for cte in tree.find_all(exp.CTE)} | {""}
    reads = any(table.name.lower() not in own_tables for table in tree.find_all(exp.Table))
    rows = (node for node in selects if not (reads and node.find(exp.Table)))
    cells = (cell.name for row in rows for cell in row.find_all(exp.Literal) if cell.is_number)
    inner |= {Input("series", cell, True) for cell in cells} | ({DATA} if reads else set())
    shown = tree.expressions if isinstance(tree, exp.Select | exp.Values) else []
    names_columns = isinstance(tree, exp.Select) and not any(each.is_star for each in shown)
    if not (names_columns and column is not None and column < len(shown)):
        aliases = quote(*(alias.alias for alias in tree.find_all(exp.Alias)))
        return inner.union(aliases, *map(_trace_sql, shown))
    own = _trace_sql(shown[column])
    if not shown[column].find(exp.Column, exp.Star, exp.Select, exp.AggFunc, exp.Window):
        literals = shown[column].find_all(exp.Literal)
        return own | compute(quote(*(literal.name for literal in literals)))
    return own | (compute(inner) if shown[column].unalias().key == "count" else inner)


@lru_cache(maxsize=256)
def parse_query(sql: str) -> Any:
    import sqlglot

    if not _QUERY.match(sql):  # sqlglot logs a warning for other statements, such as SHOW.
        return None
    for dialect in ("sqlite", "postgres", "mysql"):
        try:
            return sqlglot.parse_one(sql, dialect=dialect)
        except Exception:  # Odd input makes it raise more than its own errors.
            continue
    return None


def _trace_sql(expression: Any) -> Inputs:
    nodes = list(expression.walk(prune=lambda node: node.key in _FILTERS))
    operands = (n.name for n in nodes if n.key == "literal" and n.parent.key in _SQL_ARITHMETIC)
    drawn = {RANDOM for node in nodes if node.key == "rand"}
    return quote(*_find_unchanged(expression)) | compute(quote(*operands)) | drawn


def _find_unchanged(node: Any) -> Iterator[str]:
    parts = []
    if node.key == "literal" or (node.key == "column" and node.this.args.get("quoted")):
        # SQLite reads an unknown "name" as text. The 0 of COALESCE(SUM(x), 0) is a real result.
        if not (node.name == "0" and node.parent.key == "coalesce"):
            yield node.name
    elif node.key in _SQL_PASSING:
        parts = list(node.iter_expressions())
    elif node.key == "round":
        parts = [node.this]
    elif node.key == "case":
        parts = [*node.args["ifs"], node.args.get("default")]
    elif node.key == "if":
        parts = [node.args.get("true"), node.args.get("false")]
    elif node.key in _SQL_ARITHMETIC:
        neutral = ("0", "0.0") if node.key in ("add", "sub") else ("1", "1.0")
        parts = [node.this] if node.expression.name in neutral else []
    for part in filter(None, parts):
        yield from _find_unchanged(part)
