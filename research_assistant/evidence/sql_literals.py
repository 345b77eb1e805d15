"""Which of the values typed into a query can come back in its rows."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_PASSING = {
    *("alias", "paren", "neg", "cast", "trycast", "abs", "max", "min", "avg", "tuple", "dpipe"),
    *("concat", "format", "anonymous", "upper", "lower", "trim", "groupconcat", "coalesce"),
}
_FILTERS = {"where", "having", "exists", "order", "limit"}


def typed_in(sql: str, column: int | None) -> frozenset[str]:
    """The literals that may fill that column, or any. The whole query, if it cannot be read."""
    columns, anywhere = _literals(sql)
    if column is not None and column < len(columns):
        return columns[column]
    return anywhere


@lru_cache(maxsize=256)
def _literals(sql: str) -> tuple[tuple[frozenset[str], ...], frozenset[str]]:
    from sqlglot import exp

    tree = _parsed(sql)
    if tree is None:
        return (), frozenset([sql])
    inner = frozenset(
        literal
        for node in tree.walk(prune=lambda node: node.key in _FILTERS)
        if isinstance(node, exp.Select | exp.Values) and node is not tree
        for each in node.expressions
        for literal in _carried(each)
    )
    shown = tree.expressions if isinstance(tree, exp.Select | exp.Values) else []
    own = [frozenset(_carried(each)) for each in shown]
    anywhere = inner.union(*own, (alias.alias for alias in tree.find_all(exp.Alias)))
    if not isinstance(tree, exp.Select) or any(each.is_star for each in shown):
        return (), anywhere
    counts = [each.unalias().key == "count" for each in shown]
    return tuple(o if n else o | inner for o, n in zip(own, counts, strict=True)), anywhere


def _parsed(sql: str) -> Any:
    import sqlglot

    # sqlglot logs a warning for other statements, such as SHOW.
    if sql.lstrip()[:4].lower() not in ("sele", "with", "valu") and sql.lstrip()[:1] not in "(-/":
        return None
    for dialect in ("sqlite", "postgres", "mysql"):
        try:
            return sqlglot.parse_one(sql, dialect=dialect)
        except Exception:  # Odd input makes it raise more than its own errors.
            continue
    return None


def _carried(node: Any) -> Iterator[str]:
    parts = []
    if node.key == "literal" or (node.key == "column" and node.this.args.get("quoted")):
        # SQLite reads an unknown "name" as text. COALESCE(SUM(x), 0) is a true zero.
        if not (node.name == "0" and node.parent.key == "coalesce"):
            yield node.name
    elif node.key in _PASSING:
        parts = list(node.iter_expressions())
    elif node.key == "round":
        parts = [node.this]
    elif node.key == "case":
        parts = [*node.args["ifs"], node.args.get("default")]
    elif node.key == "if":
        parts = [node.args.get("true"), node.args.get("false")]
    elif node.key in ("add", "sub", "mul", "div"):
        neutral = ("0", "0.0") if node.key in ("add", "sub") else ("1", "1.0")
        parts = [node.this] if node.expression.name in neutral else []
    for part in filter(None, parts):
        yield from _carried(part)
