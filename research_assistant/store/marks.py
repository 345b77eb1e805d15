"""Marks: a person's word on a study's items. Rows are only added, so no mark is ever lost."""

import getpass
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from research_assistant.results import format_now
from research_assistant.store.database import Store
from research_assistant.store.schema import marks
from research_assistant.workspace import STORE_NAME, prepare_home

Item = tuple[str | int, ...]
"""Names a run, a cell or a record, in a way that does not change when the study is run again."""

_ABOUT = ("judged", "note", "person", "made_at")


def _find_person() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ""


@dataclass(frozen=True, kw_only=True)
class Mark:
    """A person's word on one item: an answer is right, a cell is 5, a record is included."""

    item: Item
    value: Any
    """Plain JSON."""
    judged: str = ""
    """What the person saw, or a hash of it, which tells whether that has since changed."""
    note: str = ""
    person: str = field(default_factory=_find_person)
    made_at: str = field(default_factory=format_now)


@dataclass(frozen=True)
class Marks:
    """One study's marks. Each call goes to the store, which several processes may share."""

    home: Path
    study: str

    def add(self, *new: Mark) -> None:
        """Save the marks, all or none. Each takes the place of its item's earlier one."""
        self._insert((mark, json.dumps(mark.value)) for mark in new)

    def remove(self, *items: Item) -> None:
        """Take the items' marks back, all or none."""
        self._insert((Mark(item=item, value=None), None) for item in items)

    def load(self) -> dict[Item, Mark]:
        """Each item's latest mark, the oldest first."""
        latest: dict[Item, Mark] = {}
        for _, item, mark in self.list_changes():
            latest.pop(item, None)
            if mark:
                latest[item] = mark
        return latest

    def list_changes(self, after: int = 0) -> Iterator[tuple[int, Item, Mark | None]]:
        """Each change after the one of that number: its number, its item, and the mark or None."""
        for row in self._select(after):
            item, mark = tuple(json.loads(row.item)), None
            if row.value is not None:
                about = {name: getattr(row, name) for name in _ABOUT}
                mark = Mark(item=item, value=json.loads(row.value), **about)
            yield row.id, item, mark

    def count_versions(self) -> Counter[Item]:
        """How often each item was marked, or had its mark taken back."""
        return Counter(tuple(json.loads(row.item)) for row in self._select())

    def _select(self, after: int = 0) -> Sequence[sa.Row[Any]]:
        if not (self.home / STORE_NAME).exists():
            return []
        wanted = marks.c.study == self.study, marks.c.id > after
        query = sa.select(marks).where(*wanted).order_by(marks.c.id)
        with closing(Store(self.home)) as store, store.connect() as connection:
            return connection.execute(query).all()

    def _insert(self, values: Iterable[tuple[Mark, str | None]]) -> None:
        rows = [
            {"study": self.study, "item": json.dumps(mark.item), "value": value}
            | {name: getattr(mark, name) for name in _ABOUT}
            for mark, value in values
        ]
        if rows:
            with closing(Store(prepare_home(self.home))) as store, store.begin() as connection:
                connection.execute(marks.insert(), rows)
