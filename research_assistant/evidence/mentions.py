"""Mentions: a text's figures and findings, each with the words that say what it is about."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise, takewhile

from research_assistant.evidence.attachment import Weights, attach_words
from research_assistant.evidence.table_cells import Cell, find_cell, parse_cells
from research_assistant.evidence.vocabulary import GROUP
from research_assistant.evidence.words import (
    Token,
    find_acronyms,
    find_terms,
    read_tokens,
    split_text,
)

_ACRONYM = re.compile(r"\b[A-Z]{2,6}(?=s?\b)")
_HEADING = re.compile(r"^(?:#+ |Table |表 ?\d).{1,300}$|\A.{1,120}(?<![.。|])$(?=\n\n)", re.M)
_MORE_SENTENCES = 2
_NEIGHBOURS = 20


@dataclass(frozen=True, eq=False)
class Mention:
    """A figure, or a word such as "fell", with the terms that go with it."""

    token: Token
    start: int
    """Where it is in the whole text."""
    terms: Mapping[str, float]
    """Each term's weight, from 0 to 1."""
    place: int
    """The same for the mentions of one sentence or table."""
    in_table: bool = False
    pairs: frozenset[tuple[str, str]] = frozenset()
    """The terms that stand side by side in its sentence."""


@dataclass(frozen=True, eq=False)
class Reading:
    """A sentence of a source or an answer, read as tokens."""

    text: str
    start: int = 0
    acronyms: frozenset[str] = frozenset()

    @cached_property
    def tokens(self) -> tuple[Token, ...]:
        return read_tokens(self.text)

    @cached_property
    def terms(self) -> frozenset[str]:
        return find_terms(self.text) | frozenset(self._spelled.values())

    @cached_property
    def figures(self) -> list[Mention]:
        kinds = defaultdict(list)
        for at, token in enumerate(self.tokens):
            if token.kind == "figure":
                kinds[token.concept, token.is_minor and at].append(at)
        mentions = (each for anchors in kinds.values() for each in self.describe(anchors))
        return sorted(mentions, key=lambda mention: mention.start)

    @cached_property
    def pairs(self) -> frozenset[tuple[str, str]]:
        words = pairwise(token for token in self.tokens if token.kind == "word")
        return frozenset((a.term, b.term) for a, b in words if b.start - a.end <= 1)

    def is_copy_of(self, other: "Reading") -> bool:
        return [token.key for token in self.tokens] == [token.key for token in other.tokens]

    def describe(self, anchors: Sequence[int], *, by_figures: bool = False) -> Iterator[Mention]:
        """The mentions of these tokens. With `by_figures`, any figure is one of their terms."""
        for anchor, weights in zip(anchors, attach_words(self.tokens, anchors), strict=True):
            token, terms = self.tokens[anchor], self._weigh(weights, set(anchors), by_figures)
            yield Mention(token, self.start + token.start, terms, self.start, pairs=self.pairs)

    def _weigh(self, weights: Weights, skipped: set[int], by_figures: bool) -> dict[str, float]:
        terms: dict[str, float] = {}
        for at, token in enumerate(self.tokens):
            if at not in skipped and (token.is_label or (by_figures and token.kind == "figure")):
                for term in filter(None, (token.term, self._spelled.get(at))):
                    terms[term] = max(terms.get(term, 0), weights[at])
        return terms

    @cached_property
    def _spelled(self) -> dict[int, str]:
        return find_acronyms(self.tokens, self.text, self.acronyms)


