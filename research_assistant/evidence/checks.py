"""Tracing each number, quotation and citation of an answer to a source, with no model call."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial

from research_assistant.evidence.assertions import blanked
from research_assistant.evidence.claims import Claim, Quotation, by_sentence, find_claims, quotes
from research_assistant.evidence.dates import Date, find_dates, has_date
from research_assistant.evidence.echoes import Echoes
from research_assistant.evidence.numbers import (
    Amount,
    fits,
    is_year,
    matches,
    states,
    was_typed,
)
from research_assistant.results import Answer, Check, Source

_THING = r"(?:tables?|columns?|fields?|files?|folders?|sheets?|database|variable|tool)"
_NAMED_BEFORE = re.compile(rf"(?:\b{_THING}(?: named| called)?:? |[表列]|字段|文件)\W{{1,3}}\Z")
_NAMED_AFTER = re.compile(rf"\W{{1,3}}(?: {_THING}\b|[表列](?![明示出])|字段|文件)")
_IDENTIFIER = re.compile(r"\w+_\w+|.{1,80}\.(?:csv|txt|md|pdf|docx|xlsx|pptx|json|png|db)")
_SEARCHED = re.compile(r"(?:\b(?:search|quer|look|result|match)\w*|搜索|检索).{0,30}\Z")
_FOUND = re.compile(
    r"\** ?(?:[a-z]+ )?(?:papers?|articles?|studies|sources?|results?|documents?|files?|篇)"
)
_MARKERS = re.compile(r"\[\d+(?:, ?\d+)*\]|^ *\d\d?[.)] ", re.M)
_NAME_WORDS = 3
_MOST_CITED = 50
Content = Amount | Date | Quotation

_RUN = ("sql", "code", "tool")
_PAGE_WORDS = ("page", "pages", "p", "pp", "slide", "第")
# Nearly any passage has these, so one that the sentence does not cite proves little.
_EVERYWHERE = frozenset(range(21))
_FOOTNOTE = re.compile(r"\[\d{1,3}\]")
_TOTAL_ROWS = re.compile(r"^Showing \d+ of (?:at least )?([\d,]{1,20}) rows", re.M)
_LETTER = re.compile(r"[^\W\d]")


def check_answer(
    answer: Answer, earlier: Sequence[Answer] = (), given: str = ""
) -> tuple[Check, ...]:
    """The answer's claims in order, each with its source. Their spans never overlap.

    `earlier` is the turns before it, oldest first. What the questions or `given` say is no claim.
    """
    turns = (*earlier, answer)
    claims = find_claims(answer.text, (s.number for turn in turns for s in turn.sources))
    if not claims:
        return ()
    checker = _Checker(turns, given)
    sentences = by_sentence(answer.text, [claim for claim in claims if checker.is_own(claim)])
    return tuple(check for sentence in sentences for check in checker.check(sentence))


class _Checker:
    """The checker of one answer's claims against its conversation's sources."""

    def __init__(self, turns: Sequence[Answer], given: str) -> None:
        self._turns, self._answer, self._text = turns, turns[-1], turns[-1].text
        self._handed = [text for text in (given, *(turn.question for turn in turns)) if text]
        self._evidence = Evidence(turns)
        self._was_handed: dict[Content, bool] = {}

    def is_own(self, claim: Claim) -> bool:
        """Whether the model asserts this, and does not just repeat or name something."""
        content = claim.content
        if isinstance(content, range):
            return True
        if content not in self._was_handed:
            texts = map(_quantities, self._handed) if isinstance(content, Amount) else self._handed
            self._was_handed[content] = any(mentions(text, content) for text in texts)
        if self._was_handed[content]:
            return False
        return not (isinstance(content, Quotation) and self._is_name(claim, content))

    def check(self, sentence: list[Claim]) -> Iterator[Check]:
        """Check a sentence's claims. Its citation fails if all were found only elsewhere."""
        cited = self._cited(sentence)
        said = [(c, c.content) for c in sentence if not isinstance(c.content, range)]
        found = {claim.start: self._trace(claim, content, cited) for claim, content in said}
        misplaced = bool(cited and found) and all(
            source and source not in cited and not _shown(content, cited)
            for (_, content), source in zip(said, found.values(), strict=True)
        )
        for claim in sentence:
            if isinstance(claim.content, range):
                numbered = self._evidence.numbered
                exists = all(number in numbered for number in claim.content)
                source = numbered[claim.content.start] if exists else None
                supported = exists and not misplaced
            else:
                source, supported = found[claim.start], found[claim.start] is not None
            text = self._text[claim.start : claim.end]
            yield Check(
                kind=claim.kind, text=text, supported=supported, source=source, start=claim.start
            )

    def _cited(self, sentence: list[Claim]) -> list[Source]:
        ranges = (claim.content for claim in sentence if isinstance(claim.content, range))
        numbers = dict.fromkeys(number for each in ranges for number in each[:_MOST_CITED])
        return [source for n in numbers if (source := self._evidence.numbered.get(n))]

    def _trace(self, claim: Claim, content: Content, cited: list[Source]) -> Source | None:
        if source := self._evidence.trace(content, cited):
            return source
        # "I found 3 papers" counts the sources themselves.
        if isinstance(content, Amount) and _FOUND.match(self._text, claim.end):
            documents = self._documents
            if documents and content.value == len(documents):
                return next((source for source in cited if source in documents), documents[0])
        return None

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
        return bool(_SEARCHED.search(before)) and any(quotes(q, quotation.words) for q in queries)

    @cached_property
    def _tables(self) -> set[str]:
        queries = "\n".join(s.locator for s in self._evidence.sources if s.kind == "sql")
        return set(re.findall(r"\b(?:from|join)\s+[\"`\[]?(\w+)", queries.lower()))


