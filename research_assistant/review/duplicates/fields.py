"""Whether two records agree on one field. `None` means that it is no evidence either way."""

import re
from difflib import SequenceMatcher
from enum import Enum, auto
from itertools import pairwise, zip_longest
from string import ascii_lowercase

from research_assistant.review.duplicates.profiles import (
    Name,
    Profile,
    Words,
    fold,
    is_han,
    split_words,
)


class Titles(Enum):
    """How two titles differ."""

    EQUAL = auto()
    MISTYPED = auto()
    SUBTITLED = auto()
    REWORDED = auto()
    RENUMBERED = auto()
    TRANSLATED = auto()
    MISSING = auto()
    UNLIKE = auto()


def agree(a: object, b: object) -> bool | None:
    return a == b if a and b else None


def share_words(a: Words, b: Words) -> bool:
    short, long = sorted((set(a), set(b)), key=len)
    return len(short & long) >= 0.65 * len(short) > 0


def compare_titles(a: Profile, b: Profile) -> Titles:
    if not (a.title and b.title):
        return Titles.MISSING
    if a.title == b.title:
        return Titles.EQUAL
    if not share_words(a.words, b.words):
        is_foreign = (max(a.title) > "\u0400") != (max(b.title) > "\u0400")
        is_foreign |= a.is_translated != b.is_translated
        return Titles.TRANSLATED if is_foreign else Titles.UNLIKE
    short, long = sorted((a.parts, b.parts), key=len)
    if short in (long[: len(short)], long[-len(short) :]):
        return Titles.SUBTITLED
    ours, theirs = set(a.words) - set(b.words), set(b.words) - set(a.words)
    if all(
        any(word.isdigit() or (len(word) == 1 and word.isascii()) for word in side)
        for side in (ours, theirs)
    ):
        return Titles.RENUMBERED
    if len(a.words) == len(b.words):
        changed = [pair for pair in zip(a.words, b.words, strict=True) if pair[0] != pair[1]]
        if len(changed) <= 2 and all(_is_typo(*pair) for pair in changed):
            return Titles.MISTYPED
    return Titles.REWORDED


def _is_typo(a: str, b: str) -> bool:
    """Whether words differ by one letter. In a prefix it changes the sense: micro, macro."""
    start = next(n for n, (x, y) in enumerate(zip_longest(a, b)) if x != y)
    x, y = a[start:], b[start:]
    is_swap = x[:2] == y[1::-1] and x[2:] == y[2:]
    return start >= 3 and a.isalpha() and (is_swap or x[1:] in (y, y[1:]) or x == y[1:])


def compare_names(a: Name | None, b: Name | None) -> bool | None:
    if not (a and b) or (a.family > "\u0370") != (b.family > "\u0370"):
        return None
    shared = {a.family, b.family} & set(a.words) & set(b.words)
    if not shared:
        if "".join(a.words).count(b.family) and "".join(b.words).count(a.family):
            return True
        if min(len(a.family), len(b.family)) < 5:
            return False
        if SequenceMatcher(None, min(a.family, b.family), max(a.family, b.family)).ratio() < 0.8:
            return False
        shared = {a.family, b.family}
    ours, theirs = ({word[:1] for word in name.words if word not in shared} for name in (a, b))
    return not (ours and theirs) or bool(ours & theirs)


def compare_venues(a: Words, b: Words) -> bool | None:
    """Whether the names are equal, or one abbreviates the other: "N Engl J Med", "NEJM"."""
    if not (a and b) or is_han(a[0]) != is_han(b[0]):
        return None
    if "".join(a) == "".join(b):
        return True
    if len(a) == len(b):
        return all(_abbreviates(x, y) or _abbreviates(y, x) for x, y in zip(a, b, strict=True))
    short, long = sorted((a, b), key=len)
    return (
        len(short) == 1 and len(short[0]) > 2 and "".join(w[0] for w in long).startswith(short[0])
    )


def _abbreviates(short: str, long: str) -> bool:
    """Whether a word is another's start, or its start and end, as "Natl" is."""
    return long.startswith(short) or (
        len(short) > 2 and long.startswith(short[:-1]) and long[-1] == short[-1]
    )


def compare_pages(a: Profile, b: Profile) -> bool | None:
    """Whether they start on one page or, where a start is mistyped, end on one."""
    if not (a.first_page and b.first_page):
        return None
    if a.first_page == b.first_page:
        return True
    ours, theirs = (each.first_page.lstrip(ascii_lowercase) for each in (a, b))
    if a.last_page and a.last_page == b.last_page:
        return ours == theirs or min(a.topic_words, b.topic_words) >= 4
    # Databases drop a page's letter, but "S12" in a supplement is not the page 12.
    return ours == theirs and a.form == b.form and ours in (a.first_page, b.first_page)


def count_shared_pages(a: Profile, b: Profile) -> int:
    """The length of the range that both give. Online journals start every paper on page 1."""
    starts = [int(each.first_page.lstrip(ascii_lowercase)) for each in (a, b)]
    if not a.last_page or a.last_page != b.last_page or 1 in starts:
        return 0
    return int(a.last_page) + 1 - max(starts)


def compare_abstracts(a: str, b: str) -> bool | None:
    """Whether one is the other, give or take headings, a copyright line or a cut end."""
    if not (a and b):
        return None
    if a == b:
        return True
    ours, theirs = (split_words(re.split(r"©|\(c\) \d|copyright", fold(t))[0]) for t in (a, b))
    if not (ours and theirs) or is_han(max(ours)) != is_han(max(theirs)):
        return None
    # An early report differs from the final one in little but its numbers.
    numbers = [set(filter(str.isdigit, words)) for words in (ours, theirs)]
    is_recounted = numbers[0] - numbers[1] and numbers[1] - numbers[0]
    short, long = sorted((set(pairwise(ours)), set(pairwise(theirs))), key=len)
    return len(short & long) >= 0.8 * len(short) > 0 and not is_recounted
