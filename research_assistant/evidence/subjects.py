"""Whether a figure belongs to the group, row or outcome that a sentence names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from research_assistant.evidence.mentions import Mention, Passage
from research_assistant.evidence.vocabulary import (
    CONTROL,
    DENIAL,
    FINDINGS,
    GROUP,
    PEOPLE,
    SUBGROUPS,
    TREATED,
)
from research_assistant.results import Verdict

_RIVALS_A_TERM = 60
_OWN = 0.5
"""The weight from which a word is taken to go with a figure."""


class Doubt(NamedTuple):
    """Why a claim that is in a source is still not supported by it."""

    verdict: Verdict
    reason: str


OTHER_SUBJECT = Doubt("contradicted", "the source gives it for something else")
UNCLEAR_SUBJECT = Doubt("not_checked", "the source may give it for something else")


def choose_mildest(doubts: Sequence[Doubt | None]) -> Doubt | None:
    """Of the doubts about each place where a claim was found, that of the best place."""
    return min(doubts, key=_rank, default=None)


def choose_gravest(*doubts: Doubt | None) -> Doubt | None:
    return max(doubts, key=_rank, default=None)


def _rank(doubt: Doubt | None) -> int:
    return {None: 0, "derived": 1, "not_checked": 2}.get(doubt and doubt.verdict, 3)


def check_subject(
    said: Mention, others: Sequence[Mention], found: Mention, passage: Passage, is_cell: bool
) -> Doubt | None:
    """Doubt a figure if its words fit another figure of the passage better than the one `found`.

    `others` are the other figures of its sentence.
    """
    if said.token.is_minor and not all(other.token.is_minor for other in others):
        return None  # The figure that it qualifies is checked for both.
    if said.token.is_minor and found.token.is_minor:  # It is about what that figure is about.
        before = (each for each in passage.find_neighbours(found)[::-1] if each.start < found.start)
        found = next((each for each in before if not each.token.is_minor), found)
    terms = keep_own(said.terms)
    rivals = _find_rivals(terms, found, passage)
    doubts = [
        _check_rival(terms, found, rival, passage)
        for rival in rivals
        if not any(_is_taken(said, other, found, rival, passage) for other in others)
    ]
    # A few words about a source's only figure are taken to be about it.
    may_be_another = is_cell or len(terms) > 2 or any(_find_like(found, passage.figures))
    named = said.terms.keys() - FINDINGS
    is_unrelated = (
        named
        and found.terms
        and named.isdisjoint([*found.terms, found.token.concept])
        and may_be_another
    )
    if not passage.is_output and (is_unrelated or _has_other_name(said, found)):
        doubts.append(UNCLEAR_SUBJECT)
    return choose_gravest(*doubts)


def _has_other_name(said: Mention, found: Mention) -> bool:
    """Whether the two are named differently, which needs no rival: "drug arm", "placebo arm"."""
    own, known = keep_own(said.terms).keys(), keep_own(found.terms).keys()
    new, left = own - found.terms.keys() - FINDINGS, known - said.terms.keys() - FINDINGS
    if TREATED in new and CONTROL not in known and GROUP in found.terms:
        new.remove(TREATED)  # A paper calls its treated group by the treatment's name.
    nouns = {second for first, second in said.pairs if first in new} - {PEOPLE}
    is_replaced = any(first in left and second in nouns for first, second in found.pairs)
    names_group = GROUP in nouns or bool(new & SUBGROUPS) or bool(new and CONTROL in left)
    return is_replaced or (names_group and bool(found.terms))


def _check_rival(
    terms: Mapping[str, float], found: Mention, rival: Mention, passage: Passage
) -> Doubt | None:
    gained, lost = _compare(terms, found, rival, passage)
    if rival.place != found.place:
        return UNCLEAR_SUBJECT if gained > lost + 0.3 else None
    if lost and found.in_table:
        return None  # In a table, the cell that is named has all that this one has.
    if gained:
        is_swap = not lost and _is_plain_swap(terms, found, rival, passage)
        return OTHER_SUBJECT if is_swap else UNCLEAR_SUBJECT
    # The sentence may call either of them by another name.
    is_unnamed = not lost and terms.keys() - found.terms.keys() and not passage.is_output
    is_parallel = found.token.depth == rival.token.depth and not found.token.is_label
    is_pair = is_parallel and _has_own_name(found, rival) and _has_own_name(rival, found)
    return UNCLEAR_SUBJECT if is_unnamed and is_pair else None


def _is_taken(
    said: Mention, other: Mention, found: Mention, rival: Mention, passage: Passage
) -> bool:
    """Whether the sentence gives the rival too, as `other`, and the two are no better swapped."""
    if not _is_same(other, rival):
        return False
    gained, lost = _compare(keep_own(said.terms), found, rival, passage)
    more, less = _compare(keep_own(other.terms), rival, found, passage)
    is_in_order = (said.start < other.start) == (found.start < rival.start)
    return gained + more < lost + less or (is_in_order and not gained + more)


def _is_same(said: Mention, found: Mention) -> bool:
    """Whether the first figure is the second, perhaps rounded."""
    decimals = len(said.token.key.partition(".")[2])
    return abs(float(said.token.key) - float(found.token.key)) <= 0.5 * 10.0**-decimals


def _has_own_name(found: Mention, rival: Mention) -> bool:
    return any(rival.terms.get(term, 0) < _OWN for term in keep_own(found.terms))


def _is_plain_swap(
    terms: Mapping[str, float], found: Mention, rival: Mention, passage: Passage
) -> bool:
    """Whether the rival has all the words that the passage knows, and the figure another name."""
    known = {term for term in terms if passage.counts[term]} - FINDINGS
    is_whole = all(rival.terms.get(term, 0) > _OWN or passage.counts[term] > 2 for term in known)
    is_named = any(found.terms.get(term, 0) < _OWN and not term[0].isdigit() for term in known)
    is_known = passage.is_output or len(known) * 2 > len(terms)
    return (
        is_whole
        and is_named
        and is_known
        and _has_own_name(found, rival)
        and not found.token.is_label
        and found.token.concept != "p"
        and (found.in_table or not passage.is_output)
        and len(terms.keys() - rival.terms.keys() - FINDINGS) < 2
    )


def keep_own(terms: Mapping[str, float]) -> dict[str, float]:
    """Of a figure's terms, those that go with it and can tell it from another."""
    return {
        term: weight
        for term, weight in terms.items()
        if weight > _OWN and term not in (GROUP, PEOPLE)
    }


