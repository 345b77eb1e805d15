"""A GBNF grammar of the queries that name only real tables, and only those tables' columns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from research_assistant.models.grammar import Spelling, literal, one_of
from research_assistant.tools.sql.schema import SqlTable

_MOST_TABLES = 30
_MOST_SCOPES = 80
"""The server follows every scope that a query could still belong to, at each token."""

_SHARED = r"""
sql-rest ::= (" UNION " | " INTERSECT " | " EXCEPT ") sql-select
sql-value ::= "-"? [0-9]{1,19} ("." [0-9]{1,12})? | "'" ([^'"\\\x00-\x1f] | "''")* "'" | "NULL" | "COUNT(*)"
sql-function ::= "COUNT" | "SUM" | "AVG" | "MIN" | "MAX" | "ROUND" | "ABS" | "LOWER" | "UPPER" | "LENGTH" | "SUBSTR" | "COALESCE" | "DATE" | "STRFTIME" | "strftime"
sql-operator ::= " " ([-+*/=<>] | "<=" | ">=" | "!=" | "<>" | "AND" | "OR" | "IS" " NOT"? | "NOT "? ("LIKE" | "BETWEEN")) " "
"""  # noqa: E501
_SCOPE = """
select-# ::= "SELECT " "DISTINCT "? ("*" | list-#) " FROM " from-# (" WHERE " expr-#)? (" GROUP BY " list-# (" HAVING " expr-#)?)? (" ORDER BY " list-# (" DESC" | " ASC")?)? (" LIMIT " [0-9]{1,4})?
list-# ::= expr-# (", " expr-#){0,12}
expr-# ::= term-# (sql-operator term-# | " NOT"? " IN " group-#){0,12}
term-# ::= column-# | sql-value | sql-function "(" "DISTINCT "? list-# ")" | group-#
group-# ::= "(" (list-# | sql-select sql-rest?) ")"
"""  # noqa: E501

_Scope = tuple[tuple[SqlTable, ...], tuple["Link", ...]]
"""The tables of one FROM clause in order, and the link that brings in each after the first."""


@dataclass(frozen=True)
class Link:
    """Two tables, and the two qualified columns that match in them."""

    tables: tuple[SqlTable, SqlTable]
    columns: tuple[str, str]

    def other(self, table: SqlTable) -> SqlTable:
        return self.tables[self.tables[0] == table]


def find_links(tables: Sequence[SqlTable]) -> list[Link]:
    """The ways to join tables: by foreign key or, if none is declared, by columns of one name."""
    return list(_declared(tables)) or list(_alike(tables))


def _declared(tables: Sequence[SqlTable]) -> Iterator[Link]:
    named = {table.written.lower(): table for table in tables}
    for table in tables:
        for column in table.columns:
            reference = column.references
            target = reference and named.get(reference[0].lower())
            if reference and target and target is not table:
                ends = f"{table.written}.{column.written}", f"{target.written}.{reference[1]}"
                yield Link((table, target), ends)


def _alike(tables: Sequence[SqlTable]) -> Iterator[Link]:
    names = [{column.written for column in table.columns} - {"id"} for table in tables]
    for (first, own), (second, others) in combinations(zip(tables, names, strict=True), 2):
        for name in sorted(own & others):
            yield Link((first, second), (f"{first.written}.{name}", f"{second.written}.{name}"))


def query_rules(tables: Sequence[SqlTable], spell: Spelling) -> str | None:
    """Rules whose first is `sql`; None for a schema that is too large."""
    if not 0 < len(tables) <= _MOST_TABLES:
        return None
    clauses: dict[frozenset[SqlTable], list[str]] = {}
    for scope in _scopes(tables):
        if frozenset(scope[0]) in clauses or len(clauses) < _MOST_SCOPES:
            clauses.setdefault(frozenset(scope[0]), []).append(_from_clause(scope, spell))
    rules = [
        'sql ::= sql-select sql-rest? ";"?',
        f"sql-select ::= {one_of(f'select-{n}' for n in range(len(clauses)))}",
        _SHARED,
    ]
    for number, (members, written) in enumerate(clauses.items()):
        names = sorted(literal(spell(name)) for name in _column_names(members))
        rules.append(_SCOPE.replace("#", str(number)))
        rules.append(f"from-{number} ::= {one_of(written)}\ncolumn-{number} ::= {one_of(names)}")
    return "\n".join(rules)


def _scopes(tables: Sequence[SqlTable]) -> Iterator[_Scope]:
    """Each set of one, two and then three tables that can be joined."""
    links = find_links(tables)
    scopes: list[_Scope] = [((table,), ()) for table in tables]
    for _ in range(3):
        yield from scopes
        scopes = [
            ((*joined, link.other(joined[-1])), (*used, link))
            for joined, used in scopes[: _MOST_SCOPES * 2]
            for link in links
            if joined[-1] in link.tables and link.other(joined[-1]) not in joined
        ]


def _from_clause(scope: _Scope, spell: Spelling) -> str:
    (first, *others), links = scope
    parts = [literal(spell(first.written))]
    for table, link in zip(others, links, strict=True):
        orders = (" = ".join(link.columns), " = ".join(reversed(link.columns)))
        parts.append(f'" LEFT"? {literal(spell(f" JOIN {table.written} ON "))}')
        parts.append(one_of(literal(spell(order)) for order in orders))
    return " ".join(parts)


def _column_names(tables: frozenset[SqlTable]) -> Iterator[str]:
    """The ways to write these tables' columns. A name that two of them have must be qualified."""
    holders = Counter(column.name.lower() for table in tables for column in table.columns)
    for table in tables:
        for column in table.columns:
            spellings = {column.written}
            if column.written.isidentifier():
                spellings.add(column.written.lower())
            yield from (f"{table.written}.{spelling}" for spelling in spellings)
            if holders[column.name.lower()] == 1:
                yield from spellings
