"""Checking a sentence against a table's cells, and citing the pages that it rests on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from research_assistant.evidence.assertions import mask_spans
from research_assistant.evidence.checks import check_answer
from research_assistant.evidence.claims import Claim, find_claims
from research_assistant.evidence.lookup import has_content
from research_assistant.evidence.numbers import Amount
from research_assistant.evidence.statistical_notation import is_derived
from research_assistant.evidence.words import find_terms
from research_assistant.results import SUPPORTING, Answer, Check, Source, Verdict
from research_assistant.studies.report.table import POOLED_DOUBT, Table, Value

_MOST_OPERANDS = 12
_PHRASE_END = re.compile(
    r"[,;] |[，；]|\b(?:and|but|vs|versus|compared|than|against|while|whereas)\b"
)


def check_value(value: Value, table: Table, start: int = 0, text: str = "") -> Check:
    """The check of a text that gives a cell's value. It is in the cell's own state."""
    verdicts: dict[str, Verdict] = {"supported": "found", "flagged": "not_found"}
    why = f"{value.study}'s cell is {value.state}"
    return Check(
        kind="number" if re.match(r"\W?\d", text) else "quote",
        text=text,
        start=start,
        supported=value.is_sound,
        verdict=verdicts.get(value.state, "not_checked"),
        source=table.get_source(value),
        reason="" if value.is_sound else why,
    )


@dataclass(frozen=True)
class CellChecker:
    """The checker of one sentence, which has no citations."""

    text: str
    table: Table
    topic: str
    context: Sequence[str]
    """The studies that it is about if it names none."""

    @cached_property
    def mentions(self) -> list[tuple[int, int, list[str]]]:
        """Where it names a study, by its label or its first author, and which that may be."""
        found: list[tuple[int, int, list[str]]] = []
        text = self.text
        for pattern, studies in self.table.names:
            spans = [match.span() for match in pattern.finditer(text)]
            found += [(*span, studies) for span in spans]
            text = mask_spans(text, spans) if spans else text
        return sorted(found)

    @property
    def studies(self) -> list[str]:
        """The studies that it names."""
        return list(dict.fromkeys(s for *_, each in self.mentions for s in self._narrow(each)))

    def check(self) -> list[Check]:
        """A check for each figure, quotation and link."""
        plain = mask_spans(self.text, [mention[:2] for mention in self.mentions])
        own = self.studies or self.context
        # For what is not a figure, and for a figure given in another sense than its cell's.
        sources = tuple(s for study in own for s in self.table.list_sources(study))
        answer = Answer(question="", text=self.text, status="answered", sources=sources)
        usual = {check.start: check for check in check_answer(answer)}
        claims = [claim for claim in find_claims(plain, ()) if claim.kind == "number"]
        figures = {c: found for c in claims if (found := self._check_figure(c, usual.get(c.start)))}
        others = [check for check in usual.values() if check.kind != "number"]
        return sorted([*self._derive(figures), *others], key=lambda check: check.start)

    def _narrow(self, studies: list[str]) -> list[str]:
        return [study for study in studies if study in self.context] or studies

    def _find_owners(self, claim: Claim) -> Sequence[str]:
        """The studies that a figure is said to be of: those named nearest in its clause."""
        breaks = re.finditer(r";|, (?:and|but)\b|\b(?:whereas|while)\b", self.text)
        cuts = [each.start() for each in breaks]
        start = max((cut for cut in cuts if cut < claim.start), default=0)
        end = min((cut for cut in cuts if cut > claim.start), default=len(self.text))
        named = [m for m in self.mentions if start <= m[0] < end]
        named = named or [m for m in self.mentions if m[0] < start][-1:] or self.mentions[:1]
        if not named:
            return self.context
        before = [m for m in named if m[0] < claim.start]
        after = [m for m in named if m[0] > claim.start]
        # "5 in Kim 2021 and 7 in Lee 2020" puts each name after its figure.
        between = self.text[claim.end : after[0][0]] if after else ""
        follows = re.fullmatch(r"(?:(?!\band\b)[^,])*(?:\b(?:in|by|for) (?:the )?|\()", between)
        return self._narrow((after[0] if follows or not before else before[-1])[2])

    def _check_figure(self, claim: Claim, usual: Check | None) -> Check | None:
        def has(text: str) -> bool:
            return not isinstance(claim.content, range) and has_content(text, claim.content)

        text, owners = self.text[claim.start : claim.end], self._find_owners(claim)
        cells = [value for study in owners for value in self.table.list_values(study)]
        failed = Check(kind="number", text=text, start=claim.start, supported=False)
        matches = sorted((v for v in cells if has(v.text)), key=lambda value: value.is_sound)
        if old := next((v for v in cells if has(v.replaced) and not has(v.text)), None):
            return replace(
                failed,
                verdict="not_checked" if matches else "contradicted",
                source=self.table.get_source(old),
                reason=f"{old.study}'s {old.column} was corrected to {old.text}",
            )
        if matches:
            check = check_value(matches[0], self.table, claim.start, text)
            if check.supported and usual and usual.verdict == "contradicted":
                return usual
            rivals = [self._find_rival(claim, value) for value in matches]
            if check.supported and all(rivals):
                why = f"its words fit another of {matches[0].study}'s cells, for {rivals[0]}"
                return replace(check, kind="number", verdict="not_checked", reason=why)
            is_mixed = matches[-1].is_sound and not check.supported
            return replace(
                check, kind="number", verdict="not_checked" if is_mixed else check.verdict
            )
        for estimate in () if self.studies else self.table.estimates:
            if has(" ; ".join(estimate.figures)):
                if estimate.is_sound:
                    return replace(failed, supported=True, verdict="derived")
                return replace(failed, verdict="not_checked", reason=POOLED_DOUBT)
        is_given = has(" ; ".join([self.topic, *self.table.columns.values()]))
        other = next((value for value in self.table.values if has(value.text)), None)
        if (claim.is_small_word and not usual) or (is_given and not other):
            return None
        if other:
            return replace(failed, reason=f"it is in {other.study}'s cells, and not this study's")
        return replace(failed, reason="it is in none of the table's cells")

    def _find_rival(self, claim: Claim, value: Value) -> str:
        """The column of a like cell, such as the other arm's, that the figure's phrase names."""
        before = _PHRASE_END.split(self.text[: claim.start])[-1]
        words = find_terms(f"{before} {_PHRASE_END.split(self.text[claim.end :])[0]}")
        labels = self.table.list_labels(value.study)
        own = next(terms for each, terms in labels if each is value)
        for other, terms in labels:
            is_like = set(other.column.split("_")) & set(value.column.split("_"))
            if is_like and words & (terms - own) and not words & (own - terms):
                return other.column
        return ""

    def _derive(self, figures: dict[Claim, Check]) -> list[Check]:
        """The checks, with each figure that follows from its study's supported ones as derived."""
        checks = []
        for claim, check in figures.items():
            known = {
                other.content: found
                for other, found in list(figures.items())[:_MOST_OPERANDS]
                if found.verdict in SUPPORTING and isinstance(other.content, Amount)
            }
            is_new = (
                check.flagged and not check.source and isinstance(claim.content, Amount) and known
            )
            if is_new and is_derived(claim.content, list(known), self.text):  # type: ignore[arg-type]
                source = next(iter(known.values())).source
                check = replace(check, supported=True, verdict="derived", source=source, reason="")
            checks.append(check)
        return checks

    def choose_sources(self, checks: Sequence[Check]) -> list[Source]:
        """What it cites: the pages of its figures' cells, or else the papers that it is about."""
        cited = [check.source for check in checks if check.source]
        for study in self.studies or (self.context if len(self.context) == 1 else ()):
            if not set(own := self.table.list_sources(study)) & set(cited):
                cited += own
        return sorted(set(cited), key=lambda source: source.number)
