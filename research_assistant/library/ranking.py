"""The order of a search's passages, by words and meaning together."""

from collections.abc import Iterator, Mapping
from itertools import islice

_FUSED = 200


def fuse(by_words: Iterator[tuple[int, float]], by_meaning: Mapping[int, float]) -> Iterator[int]:
    """Passage ids by the sum of two scores, each of which is 1 for its own best passage."""
    scores = dict(by_meaning)
    if scores:
        best = list(islice(by_words, _FUSED))
        for passage, score in best:
            scores[passage] = scores.get(passage, 0) + score / best[0][1]
        yield from sorted(scores, key=lambda passage: (-scores[passage], passage))
    yield from (passage for passage, _ in by_words if passage not in scores)
