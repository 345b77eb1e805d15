"""The order of a search's results: by words and meaning together, and then by name."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import PurePosixPath

from research_assistant.library.words import MAX_QUERY_CHARS, indexable, key_words, within
from research_assistant.results import Source

CANDIDATES = 40
"""How far down a ranking a named document is looked for."""

_FUSED = 200
_MOST_MOVED_UP = 2
_NAME = re.compile(r"(?<=[\w,] )[A-Z][^\W\d]+")
_QUALIFIER = re.compile(r"[(（][^()（）]*[)）]$")


def fuse(by_words: Iterator[tuple[int, float]], by_meaning: Mapping[int, float]) -> Iterator[int]:
    """Passage ids by the sum of two scores, each of which is 1 for its own best passage."""
    scores = dict(by_meaning)
    if scores:
        best = list(islice(by_words, _FUSED))
        for passage, score in best:
            scores[passage] = scores.get(passage, 0) + score / best[0][1]
        yield from sorted(scores, key=lambda passage: (-scores[passage], passage))
    yield from (passage for passage, _ in by_words if passage not in scores)


def follow_names(ranking: Sequence[Source], query: str) -> list[Source]:
    """The ranking with documents moved up that the query or the best results name by title.

    An answer often lies one step on, in a document that shares few words with the question.
    The best match by words stays among the first three.
    """
    leads = _leads(ranking, query)
    linked = _named([*leads, *ranking], " ".join(lead.text for lead in leads), leads)
    return list(dict.fromkeys([*leads, *linked[:1], *ranking]))


def second_hop(
    ranking: Sequence[Source], query: str, search: Callable[[str], Sequence[Source]]
) -> list[Source]:
    """The ranking with the results of a second search after its best ones.

    That search is for the names in the best results, and for the query's words that they lack.
    """
    leads = _leads(ranking, query)
    text = " ".join(lead.text for lead in leads)
    seen = _words(text)
    lacking = [word for word in key_words(query) if _words(word) not in seen]
    if not (lacking and (names := _NAME.findall(text))):
        return list(ranking)
    further = search(within(MAX_QUERY_CHARS, [*lacking, *dict.fromkeys(names)]))
    known = {lead.locator for lead in leads}
    further = [source for source in further if source.locator not in known]
    linked = [_named([*leads, *found], text, leads)[:1] for found in (ranking, further)]
    best = list(dict.fromkeys([*linked[0], *linked[1], *further[:1]]))[:_MOST_MOVED_UP]
    return list(dict.fromkeys([*leads, *best, *ranking]))


def _leads(ranking: Sequence[Source], query: str) -> list[Source]:
    return list(dict.fromkeys([*_named(ranking, query)[:_MOST_MOVED_UP], *ranking[:1]]))


def _named(ranking: Sequence[Source], text: str, known: Sequence[Source] = ()) -> list[Source]:
    """The first document of each name. "Harbour survey" does not name "Survey" too."""
    words = _words(text)
    found: dict[str, Source] = {}
    for source in ranking:
        for name in _names(source):
            if name in words or source in known:
                found.setdefault(name, source)
    whole = (found[name] for name in found if sum(name in other for other in found) == 1)
    return [source for source in dict.fromkeys(whole) if source not in known]


def _names(source: Source) -> list[str]:
    names = [_QUALIFIER.sub("", source.title), PurePosixPath(source.locator).name]
    return [words for words in map(_words, names) if words.strip()]


def _words(text: str) -> str:
    """A text's words, with a space at each end so that only whole words are found in them."""
    words = re.findall(r"\w+", indexable(text).casefold())
    return f" {' '.join(words)} "
