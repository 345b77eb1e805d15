"""Looking for one claim in a conversation's sources."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import NamedTuple

from research_assistant.evidence.claims import Quotation, quotes
from research_assistant.evidence.dates import Date, has_date
from research_assistant.evidence.echoes import Echoes
from research_assistant.evidence.links import Link, has_link, is_of
from research_assistant.evidence.numbers import (
    Amount,
    fits,
    has_unit,
    is_conversion,
    is_year,
    matches,
    states,
    was_typed,
)
from research_assistant.evidence.statistical_notation import is_within, p_values
from research_assistant.evidence.table_cells import is_misplaced
from research_assistant.results import Answer, Source, Verdict

Content = Amount | Date | Quotation | Link

_RUN = ("sql", "code", "tool")
_PAGE_WORDS = ("page", "pages", "p", "pp", "slide", "第")
# Nearly any passage has these, so one that the sentence does not cite proves little.
_EVERYWHERE = frozenset(range(21))
_REFERENCES = re.compile(
    r"\[\d{1,3}\]|(?<![\d%=:] )(?<![\d%=])(?<!CI )(?<!range )\[\d{1,3}(?:\s?[,;–-]\s?\d{1,3})+\]"
    r"|(?<=[^\d\s])\^\(?\d{1,3}(?:[,–-]\d{1,3})+"
)
_MOST_PLACES = 200
_TOTAL_ROWS = re.compile(
    r"^(?:Showing \d+ of (?:at least )?|The DataFrame has )([\d,]{1,20}) rows", re.M
)
_LETTER = re.compile(r"[^\W\d]")


class Wording(NamedTuple):
    """The words around a claim, which may name a table's row and column."""

    clause: str
    sentence: str
    amounts: tuple[Amount, ...]
    """All the figures of the clause."""


class Finding(NamedTuple):
    """A claim's verdict. One that is not supported has a source if it is in one not cited."""

    verdict: Verdict
    source: Source | None

    @property
    def supported(self) -> bool:
        return self.verdict in ("found", "derived")


class Evidence:
    """The sources in which claims are looked for: this turn's, then earlier ones, newest first."""

    def __init__(self, turns: Sequence[Answer]) -> None:
        self._turns = turns
        self._echoes = Echoes(turns)
        self._places: dict[tuple[Content, int], tuple[Verdict | None, list[int]]] = {}

    @cached_property
    def sources(self) -> list[Source]:
        return [source for turn in reversed(self._turns) for source in turn.sources]

    @cached_property
    def numbered(self) -> dict[int, Source]:
        return {source.number: source for source in reversed(self.sources) if source.number}

    def trace(self, content: Content, cited: Sequence[Source], wording: Wording) -> Finding:
        """Where a claim is found. In a sentence that cites, it must be in a document cited."""
        for source in cited:
            if verdict := self._look(source, content, wording):
                return Finding(verdict, source)
        if cited and isinstance(content, Amount) and content.value in _EVERYWHERE:
            content = content._replace(needs_word=not content.percent)
        documents = {source.locator for source in cited}
        for source in sorted(self.sources, key=lambda source: source.locator not in documents):
            if verdict := self._look(source, content, wording):
                allowed = not cited or source.locator in documents or isinstance(content, Link)
                counts_rows = isinstance(content, Amount) and self._counts_rows(source, content)
                return Finding(verdict if allowed or counts_rows else "not_found", source)
        return Finding("not_found", None)

    def _look(self, source: Source, content: Content, wording: Wording) -> Verdict | None:
        key = content, id(source)
        if key not in self._places:
            self._places[key] = self._find(source, content)
        verdict, places = self._places[key]
        if not places:
            return verdict
        text = _evidence_in(source)
        said = [c.start for amount in wording.amounts for c in matches(amount, text, listed=True)]
        placed = (
            not is_misplaced(text, at, wording.clause, wording.sentence, said) for at in places
        )
        return verdict if any(placed) else None

    def _find(self, source: Source, content: Content) -> tuple[Verdict | None, list[int]]:
        """Whether the source has it and, for a number, where. That may still be the wrong cell."""
        is_run = source.kind in _RUN
        if not isinstance(content, Amount):
            is_in = partial(mentions, content=content)
            if isinstance(content, Link) and not is_run and is_of(source, content):
                return "found", []
            found = is_in(source.text) or is_in(_details(source))
            return "found" if found and not self._echoes.explain(source, is_in) else None, []
        text = _evidence_in(source)
        if content.bound and (known := p_values(text, is_run)):
            within = [at for at, value, sign in known if is_within(value, sign, content)]
            return "found" if within else None, within
        listed = source.locator.endswith(".csv") and " | " not in text
        places = [
            candidate.start
            for candidate in islice(matches(content, text, listed=listed), _MOST_PLACES)
            if (is_run or fits(content, candidate, text)) and has_unit(content, candidate, text)
            if not self._echoes.explain(source, partial(was_typed, candidate), candidate.start)
        ]
        if self._counts_rows(source, content) or (not is_run and self._in_details(source, content)):
            return "found", []
        if places:
            return "found", places
        return "derived" if not is_run and is_conversion(content, text) else None, []

    def _counts_rows(self, source: Source, amount: Amount) -> bool:
        return (
            source.kind == "sql" and not amount.percent and amount.value == self._row_count(source)
        )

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
    """Whether `text` has exactly this number, date, link or quotation."""
    if isinstance(content, Link):
        return has_link(text, content)
    if isinstance(content, Quotation):
        return quotes(text, content.words)
    return has_date(text, content) if isinstance(content, Date) else states(text, content)


def _details(source: Source) -> str:
    if source.kind in _RUN:
        return ""
    return "\n".join([source.title, *source.authors, source.venue, str(source.year or "")])


def _evidence_in(source: Source) -> str:
    return source.text if source.kind in _RUN else _without_references(source.text)


@lru_cache(maxsize=1024)
def _without_references(text: str) -> str:
    """A passage less the numbers by which it cites. "7 [5–13]" is a median with its range."""
    return _REFERENCES.sub(lambda found: " " * len(found[0]), text)
