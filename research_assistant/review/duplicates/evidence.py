"""The evidence for and against two records being one publication."""

import re
from dataclasses import dataclass
from enum import IntEnum

from research_assistant.review.duplicates import fields
from research_assistant.review.duplicates.fields import Titles, agree
from research_assistant.review.duplicates.profiles import ARTICLE, CONFERENCE, PREPRINT, Profile

# Matched against a respelled subtitle.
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


@dataclass(frozen=True, slots=True)
class Verdict:
    """How two records compare."""

    match: Match = Match.NONE
    doubt: str = ""
    """Why a person should look at a pair that does not match."""
    conflicts: bool = False
    """Whether something shows that they are two publications."""
    differs: bool = False
    """Whether they conflict, or differ as only a shared identifier or place would excuse."""


def could_match(a: Profile, b: Profile) -> bool:
    """A quick test that most pairs fail, and that every match passes."""
    if agree(a.doi, b.doi) or agree(a.pmid, b.pmid) or agree(a.first_page, b.first_page):
        return True
    if a.first_page and b.first_page and agree(a.volume, b.volume) is False:
        return False
    return a.title == b.title or fields.share_words(a.words, b.words)


def compare(a: Profile, b: Profile) -> Verdict:
    """Two records match when nothing speaks against it, and enough speaks for it."""
    titles = fields.compare_titles(a, b)
    if titles in (Titles.UNLIKE, Titles.RENUMBERED) and not agree(a.pmid, b.pmid):
        is_odd = agree(a.doi, b.doi) and CONFERENCE not in (a.form, b.form)
        is_odd = is_odd and fields.compare_pages(a, b) is not False
        is_odd = is_odd and fields.compare_names(a.author, b.author) is not False
        doubt = "They share a DOI, but their titles differ." if is_odd else ""
        return Verdict(doubt=doubt, conflicts=True, differs=True)
    found = _Evidence(a, b, titles)
    conflicts = found.list_conflicts()
    if against := list(dict.fromkeys(conflicts + found.list_differences())):
        doubt = f"They are alike, but differ in: {', '.join(against)}."
        is_close = found.is_close(len(against))
        return Verdict(doubt=doubt * is_close, conflicts=bool(conflicts), differs=True)
    if not found.is_enough():
        return Verdict(
            doubt="They are alike, but have too few details to tell." * found.is_close(0)
        )
    if found.is_pinned and titles is not Titles.MISSING:
        return Verdict(Match.IDENTIFIER if found.has_id else Match.PLACE)
    return Verdict(Match.ABSTRACT if found.abstract else Match.DETAILS)


