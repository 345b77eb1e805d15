"""Cutting passages down to the sentences and table rows that bear on a question."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from research_assistant.library.passages import split
from research_assistant.library.terms import (
    find_content_words,
    match_terms,
    score_texts,
)
from research_assistant.results import Source

_LONGEST = 450
_SHORTEST = 40
_WEIGHT_OF_PASSAGE = 0.2
_NEIGHBOUR = 4
"""A sentence next to the one at rank n gets, at worst, about this many times n as its rank."""
_CHARS_A_DOCUMENT = 500
_GAP = " … "
_FINDINGS = "results conclusions we found showed"
_END = re.compile(
    r"\n\n+|\n(?=\||[-*•] )|(?<=\|)\n|(?<=[。？！])"
    r"|(?<=[.?!])(?<!\b[A-Z]\.)(?<!\bal\.)(?<!\bvs\.)(?<!\b[Ff]ig\.)\s+(?=[A-Z“\"(])"
)
_HEADING_ROW = re.compile(r"\|[^|]*\w[^|]*\|(?: +\|)+\s*")
TWO_ROW_HEADER = re.compile(r"\|[^\n]+\| +\|[^\n]*\n\| +\|[^\n]*")
"""A row with a heading that spans columns, and under it a row of subheadings."""


@dataclass(frozen=True)
class Sentence:
    """A sentence or a table's row."""

    passage: int
    """The index of its passage in the list that was ranked."""
    start: int
    text: str
    header: "Sentence | None" = None
    """For a row, the first row of its table."""
    group: "Sentence | None" = None
    """For a row, the last one above it that has only a heading."""

    @property
    def with_context(self) -> list["Sentence"]:
        """The table's header and group heading, if any, followed by this sentence."""
        return [each for each in (self.header, self.group, self) if each]

    @property
    def full_text(self) -> str:
        return " ".join(" ".join(each.text for each in self.with_context).split())


def split_sentences(text: str, passage: int = 0) -> Iterator[Sentence]:
    """Split text into sentences and table rows. A short line stays with the next sentence."""
    start, header, group = 0, None, None
    for end in [*(found.end() for found in _END.finditer(text)), len(text)]:
        piece, is_row = text[start:end], text.startswith("|", start)
        if not (is_row or len(piece) >= _SHORTEST or text[end : end + 1] in ("", "|")):
            continue
        if not header and (both := TWO_ROW_HEADER.match(text, start)) and end < both.end():
            continue
        for part in split(piece, _LONGEST):
            is_heading = bool(header and _HEADING_ROW.fullmatch(part))
            above = (header, None if is_heading else group) if is_row else ()
            sentence = Sentence(passage, start, part, *above)
            header = (header or sentence) if is_row else None
            group = sentence if is_heading else group if is_row else None
            start += len(part)
            if part.strip("|-: \t\r\n"):  # The rule under a table's header says nothing.
                yield sentence


def rank_sentences(passages: Sequence[Source], query: str, chars: int) -> list[Sentence]:
    """The passages' sentences, those most worth showing in `chars` characters first.

    Each of the best documents has a sentence among the first. With no query, the best are those
    that report findings on the subject of the title.
    """
    sentences = [s for n, each in enumerate(passages) for s in split_sentences(each.text, n)]
    best = _sort_by_score(sentences, passages, query)
    ranks = {at: float(rank) for rank, at in enumerate(best, 1)}
    for rank, at in enumerate(best, 1):
        for near in range(max(at - 3, 0), min(at + 4, len(sentences))):
            if near != at and sentences[near].passage == sentences[at].passage:
                distance = abs(near - at) + (near < at) / 2
                ranks[near] = min(ranks[near], rank * _NEIGHBOUR * distance + 0.5)
    documents = list(dict.fromkeys(passage.locator for passage in passages))
    for locator in documents[: chars // _CHARS_A_DOCUMENT]:
        for at in [at for at in best if passages[sentences[at].passage].locator == locator][:1]:
            ranks[at] = 0
    return [sentences[at] for at in sorted(best, key=ranks.__getitem__)]


def _sort_by_score(
    sentences: Sequence[Sentence], passages: Sequence[Source], query: str
) -> list[int]:
    """The sentences' indices, best first."""
    texts = [sentence.full_text for sentence in sentences]
    if not query:
        query = f"{' '.join(dict.fromkeys(each.title for each in passages))} {_FINDINGS}"
    elif len({passage.locator for passage in passages}) == 1:
        query = drop_name_words(query, passages[0])
    else:
        texts = [f"{passages[s.passage].title}: {s.full_text}" for s in sentences]
    by_words = score_texts(query, texts)
    most = max(by_words, default=0) or 1
    scores = [
        score / most + _WEIGHT_OF_PASSAGE * (1 - sentence.passage / len(passages))
        for score, sentence in zip(by_words, sentences, strict=True)
    ]
    return sorted(range(len(texts)), key=lambda at: -scores[at])


def describe_document(document: Source) -> str:
    """The words by which a question may say which document it means."""
    return " ".join([document.title, PurePosixPath(document.locator).stem, *document.authors[:3]])


def drop_name_words(query: str, document: Source) -> str:
    """Drop the words that only name the document, as they do not tell its sentences apart."""
    words = query.split()
    named = match_terms(describe_document(document), words)
    kept = " ".join(word for word, terms in zip(words, named, strict=True) if not terms)
    return kept if find_content_words(kept) else query


def join_sentences(text: str, sentences: Collection[Sentence]) -> str:
    """Those sentences of a passage in order, with "…" where text is left out.

    A table's rows stay together, so that they are still a table.
    """
    joined, end = "", 0
    for sentence in sorted(sentences, key=lambda each: each.start):
        between = text[end : sentence.start]
        if any(map(str.isalnum, between)):
            is_row = sentence.text.startswith("|")
            joined = joined.rstrip()
            between = "\n" if sentence.header else " …\n" if is_row else _GAP
            between = f"\n{between.lstrip()}" if joined.endswith("|") else between
        joined, end = joined + between + sentence.text, sentence.start + len(sentence.text)
    if any(map(str.isalnum, text[end:])):
        return (joined.rstrip() + ("\n…" if joined.rstrip().endswith("|") else " …")).strip()
    return (joined + text[end:]).strip()
