"""From pairs of records to groups that are one publication each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from research_assistant.library.bibliography import Record
from research_assistant.review.duplicates.evidence import Match, Verdict, compare, could_match
from research_assistant.review.duplicates.merging import rank_by_fullness
from research_assistant.review.duplicates.profiles import Profile, make_profile

Pair = tuple[int, int]

_WHOLE_BLOCK = 12
_NEIGHBOURS = 3
_KEYS: tuple[Callable[[Profile], Hashable], ...] = (
    lambda p: p.doi,
    lambda p: p.pmid,
    lambda p: p.title,
    lambda p: p.title[:20],
    lambda p: p.title[-20:],
    lambda p: p.first_page and (p.volume or p.year, p.first_page),
    lambda p: p.author and (p.author.family, p.year),
)
_AMBIGUOUS = "They match, but one also matches a record that conflicts with the other."


@dataclass(frozen=True)
class Duplicates:
    """Which records repeat others. Each record is named by its place in the list given."""

    kept_for: dict[int, int] = field(default_factory=dict)
    """Each duplicate, and the fullest record of its publication."""
    doubtful: list[tuple[int, int, str]] = field(default_factory=list)
    """The pairs of kept records that a person should look at, each with the reason."""


def find_duplicates(
    records: Sequence[Record], decisions: Mapping[Pair, bool] | None = None
) -> Duplicates:
    """Group the records by publication, whatever their order.

    `decisions` has a person's word on whether two records are the same, which outranks the rules.
    """
    # From here on a record is its rank, so that neither ties nor neighbours depend on the order.
    places = sorted(range(len(records)), key=lambda place: rank_by_fullness(records[place]))
    ranks = {place: rank for rank, place in enumerate(places)}
    said = {(ranks[a], ranks[b]): same for (a, b), same in (decisions or {}).items()}
    groups = _Groups([make_profile(records[place]) for place in places], said)

    matches: dict[Match, list[Pair]] = defaultdict(list)
    doubts: list[tuple[Pair, str]] = []
    for pair in sorted(set(_list_candidates(groups.profiles, groups.distinct))):
        verdict = compare(groups.profiles[pair[0]], groups.profiles[pair[1]])
        if verdict.match:
            matches[verdict.match].append(pair)
        elif verdict.doubt:
            doubts.append((pair, verdict.doubt))
    for match in sorted(matches, reverse=True):
        groups.join_matches(matches[match], match)
        doubts += [(pair, _AMBIGUOUS) for pair in matches[match]]
    contradicted = "They were marked the same, but another mark keeps them apart."
    reasons = {groups.find_pair(pair): contradicted for pair, same in said.items() if same}
    for pair, reason in doubts:
        if not groups.are_kept_apart(*(roots := groups.find_pair(pair))):
            reasons.setdefault(roots, reason)
    return Duplicates(
        {places[n]: places[kept] for n in range(len(places)) if (kept := groups.find(n)) != n},
        [(places[a], places[b], reason) for (a, b), reason in sorted(reasons.items()) if a != b],
    )


def _list_candidates(profiles: Sequence[Profile], ranks: Sequence[int]) -> Iterator[Pair]:
    """The pairs that share a key. In a large block only neighbours pair, so the work is linear."""
    orders: tuple[Callable[[Profile], Any], ...] = (
        lambda p: (p.title, p.author.family if p.author else "", p.year, p.first_page, p.abstract),
        lambda p: (p.first_page, p.volume, p.year, p.abstract, p.title),
    )
    seen: set[tuple[int, ...]] = set()
    for key in _KEYS:
        blocks = defaultdict(list)
        for rank in ranks:
            if value := key(profiles[rank]):
                blocks[value].append(rank)
        for block in {tuple(block) for block in blocks.values() if len(block) > 1} - seen:
            seen.add(block)
            is_small = len(block) <= _WHOLE_BLOCK
            reach = _WHOLE_BLOCK if is_small else _NEIGHBOURS
            for order in orders[:1] if is_small else orders:
                row = [rank for _, rank in sorted((order(profiles[n]), n) for n in block)]
                for at, a in enumerate(row, 1):
                    for b in row[at : at + reach]:
                        if could_match(profiles[a], profiles[b]):
                            yield min(a, b), max(a, b)


class _Groups:
    """Disjoint sets of records, each named by its fullest, that never hold a conflict."""

    def __init__(self, profiles: Sequence[Profile], said: Mapping[Pair, bool]) -> None:
        self.profiles = profiles
        self._parents = list(range(len(profiles)))
        self._verdicts: dict[Pair, Verdict] = {}
        self._apart: dict[int, set[int]] = defaultdict(set)
        for (a, b), same in said.items():
            if not same:
                self._apart[a].add(b)
                self._apart[b].add(a)
        self._members = {rank: [rank] for rank in range(len(profiles))}
        for pair in sorted((min(pair), max(pair)) for pair, same in said.items() if same):
            self._join(*self.find_pair(pair))
        self.distinct = list(self._join_copies())
        """The records that need comparing: one of each set of exact copies."""

    def find(self, rank: int) -> int:
        while (parent := self._parents[rank]) != rank:
            self._parents[rank] = self._parents[parent]
            rank = parent
        return rank

    def find_pair(self, pair: Pair) -> Pair:
        a, b = sorted(map(self.find, pair))
        return a, b

    def are_kept_apart(self, a: int, b: int) -> bool:
        return any(self.find(other) == b for other in self._apart.get(a, ()))

    def join_matches(self, pairs: Iterable[Pair], match: Match) -> None:
        """Join pairs of one strength, unless a record could as well go with a conflicting one."""
        pairs = [(a, b) for a, b in pairs if self._can_join(a, b, match)]
        rivals = defaultdict(list)
        for a, b in pairs:
            rivals[self.find(a)].append(b)
            rivals[self.find(b)].append(a)
        torn = {
            group
            for group, others in rivals.items()
            if not all(self._can_join(a, b, match) for a, b in product(others, others) if a < b)
        }
        # Records that are torn between the same rivals may still join each other.
        for a, b in [p for p in pairs if (self.find(p[0]) in torn) == (self.find(p[1]) in torn)]:
            if self._can_join(a, b, match):
                self._join(*self.find_pair((a, b)))

    def _join_copies(self) -> Iterator[int]:
        firsts: dict[Profile, int] = {}
        for rank, profile in enumerate(self.profiles):
            first = firsts.setdefault(profile, rank)
            if first != rank and self._compare(first, first).match:
                self._join(*self.find_pair((first, rank)))
                if self.find(first) == self.find(rank):
                    self._members[self.find(rank)].remove(rank)
                    continue
            yield rank

    def _join(self, kept: int, other: int) -> None:
        if kept != other and not self.are_kept_apart(kept, other):
            self._parents[other] = kept
            self._members[kept] += self._members.pop(other)
            if other in self._apart:
                self._apart[kept] |= self._apart.pop(other)

    def _can_join(self, a: int, b: int, match: Match) -> bool:
        if self.find(a) == self.find(b):
            return True
        # A conflict within a group is one that a person has overruled.
        sides = (
            [
                n
                for n in self._members[self.find(own)]
                if n == own or not self._compare(n, own).conflicts
            ]
            for own in (a, b)
        )
        verdicts = (self._compare(*pair) for pair in product(*sides))
        return not self.are_kept_apart(self.find(a), self.find(b)) and not any(
            verdict.conflicts or (verdict.differs and match < Match.PLACE) for verdict in verdicts
        )

    def _compare(self, a: int, b: int) -> Verdict:
        pair = min(a, b), max(a, b)
        if pair not in self._verdicts:
            self._verdicts[pair] = compare(self.profiles[pair[0]], self.profiles[pair[1]])
        return self._verdicts[pair]
