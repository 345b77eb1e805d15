"""A page's lines written out as paragraphs and tables, and split words put together again."""

import re
from collections import Counter
from itertools import pairwise
from statistics import median_low

from research_assistant.documents.pdf.characters import HYPHEN, clean
from research_assistant.documents.pdf.lines import Line
from research_assistant.documents.pdf.tables import Grid, TableFinder

_HYPHENS = f"-\u2010\u2011\xad{HYPHEN}"
_CHINESE = re.compile("[\u3001-\u30ff\u4e00-\u9fff，；：（）]{2}")
_FULL_CHINESE_LINE = 15
_SOFT = re.compile(r"(?<=[^\W\d])\xad(?=[^\W\d])")
_BREAK = re.compile(f"{HYPHEN}(\\w*)")
_TOKEN = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_ADDRESS = re.compile(r"://|www\.|@|\b10\.\d{4,}/")
_ALWAYS_FIRST = {"well", "self", "half", "cross", "double", "long", "short", "high", "low"}
_ALWAYS_SECOND = {"based", "dependent", "derived", "induced", "known", "related", "specific"}
_ENDINGS = {"er", "est", "ers", "ly", "ing", "ings", "ed", "ened", "ening", "ness", "age", "ish"}
_PREFIXES = {"anti", "inter", "intra", "macro", "micro", "post", "pre"}


def write_page(lines: list[Line], tables: TableFinder | None = None) -> str:
    """The text of a page, with `HYPHEN` where a word may have been split."""
    drops = [(a.y - b.y) / b.size for a, b in pairwise(lines)]
    leading = median_low([drop for drop in drops if 0.8 < drop < 3] or [1.2])
    parts: list[str] = []
    above: Line | None = None
    for item in (tables or TableFinder()).find(lines):
        if isinstance(item, Line):
            text = item.text
            if above is None:
                parts.append("\n\n")
            else:
                is_new = _is_new_paragraph(above, item, parts[-1], text, leading)
                parts[-1] = _end_line(parts[-1], text, "\n\n" if is_new else "\n")
            parts.append(text)
            above = item
        else:
            parts += ["\n\n", _write_table(item)]
            above = None
    text = clean("".join(parts)).replace("\u2010", "-").replace("\u2011", "-")
    # Some fonts give every hyphen and minus sign the code of the soft hyphen.
    return _SOFT.sub(HYPHEN, text).replace("\xad", "-").strip()


def join_lines(texts: list[str], separator: str = " ") -> str:
    """Join consecutive lines of one paragraph, cell or title."""
    ended = [_end_line(text, following, separator) for text, following in pairwise(texts)]
    return "".join(ended + texts[-1:])


class Vocabulary:
    """A document's own words, which tell a real hyphen from one that only breaks a line."""

    def __init__(self, texts: list[str]) -> None:
        self._counts: Counter[str] = Counter()
        chunks = Counter(" ".join(texts).lower().split())
        for chunk, count in chunks.items():
            if chunk.isalpha():
                self._counts[chunk] += count
            elif HYPHEN not in chunk:
                for token in _TOKEN.findall(chunk):
                    parts = token.split("-")
                    for word in (*parts, *map("-".join, pairwise(parts))):
                        self._counts[word] += count

    def mend(self, text: str) -> str:
        """The text, with each `HYPHEN` removed or made a real hyphen."""

        def replace(match: re.Match[str]) -> str:
            before = re.split(r"\s", text[max(match.start() - 80, 0) : match.start()])[-1]
            return self._choose_hyphen(before, match[1]) + match[1]

        return _BREAK.sub(replace, text)

    def _choose_hyphen(self, before: str, right: str) -> str:
        left = re.split(r"[\W_]", before)[-1]
        if not (left[-1:].isalpha() and right[:1].isalpha()) or _ADDRESS.search(before):
            return "-"
        first, second, counts = left.lower(), right.lower(), self._counts
        whole, hyphenated = counts[first + second], counts[f"{first}-{second}"]
        if whole or hyphenated:
            return "-" if hyphenated > whole else ""
        if second in ("and", "or", "to") and (first in _PREFIXES or first in _ALWAYS_FIRST):
            return "- "
        case_changes = left[-1].isupper() != right[0].isupper()
        if len(left) == 1 or case_changes or re.search(r"\d", left + right):
            return "-"
        if second in _ENDINGS:
            return ""
        if first in _ALWAYS_FIRST or (second in _ALWAYS_SECOND and len(first) > 3):
            return "-"
        is_chain = before.endswith(f"-{left}") and first in ("of", "the", "to", "by", "in", "and")
        both_words = counts[first] and counts[second] and len(first) > 3 and len(second) > 2
        return "-" if is_chain or (both_words and first not in _PREFIXES) else ""


def _is_new_paragraph(above: Line, line: Line, ending: str, text: str, leading: float) -> bool:
    if text[:1].islower() and not ending.endswith("."):
        return False
    drop = (above.y - line.y) / line.size
    if not 0 < drop < 1.3 * leading or not 0.9 < line.size / above.size < 1.1:
        return True
    return ending.endswith((".", "。")) and 0.7 < (line.left - above.left) / line.size < 4


def _end_line(text: str, following: str, separator: str) -> str:
    """Add to a line the separator, or hyphen mark, that joins it to the next."""
    if separator != "\n\n" and len(text) > 1 and following:
        if text[-1] in _HYPHENS and not text[-2].isspace() and following[0].isalnum():
            return text[:-1] + HYPHEN
        if text[-1] == "–" and text[-2].isdigit() and following[0].isdigit():
            return text
        is_full = separator == " " or len(text) >= _FULL_CHINESE_LINE
        if is_full and _CHINESE.match(text[-1] + following[0]):
            return text
    return text + separator


def _write_table(grid: Grid) -> str:
    rows = ([join_lines([line.text for line in cell]) for cell in row] for row in grid)
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows
    )
