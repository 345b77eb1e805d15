"""The version of a document, under which its answers are stored, and finding those answers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Generic, TypeVar

from research_assistant.errors import DocumentError
from research_assistant.library.items import read_record
from research_assistant.results import Answer, split_item_name
from research_assistant.stamps import Stamp, read_stamp
from research_assistant.studies.study import hash_file, make_key

T = TypeVar("T")

_ASKED = re.compile(r"From (.*), fill in these fields:\n")


class Cells(Generic[T]):
    """Stored answers, whose keys name a version and columns. A later one outranks an earlier."""

    def __init__(self, answers: Iterable[tuple[str, T]], each: str) -> None:
        self._together = bool(each)
        self._by_version: defaultdict[str, list[tuple[set[str], T]]] = defaultdict(list)
        for key, answer in answers:
            version, *columns = key.split("-")
            self._by_version[version].append((set(columns), answer))

    def find(self, version: str, columns: Collection[str]) -> dict[str, T]:
        """Each column's answer. Several rows come from one answer, or they would not line up."""
        return {
            column: answer
            for own, answer in self._by_version[version]
            if not self._together or own.issuperset(columns)
            for column in own.intersection(columns)
        }

    def find_most(self, version: str, columns: Collection[str]) -> dict[str, T]:
        """The columns of the one answer that has the most of them."""
        answers = reversed(self._by_version[version])
        found = (dict.fromkeys(own.intersection(columns), answer) for own, answer in answers)
        return max(found, key=len, default={})


def get_asked_file(answer: Answer) -> str:
    """The name that an answer's document had when it was asked."""
    if answer.sources and not answer.sources[0].text:
        return answer.sources[0].locator
    return asked[1] if (asked := _ASKED.match(answer.question)) else answer.question


def choose_versions(
    root: Path, names: Sequence[str], each: str, answers: Mapping[str, Answer]
) -> dict[str, str]:
    """Each document's version. One that was renamed or moved keeps that of its stored answers."""
    hashes, rest = {name: _hash_item(root, name) for name in names}, [each] if each else []
    versions = {name: make_key(name, hashes[name], *rest) for name in names}
    stored = {(key.partition("-")[0], get_asked_file(answer)) for key, answer in answers.items()}
    known = {version for version, _ in stored}
    free = known - set(versions.values())
    earlier = sorted({name for version, name in stored if version in free})
    for name in (name for name in names if hashes[name] and versions[name] not in known):
        tries = (make_key(was, hashes[name], *rest) for was in earlier)
        if found := next(filter(free.__contains__, tries), None):
            versions[name] = found
            free.remove(found)
    return versions


def is_current(root: Path, name: str, version: str, each: str, answers: Iterable[Answer]) -> bool:
    """Whether a document is still as it was when it got that version and these answers."""
    stamp = read_stamp(root / split_item_name(name)[0])
    content = _hash_stamped(root, name, stamp) if stamp.is_settled else _hash_item(root, name)
    names, rest = {name, *map(get_asked_file, answers)}, [each] if each else []
    return any(make_key(was, content, *rest) == version for was in names)


@lru_cache(maxsize=4096)
def _hash_stamped(root: Path, name: str, stamp: Stamp) -> str:
    return _hash_item(root, name)


def _hash_item(root: Path, name: str) -> str:
    """A hash of a file, or of a record's own text, so that the export's others do not count."""
    file, label = split_item_name(name)
    try:
        return (
            make_key(read_record(root / file, name).pages[0].text)
            if label
            else hash_file(root / name)
        )
    except DocumentError:
        return ""
