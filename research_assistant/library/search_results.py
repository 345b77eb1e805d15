"""The results of a search, and their order by words and meaning together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from research_assistant.results import Source

_FUSED = 200


@dataclass(frozen=True)
class Findings:
    """The passages that a search found, and what it could not look at."""

    sources: tuple[Source, ...] = ()
    """Best first."""
    gaps: tuple[str, ...] = ()
    """Notes on what was not searched, so that it is not mistaken for having no results."""
    partial: bool = False
    """Whether a back end failed or did not finish, so that the same search may yet find more."""


def fuse(by_words: Iterator[tuple[int, float]], by_meaning: Mapping[int, float]) -> Iterator[int]:
    """Passage ids by the sum of two scores, each of which is 1 for its own best passage."""
    scores = dict(by_meaning)
    if scores:
        best = list(islice(by_words, _FUSED))
        for passage, score in best:
            scores[passage] = scores.get(passage, 0) + score / best[0][1]
        yield from sorted(scores, key=lambda passage: (-scores[passage], passage))
    yield from (passage for passage, _ in by_words if passage not in scores)
