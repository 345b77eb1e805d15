"""Looking for one claim in the sources of a conversation."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial

from research_assistant.evidence.claims import Quotation
from research_assistant.evidence.dates import Date, has_date
from research_assistant.evidence.echoes import Echoes
from research_assistant.evidence.numbers import (
    Amount,
    fits,
    is_year,
    matches,
    states,
    was_typed,
)
from research_assistant.evidence.quotations import quotes
from research_assistant.results import Answer, Source

Content = Amount | Date | Quotation

_RUN = ("sql", "code", "tool")
_PAGE_WORDS = ("page", "pages", "p", "pp", "slide", "第")
# Nearly any passage has these, so one that the sentence does not cite proves little.
_EVERYWHERE = frozenset(range(21))
_FOOTNOTE = re.compile(r"\[\d{1,3}\]")
_TOTAL_ROWS = re.compile(r"^Showing \d+ of (?:at least )?([\d,]{1,20}) rows", re.M)
_LETTER = re.compile(r"[^\W\d]")


class Evidence:
    """The sources of a turn, then those of the turns before it, newest first."""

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
        """A result that was cut says how many rows there were."""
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
