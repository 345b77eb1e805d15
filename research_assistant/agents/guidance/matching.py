"""How much of a question a source accounts for: a table by its columns, a paper by its title."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from research_assistant.library.library import Library
from research_assistant.library.terms import (
    find_content_words,
    match_terms,
    segment_chinese,
)
from research_assistant.tools.profiles import TableProfile, normalise_words

_OF_ANY_TABLE = frozenset(
    find_content_words(
        """all also among average between calculate chart compare compute correlation count data
        dataset different each exactly file find get give highest largest least less list lowest
        many max maximum mean median min minimum more most much number over per percent percentage
        please plot proportion python range rate ratio row rows share show since smallest sum
        table tell top total under use using value values 多少 平均 数据 计算 最高 最低"""
    )
)
"""Words that say what to work out, and not from what."""
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\x00-\x7f]+")
_ENDING = re.compile(r"(?<=...)(?:e[ds]?|ing|s)$")
_ALIKE = 0.6
_FEW_VALUES = 3
_IN_TEXT, _OFTEN = 0.5, 6
"""A word in this many of a document's passages counts this much beside one in its title."""


@dataclass(frozen=True)
class Match:
    """What a question and a table have in common."""

    table: TableProfile
    words: Mapping[str, float]
    """For each of the question's words that it has, how surely."""
    named: Mapping[str, float]
    """Those of them that are in the table's name."""
    columns: frozenset[Any]
    values: Mapping[Any, Sequence[Any]]
    """By column, the values that the question names."""


def find_subject_words(question: str) -> list[str]:
    """The words that say what a question is about."""
    words = find_content_words(
        re.sub(r"['’]s\b|(?<=\w)[-./_](?=\D)", " ", segment_chinese(question))
    )
    is_figure = re.compile(r"(?!(?:1[89]|20)\d\d$)[\d.]+").fullmatch
    return [word for word in words if word not in _OF_ANY_TABLE and not is_figure(word)]


def measure_coverage(words: Sequence[str], found: Iterable[Mapping[str, float]]) -> float:
    """The share of the words that are found, in any of these."""
    found = list(found)
    surest = [max((each.get(word, 0) for each in found), default=0) for word in words]
    return sum(surest) / len(words) if words else 0


def match_words(words: Sequence[str], names: Sequence[str]) -> list[dict[str, float]]:
    """For each name, the words that it has. "Cited" is only like `citations`, and counts less."""
    parts = [_split_name(name).split() for name in names]
    texts = [" ".join([name, *each]) for name, each in zip(names, parts, strict=True)]
    exact = match_terms(" ".join(words), texts)
    return [
        {word: _ALIKE for word in words if any(_is_like(word, part) for part in own)}
        | {word: 1 for word in words if f'"{word}"' in terms or (word in text and word > "\u3400")}
        for own, terms, text in zip(parts, exact, texts, strict=True)
    ]


def match_table(question: str, table: TableProfile) -> Match:
    words = find_subject_words(question)
    headings = (f"{column.name} {column.label}".rstrip() for column in table.columns)
    named, *by_column = match_words(words, [table.name, *headings])
    found, columns, values = dict(named), set(), {}
    for column, own in zip(table.columns, by_column, strict=True):
        columns |= {column.name} if own else set()
        # A column that only points to another table leaves its words to that table.
        found |= {w: max(n, found.get(w, 0)) for w, n in own.items() if not column.references}
    asked, unexplained = normalise_words(question), [word for word in words if word not in found]
    for column in table.columns:
        known = column.values
        whole = [key for key in known if key in asked and any(f" {w} " in key for w in words)]
        whole += [key for key in known if key in asked and key > " \u3400" and len(key) > 4]
        found |= {word: 1 for word in words if any(normalise_words(word) in key for key in whole)}
        for word in () if whole else unexplained:
            if word.isdigit():  # A year, which may be in its dates.
                found |= {word: 1} if any(f" {word} " in key for key in known) else {}
                continue
            stem = normalise_words(word.removesuffix("s")).rstrip()
            some = [key for key in known if stem in key] if len(stem) > 4 else []
            if 0 < len(some) <= _FEW_VALUES:
                whole, found = whole + some, {word: _ALIKE} | found
        if whole:
            spellings = [each for key in dict.fromkeys(whole) for each in known[key]]
            values[column.name] = spellings[: _FEW_VALUES + 2]
    return Match(table, found, named, frozenset(columns | values.keys()), values)


def _split_name(name: str) -> str:
    return " ".join(_NAME_PART.findall(name)).lower()


class Rarity:
    """How far a question's words single documents out. Those that few have count most."""

    def __init__(self, words: Sequence[str], libraries: Iterable[Library]) -> None:
        self._mentions: dict[str, dict[str, int]] = {word: {} for word in words}
        for library in libraries:
            for word, counts in library.mentions(words).items():
                self._mentions[word] |= counts
        documents = len({name for counts in self._mentions.values() for name in counts}) + 1
        self._of = {w: math.log(documents / (len(n) or 1)) for w, n in self._mentions.items()}

    def of_title(self, title: Mapping[str, float]) -> float:
        """The weight of the words that a title has."""
        return sum(self._of[word] * sureness for word, sureness in title.items())

    def of_document(self, name: str, title: Mapping[str, float]) -> float:
        """The weight of the words that a document's title has, or that its text keeps using."""
        in_text = {
            word: _IN_TEXT * min(counts.get(name, 0) / _OFTEN, 1)
            for word, counts in self._mentions.items()
        }
        return self.of_title({word: max(n, title.get(word, 0)) for word, n in in_text.items()})


def _is_like(word: str, part: str) -> bool:
    """Whether one is the start of the other, endings aside, or a longer word is inside the part."""
    short, long = sorted((_ENDING.sub("", word), _ENDING.sub("", part)), key=len)
    starts_alike = len(short) >= 3 and long.startswith(short)
    return word.isalpha() and (starts_alike or (len(word) > 4 and word in part))