class _Evidence:
    """What two records agree on: each field is true, false, or `None` if one lacks it."""

    def __init__(self, a: Profile, b: Profile, titles: Titles) -> None:
        self.a, self.b, self.titles = a, b, titles
        self.doi, self.pmid = agree(a.doi, b.doi), agree(a.pmid, b.pmid)
        self.year, self.volume = agree(a.year, b.year), agree(a.volume, b.volume)
        self.issue, self.pages = agree(a.issue, b.issue), fields.compare_pages(a, b)
        self.author = fields.compare_names(a.author, b.author)
        self.venue = fields.compare_venues(a.venue, b.venue)
        self.abstract = fields.compare_abstracts(a.abstract, b.abstract)
        self.forms = {a.form, b.form}
        self.topic = min(a.topic_words, b.topic_words)
        self.years_apart = abs(a.year - b.year) if self.year is False else 0

        details = (self.author, self.year, self.venue, self.volume, self.pages)
        self.support = sum(map(bool, details)) + 2 * bool(self.abstract)
        self.has_id = bool(self.doi or self.pmid)
        same_volume = (self.venue and self.year) if self.volume is None else self.volume
        self.has_place = bool(self.pages and same_volume)
        self.is_pinned = self.has_id or self.has_place
        # Abstracts and letters share a page, and even a DOI. Papers have theirs to themselves.
        self.is_crowded = CONFERENCE in self.forms
        self.length = fields.count_shared_pages(a, b) if self.has_place else 0
        self.has_own_pages = 3 <= self.length <= (12 if self.is_crowded else 100)

    def list_conflicts(self) -> list[str]:
        """What shows that they are two publications, less what stronger evidence makes a slip."""
        a, b, is_long = self.a, self.b, self.topic >= 4
        conflicts = {
            "title": self.titles in (Titles.UNLIKE, Titles.RENUMBERED),
            "DOI": self.doi is False,
            "PubMed id": self.pmid is False,
        }
        if not self.pmid:
            is_vouched = self.has_own_pages and (self.author or self.doi)
            is_later_page = self.has_place and a.first_page != "1"
            conflicts |= {
                "title": conflicts["title"] or (self.titles is Titles.REWORDED and not is_vouched),
                "being a correction, reply or comment": bool(
                    a.title and b.title and a.notices != b.notices
                ),
                "kind": self.forms == {PREPRINT, ARTICLE},
                "first author": self.author is False
                and not (self.has_own_pages and self.topic >= 3),
                "year": self.years_apart > 1 and not self.doi,
                "volume": self.volume is False,
                "issue": self.issue is False and not (self.doi or (is_later_page and is_long)),
                "pages": self.pages is False and not (self.doi and is_long and not self.is_crowded),
                "abstract": self.abstract is False and self.topic < 3 and not self.has_own_pages,
            }
        return [name for name, is_found in conflicts.items() if is_found]

    def list_differences(self) -> list[str]:
        """What else differs. Databases vary in these, so an identifier or a place excuses them."""
        if self.is_pinned:
            return []
        # An abstract is listed under its journal or under its meeting.
        is_one_meeting = self.volume and self.year and self.forms == {CONFERENCE}
        may_be_later = self.forms not in ({""}, {"", ARTICLE}) and not (self.venue or self.abstract)
        differences = {
            "year": self.years_apart == 1 and not (self.volume and self.venue),
            "journal": self.venue is False and not is_one_meeting,
            "abstract": self.abstract is False,
            "kind": len(self.forms) > 1 and ("" not in self.forms or may_be_later),
        }
        return [name for name, is_found in differences.items() if is_found]

    def is_enough(self) -> bool:
        """Whether the rest makes up for what the titles leave open."""
        a, b = self.a, self.b
        match self.titles:
            case Titles.EQUAL | Titles.MISTYPED if self.topic >= 2:
                needed = (
                    2 + (self.topic < 3) + (self.titles is Titles.MISTYPED and not self.abstract)
                )
                return self.is_pinned or self.support >= needed or (self.topic >= 4 and a == b)
            case Titles.EQUAL | Titles.MISTYPED:
                is_placed = self.has_place and (self.author or (self.venue and self.issue))
                is_described = self.topic and self.abstract and len(a.abstract) > 150
                return bool(self.has_id or self.has_own_pages or is_placed or is_described)
            case Titles.SUBTITLED:
                is_sure = not self.is_crowded and (self.has_id or (self.length > 1 and self.author))
                is_likely = self.has_id or (self.has_place and self.author)
                is_likely = is_likely or (self.abstract and self.topic >= 3)
                is_sequel = _SEQUEL.search("".join(sorted(set(a.parts) ^ set(b.parts))))
                return bool(self.has_own_pages or is_sure or (is_likely and not is_sequel))
            case Titles.TRANSLATED:
                is_placed = self.has_own_pages and (self.author or self.doi)
                return bool(self.pmid or (self.doi and not self.is_crowded) or is_placed)
            case Titles.MISSING:
                return bool(self.has_id or (self.has_place and self.author))
            case _:
                return True  # With no conflict, a PubMed id or its own pages have vouched for it.

    def is_close(self, against: int) -> bool:
        """Whether a pair that does not match, with so many things against it, is worth a look."""
        if self.titles in (Titles.MISSING, Titles.TRANSLATED):
            return self.is_pinned and against <= 1
        is_titled_alike = self.titles is Titles.EQUAL and self.topic >= 3
        if against > 1:
            is_backed = self.has_id or (self.author and self.year and self.venue)
            return bool(is_titled_alike and is_backed and self.a.notices == self.b.notices)
        needed = 2 if self.topic >= 2 else 3 + against
        return self.has_id or is_titled_alike or self.support >= needed
