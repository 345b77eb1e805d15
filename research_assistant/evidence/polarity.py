"""Whether a sentence denies or reverses what its source says."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise, takewhile

from research_assistant.evidence.mentions import Mention, Reading
from research_assistant.evidence.subjects import Doubt, choose_gravest
from research_assistant.evidence.vocabulary import (
    DENIAL,
    EFFECT,
    FINDINGS,
    GROUP,
    OPPOSITES,
    PEOPLE,
    SAME,
)
from research_assistant.evidence.words import AND, CLAUSE, COMMA, CONTRAST, Token, read_tokens

DENIED = Doubt("contradicted", "one of it and its source denies what the other says")
REVERSED = Doubt("contradicted", "the source gives the other direction")
UNCLEAR = Doubt("not_checked", "the source may deny or reverse it")

_BOUND = re.compile(r" than \W?\d| to \d|于?\d")
_REACH = 4
"""How many words after a denial it surely covers."""


@dataclass(frozen=True)
class _Finding:
    """A word that says how a comparison came out, such as "fell" or "did not differ"."""

    mention: Mention
    concept: str
    subject: frozenset[str]
    against: frozenset[str]
    """The terms after its "than"."""


def check_polarity(
    said: Reading, sources: Sequence[Reading], *, strict: bool = False
) -> Doubt | None:
    """Doubt a sentence that denies or reverses the source's sentences that it rests on.

    If `strict`, also doubt a finding or a denial of its own that they do not confirm.
    """
    if any(map(said.is_copy_of, sources)):
        return None
    known = [finding for source in sources for finding in _find_findings(source)]
    own = _find_findings(said)
    doubts = [_compare_findings(finding, known, strict) for finding in own]
    compared = _find_compared(said.tokens, 0) if " than " in said.text else None
    if strict and compared and not own:  # "Darker than A" needs "than A".
        is_same = any(compared & _find_compared(source.tokens, 0) for source in sources)
        doubts.append(None if is_same else UNCLEAR)
    denial = _compare_denials(said, sources, strict)
    doubt = choose_gravest(*doubts, denial)
    # Only a plain sentence is surely wrong: "more A, less B" may also be "less A, more B".
    words = {term for term in said.terms - FINDINGS - {DENIAL} if not term[0].isdigit()}
    is_alike = any(len(words - each.terms) < 2 for each in sources)
    is_plain = denial == DENIED or (len(own) < 2 and len({each.concept for each in known}) < 2)
    return UNCLEAR if doubt and not (is_alike and is_plain) else doubt


def check_gaps(text: str, spans: Sequence[tuple[int, int]]) -> Doubt | None:
    """Doubt a quotation, at these spans of the text, whose gaps may change its sense."""
    doubts = []
    for (first, start), (end, last) in pairwise(spans):
        tokens = read_tokens(text[start:end])
        before, within, after = (
            any(token.kind == "figure" for token in read_tokens(part))
            for part in (text[first:start], text[start:end], text[end:last])
        )
        if within and before != after:  # "204 to the … placebo arm" takes another figure's words.
            doubts.append(Doubt("not_checked", "a gap in the quotation leaves out a figure"))
        for at, token in enumerate(tokens):
            if token.concept == DENIAL:
                is_open = not re.search(r"[.;。；]\s|\bbut\b", text[start + token.end : end + 1])
                is_near = not any(each.strength for each in tokens[at:])
                reason = "a gap in the quotation leaves out a denial"
                doubts.append(
                    Doubt("contradicted" if is_open and is_near else "not_checked", reason)
                )
    return choose_gravest(*doubts)


def _compare_findings(said: _Finding, known: Sequence[_Finding], strict: bool) -> Doubt | None:
    """Set a finding against those of the source that agree or clash with it, by their words."""
    best: dict[Doubt | None, float] = {}
    for finding in known:
        concept = finding.concept
        if _is_turned_round(said, finding):
            concept = OPPOSITES.get(concept, concept)
        if concept != finding.concept and not (said.against and finding.against):
            verdict: Doubt | None = UNCLEAR
        elif (said.concept == SAME) != (concept == SAME):
            verdict = DENIED
        elif OPPOSITES.get(said.concept) == concept:
            verdict = REVERSED
        elif concept == said.concept or said.concept == EFFECT:
            verdict = None
        else:
            continue
        terms = said.mention.terms.keys() - FINDINGS
        fit = sum((said.mention.terms[t] * finding.mention.terms.get(t, 0)) ** 2 for t in terms)
        best[verdict] = max(fit, best.get(verdict, 0))
    agreed = best.pop(None, None)
    doubt, fit = max(best.items(), key=lambda pair: pair[1], default=(None, 0))
    if fit < 0.9 or (agreed is not None and agreed > fit):
        is_bare = all(term in FINDINGS or term[0].isdigit() for term in said.mention.terms)
        return UNCLEAR if strict and (agreed is None or not (agreed or is_bare)) else None
    return doubt if agreed is None and fit >= min(1.5, len(said.mention.terms)) else UNCLEAR


def _is_turned_round(said: _Finding, known: _Finding) -> bool:
    """Whether one says "A than B" and the other "B than A"."""
    crossed = len(said.against & known.subject) + len(said.subject & known.against)
    return crossed > len(said.against & known.against) * 2


@lru_cache(maxsize=1024)
def _find_findings(sentence: Reading) -> list[_Finding]:
    tokens, denied = sentence.tokens, _find_denied(sentence.tokens)
    places = [
        at
        for at, token in enumerate(tokens)
        if token.kind == "word" and token.concept in FINDINGS
        if not (
            token.key in ("more", "less", "fewer", "greater", "up")
            and _BOUND.match(sentence.text, token.end)
        )
    ]
    # "Significantly lower" is one finding, and so is "the difference was not significant".
    denials = {at for at, token in enumerate(tokens) if token.concept == DENIAL}
    places = [
        at
        for at in places
        if not (tokens[at].concept == EFFECT and at + 1 + (at + 1 in denials) in places)
    ]
    findings = []
    for at, mention in zip(places, sentence.describe(places, by_figures=True), strict=True):
        concept = tokens[at].concept
        if at in denied:
            concept = EFFECT if concept == SAME else SAME
        against = _find_compared(tokens, at) - {GROUP, PEOPLE}
        own = {term for term, weight in mention.terms.items() if weight > 0.5} - {GROUP, PEOPLE}
        findings.append(_Finding(mention, concept, frozenset(own - against), against))
    return findings


def _find_compared(tokens: Sequence[Token], at: int) -> frozenset[str]:
    """The terms that follow the "than" of the comparison at `at`."""
    rest = list(takewhile(lambda token: token.strength != CLAUSE, tokens[at:]))
    rest = [token for token in rest if token.depth == tokens[at].depth]
    joint = next((n for n, token in enumerate(rest) if token.strength == CONTRAST), len(rest))
    name = takewhile(lambda token: token.kind != "break", rest[joint + 1 :])
    return frozenset(token.term for token in islice((t for t in name if t.is_label), _REACH + 1))


def _find_denied(tokens: Sequence[Token], reach: int = _REACH) -> set[int]:
    """The places of the words that a denial covers."""
    return {at for scope in _find_scopes(tokens) for at in scope[:reach]}


def _find_scopes(tokens: Sequence[Token]) -> Iterator[list[int]]:
    """For each denial, the places of the words after it in its clause."""
    for start, denial in enumerate(tokens):
        if denial.concept == DENIAL and denial.kind == "word":
            scope = []
            for at in range(start + 1, len(tokens)):
                token = tokens[at]
                ends = token.strength in (COMMA, CLAUSE) or (
                    token.strength == AND and token.key == "and"
                )
                if token.depth < denial.depth or (ends and token.depth == denial.depth):
                    break
                if token.kind == "word" and token.depth == denial.depth:
                    scope.append(at)
            yield scope


def _compare_denials(said: Reading, sources: Sequence[Reading], strict: bool) -> Doubt | None:
    """Doubt a sentence if words that one side only denies, the other has and does not deny."""
    doubts = []
    for one, other in (([said], sources), (sources, [said])):
        denies = any(t.concept in (DENIAL, SAME) for sentence in other for t in sentence.tokens)
        affirmed = _find_affirmed(other) - _find_affirmed(one)
        for sentence in one:
            for scope in _find_scopes(sentence.tokens):
                terms = [sentence.tokens[at].term for at in scope]
                shared = [term for term in terms if term in affirmed]
                if shared and not denies and len(shared) * 2 >= len(terms):
                    doubts.append(DENIED)
                elif shared or (strict and not denies and sentence is said):
                    doubts.append(UNCLEAR)
    return choose_gravest(*doubts)


def _find_affirmed(sentences: Sequence[Reading]) -> set[str]:
    return {
        token.term
        for sentence in sentences
        for denied in [_find_denied(sentence.tokens, len(sentence.tokens))]
        for at, token in enumerate(sentence.tokens)
        if at not in denied and token.kind == "word"
    }
