"""Snippets: a document's sentences and table rows that have figures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby

from research_assistant.documents import Document
from research_assistant.evidence.mentions import Mention, Passage, read_passage
from research_assistant.evidence.table_cells import Cell, find_cell
from research_assistant.evidence.vocabulary import (
    DENIAL,
    EFFECT,
    ENROLLED,
    PEOPLE,
    WHOLE,
)
from research_assistant.evidence.words import find_terms
from research_assistant.library.passages import split_passages

_MARKUP = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)|</?[a-z]+\b[^<>]*>|\*+|#+ |:{3,}|\^\w\^")
_BEFORE_SIZE = re.compile(
    r"(?:\b[nN]\W{0,4}=|\d ?/|(?:Of|(?:[\d)]|out|(?i:one|two|three|four|five|six|seven|eight|nine"
    r"|ten|eleven|twelve|teen|ty)) of)(?: the)?) ?\Z"
)
_ENROLMENT = re.compile(
    r"randomi[sz]|assign|allocat|enrol|recruit|receiv|analy[sz]ed|divided|随机|纳入|入组|分为", re.I
)
_COUNT = re.compile(
    r"[\w,-]+\W{0,2}(?:\([\d.·, ]+%?\)|/ ?\d|(?:out )?of (?:the )?\d|[例名人]"
    r"|(?:\w+ )?(?:patients|participants|subjects|women|men|children|infants|cases|in the)\b)"
)
_ONE = re.compile(r"\b[Oo]ne (?!of\b|or\b)")
_OUT_OF = re.compile(
    r"^[\w,-]+(?: \w+)?(?: ?\([^()]*\))? ?(?:/|(?:out )?of(?: the)?) ?(\d+(?:,\d{3})*)"
)
_N_EQUALS = re.compile(r"\b[nN]\W{0,4}= ?(\d+(?:,\d{3})*)")
_SHARE = re.compile(r"[\w,-]+(?: \w+){0,2}[ |]*[(\[](\d+(?:\.\d+)?) ?%?[)\]]")
_OF_SOME = re.compile(r"[\w,-]+ ?(?:/ ?\d|(?:out )?of (?:the )?\d|\([\d.]+ ?%)")
_POINTER = re.compile(r"(?:\[|(?i:tables?|fig(?:ure)?s?\.?|[表图]) ?)\Z")
_LONGEST_CAPTION = 160
_LONGEST_SNIPPET = 900


@dataclass(frozen=True, eq=False)
class Snippet:
    """A sentence or a table's row."""

    quote: str
    """The document's own words."""
    text: str
    """What the model is shown. A row has each cell under its column's name."""
    figures: tuple[Mention, ...]
    sizes: tuple[Mention, ...]
    """Those of its figures that say how large a group is."""
    context: str
    """A row's caption, or the sentence before."""
    page: int
    start: int
    table: int = 0
    implied: tuple[str, ...] = ()
    """The counts that it may give by a word that is often no number: "none", "one"."""
    cells: tuple[Cell, ...] = ()

    def fits_size(self, count: Mention, size: str) -> bool | None:
        """Whether a count is out of so many, by an "of 40", a heading's "n = 40" or a "30%"."""
        after = self.quote[count.start - self.start :]
        cell = next((c for c in self.cells if c.start <= count.start < c.end), None)
        headings = " ".join([cell.column, *cell.rows]) if cell else ""
        if given := [*_N_EQUALS.findall(headings), *_OUT_OF.findall(after)]:
            return bool(given[-1].replace(",", "") == size)
        if (share := _SHARE.match(after)) and int(size) and int(count.token.key):
            digits = len(share[1].partition(".")[2])
            return (
                abs(int(count.token.key) * 100 / int(size) - float(share[1])) <= 0.51 / 10**digits
            )
        return None

    def read_value(self, figure: Mention) -> str:
        at = figure.start - self.start
        return "-" * (self.quote[at : at + 1] in ("-", "−")) + figure.token.key

    @cached_property
    def counts(self) -> frozenset[Mention]:
        """Those of its figures that are written as counts are: "12 (30%)", "12/40", "12 men"."""
        after = ((f, self.quote[f.start - self.start :][:40]) for f in self.figures)
        return frozenset(f for f, text in after if _COUNT.match(text) and f not in self.sizes)

    @cached_property
    def enrolled(self) -> frozenset[Mention]:
        """Those of its sizes that are no denominator and no "n = 40"."""
        before = ((f, self.quote[: f.start - self.start][-16:]) for f in self.sizes)
        return frozenset(f for f, text in before if not (self.table or _BEFORE_SIZE.search(text)))

    def is_in_table_of(self, other: "Snippet") -> bool:
        return bool(self.table) and (self.page, self.table) == (other.page, other.table)