def _find_rivals(terms: Mapping[str, float], found: Mention, passage: Passage) -> Iterator[Mention]:
    """The figures of the same kind and another value that are near it, or have one of the terms."""
    lists = (passage.figures_by_term.get(term, ())[:_RIVALS_A_TERM] for term in terms)
    return _find_like(found, dict.fromkeys(chain(passage.find_neighbours(found), *lists)))


def _find_like(found: Mention, figures: Iterable[Mention]) -> Iterator[Mention]:
    for rival in figures:
        is_like = rival.token.concept == found.token.concept or rival.in_table != found.in_table
        if is_like and not rival.token.is_minor and rival.token.key != found.token.key:
            yield rival


def _compare(
    terms: Mapping[str, float], found: Mention, rival: Mention, passage: Passage
) -> tuple[float, float]:
    """How much of the terms only the rival has, and how much only the figure that was found."""
    gained = lost = 0.0
    for term, weight in terms.items():
        gap = rival.terms.get(term, 0) - found.terms.get(term, 0)
        if term == TREATED and not gap:  # Beside a control group, the other is the treated one.
            gap = found.terms.get(CONTROL, 0) - rival.terms.get(CONTROL, 0)
        if rival.place != found.place:  # A word of many sentences is the topic of them all.
            gap /= max(1, passage.counts[term]) ** 0.5
        if gap > 0 and (weight < 1 or term in FINDINGS or term == DENIAL):
            continue
        if abs(gap) > 0.2:
            gained, lost = gained + weight * max(0, gap), lost + weight * max(0, -gap)
    return gained, lost
