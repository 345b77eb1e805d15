"""Telling a document's rows apart by their labels, such as the name of an outcome or an arm."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from research_assistant.evidence.mentions import Passage, join_terms
from research_assistant.evidence.subjects import Doubt
from research_assistant.evidence.vocabulary import GROUP, PEOPLE, TREATED
from research_assistant.evidence.words import find_terms

Values = Mapping[str, Any]
"""A row's values by column, as plain JSON."""

_LONGEST_LABEL = 120
_MARGIN = 0.1
_NUMERATOR = re.compile(r"\d[\d,]*(?= ?(?:\([^()]*\) ?)?(?:/|(?:out )?of(?: the)?) ?$)")
_ENROLMENT = re.compile(r"assign|allocat|randomi[sz]|enrol|recruit|随机|纳入", re.IGNORECASE)
_OTHER_ROW = Doubt("contradicted", "the source gives it for another row")
_UNNAMED = Doubt("not_checked", "the source may give it for something other than this row")


@dataclass(frozen=True)
class Label:
    """A text that says which row this is, and what the document's other rows have in its place."""

    column: str
    text: str
    rivals: frozenset[str]
    is_needed: bool
    """Whether it is what each row is of, so that the words around a figure must name it."""

    def is_named(self, passage: Passage, at: int) -> bool:
        return bool(_find_own_terms(self.text) & _weigh_terms(passage, at).keys())

    def check(self, passage: Passage, at: int) -> Doubt | None:
        """What is in doubt about the figure at this place as one of this row's."""
        weights, own = _weigh_terms(passage, at), _find_own_terms(self.text)
        for rival in map(_find_own_terms, self.rivals):
            ours, theirs = (
                max((weights.get(term, 0) for term in terms), default=0)
                for terms in (own - rival, rival - own)
            )
            # "Death" has no word that "cardiac death" lacks, and is meant unless that one is near.
            if theirs > (ours + _MARGIN if ours else 0 if own - rival else 0.5):
                return _OTHER_ROW
            if theirs > max(ours - _MARGIN, 0.5):
                # Both are as near. The 98 of "12 of 98" then goes with the 12.
                count = _NUMERATOR.search(passage.text, max(0, at - 40), at)
                return _UNNAMED if not count or self.check(passage, count.start()) else None
        if not self.is_needed or len(own & weights.keys()) * 2 >= len(own):
            return None
        # How many were enrolled holds for every outcome, but not for every arm.
        is_arm = find_terms(self.column.replace("_", " ")) & {GROUP, TREATED}
        said = " ".join(sentence.text for sentence in passage.find_sentences(at, at))
        return None if _ENROLMENT.search(said) and not is_arm else _UNNAMED


def list_labels(rows: Sequence[Values], at: int, each: str) -> list[Label]:
    """The labels of one of a document's rows. `each` says what a row is."""
    texts = {name: value for name, value in rows[at].items() if _is_label(value)}
    rivals = {
        name: frozenset(r[name] for r in rows if _is_label(r[name]) and r[name] != text)
        for name, text in texts.items()
    }
    needed = [name for name in texts if find_terms(name.replace("_", " ")) & find_terms(each)]
    needed = needed or [name for name in texts if rivals[name]][:1] or list(texts)[:1]
    return [
        Label(name, text, rivals[name], name in needed)
        for name, text in texts.items()
        if rivals[name] or name in needed
    ]


def select_labels(row: Values) -> dict[str, Any]:
    return {name: value for name, value in row.items() if _is_label(value)}


def is_same_row(one: Values, other: Values) -> bool:
    """Whether two rows share a value and differ in none, other than in a long text's wording."""
    pairs = [(_fold(one[n]), _fold(other[n])) for n in one if None not in (one[n], other[n])]
    short = [(a, b) for a, b in pairs if not (isinstance(a, str) and len(a) > _LONGEST_LABEL)]
    return all(a == b for a, b in short) and any(a == b for a, b in pairs)


def follow_row(before: Sequence[Values], at: int, now: Sequence[Values]) -> int | None:
    """Where a row is after its document was asked again. None unless it is surely one row."""
    names = [name for name in before[at] if now and name in now[0]]
    old, new = ([{n: _fold(row.get(n)) for n in names} for row in rows] for rows in (before, now))
    if old == new:
        return at
    own = old[at]
    labels = [name for name in names if _is_label(own[name])]
    labels = [name for name in labels if any(row[name] != own[name] for row in old)] or labels
    figures = [name for name in names if own[name] is not None and not _is_label(own[name])]

    def measure(one: Values, other: Values) -> tuple[int, ...]:
        return tuple(sum(one[n] == other[n] for n in group) for group in (labels, figures))

    scores = [measure(own, row) for row in new]
    if not scores or scores.count(best := max(scores)) > 1:
        return None
    found = scores.index(best)
    if any(measure(row, new[found]) >= best for n, row in enumerate(old) if n != at):
        return None
    if not labels:
        return found if best[1] * 2 >= len(figures) else None
    return found if best[0] == len(labels) or best[1] == len(figures) > 1 else None


def _is_label(value: Any) -> bool:
    is_short = isinstance(value, str) and len(value) <= _LONGEST_LABEL
    return is_short and any(map(str.isalpha, value))


def _fold(value: Any) -> Any:
    return " ".join(value.casefold().split()).rstrip(".") if isinstance(value, str) else value


def _find_own_terms(text: str) -> set[str]:
    return set(find_terms(text)) - {GROUP, PEOPLE}


def _weigh_terms(passage: Passage, at: int) -> dict[str, float]:
    """The words around a figure, by how closely each goes with it. In a table, its headings."""
    figure = passage.find_figure(at)
    near = () if figure and figure.in_table else join_terms(passage.find_sentences(at, at))
    own = figure.terms if figure else {}
    return dict.fromkeys(near, 0.01) | {term: weight for term, weight in own.items() if weight}