class Passage:
    """A source's text, read for what each of its figures is about."""

    def __init__(self, text: str, is_output: bool, title: str) -> None:
        self.text, self.is_output, self._title = text, is_output, title
        self.acronyms = frozenset(_ACRONYM.findall(text))
        spans = split_text(text, line_by_line=is_output)
        self.sentences = [Reading(text[start:end], start, self.acronyms) for start, end in spans]

    def read_beside(self, sentence: str) -> Reading:
        """Another text's sentence, in which this passage's acronyms may be spelled out."""
        return _read_sentence(sentence, self.acronyms)

    def find_closest(self, terms: Set[str], known: Sequence[Reading] = ()) -> list[Reading]:
        """The `known` sentences, and a few more that have most of the terms that those lack."""
        chosen = list(known)
        for _ in range(_MORE_SENTENCES):
            left = terms - join_terms(chosen)
            best = max(
                self.sentences,
                key=lambda s: (len(left & s.terms), len(terms & s.terms)),
                default=None,
            )
            if not best or not left & best.terms or len(terms & best.terms) < 2:
                break
            chosen.append(best)
        return chosen

    def find_neighbours(self, figure: Mention) -> list[Mention]:
        """The nearest figures of its sentence or table."""
        index = bisect_right(self.figures, figure.start, key=lambda each: each.start)
        near = self.figures[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS]
        return [each for each in near if each.place == figure.place]

    def find_figure(self, position: int) -> Mention | None:
        index = bisect_right(self.figures, position, key=lambda figure: figure.start) - 1
        figure = self.figures[index] if index >= 0 else None
        is_inside = figure and position < figure.start + figure.token.end - figure.token.start
        return figure if is_inside else None

    def find_sentences(self, start: int, end: int) -> list[Reading]:
        """The sentences that the span touches."""
        first, last = (
            bisect_right(self.sentences, at, key=lambda s: s.start) for at in (start, end)
        )
        return self.sentences[max(0, first - 1) : last]

    @cached_property
    def figures(self) -> list[Mention]:
        prose = (
            figure
            for sentence in self.sentences
            if " | " not in sentence.text or not parse_cells(self.text)
            for figure in sentence.figures
            if not find_cell(self.text, figure.start)
        )
        in_cells = (each for cell in parse_cells(self.text) for each in self._describe(cell))
        return sorted([*prose, *in_cells], key=lambda figure: figure.start)

    @cached_property
    def figures_by_term(self) -> dict[str, list[Mention]]:
        index = defaultdict(list)
        for figure in self.figures:
            for term in figure.terms:
                index[term].append(figure)
        return dict(index)

    @cached_property
    def topic(self) -> frozenset[str]:
        """The terms of its title, headings and captions, which all of it is about."""
        return join_terms(map(self.read_beside, [self._title, *_HEADING.findall(self.text)]))

    @cached_property
    def counted(self) -> set[str]:
        """The terms that closely follow a whole number: both words of "3 patients died"."""
        return {
            word.term
            for sentence in self.sentences
            for at, token in enumerate(sentence.tokens)
            if token.kind == "figure" and not token.concept and token.key.isdigit()
            for word in takewhile(lambda t: t.kind == "word", sentence.tokens[at + 1 : at + 3])
        } - {GROUP}

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of sentences that each term is in."""
        return Counter(term for sentence in self.sentences for term in sentence.terms)

    def _describe(self, cell: Cell) -> Iterator[Mention]:
        text = self.text[cell.start : cell.end]
        figures = Reading(text, cell.start, self.acronyms).figures
        for index, figure in enumerate(figures):
            token, labels = figure.token, [*cell.rows, cell.column]
            if text.count("/") == 1 == len(figures) - 1:  # "Male/Female" and "23/8"
                token = replace(
                    token, is_minor=not any("/" in label for label in labels) and index > 0
                )
                labels = [x.split("/")[index] if x.count("/") == 1 else x for x in labels]
            terms = join_terms(map(self.read_beside, labels))
            yield Mention(
                token,
                figure.start,
                {**figure.terms, **dict.fromkeys(terms, 1.0)},
                -cell.table,
                in_table=True,
            )


def join_terms(sentences: Iterable[Reading]) -> frozenset[str]:
    return frozenset().union(*(sentence.terms for sentence in sentences))


@lru_cache(maxsize=1024)
def _read_sentence(sentence: str, acronyms: frozenset[str]) -> Reading:
    return Reading(sentence, 0, acronyms)


@lru_cache(maxsize=128)
def read_passage(text: str, is_output: bool = False, title: str = "") -> Passage:
    """The text as a passage. In a program's output, each line is a sentence."""
    return Passage(text, is_output, title)
