"""A screening's records, and the papers that they stand for once duplicates are merged."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from research_assistant.library.bibliography import Record
from research_assistant.library.identity import Identity
from research_assistant.review.duplicates import merge


@dataclass(frozen=True)
class Entry:
    """One record of an export, as it is stored. Its id and its place never change."""

    id: str
    file: str
    record: Record

    def encode(self) -> dict[str, Any]:
        parts = vars(self.record) | {"identity": vars(self.record.identity)}
        return {"id": self.id, "file": self.file, "record": parts}

    @classmethod
    def decode(cls, data: Mapping[str, Any]) -> Self:
        identity = _build(Identity, data["record"]["identity"])
        record = _build(Record, data["record"] | {"identity": identity})
        return cls(data["id"], data["file"], record)


@dataclass(frozen=True)
class Paper:
    """The records that are one paper."""

    places: tuple[int, ...]
    ids: tuple[str, ...]
    """Its records' ids, of which the first is its own."""
    record: Record
    """The fullest record, with its gaps filled from the others."""

    @property
    def id(self) -> str:
        return self.ids[0]


def group_places(
    kept_for: Sequence[int], pairs: Iterable[tuple[int, int, bool]]
) -> list[tuple[int, ...]]:
    """Each paper's records, the kept one first: as they were merged, and then by a person's word.

    Each of `pairs` is two places, and whether they are one paper. A later word outranks an earlier.
    """
    kept, groups = list(kept_for), defaultdict(list)
    for place, head in enumerate(kept):
        groups[head].append(place)
    for one, other, is_same in pairs:
        head, other_head = sorted((kept[one], kept[other]))
        if is_same and head != other_head:
            moved = groups.pop(other_head)
        elif not is_same and head == other_head:
            leaving = one if other == head else other
            # Those that were found to be its copies go with it, unless the other is among them.
            is_own_group = kept_for[leaving] not in (kept_for[one + other - leaving], head)
            copies = [p for p in groups[head] if kept_for[p] == kept_for[leaving] and p != head]
            moved = copies if is_own_group else [leaving]
            groups[head] = [place for place in groups[head] if place not in moved]
            head = kept_for[leaving] if kept_for[leaving] in moved else leaving
        else:
            continue
        groups[head] += moved
        for place in moved:
            kept[place] = head
    return [(head, *sorted(set(groups[head]) - {head})) for head in sorted(groups)]


def make_paper(entries: Sequence[Entry], places: tuple[int, ...]) -> Paper:
    records = [entries[place].record for place in places]
    ids = tuple(entries[place].id for place in places)
    return Paper(places, ids, merge(records) if records[1:] else records[0])


def _build(cls: Any, values: Mapping[str, Any]) -> Any:
    """A frozen dataclass from its JSON."""
    known = ((f.name, values[f.name]) for f in fields(cls) if f.name in values)
    return cls(**{name: tuple(v) if isinstance(v, list) else v for name, v in known})
