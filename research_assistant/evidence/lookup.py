"""Looking for one claim in a conversation's sources."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import NamedTuple

from research_assistant.evidence.dates import Date, has_date
from research_assistant.evidence.echoes import REASONS, Echoes
from research_assistant.evidence.links import Link, has_link, is_link_to
from research_assistant.evidence.mentions import Passage, read_passage
from research_assistant.evidence.numbers import (
    Amount,
    find_matches,
    has_amount,
    has_same_context,
    has_unit,
    is_conversion,
    is_typed_in,
    is_year,
)
from research_assistant.evidence.quotations import Quotation, has_quotation
from research_assistant.evidence.sense import Wording, check_figure, check_quotation
from research_assistant.evidence.statistical_notation import find_p_values, is_within
from research_assistant.results import SUPPORTING, Answer, Source, Verdict

Content = Amount | Date | Quotation | Link

_COMPUTED_KINDS = ("sql", "code", "tool")
_PAGE_WORDS = ("page", "pages", "p", "pp", "slide", "第")
# Nearly any passage has these numbers, so finding one in a source that is not cited proves little.
_SMALL_NUMBERS = frozenset(range(21))
_REFERENCES = re.compile(
    r"\[\d{1,3}\]|(?<![\d%=:] )(?<![\d%=])(?<!CI )(?<!range )\[\d{1,3}(?:\s?[,;–-]\s?\d{1,3})+\]"
    r"|(?<=[^\d\s])\^\(?\d{1,3}(?:[,–-]\d{1,3})+"
)
_MAX_MATCHES = 200
_TOTAL_ROWS = re.compile(
    r"^(?:Showing \d+ of (?:at least )?|The DataFrame has )([\d,]{1,20}) rows", re.M
)
_LETTER = re.compile(r"[^\W\d]")


class Finding(NamedTuple):
    """A claim's verdict and source. A claim that is only in an uncited source has that one."""

    verdict: Verdict
    source: Source | None
    reason: str = ""

    @property
    def supported(self) -> bool:
        return self.verdict in SUPPORTING


