"""The numbering of a conversation's sources. It spans turns, so [3] always means one source."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from research_assistant.evidence.checks import check_answer
from research_assistant.results import Answer, Source


class Ledger:
    """A conversation's recent answers, kept to number new sources and to check claims."""

    def __init__(self, most_turns: int = 0) -> None:
        self._turns: deque[Answer] = deque(maxlen=most_turns)
        self._last_number = 0

    def add(self, answer: Answer) -> None:
        self._turns.append(answer)
        self._last_number = max([self._last_number, *(s.number for s in answer.sources)])

    @property
    def latest_sources(self) -> tuple[Source, ...]:
        """The sources of the last turn that had any."""
        return next((turn.sources for turn in reversed(self._turns) if turn.sources), ())

    def clear(self) -> None:
        self._turns.clear()
        self._last_number = 0

    def number_source(self, source: Source, this_turn: Sequence[Source]) -> Source:
        """Give the source its number. One that a turn finds twice keeps its first number."""
        same = (each for each in this_turn if replace(source, number=each.number) == each)
        return next(same, None) or replace(source, number=self._last_number + len(this_turn) + 1)

    def number_together(self, sources: Sequence[Source]) -> list[Source]:
        """Number a report's sources. One that an earlier turn had keeps its number."""
        known = {replace(s, number=0): s for turn in self._turns for s in turn.sources}
        numbers = count(self._last_number + 1)
        return [
            known.get(replace(each, number=0)) or replace(each, number=next(numbers))
            for each in sources
        ]

    def check(self, answer: Answer, context: str) -> Answer:
        """Add the answer's checks, and the earlier turns' sources that they rely on."""
        checks = check_answer(answer, self._turns, context)
        found = (*answer.sources, *(check.source for check in checks if check.source))
        sources = {source.number: source for source in found}
        return replace(answer, checks=checks, sources=tuple(sources[n] for n in sorted(sources)))
