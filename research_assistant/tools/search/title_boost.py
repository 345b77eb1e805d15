"""Moving up the documents that a query names, and one that the best results name.

An answer often lies one step on, in a document that shares few words with the question.
"""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from research_assistant.results import Source
from research_assistant.tools.search.words import indexable

CANDIDATES = 40
"""How far down a ranking a named document is looked for."""

_MOST_NAMED = 2
_QUALIFIER = re.compile(r"[(（][^()（）]*[)）]$")


def follow_names(ranking: Sequence[Source], query: str) -> list[Source]:
    """The same documents. The best match by words stays among the first three."""
    leads = list(dict.fromkeys([*_named(ranking, query)[:_MOST_NAMED], *ranking[:1]]))
    linked = _named([*leads, *ranking], " ".join(lead.text for lead in leads), leads)
    return list(dict.fromkeys([*leads, *linked[:1], *ranking]))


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
    """With a space at each end, so that only whole words are found in it."""
    words = re.findall(r"\w+", indexable(text).casefold())
    return f" {' '.join(words)} "
