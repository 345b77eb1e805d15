"""The evidence for and against two records being one publication."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import Enum, IntEnum, auto
from itertools import zip_longest
from string import ascii_lowercase

from research_assistant.review.duplicates.profiles import (
    CONFERENCE,
    Name,
    Profile,
    Words,
    fold,
    is_han,
    split_words,
)

_SEQUEL = re.compile(
    r"\d|part|protocol|folow|update|extension|secondary|posthoc|随访|方案|[续上下一二三]"
)


class Match(IntEnum):
    """What shows that two records are one, from the weakest to the strongest."""

    NONE = 0
    DETAILS = 1
    ABSTRACT = 2
    PLACE = 3
    IDENTIFIER = 4


class _Titles(Enum):
    EQUAL = auto()
    MISTYPED = auto()
    SUBTITLED = auto()
    REWORDED = auto()
    RENUMBERED = auto()
    TRANSLATED = auto()
    MISSING = auto()
    UNLIKE = auto()


@dataclass(frozen=True, slots=True)
class Verdict:
    """How two records compare."""

    match: Match = Match.NONE
    doubt: str = ""
    """Why a person should look at a pair that does not match."""
    conflicts: bool = False
    """Whether something shows that they are two publications."""
    differs: bool = False
    """Whether they differ in a way that only a shared identifier or place would excuse."""


def could_match(a: Profile, b: Profile) -> bool:
    """A quick test that most pairs fail, and that a match or a doubtful pair passes."""
    if (a.doi and a.doi == b.doi) or (a.pmid and a.pmid == b.pmid):
        return True
    if a.first_page and b.first_page:
        if a.first_page == b.first_page:
            return True
        if _agree(a.volume, b.volume) is False:
            return False
    return a.title == b.title or _share_words(a.words, b.words)


def compare(a: Profile, b: Profile) -> Verdict:
    """Weigh two records. `None`, for a field, means that it is no evidence either way."""
    titles = _compare_titles(a, b)
    doi, pmid, year = _agree(a.doi, b.doi), _agree(a.pmid, b.pmid), _agree(a.year, b.year)
    volume, issue = _agree(a.volume, b.volume), _agree(a.issue, b.issue)
    author, venue = _compare_names(a.author, b.author), _compare_venues(a.venue, b.venue)
    pages = _compare_pages(a, b)
    topic = min(a.topic_words, b.topic_words)
    years_apart = abs(a.year - b.year) if year is False else 0

    has_id = bool(doi or pmid)
    has_place = bool(pages and (volume or (volume is None and venue and year)))
    is_pinned = has_id or has_place
    # Abstracts and letters share a page, and even a DOI. Longer papers have theirs to themselves.
    is_shared = CONFERENCE in (a.form, b.form)
    length = _count_shared_pages(a, b) if has_place else 0
    has_range, has_own_pages = length > 1, 3 <= length <= (12 if is_shared else 100)
    is_alike = titles not in (_Titles.UNLIKE, _Titles.RENUMBERED)
    abstract = _compare_abstracts(a.abstract, b.abstract) if is_alike else None

    is_retitled = titles is _Titles.REWORDED and not (pmid or (has_own_pages and (author or doi)))
    conflicts = {
        "titles": not is_alike or is_retitled,
        "titles (one is a correction, reply or comment)": bool(a.title and b.title)
        and a.notices != b.notices
        and not pmid,
        "DOIs": doi is False,
        "PubMed ids": pmid is False,
        "first authors": author is False and not (pmid or (has_own_pages and topic >= 3)),
        "years": years_apart > 1 and not has_id,
        "volumes": volume is False and not pmid,
        "issues": issue is False and not (has_id or (has_range and topic >= 4)),
        "pages": pages is False and not (pmid or (doi and topic >= 4 and not is_shared)),
        "abstracts": abstract is False and not (pmid or has_own_pages) and topic < 3,
    }
    differences = {
        "years": years_apart == 1 and not (volume and venue),
        # An abstract is listed under its journal or under its meeting.
        "journals": venue is False and not (volume and year and a.form == b.form == CONFERENCE),
        "abstracts": abstract is False,
        f"kinds ({a.form}, {b.form})": _agree(a.form, b.form) is False,
    }
    against = [name for name, found in conflicts.items() if found]
    has_conflict = bool(against)
    if not is_pinned:
        against += [name for name, found in differences.items() if found and name not in against]
    support = sum(map(bool, (author, year, venue, volume, pages))) + 2 * bool(abstract)

    if against:
        needed = 0 if topic >= 3 and titles is _Titles.EQUAL else 2 if topic >= 2 else 4
        is_close = len(against) == 1 and (has_id or (is_alike and support >= needed))
        is_close |= (
            titles is _Titles.EQUAL and topic >= 3 and bool(has_id or (author and year and venue))
        )
        if titles in (_Titles.MISSING, _Titles.TRANSLATED):
            is_close &= is_pinned
        doubt = f"They are alike, but their {' and '.join(against)} differ." if is_close else ""
        return Verdict(doubt=doubt, conflicts=has_conflict, differs=True)

    match titles:
        case _Titles.EQUAL | _Titles.MISTYPED if topic >= 2:
            needed = 2 + (topic < 3) + (titles is _Titles.MISTYPED and not abstract)
            is_enough = is_pinned or support >= needed or (topic >= 4 and a == b)
        case _Titles.EQUAL | _Titles.MISTYPED:
            is_enough = has_id or (has_place and bool(author or (venue and issue) or has_own_pages))
            is_enough |= bool(topic and abstract and len(a.abstract) > 150)
        case _Titles.SUBTITLED:
            extra = "".join(set(a.parts) ^ set(b.parts))
            is_sure = has_own_pages or (not is_shared and (has_id or (has_range and author)))
            is_likely = has_id or (has_place and author) or (abstract and topic >= 3)
            is_enough = bool(is_sure or (is_likely and not _SEQUEL.search(extra)))
        case _Titles.TRANSLATED:
            is_enough = bool(pmid or (doi and not is_shared) or (has_own_pages and (author or doi)))
        case _Titles.MISSING:
            is_enough = bool(has_id or (has_place and author))
        case _:
            is_enough = True

    if not is_enough:
        is_titled = titles not in (_Titles.MISSING, _Titles.TRANSLATED)
        is_close = is_pinned or (is_titled and (topic >= 3 or support >= 3))
        doubt = "They are alike, but have too few details to tell." if is_close else ""
        return Verdict(doubt=doubt)
    if is_pinned and titles is not _Titles.MISSING:
        return Verdict(Match.IDENTIFIER if has_id else Match.PLACE)
    return Verdict(Match.ABSTRACT if abstract else Match.DETAILS)


def _agree(a: object, b: object) -> bool | None:
    return a == b if a and b else None


def _share_words(a: Words, b: Words) -> bool:
    short, long = sorted((set(a), set(b)), key=len)
    return len(short & long) >= 0.65 * len(short) > 0


def _compare_titles(a: Profile, b: Profile) -> _Titles:
    if not (a.title and b.title):
        return _Titles.MISSING
    if a.title == b.title:
        return _Titles.EQUAL
    if not _share_words(a.words, b.words):
        is_foreign = (max(a.title) > "\u0400") != (max(b.title) > "\u0400")
        is_foreign |= a.is_translated != b.is_translated
        return _Titles.TRANSLATED if is_foreign else _Titles.UNLIKE
    short, long = sorted((a.parts, b.parts), key=len)
    if short in (long[: len(short)], long[-len(short) :]):
        return _Titles.SUBTITLED
    ours, theirs = set(a.words) - set(b.words), set(b.words) - set(a.words)
    if all(
        any(word.isdigit() or (len(word) == 1 and word.isascii()) for word in side)
        for side in (ours, theirs)
    ):
        return _Titles.RENUMBERED
    if len(a.words) == len(b.words):
        changed = [pair for pair in zip(a.words, b.words, strict=True) if pair[0] != pair[1]]
        if len(changed) <= 2 and all(_is_typo(*pair) for pair in changed):
            return _Titles.MISTYPED
    return _Titles.REWORDED


def _is_typo(a: str, b: str) -> bool:
    """Whether words differ by one letter. In a prefix it changes the sense: micro, macro."""
    start = next(n for n, (x, y) in enumerate(zip_longest(a, b)) if x != y)
    x, y = a[start:], b[start:]
    is_swap = x[:2] == y[1::-1] and x[2:] == y[2:]
    return start >= 3 and a.isalpha() and (is_swap or x[1:] in (y, y[1:]) or x == y[1:])


def _compare_names(a: Name | None, b: Name | None) -> bool | None:
    if not (a and b) or (a.family > "\u0370") != (b.family > "\u0370"):
        return None
    shared = {a.family, b.family} & set(a.words) & set(b.words)
    if not shared:
        if "".join(a.words).count(b.family) and "".join(b.words).count(a.family):
            return True
        if min(len(a.family), len(b.family)) < 5:
            return False
        if SequenceMatcher(None, *sorted((a.family, b.family))).ratio() < 0.8:
            return False
        shared = {a.family, b.family}
    ours, theirs = ({word[:1] for word in name.words if word not in shared} for name in (a, b))
    return not (ours and theirs) or bool(ours & theirs)


def _compare_venues(a: Words, b: Words) -> bool | None:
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


def _compare_pages(a: Profile, b: Profile) -> bool | None:
    """Whether they start on one page or, where a start is mistyped, end on one."""
    if not (a.first_page and b.first_page):
        return None
    if a.first_page == b.first_page:
        return True
    ours, theirs = (each.first_page.lstrip(ascii_lowercase) for each in (a, b))
    if a.last_page and a.last_page == b.last_page:
        return ours == theirs or min(a.topic_words, b.topic_words) >= 4
    # Databases drop a page's letter, but "S12" in a supplement is not the issue's page 12.
    return ours == theirs and a.form == b.form and ours in (a.first_page, b.first_page)


def _count_shared_pages(a: Profile, b: Profile) -> int:
    """The length of the range that both give. Online journals start every paper on page 1."""
    starts = [int(each.first_page.lstrip(ascii_lowercase)) for each in (a, b)]
    if not a.last_page or a.last_page != b.last_page or 1 in starts:
        return 0
    return int(a.last_page) + 1 - max(starts)


def _compare_abstracts(a: str, b: str) -> bool | None:
    """Whether one is the other, give or take headings, a copyright line or a cut end."""
    if not (a and b):
        return None
    if a == b:
        return True
    ours, theirs = (set(split_words(re.split(r"©|\(c\) \d|copyright", fold(t))[0])) for t in (a, b))
    if not (ours and theirs) or is_han(max(ours)) != is_han(max(theirs)):
        return None
    # An early report differs from the final one in little but its numbers.
    is_recounted = all(any(map(str.isdigit, own)) for own in (ours - theirs, theirs - ours))
    return len(ours & theirs) >= 0.9 * min(len(ours), len(theirs)) and not is_recounted
