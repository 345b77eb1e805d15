"""Finding a quotation in a text, apart from case, spacing and punctuation."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from research_assistant.evidence.assertions import BLANK

Words = tuple[str, ...]
"""The parts of a quotation between its gaps, without case, spaces or punctuation."""

BLOCK_MARKS = re.compile(r"^[ >]++", re.M)
_GAP = re.compile(rf"…|\. ?\. ?\.|(?<!\w)\[[^\[\]]{{1,40}}\](?!\w)|{BLANK}{{4,}}")
_NOISE = re.compile(r"\[\d{1,3}\]|(?<=\])\([^()\s]*+\)|\\[nt]")
_JOINED = re.compile(r"(?<=[a-z])-\r?\n\s*+(?=[a-z])|\xad|(?<=n)['’](?=t\b)|(?<=\d),(?=\d{3}\b)")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"((?:(?<![\w%)])-|[<>≤≥] ?)?\d++(?:\.\d++)*+)|([{_UNSPACED}%]|[^\W\d_{_UNSPACED}]++)"
)
_MOST_PLACES = 20


@dataclass(frozen=True)
class Quotation:
    """The words that an answer quotes."""

    words: Words


def split_quotation(quotation: str) -> Words:
    """Split a quotation into the parts to look for, at ellipses and [an editor's words]."""
    parts = _GAP.split(BLOCK_MARKS.sub(" ", quotation))
    return tuple(filter(None, (_index_tokens(part)[0] for part in parts)))


def has_quotation(text: str, words: Words) -> bool:
    """Whether `text` has the parts in order, each from the start of a word to the end of one."""
    return not words or bool(locate_quotation(text, words))


@lru_cache(maxsize=1024)
def locate_quotation(text: str, words: Words) -> list[list[tuple[int, int]]]:
    """Each place where the text has the quotation, as its parts' spans. Short gaps come first."""
    letters, starts, ends = _index_tokens(text)

    def find(part: str, at: int) -> int:
        while (at := letters.find(part, at)) >= 0 and not (at in starts and at + len(part) in ends):
            at += 1
        return at

    places: list[list[tuple[int, int]]] = []
    first = -1
    while words and len(places) < _MOST_PLACES and (first := find(words[0], first + 1)) >= 0:
        spans, at = [], first
        for part in words:
            if (at := find(part, at)) < 0:
                return sorted(places, key=lambda spans: spans[-1][1] - spans[0][0])
            spans.append((starts[at], ends[at + len(part)]))
            at += len(part)
        places.append(spans)
    return sorted(places, key=lambda spans: spans[-1][1] - spans[0][0])


@lru_cache(maxsize=256)
def _index_tokens(text: str) -> tuple[str, dict[int, int], dict[int, int]]:
    """The text's tokens joined, with maps from their starts and ends to offsets in the text."""
    pieces = list(map(_fold, text))
    for pattern, instead in ((_NOISE, " "), (_JOINED, "")):
        for found in pattern.finditer(text):
            pieces[found.start() : found.end()] = [instead] * len(found[0])
    offsets = list(accumulate(map(len, pieces)))
    tokens, starts, ends, length = [], {}, {}, 0
    for found in _TOKEN.finditer("".join(pieces)):
        # A "#" goes around each number, or "1 2" would match "12" once the tokens are joined.
        tokens.append(found[2] or f"#{found[1].replace(' ', '')}#")
        starts[length] = bisect_right(offsets, found.start())
        length += len(tokens[-1])
        ends[length] = bisect_right(offsets, found.end() - 1) + 1
    return "".join(tokens), starts, ends


@lru_cache(maxsize=8192)
def _fold(character: str) -> str:
    return unicodedata.normalize("NFKD", character).casefold().replace("−", "-")
