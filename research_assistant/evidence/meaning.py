"""Meaning: whether a sentence follows from its sources, by an entailment model's scores."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from research_assistant.evidence.lookup import find_pictures
from research_assistant.evidence.statements import Statement, measure_overlap, select_closest
from research_assistant.results import Check, Source, Verdict

Classify = Callable[[str, str], Mapping[str, float] | None]
"""From a premise and a sentence to the probability of each label. None if there is no model."""

_PREMISE_CHARS = 600
_SURE = 0.98
_LEAST_OVERLAP = 0.5
_PROSE = ("file", "page", "paper")
_ENGLISH = re.compile(r"(?i)\b(?:the|of|and|to|is|are|was|were|with|that|by|from)\b")
_OTHER_SCRIPT = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u03ff]{2}")
"""Letters that are neither Latin nor, as in formulas, Greek."""


@dataclass(frozen=True)
class Finding:
    """What the entailment model made of a sentence."""

    verdict: Verdict = "not_checked"
    reason: str = ""
    source: int | None = None
    """The number of the source that the verdict rests on."""


def judge_statement(statement: Statement, sources: Sequence[Source], classify: Classify) -> Finding:
    """Set a sentence against the sources that it cites, or else against the closest one."""
    sentence, candidates = statement.words, statement.cited or sources
    if not candidates:
        return Finding(reason="it has no source")
    if any(s.kind not in _PROSE for s in candidates) or find_pictures(sources, statement.cited):
        return Finding(reason="it may rest on a result or a picture")
    closest = max(candidates, key=lambda source: measure_overlap(sentence, source.text))
    premise = write_premise(sentence, statement.cited or [closest])
    if _OTHER_SCRIPT.search(sentence) or not _ENGLISH.search(premise):
        return Finding(reason="the judge reads only English prose")
    # The model takes a text on another subject for a contradiction.
    if measure_overlap(sentence, premise) < _LEAST_OVERLAP:
        return Finding(reason="no passage is close to it")
    if (scores := classify(premise, sentence)) is None:
        return Finding(reason="the judge could not be loaded")
    if scores.get("entailment", 0) >= _SURE:
        return Finding("found", source=closest.number)
    if scores.get("contradiction", 0) >= _SURE:
        return Finding("contradicted", source=closest.number)
    return Finding(reason="the judge is unsure")


def settle_claims(claims: Sequence[Check], statements: Sequence[Check]) -> tuple[Check, ...]:
    """Support the claims that were found but not checked for sense, in sentences that follow."""
    entailed = [statement for statement in statements if statement.supported]

    def is_settled(claim: Check) -> bool:
        index = bisect_right(entailed, claim.start, key=lambda statement: statement.start) - 1
        is_inside = index >= 0 and claim.start < entailed[index].start + len(entailed[index].text)
        return is_inside and claim.verdict == "not_checked"

    return tuple(
        replace(claim, verdict="found", supported=True, reason="") if is_settled(claim) else claim
        for claim in claims
    )


def write_premise(sentence: str, sources: Sequence[Source]) -> str:
    """The few sentences of the sources that are most like this one."""
    text = "\n\n".join(source.text for source in sources)
    return select_closest(sentence, text, _PREMISE_CHARS).replace(" … ", " ")
