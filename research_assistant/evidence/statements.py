"""Statements: the sentences of an answer, and the words of the sources that are closest to each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from research_assistant.evidence.assertions import BLANK, mask_code
from research_assistant.evidence.claims import find_citation_marks, find_claims, split_sentences
from research_assistant.library.terms import find_key_words, segment_chinese, stem_word
from research_assistant.results import UNCHECKED, Answer, Source

_LEAD = re.compile(rf"[\s{BLANK}>]*(?:(?:[-*+•]|\d{{1,3}}[.)])\s+)?")
_WORDY = re.compile(r"(?:[^\W\d_]+\W+){2}\w|[\u3400-\u9fff]{3}")
_ENDING = re.compile(r"[.!?。！？][\"”*\s]*(?:\[[\d, –-]+\]\s*)*$")
_BREAK = re.compile(r"(?<=[a-z0-9)%\]][.!?])\s+(?=[A-Z])|(?<=[。！？])|\n\n|(?<=\|)\n")
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_ENOUGH_OVERLAP = 0.6


@dataclass(frozen=True)
class Statement:
    """A sentence that asserts something, with the sources that it cites."""

    start: int
    text: str
    cited: tuple[Source, ...]

    @property
    def words(self) -> str:
        """The sentence without its citations."""
        text = self.text
        for start, end, _ in reversed(find_citation_marks(text, [s.number for s in self.cited])):
            text = text[:start].rstrip() + text[end:]
        return text


def find_statements(answer: Answer) -> list[Statement]:
    """Find the answer's sentences, and any other line that cites. Skip headings and code."""
    numbered, prose = {s.number: s for s in answer.sources}, mask_code(answer.text)
    found = []
    for sentence in split_sentences(answer.text, find_claims(answer.text, numbered)):
        lead = _LEAD.match(prose, sentence.start, sentence.end)
        start = lead.end() if lead else sentence.start
        text, visible = answer.text[start : sentence.end].rstrip(), prose[start : sentence.end]
        cited = tuple(numbered[number] for number in sentence.cited if number in numbered)
        is_sentence = _WORDY.search(visible) and (_ENDING.search(visible) or text == answer.text)
        if re.search(r"[^\W\d_]", visible) and text[:1] != "#" and (cited or is_sentence):
            found.append(Statement(start, text, cited))
    return found


def count_unchecked(answer: Answer) -> int:
    """Count the answer's sentences that no judge has compared with a source."""
    if answer.style == "report" and not (answer.model or answer.usage.requests):
        return 0  # Code wrote every sentence, from a table's cells.
    judged = sum(c.kind == "statement" and c.verdict not in UNCHECKED for c in answer.checks)
    return max(0, len(find_statements(answer)) - judged)


def measure_overlap(sentence: str, text: str) -> float:
    """The share of the sentence's key words that the text has."""
    wanted = _stem_key_words(sentence)
    return len(wanted & _stem_key_words(text)) / len(wanted) if wanted else 0.0


def select_closest(sentence: str, text: str, chars: int) -> str:
    """Shorten the text to `chars`, keeping the sentences that are most like this one."""
    if len(text) <= chars:
        return text
    parts = [part for part in _BREAK.split(text) if part.strip()]
    chosen: list[int] = []
    for index in sorted(range(len(parts)), key=lambda n: -measure_overlap(sentence, parts[n])):
        if not chosen or sum(len(parts[n]) for n in (*chosen, index)) <= chars:
            chosen.append(index)
    return " … ".join(parts[index][:chars] for index in sorted(chosen))


def find_closest_sentence(sentence: str, text: str) -> str:
    """The text's one sentence that is most like this one. Shared figures count most."""
    figures = set(_FIGURE.findall(sentence))

    def score_similarity(part: str) -> float:
        return len(figures & set(_FIGURE.findall(part))) + measure_overlap(sentence, part)

    return max(_BREAK.split(text), key=score_similarity)


def add_citations(text: str, sources: Sequence[Source]) -> str:
    """Make each sentence cite the source that has most of its words, if one has enough.

    This is for a model that cites unreliably, so its own citations are removed.
    """
    for start, end, _ in reversed(find_citation_marks(text, [source.number for source in sources])):
        text = text[:start].rstrip(" ") + text[end:]
    for statement in reversed(find_statements(Answer(question="", text=text, status="answered"))):
        best = max(sources, key=lambda source: measure_overlap(statement.text, source.text))
        if measure_overlap(statement.text, best.text) >= _ENOUGH_OVERLAP:
            end = statement.start + len(statement.text.rstrip(".。"))
            text = f"{text[:end]} [{best.number}]{text[end:]}"
    return text


@lru_cache(maxsize=1024)
def _stem_key_words(text: str) -> frozenset[str]:
    words = find_key_words(text if text.isascii() else segment_chinese(text))
    return frozenset(map(stem_word, words))