class Evidence:
    """The sources in which claims are looked for: this turn's, then earlier ones, newest first."""

    def __init__(self, turns: Sequence[Answer], prompts: Sequence[str] = ()) -> None:
        self._turns = turns
        self._echoes = Echoes(turns, prompts)
        self._made_up: dict[Content, Finding] = {}
        self._places: dict[tuple[Content, int], tuple[Verdict | None, list[int]]] = {}

    @cached_property
    def sources(self) -> list[Source]:
        return [source for turn in reversed(self._turns) for source in turn.sources]

    @cached_property
    def numbered(self) -> dict[int, Source]:
        return {source.number: source for source in reversed(self.sources) if source.number}

    def trace(self, content: Content, cited: Sequence[Source], wording: Wording) -> Finding:
        """Find a claim's source. If its sentence cites any, it must be in a document cited."""
        doubted = []
        for finding in self._search(content, cited, wording):
            if finding.supported:
                return finding
            doubted.append(finding)
        missing = self._made_up.get(content, Finding("not_found", None))
        return min(doubted, key=_rank_failure, default=missing)

    def _search(
        self, content: Content, cited: Sequence[Source], wording: Wording
    ) -> Iterator[Finding]:
        yield from filter(None, (self._check(source, content, wording) for source in cited))
        if cited and isinstance(content, Amount) and content.value in _SMALL_NUMBERS:
            content = content._replace(needs_word=not content.percent)
        documents = {source.locator for source in cited}
        for source in sorted(self.sources, key=lambda source: source.locator not in documents):
            if source not in cited and (finding := self._check(source, content, wording)):
                allowed = not cited or source.locator in documents or isinstance(content, Link)
                is_row_count = isinstance(content, Amount) and self._is_row_count(source, content)
                yield finding if allowed or is_row_count else Finding("not_found", source)

    def trace_to_picture(self, content: Content, cited: Sequence[Source]) -> Finding | None:
        """Find the picture in which the model may have read a claim that no text has.

        An earlier turn's picture is no longer shown, so it supports only what was read in it then.
        """
        is_in = partial(has_content, content=content)
        checks = (check for turn in self._turns[:-1] for check in turn.checks)
        earlier = [c.source for c in checks if c.verdict == "seen" and c.source and is_in(c.text)]
        pictures = find_pictures([*earlier, *self._turns[-1].sources], cited)
        picture = next((s for s in pictures if not self._echoes.is_drawn(s, is_in)), None)
        return Finding("seen", picture) if picture and not isinstance(content, Link) else None

    def _check(self, source: Source, content: Content, wording: Wording) -> Finding | None:
        key = content, id(source)
        if key not in self._places:
            self._places[key] = self._find(source, content)
        verdict, places = self._places[key]
        if not verdict:
            return None
        doubt = None
        if places:
            doubt = check_figure(wording, read_source(source), places)
        elif isinstance(content, Quotation):
            doubt = check_quotation(wording, read_source(source), content.words)
        return Finding(doubt.verdict, source, doubt.reason) if doubt else Finding(verdict, source)

    def _find(self, source: Source, content: Content) -> tuple[Verdict | None, list[int]]:
        """Return the source's verdict and, for a number, its offsets in the text."""
        is_computed = source.kind in _COMPUTED_KINDS
        if not isinstance(content, Amount):
            is_in = partial(has_content, content=content)
            if isinstance(content, Link) and not is_computed and is_link_to(source, content):
                return "found", []
            found = is_in(source.text) or is_in(_join_metadata(source))
            return "found" if found and not self._echoes.is_echo(source, is_in) else None, []
        text = _get_searchable_text(source)
        if content.bound and (known := find_p_values(text, is_computed)):
            within = [at for at, value, sign in known if is_within(value, sign, content)]
            within = [at for at in within if self._has_real_inputs(source, content, at)]
            return "found" if within else None, within
        listed = source.locator.endswith(".csv") and " | " not in text
        places = [
            candidate.start
            for candidate in islice(find_matches(content, text, listed=listed), _MAX_MATCHES)
            if (is_computed or has_same_context(content, candidate, text))
            and has_unit(content, candidate, text)
            if not self._echoes.is_echo(source, partial(is_typed_in, candidate), candidate.start)
            and self._has_real_inputs(source, content, candidate.start)
        ]
        in_metadata = not is_computed and self._is_in_metadata(source, content)
        if in_metadata or self._is_row_count(source, content):
            return "found", []
        if places:
            return "found", places
        return "derived" if not is_computed and is_conversion(content, text) else None, []

    def _has_real_inputs(self, source: Source, amount: Amount, at: int) -> bool:
        """Whether the figure at that offset rests on known numbers. If not, the cause is kept."""
        if (verdict := self._echoes.check_inputs(source, at)) != "found":
            self._made_up.setdefault(amount, Finding(verdict, None, REASONS[verdict]))
        return verdict == "found"

    def _is_row_count(self, source: Source, amount: Amount) -> bool:
        """Whether the amount is the number of rows that a query returned."""
        if source.kind != "sql" or amount.percent:
            return False
        rows = source.text.count("\n")
        if rows == 1 and not _LETTER.search(source.text.partition("\n")[2]):
            return False  # A single row of numbers is an aggregate, so it does not support "1".
        totals = (total for observation, total in self._row_totals if source.text in observation)
        return amount.value == next(totals, rows)

    def _is_in_metadata(self, source: Source, amount: Amount) -> bool:
        if amount.value == source.page and amount.label in _PAGE_WORDS:
            return True
        if is_year(amount.value) and has_amount(source.locator, amount):
            return True
        is_in = partial(has_amount, amount=amount)
        return is_in(_join_metadata(source)) and not self._echoes.is_echo(source, is_in)

    @cached_property
    def _row_totals(self) -> list[tuple[str, int]]:
        """Each truncated query result, with the full row count that its note gives."""
        return [
            (step.observation, int("0" + note[1].replace(",", "")))
            for turn in reversed(self._turns)
            for step in turn.steps
            if step.tool == "query_sqlite" and (note := _TOTAL_ROWS.search(step.observation))
        ]


def read_source(source: Source) -> Passage:
    """The source's text, ready to be set against a sentence."""
    return read_passage(_get_searchable_text(source), source.kind in _COMPUTED_KINDS, source.title)


def _rank_failure(finding: Finding) -> int:
    return ("not_checked", "contradicted", "not_found").index(finding.verdict)


def find_pictures(sources: Sequence[Source], cited: Sequence[Source]) -> list[Source]:
    """The pictures that a sentence may rest on, latest first: of the pages it cites, or any."""
    places = {(source.locator, source.page) for source in cited}
    pictures = (source for source in reversed(sources) if source.picture)
    return [s for s in pictures if not cited or (s.locator, s.page) in places]


def has_content(text: str, content: Content) -> bool:
    """Whether `text` has exactly this number, date, link or quotation."""
    if isinstance(content, Link):
        return has_link(text, content)
    if isinstance(content, Quotation):
        return has_quotation(text, content.words)
    return has_date(text, content) if isinstance(content, Date) else has_amount(text, content)


def _join_metadata(source: Source) -> str:
    if source.kind in _COMPUTED_KINDS:
        return ""
    return "\n".join([source.title, *source.authors, source.venue, str(source.year or "")])


def _get_searchable_text(source: Source) -> str:
    return source.text if source.kind in _COMPUTED_KINDS else _mask_references(source.text)


@lru_cache(maxsize=1024)
def _mask_references(text: str) -> str:
    """Blank out a passage's own citations. "7 [5–13]" is a median and its range, so it stays."""
    return _REFERENCES.sub(lambda found: " " * len(found[0]), text)
