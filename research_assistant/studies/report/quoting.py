"""A section made of the sources' own sentences, which a small model only chooses.

Left to write, such a model copies headers, runs out of tokens, and reverses findings.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from research_assistant.evidence.statements import find_statements, measure_overlap
from research_assistant.results import Answer, Source
from research_assistant.store.typed_values import as_json
from research_assistant.studies.extraction.naming import name_studies

MOST_QUOTED = 5
_MOST_OFFERED = 14
_CROWDING = 0.25
"""What a sentence loses for each better one of its document, so that others are heard."""
_SHORTEST, _LONGEST = 15, 500
_WHOLE = re.compile(r"[^\Wa-z_].*[.。]")
_UNFIT = re.compile(r"\[\d+(?:[,–-] ?\d+)*\]|[|^`“”]|\baim(?:s|ed)? (?:to|of|was)\b|旨在")
"""A table, a footnote, an aim, or a sentence that cites or quotes someone else."""
_FINDING = re.compile(
    r"(?i)\b(?:than|versus|(?:increas|decreas|reduc|improv|differ|significan|outperform)\w*"
    r"|higher|lower|found|showed)\b|\d ?%|显著|高于|低于|提高|降低|增加|减少|差异|表明"
)
_NUMBERED = re.compile(r"(?m)^\((\d+)\) (.+)$")


class Choice(BaseModel):
    sentences: list[int]


def offer_sentences(found: Sequence[Source], question: str) -> list[Source]:
    """The passages' likeliest sentences, numbered. Those that give a finding come first."""
    owners: dict[str, Source] = {}
    for source in found:
        text = re.sub(r"(?m)^#+ .{0,100}$|(?<!\S)#+ ", "\n\n", source.text)
        text = "\n\n".join(
            " ".join(part.split()) for part in re.split(r"\n\s*\n|\n(?=[-*] )", text)
        )
        for each in find_statements(Answer(question="", text=text, status="answered")):
            is_whole = _SHORTEST < len(each.text) < _LONGEST and _WHOLE.fullmatch(each.text)
            if is_whole and not _UNFIT.search(each.text):
                owners.setdefault(each.text, source)

    def score(sentence: str) -> float:
        return 2 * measure_overlap(question, sentence) + bool(_FINDING.search(sentence))

    ranked, seen, scores = sorted(owners, key=score, reverse=True), Counter[str](), {}
    for sentence in ranked:
        scores[sentence] = score(sentence) - _CROWDING * seen[owners[sentence].locator]
        seen[owners[sentence].locator] += 1
    best = set(sorted(ranked, key=lambda sentence: -scores[sentence])[:_MOST_OFFERED])
    places: dict[tuple[str, int | None], Source] = {}
    for number, sentence in enumerate((each for each in owners if each in best), 1):
        source = owners[sentence]
        place = source.locator, source.page
        before = f"{places[place].text}\n" if place in places else ""
        places[place] = replace(source, text=f"{before}({number}) {sentence}")
    return list(places.values())


def quote_chosen(answer: Answer) -> Answer:
    """The answer to a `Choice`, with a line for each chosen sentence as its text."""
    chosen = list(dict.fromkeys(as_json(answer.value)["sentences"] if answer.value else ()))
    names = name_studies({source.locator: source for source in answer.sources})
    lines = [
        f"- {names[source.locator][0]}: “{sentence[:-1]}” [{source.number}]{sentence[-1]}"
        for source in answer.sources
        for number, sentence in _NUMBERED.findall(source.text)
        if int(number) in chosen[:MOST_QUOTED]
    ]
    sources = tuple(replace(s, text=_NUMBERED.sub(r"\2\n", s.text).strip()) for s in answer.sources)
    return replace(answer, text="\n".join(lines), value=None, sources=sources, checks=())