def _shown(content: Content, cited: list[Source]) -> bool:
    return any(mentions(source.text, content) for source in cited)


@lru_cache(maxsize=256)
def _quantities(text: str) -> str:
    """The text less its dates and list marks, so that May 25 does not excuse "25 papers"."""
    dates = find_dates(text)
    years = " ; ".join(str(date.year) for _, _, date in dates if date.year)
    return f"{_MARKERS.sub(' ', blanked(text, [found[:2] for found in dates]))} ; {years}"


class Evidence:
    """The sources in which claims are looked for: this turn's, then earlier ones, newest first."""

    def __init__(self, turns: Sequence[Answer]) -> None:
        self._turns = turns
        self._echoes = Echoes(turns)
        self._found: dict[Content, Source | None] = {}
        self._verdicts: dict[tuple[Content, int], bool] = {}

    @cached_property
    def sources(self) -> list[Source]:
        return [source for turn in reversed(self._turns) for source in turn.sources]

    @cached_property
    def numbered(self) -> dict[int, Source]:
        return {source.number: source for source in reversed(self.sources) if source.number}

    def trace(self, content: Content, cited: Sequence[Source]) -> Source | None:
        """The source that supports a claim: one that its sentence cites, if one does."""
        for source in cited:
            if self._supports(source, content):
                return source
        if cited and isinstance(content, Amount) and content.value in _EVERYWHERE:
            content = content._replace(needs_word=not content.percent)
        if content not in self._found:
            found = (source for source in self.sources if self._look(source, content))
            self._found[content] = next(found, None)
        return self._found[content]

    def _supports(self, source: Source, content: Content) -> bool:
        key = (content, id(source))
        if key not in self._verdicts:
            self._verdicts[key] = self._look(source, content)
        return self._verdicts[key]

    def _look(self, source: Source, content: Content) -> bool:
        if not isinstance(content, Amount):
            is_in = partial(mentions, content=content)
            found = is_in(source.text) or is_in(_details(source))
            return found and not self._echoes.explain(source, is_in)
        listed = source.locator.endswith(".csv") and " | " not in source.text
        text = source.text if source.kind in _RUN else _without_footnotes(source.text)
        for candidate in matches(content, text, listed=listed):
            if source.kind not in _RUN and not fits(content, candidate, text):
                continue
            if not self._echoes.explain(source, partial(was_typed, candidate), candidate.start):
                return True
        if source.kind == "sql":
            return not content.percent and content.value == self._row_count(source)
        return source.kind not in _RUN and self._in_details(source, content)

    def _in_details(self, source: Source, amount: Amount) -> bool:
        if amount.value == source.page and amount.label in _PAGE_WORDS:
            return True
        if is_year(amount.value) and states(source.locator, amount):
            return True
        is_in = partial(states, amount=amount)
        return is_in(_details(source)) and not self._echoes.explain(source, is_in)

    def _row_count(self, source: Source) -> int | None:
        rows = source.text.count("\n")
        if rows == 1 and not _LETTER.search(source.text.partition("\n")[2]):
            return None  # One row of numerals is a total, and not one thing found.
        return next(self._totals(source), rows)

    def _totals(self, source: Source) -> Iterator[int]:
        """The row counts that the notes of a shortened result give."""
        for observation, total in self._cut_results:
            if source.text in observation:
                yield total

    @cached_property
    def _cut_results(self) -> list[tuple[str, int]]:
        return [
            (step.observation, int("0" + note[1].replace(",", "")))
            for turn in reversed(self._turns)
            for step in turn.steps
            if step.tool == "query_sqlite" and (note := _TOTAL_ROWS.search(step.observation))
        ]


def mentions(text: str, content: Content) -> bool:
    """Whether `text` has exactly this number, date or quotation."""
    if isinstance(content, Quotation):
        return quotes(text, content.words)
    return has_date(text, content) if isinstance(content, Date) else states(text, content)


def _details(source: Source) -> str:
    if source.kind in _RUN:
        return ""
    return "\n".join([source.title, *source.authors, source.venue, str(source.year or "")])


@lru_cache(maxsize=1024)
def _without_footnotes(text: str) -> str:
    return _FOOTNOTE.sub(" ", text)