@lru_cache(maxsize=4)
def list_snippets(document: Document) -> list[Snippet]:
    references = [p.text for p in split_passages(document) if p.is_references]
    passages = (read_passage(page.text) for page in document.pages)
    found = (each for number, page in enumerate(passages) for each in _split_page(page, number))
    return [each for each in found if not any(each.quote in text for text in references)]


def write_snippets(snippets: Sequence[Snippet]) -> str:
    """A line for each, with a table's caption above its rows."""
    lines = []
    ordered = sorted(snippets, key=_get_place)
    for caption, group in groupby(ordered, key=lambda each: each.context * bool(each.table)):
        lines += [f"[Table: {caption}]"] * bool(caption) + [f"- {each.text}" for each in group]
    return "\n".join(lines)


def _get_place(snippet: Snippet) -> tuple[int, int]:
    return snippet.page, snippet.start


def _split_page(passage: Passage, page: int) -> Iterator[Snippet]:
    text, captions = passage.text, {}
    rows = [figure for figure in passage.figures if figure.in_table]
    for start, group in groupby(rows, lambda figure: text.rfind("\n", 0, figure.start) + 1):
        figures, quote = tuple(group), text[start : start + 4000].partition("\n")[0]
        cells = list(filter(None, dict.fromkeys(find_cell(text, f.start) for f in figures)))
        table = cells[0].table
        if table not in captions:
            captions[table] = _find_caption(text[max(0, start - 20_000) : start])
        label = find_terms(" ".join(cells[0].rows[-1:]))
        is_count = bool(label & {PEOPLE, ENROLLED}) and len(label - {PEOPLE, ENROLLED, WHOLE}) < 2
        sizes = _find_sizes(text, figures, is_count and "(" not in quote and "/" not in quote)
        figures = tuple(f for f in figures if not (cells[0].is_label and f.start < cells[0].end))
        shown = _write_row(text, cells)[:_LONGEST_SNIPPET]
        yield Snippet(
            quote, shown, figures, sizes, captions[table], page, start, table, (), tuple(cells)
        )
    before, text = "", text.replace("\n", " ")  # A PDF's lines end anywhere.
    for sentence in passage.sentences:
        if " | " in sentence.text and any(
            find_cell(passage.text, figure.start) for figure in sentence.figures
        ):
            continue
        shown = _tidy(sentence.text)
        figures = tuple(f for f in sentence.figures if not _is_pointer(text, f))
        is_caption = any(caption and caption in shown for caption in captions.values())
        says_none = sentence.terms & {DENIAL, EFFECT} == {DENIAL}
        implied = ("0",) * says_none + ("1",) * bool(_ONE.search(shown))
        if (figures or implied) and not is_caption and " | " not in shown:
            sizes = _find_sizes(text, figures, bool(_ENROLMENT.search(shown)))
            quote, start = sentence.text.replace("\n", " ").rstrip(), sentence.start
            yield Snippet(quote, shown, figures, sizes, before, page, start, 0, implied)
        before = shown


def _is_pointer(text: str, figure: Mention) -> bool:
    """Whether it numbers a reference, a table or a figure, or counts the groups themselves."""
    end = figure.start + figure.token.end - figure.token.start
    before = text[max(0, figure.start - 12) : figure.start]
    return bool(
        _POINTER.search(before)
        or re.match(r" ?(?:\w+ )?(?:groups|arms)\b|组|%? ?(?:CI|confidence)", text[end : end + 30])
    )


def _find_sizes(text: str, figures: Sequence[Mention], is_count: bool) -> tuple[Mention, ...]:
    return tuple(
        figure
        for figure in figures
        if figure.token.key.isdigit() and not figure.token.concept
        if (is_count and not _OF_SOME.match(text, figure.start))
        or _BEFORE_SIZE.search(text[max(0, figure.start - 16) : figure.start])
    )


def _find_caption(before: str) -> str:
    """The last paragraph before the table that this text ends in."""
    lines = before.split("\n")
    while lines and (not lines[-1].strip() or " | " in lines[-1]):
        lines.pop()
    blocks = map(_tidy, reversed("\n".join(lines[-12:]).split("\n\n")))
    caption = next((block for block in blocks if re.search(r"\w\w", block)), "")
    caption = re.split(r"(?<=[.。])\s(?=Table \w|表 ?\d)|\bcaption\b", caption)[-1]
    return caption[:_LONGEST_CAPTION].strip()


def _write_row(text: str, cells: Sequence[Cell]) -> str:
    """A row with each cell under its column's name, as a small model cannot count cells."""
    said = {cell: text[cell.start : cell.end].strip() for cell in cells}
    values = [cell for cell in cells if not cell.is_label] or cells
    names = ", ".join(label for label in values[0].rows if label not in map(said.get, values))
    named = "; ".join(": ".join(filter(None, [cell.column, said[cell]])) for cell in values)
    return _tidy(" — ".join(filter(None, [names, named])))


def _tidy(text: str) -> str:
    return " ".join(_MARKUP.sub(lambda found: found[1] or "", text).split())
