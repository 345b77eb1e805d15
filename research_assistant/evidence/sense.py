"""Whether a claim that is in a source is there in the sense in which it is made."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from research_assistant.evidence.mentions import Mention, Passage, Reading, join_terms
from research_assistant.evidence.polarity import check_gaps, check_polarity
from research_assistant.evidence.quotations import Words, locate_quotation
from research_assistant.evidence.subjects import (
    Doubt,
    check_subject,
    choose_gravest,
    choose_mildest,
    keep_own,
)
from research_assistant.evidence.vocabulary import FINDINGS
from research_assistant.evidence.words import read_tokens

_MOST_PLACES = 30
_MOST_NEW_WORDS = 3
_UNLIKE = Doubt("not_checked", "the source has the figure among other words")


@dataclass(frozen=True)
class Wording:
    """The sentence that a claim is in."""

    sentence: str
    at: int = 0
    """Where the claim is in it."""
    question: str = ""
    """What it answers, which says what a bare figure is about."""
    is_cell: bool = False


def check_figure(wording: Wording, passage: Passage, places: Sequence[int]) -> Doubt | None:
    """What is in doubt about a figure that the passage has at these places."""
    said = passage.read_beside(wording.sentence)
    own = next((f for f in reversed(said.figures) if f.start <= wording.at + 1), None)
    if own and not own.terms:
        asked = passage.read_beside(wording.question)
        own = replace(own, terms=dict.fromkeys(asked.terms, 1.0), pairs=asked.pairs)
    return choose_mildest(
        [_check_place(said, own, passage, at, wording.is_cell) for at in places[:_MOST_PLACES]]
    )


def check_named_figure(name: str, passage: Passage, places: Sequence[int]) -> Doubt | None:
    """What is in doubt about the figure at these places as the value of a column with this name."""
    return check_figure(Wording("0", question=name, is_cell=True), passage, places)


def check_quotation(wording: Wording, passage: Passage, words: Words) -> Doubt | None:
    """What is in doubt about a quotation that the passage has."""
    # An editor's words, in brackets, are read as part of the sentence.
    said = passage.read_beside(re.sub(r"[\[\]]", " ", wording.sentence))
    return choose_mildest(
        [
            choose_gravest(
                check_gaps(passage.text, spans),
                check_polarity(said, passage.find_sentences(spans[0][0], spans[-1][1] - 1)),
            )
            for spans in locate_quotation(passage.text, words)
        ]
    )


def check_sentence(sentence: str, passage: Passage) -> Doubt | None:
    """What is in doubt about a sentence, beside the passage's sentences that are most like it."""
    said = passage.read_beside(sentence)
    doubt = check_polarity(said, passage.find_closest(said.terms))
    return doubt if doubt and doubt.verdict == "contradicted" else None


def is_counted(words: str, passage: Passage) -> bool:
    """Whether the passage gives a count of what these words, which follow a number, begin with."""
    first = next(iter(read_tokens(words)), None)
    return bool(first and first.start <= 1 and first.term in passage.counted)


def _check_place(
    said: Reading, own: Mention | None, passage: Passage, at: int, is_cell: bool
) -> Doubt | None:
    beside = passage.find_sentences(at, at)
    if any(said.is_copy_of(sentence) for sentence in beside):
        return None
    found = passage.find_figure(at)
    if own and found and own.token.concept == found.token.concept == "name":
        return None  # The 1 of "group 1" is part of a name.
    others = [figure for figure in said.figures if figure is not own]
    subject = check_subject(own, others, found, passage, is_cell) if own and found else None
    if passage.is_output:
        return subject
    rested_on = passage.find_closest(said.terms, beside)
    # A minus sign is the source's word for "fell".
    is_signed = passage.text[at : at + 1] in "-−+" and len(said.terms & FINDINGS) == 1
    polarity = check_polarity(said, rested_on, strict=not is_signed)
    near = join_terms(beside).union(passage.topic, found.terms if found else ())
    is_alike = _is_alike(said, own, near, near | join_terms(rested_on), passage)
    return choose_gravest(subject, polarity, None if is_alike else _UNLIKE)


def _is_alike(
    said: Reading, figure: Mention | None, near: Set[str], wider: Set[str], passage: Passage
) -> bool:
    """Whether a sentence is close enough to the source's words for the rules to be trusted.

    The words `near` the source's figure must have two thirds of the figure's own words, other than
    new ones. The `wider` ones must have all of the sentence's, but for a few.
    """
    own = [term for term in keep_own(figure.terms if figure else {}) if not term[0].isdigit()]
    missing = [term for term in said.terms - wider if not term[0].isdigit()]
    elsewhere = [term for term in own if term not in near and passage.counts[term]]
    return len(elsewhere) * 3 <= len(own) and len(missing) <= _MOST_NEW_WORDS
