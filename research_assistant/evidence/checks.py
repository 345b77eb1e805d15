"""The checks of an answer's numbers, quotations, links and citations, with no model call."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice, takewhile
from typing import cast

from research_assistant.evidence.assertions import mask_spans
from research_assistant.evidence.claims import (
    Claim,
    Sentence,
    find_claims,
    split_sentences,
)
from research_assistant.evidence.dates import find_dates
from research_assistant.evidence.lookup import Content, Evidence, Finding, has_content, read_source
from research_assistant.evidence.numbers import Amount
from research_assistant.evidence.quotations import Quotation, has_quotation
from research_assistant.evidence.sense import Wording, check_sentence, is_counted
from research_assistant.evidence.statistical_notation import is_derived
from research_assistant.evidence.subjects import choose_mildest
from research_assistant.results import Answer, Check, Source

_THING = r"(?:tables?|columns?|fields?|files?|folders?|sheets?|database|variable|tool)"
_NAMED_BEFORE = re.compile(rf"(?:\b{_THING}(?: named| called)?:? |[表列]|字段|文件)\W{{1,3}}\Z")
_NAMED_AFTER = re.compile(rf"\W{{1,3}}(?: {_THING}\b|[表列](?![明示出])|字段|文件)")
_IDENTIFIER = re.compile(r"\w+_\w+|.{1,80}\.(?:csv|txt|md|pdf|docx|xlsx|pptx|json|png|db)")
_SEARCHED = re.compile(r"(?:\b(?:search|quer|look|result|match)\w*|搜索|检索).{0,30}\Z")
_FOUND = re.compile(
    r"\** ?(?:[a-z]+ )?(?:papers?|articles?|studies|sources?|results?|documents?|files?|篇)"
)
_MARKERS = re.compile(r"\[\d+\]|^ *\d\d?[.)] ", re.M)
_NAME_WORDS = 3
_MAX_FIGURES = 40
_REACH = 600
_SO_CALLED = re.compile(
    r"(?:so-called|(?:might|could) (?:be called|call)|a (?:kind|sort) of|所谓的?)\W+\Z"
)
_REPORTED = re.compile(
    r"\b(?:sa(?:ys?|id)|wr[io]te|stat|not(?:es?|ed)\b|call|describ|conclud|quot|term|report|read"
    r"|speak|word|claim|label)|[说称写述]|指出",
    re.IGNORECASE,
)


def check_answer(
    answer: Answer, earlier: Sequence[Answer] = (), context: str = ""
) -> tuple[Check, ...]:
    """Check each of the answer's claims, in order. Their spans never overlap.

    `earlier` is the turns before it, oldest first. What only repeats a question, or the `context`
    that the model was told (such as today's date), is not a claim.
    """
    turns = (*earlier, answer)
    claims = find_claims(answer.text, (s.number for turn in turns for s in turn.sources))
    if not claims:
        return ()
    checker, sentences = _Checker(turns, context), split_sentences(answer.text, claims)
    return tuple(check for each in sentences if each.claims for check in checker.check(each))


class _Checker:
    """The checker of one answer's claims against its conversation's sources."""

    def __init__(self, turns: Sequence[Answer], context: str) -> None:
        self._turns, self._answer, self._text = turns, turns[-1], turns[-1].text
        self._prompts = [text for text in (context, *(turn.question for turn in turns)) if text]
        self._evidence = Evidence(turns, [_strip_dates(context), *(t.question for t in turns)])
        self._in_prompts: dict[Content, bool] = {}

    def is_asserted(self, claim: Claim) -> bool:
        """Whether the model asserts this itself, rather than repeating or naming something."""
        content = claim.content
        if isinstance(content, range):
            return not self._is_in_list(claim)
        if claim.is_small_word and not self._is_counted(claim):
            return False
        if content not in self._in_prompts:
            texts = [_strip_dates(p) if isinstance(content, Amount) else p for p in self._prompts]
            self._in_prompts[content] = any(has_content(text, content) for text in texts)
        if self._in_prompts[content]:
            return False
        return not (isinstance(content, Quotation) and self._is_name(claim, content))

    def check(self, sentence: Sentence) -> Iterator[Check]:
        """Check a sentence's claims. A citation fails if they are all in other sources only."""
        cited = [s for number in sentence.cited if (s := self._evidence.numbered.get(number))]
        asserted = list(filter(self.is_asserted, sentence.claims))
        found = {c: self._trace(c, sentence, cited) for c in asserted if c.kind != "citation"}
        for claim in [c for c in found if not found[c].source and self._is_scare_quote(c)]:
            asserted.remove(claim)
            del found[claim]
        found |= self._derive(sentence, found)
        for claim in [c for c in found if found[c].verdict == "not_found"]:
            seen = self._evidence.trace_to_picture(cast(Content, claim.content), cited)
            found[claim] = seen or found[claim]
        places = [finding for claim, finding in found.items() if claim.kind != "link"]
        misplaced = bool(places) and all(
            each.source and each.source not in cited and each.verdict != "seen" for each in places
        )
        for claim in asserted:
            if claim.kind == "citation":
                found[claim] = self._check_citation(claim, sentence, is_alone=not places)
                if misplaced:
                    found[claim] = found[claim]._replace(verdict="not_found")
            yield Check(
                kind=claim.kind,
                text=self._text[claim.start : claim.end],
                supported=found[claim].supported,
                verdict=found[claim].verdict,
                source=found[claim].source,
                start=claim.start,
                reason=found[claim].reason,
            )

    def _is_counted(self, claim: Claim) -> bool:
        """Whether a source counts the same thing: "nine died" is a claim, and "two reasons" not."""
        after = self._text[claim.end : claim.end + 30]
        return any(is_counted(after, read_source(source)) for source in self._evidence.sources)

    def _is_in_list(self, claim: Claim) -> bool:
        """Whether an apparent citation, such as "[5, 2, 9]", is a list from a prompt or output."""
        start, end = self._text.rfind("[", 0, claim.start + 1), self._text.find("]", claim.start)
        written = self._text[start : end + 1].replace(" ", "") if 0 <= start < end else ""
        printed = (source.text for source in self._evidence.sources if source.kind == "code")
        texts = chain(self._prompts, printed)
        items = re.findall(r"\d+", written)
        if len(items) > 1 and not all(int(item) in self._evidence.numbered for item in items):
            listed = re.compile(r"(?<![\d.])" + r"(?:\.0*)?(?:\W|np\.\w+\()+".join(items) + r"\b")
            return any(map(listed.search, texts))
        return "," in written and any(written in text.replace(" ", "") for text in texts)

    def _trace(self, claim: Claim, sentence: Sentence, cited: list[Source]) -> Finding:
        content = cast(Content, claim.content)
        finding = self._evidence.trace(content, cited, self._read_wording(claim, sentence))
        # "I found 3 papers" counts the sources themselves.
        counts = isinstance(content, Amount) and content.value == len(self._documents) > 0
        if not finding.supported and counts and _FOUND.match(self._text, claim.end):
            return Finding(
                "found", next((s for s in cited if s in self._documents), self._documents[0])
            )
        return finding

    def _read_wording(self, claim: Claim, sentence: Sentence) -> Wording:
        start, end = (
            max(sentence.start, claim.start - _REACH),
            min(sentence.end, claim.end + _REACH),
        )
        first = bisect_left(sentence.claims, start, key=lambda each: each.start)
        near = takewhile(lambda each: each.end <= end, islice(sentence.claims, first, None))
        marks = [(c.start - start, c.end - start) for c in near if c.kind in ("citation", "link")]
        words = mask_spans(self._text[start:end], marks)
        return Wording(words, claim.start - start, self._answer.question[-_REACH:])

    def _check_citation(self, claim: Claim, sentence: Sentence, is_alone: bool) -> Finding:
        """Check that the sources exist and, if the sentence has no other claim, do not deny it."""
        numbers, numbered = cast(range, claim.content), self._evidence.numbered
        if not all(n in numbered and not numbered[n].unseen for n in numbers):
            return Finding("not_found", None)
        seen = [numbered[n] for n in numbers[:_MAX_FIGURES]]
        words = self._read_wording(claim, sentence).sentence if is_alone else ""
        doubt = choose_mildest([check_sentence(words, read_source(s)) for s in seen if words])
        return Finding(doubt.verdict, seen[0], doubt.reason) if doubt else Finding("found", seen[0])

    def _derive(self, sentence: Sentence, found: dict[Claim, Finding]) -> dict[Claim, Finding]:
        """Find the figures that can be calculated from the sentence's other figures.

        What is calculated from figures that are not checked is not checked either.
        """
        figures = {c: c.content for c in sentence.claims if isinstance(c.content, Amount)}
        words = self._text[sentence.start : sentence.end]
        derived: dict[Claim, Finding] = {}
        for trusted in (("found", "derived", "not_checked"), ("found", "derived")):
            known = [c for c in figures if c not in found or found[c].verdict in trusted]
            known = [c for c in known if not figures[c].bound]
            operands, sources = [figures[c] for c in known], [found[c] for c in known if c in found]
            weakest = min(sources, key=lambda each: each.supported, default=None)
            derived |= {
                claim: weakest._replace(verdict="derived") if weakest.supported else weakest
                for claim in list(figures)[:_MAX_FIGURES]
                if weakest and claim in found and claim not in known and not found[claim].supported
                if is_derived(figures[claim], operands, words)
            }
        return derived

    def _is_scare_quote(self, claim: Claim) -> bool:
        """Whether it is a word or two in quotation marks that are attributed to nobody."""
        words = self._text[claim.start : claim.end]
        before = self._text[max(0, claim.start - 60) : claim.start]
        if (
            claim.kind != "quote"
            or not before.rstrip("*_ ")[-1:].strip(">\n")
            or re.search(r"\d", words)
        ):
            return False
        if _SO_CALLED.search(before):
            return len(words.split()) <= _NAME_WORDS
        short = len(words.split()) <= 2 and words.islower() if words.isascii() else len(words) <= 4
        return short and not _REPORTED.search(before)

    @cached_property
    def _documents(self) -> list[Source]:
        sources = (s for s in self._answer.sources if s.kind in ("file", "page", "paper"))
        return list({source.locator: source for source in sources}.values())

    def _is_name(self, claim: Claim, quotation: Quotation) -> bool:
        """Whether it only names a file, table or column, or what the model searched for."""
        name = self._text[claim.start : claim.end].rstrip(".,")
        before = self._text[max(0, claim.start - 40) : claim.start].lower()
        if _IDENTIFIER.fullmatch(name) or name.lower() in self._tables:
            return True
        short = len(name.split()) <= _NAME_WORDS and (name.isascii() or len(name) <= 8)
        if short and (_NAMED_BEFORE.search(before) or _NAMED_AFTER.match(self._text, claim.end)):
            return True
        queries = (str(step.args.get("query", "")) for step in self._answer.steps)
        return bool(_SEARCHED.search(before)) and any(
            has_quotation(q, quotation.words) for q in queries
        )

    @cached_property
    def _tables(self) -> set[str]:
        queries = "\n".join(s.locator for s in self._evidence.sources if s.kind == "sql")
        return set(re.findall(r"\b(?:from|join)\s+[\"`\[]?(\w+)", queries.lower()))


@lru_cache(maxsize=256)
def _strip_dates(text: str) -> str:
    """Remove dates (but not years) and list marks, so that "May 25" cannot excuse "25 papers"."""
    dates = find_dates(text)
    years = " ; ".join(str(date.year) for _, _, date in dates if date.year)
    return f"{_MARKERS.sub(' ', mask_spans(text, [found[:2] for found in dates]))} ; {years}"
