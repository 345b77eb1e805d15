"""How tables can be joined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from research_assistant.tools.sql.schema import SqlTable


@dataclass(frozen=True)
class Link:
    """Two tables, and the two qualified columns that match in them."""

    tables: tuple[SqlTable, SqlTable]
    columns: tuple[str, str]

    def other(self, table: SqlTable) -> SqlTable:
        return self.tables[self.tables[0] == table]


def find_links(tables: Sequence[SqlTable]) -> list[Link]:
    """By foreign key or, in a database that declares none, by columns of one name."""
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
