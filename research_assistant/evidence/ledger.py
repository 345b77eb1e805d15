"""The numbering of a conversation's sources. It runs on, so [3] always means one source."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from research_assistant.evidence.checks import check_answer
from research_assistant.results import Answer, Source


class Ledger:
    """A conversation's recent answers, by which new sources are numbered and claims checked."""

    def __init__(self, most_turns: int = 0) -> None:
        self._turns: deque[Answer] = deque(maxlen=most_turns)
        self._last_number = 0

    def add(self, answer: Answer) -> None:
        self._turns.append(answer)
        self._last_number = max([self._last_number, *(s.number for s in answer.sources)])

    @property
    def latest_sources(self) -> tuple[Source, ...]:
        """Those of the last turn that had any."""
        return next((turn.sources for turn in reversed(self._turns) if turn.sources), ())

    def clear(self) -> None:
        self._turns.clear()
        self._last_number = 0

    def number_source(self, source: Source, this_turn: Sequence[Source]) -> Source:
        """The source with its number. One that a turn finds twice keeps its first."""
        same = (each for each in this_turn if replace(source, number=each.number) == each)
        return next(same, None) or replace(source, number=self._last_number + len(this_turn) + 1)

    def check(self, answer: Answer, given: str) -> Answer:
        """The answer with its checks, and with the earlier turns' sources that they rest on."""
        checks = check_answer(answer, self._turns, given)
        found = (*answer.sources, *(check.source for check in checks if check.source))
        sources = {source.number: source for source in found}
        return replace(
            answer, checks=checks, sources=tuple(map(sources.__getitem__, sorted(sources)))
        )
