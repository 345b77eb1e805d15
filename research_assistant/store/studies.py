"""Storing named studies, such as batches and comparisons, and each of their answers."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from filelock import FileLock, Timeout

from research_assistant.errors import StoreError
from research_assistant.results import Answer, Source, revise_sources
from research_assistant.store import codec
from research_assistant.store.database import Store
from research_assistant.store.schema import comparisons, records, runs, studies
from research_assistant.store.threads import make_folder_name

_SAVE_RUN = runs.insert().prefix_with("OR REPLACE")
_FINISHED = runs.c.status != "error"
# Either column tells the kind. SQLite fails a whole query at one damaged text, unless it is tested.
_KIND = sa.func.coalesce(
    *(
        sa.case((sa.func.json_valid(column), sa.func.json_extract(column, "$.kind")))
        for column in (studies.c.settings, studies.c.definition)
    )
)


@dataclass(frozen=True)
class FixedSettings:
    """The date and settings that every run of a study has in common."""

    date: date
    settings: dict[str, Any]


def list_names(store: Store, *kinds: str) -> list[str]:
    """The names of the studies of these kinds that have a definition or a run, the newest first."""
    has_run = sa.exists().where(runs.c.study_id == studies.c.id)
    query = sa.select(studies.c.name).where(
        _KIND.in_(kinds),
        studies.c.definition.is_not(None) | has_run,
    )
    with store.connect() as connection:
        return list(connection.scalars(query.order_by(studies.c.id.desc())))


class StoredStudy:
    """One named study in the store."""

    def __init__(
        self, store: Store, name: str, revise: Callable[[Source], Source] | None = None
    ) -> None:
        """`revise` brings the sources of each answer up to date as it is read."""
        self._store, self.name, self.home, self.revise = store, name, store.home, revise
        self._named = studies.c.name == name
        self._id = 0

    @cached_property
    def definition(self) -> dict[str, Any]:
        """Its definition, as it was when first read. Empty if an earlier release made the study."""
        return dict(json.loads(self._read(studies.c.definition) or "{}"))

    @cached_property
    def fixed(self) -> dict[str, Any]:
        """The settings that must not change."""
        return dict(json.loads(self._read(studies.c.settings) or "{}"))

    @cached_property
    def kind(self) -> str:
        return str(self._read(_KIND))

    @property
    def date(self) -> str:
        return str(self._read(studies.c.date))

    def reopen(self) -> "StoredStudy":
        """The study as it is now."""
        return StoredStudy(self._store, self.name, self.revise)

    def list_attached(self, kind: str, suffix: str) -> list["StoredStudy"]:
        """The studies of a kind that are named after this one, as its judges' are. Oldest first."""
        names = reversed(list_names(self._store, kind))
        own = (name for name in names if name.startswith(self.name + suffix))
        return [StoredStudy(self._store, name) for name in own]

    @contextmanager
    def lock(self, *, wait: bool = False) -> Iterator[None]:
        """Lock the name, so that two processes do not both pay for every question."""
        lock = FileLock(self._store.home / "locks" / f"study-{make_folder_name(self.name)}")
        try:
            held = lock.acquire(blocking=wait)
        except Timeout:
            raise StoreError(
                f"`{self.name}` is running elsewhere. Wait for it to end, or use another `name`."
            ) from None
        with held:
            yield

    def load_settings(self) -> FixedSettings | None:
        """Its fixed settings. None until it has a run or records: a false start can be undone."""
        has_finished = sa.exists().where(runs.c.study_id == studies.c.id, _FINISHED)
        is_begun = has_finished | sa.exists().where(records.c.study == self.name)
        with self._store.connect() as connection:
            query = sa.select(studies.c.id, studies.c.date, studies.c.settings)
            row = connection.execute(query.where(self._named, is_begun)).first()
        if row is None:
            return None
        self._id = row.id
        return FixedSettings(date.fromisoformat(row.date), json.loads(row.settings))

    def begin(self, fixed: FixedSettings) -> None:
        values = {"date": fixed.date.isoformat(), "settings": json.dumps(fixed.settings)}
        with self._store.begin() as connection:
            if not connection.execute(studies.update().where(self._named), values).rowcount:
                connection.execute(studies.insert(), {"name": self.name, **values})
            self._id = connection.execute(sa.select(studies.c.id).where(self._named)).scalar_one()

    def save_definition(self, definition: Mapping[str, Any]) -> None:
        with self._store.begin() as connection:
            text = json.dumps(definition)
            connection.execute(studies.update().where(self._named), {"definition": text})
            connection.execute(comparisons.delete().where(comparisons.c.study_id == self._id))

    def save_records(self, start: int, new: Sequence[Any]) -> None:
        """Save a screening's records from that place on. They count once its definition says so."""
        rows = [
            {"study": self.name, "place": place, "record": json.dumps(record)}
            for place, record in enumerate(new, start)
        ]
        if rows:
            with self._store.begin() as connection:
                connection.execute(records.insert().prefix_with("OR REPLACE"), rows)

    def load_records(self, start: int, stop: int) -> list[Any]:
        wanted = records.c.study == self.name, records.c.place.between(start, stop - 1)
        query = sa.select(records.c.record).where(*wanted).order_by(records.c.place)
        with self._store.connect() as connection:
            return list(map(json.loads, connection.scalars(query)))

    def list_record_ids(self) -> list[str]:
        query = sa.select(sa.func.json_extract(records.c.record, "$.id")).order_by(records.c.place)
        with self._store.connect() as connection:
            return list(connection.scalars(query.where(records.c.study == self.name)).all())

    def find_last_run(self) -> int | None:
        """A number that changes whenever any study in the store saves a run."""
        with self._store.connect() as connection:
            return connection.scalar(sa.select(sa.func.max(sa.text("rowid"))).select_from(runs))

    def list_finished(self) -> set[str]:
        """The keys of the runs that need not be made again."""
        query = sa.select(runs.c.key).join(studies).where(self._named, _FINISHED)
        with self._store.connect() as connection:
            return set(connection.scalars(query))

    def load_answers(self, *, or_failed: bool = False) -> Iterator[tuple[str, Answer]]:
        """The finished runs, and with `or_failed` the others, by key, the oldest first."""
        query = sa.select(runs.c.key, runs.c.answer).join(studies).where(self._named)
        query = query if or_failed else query.where(_FINISHED)
        with self._store.connect() as connection:
            for row in connection.execute(query.order_by(sa.text("runs.rowid"))):
                answer = codec.decode(row.answer, self._store.home)
                yield row.key, revise_sources(answer, self.revise)

    def list_keys(self) -> set[str]:
        with self._store.connect() as connection:
            return set(connection.scalars(sa.select(runs.c.key).where(runs.c.study_id == self._id)))

    def load_answer(self, key: str) -> Answer:
        query = sa.select(runs.c.answer).where(runs.c.study_id == self._id, runs.c.key == key)
        with self._store.connect() as connection:
            return codec.decode(connection.execute(query).scalar_one(), self._store.home)

    def save_answer(self, key: str, answer: Answer, *, finished: bool = True) -> None:
        """Save a run. One that is not `finished` is made again the next time."""
        text = codec.encode(answer, self._store.home)
        status = answer.status if finished else "error"
        row = {"study_id": self._id, "key": key, "status": status, "answer": text}
        with self._store.connect() as connection:  # One statement is a transaction by itself.
            connection.execute(_SAVE_RUN, row)

    def load_layout(self) -> Any:
        """The questions and scores that store 2 kept of a finished comparison, or None."""
        query = sa.select(comparisons.c.layout).join(studies).where(self._named)
        with self._store.connect() as connection:
            return json.loads(connection.scalar(query) or "null")

    def load_scores(self) -> Any:
        return json.loads(self._read(studies.c.scores) or "null")

    def save_scores(self, scores: Any) -> None:
        with self._store.begin() as connection:
            connection.execute(studies.update().where(self._named), {"scores": json.dumps(scores)})

    def _read(self, column: sa.ColumnElement[Any]) -> Any:
        with self._store.connect() as connection:
            return connection.scalar(sa.select(column).where(self._named))
