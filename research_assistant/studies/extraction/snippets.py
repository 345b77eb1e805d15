"""Snippets: a document's sentences and table rows that have figures, and what each figure is."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from itertools import groupby
from typing import Literal

from research_assistant.documents import Document
from research_assistant.evidence.mentions import Mention, Passage, read_passage
from research_assistant.evidence.table_cells import Cell, find_cell, parse_cells
from research_assistant.evidence.vocabulary import (
    CONTROL,
    DENIAL,
    EFFECT,
    ENROLLED,
    PEOPLE,
    TREATED,
    WHOLE,
)
from research_assistant.evidence.words import find_terms
from research_assistant.library.passages import split_passages

Kind = Literal["count", "whole", "percent", "size", "enrolled", "spread", "other"]
"""A count is written as one: "12 (30%)", "12/40". A size is a denominator or an "n = 40", while
"enrolled" may be the whole trial's. A spread qualifies the figure before it, as an SD does."""

_MARKUP = re.compile(
    r"(?<=\S)\[\W*\w?\W?\]\(#\)"
    r"|!?\[([^\[\]]*)\]\([^()\s]*\)|</?[a-z]+\b[^<>]*>|\*+|#+ |:{3,}|\^\w\^"
)
_NUMBER = r"(\d+(?:,\d{3})*)"
_N_EQUALS = re.compile(rf"\b[nN]\W{{0,4}}= ?{_NUMBER}")
_OUT_OF = re.compile(rf"[\w,-]+(?: \w+)?(?: ?\([^()]*\))? ?(?:/|(?:out )?of(?: the)?) ?{_NUMBER}")
_PERCENT = re.compile(r"[\w,-]+(?: \w+){0,2}[ |]*[(\[](\d+(?:\.\d+)?) ?%?[)\]]")
_PEOPLE = re.compile(r"[\w,-]+ ?(?:[例名人]|(?:\w+ )?(?:patients?|participants?|cases?|in the)\b)")
_BEFORE_SIZE = re.compile(
    r"(?:\b[nN]\W{0,4}=|\d ?/|(?:Of|(?:[\d)]|out|(?i:one|two|three|four|five|six|seven|eight|nine"
    r"|ten|eleven|twelve|teen|ty)) of)(?: the)?) ?\Z"
)
_ENROLMENT = re.compile(
    r"randomi[sz]|assign|allocat|enrol|recruit|receiv|analy[sz]ed|divided|participated"
    r"|随机|纳入|入组|分为",
    re.IGNORECASE,
)
_ONE = re.compile(r"\b[Oo]ne (?!of\b|or\b)")
_BEFORE_POINTER = re.compile(r"(?:\[|(?i:tables?|fig(?:ure)?s?\.?|[表图]) ?)\Z")
_BEFORE_PLACES = re.compile(r"\b(?:at|over|for|across) \Z")
_AFTER_POINTER = re.compile(r"[\w.]+(?: ?(?:\w+ )?(?:groups|arms)\b|组| ?% ?(?:CI|confidence))")
_SAYS_PERCENT = re.compile(r"(?<![\d ])\s?%|(?<!\d) %|^%|percent|proportion", re.IGNORECASE)
_SAYS_COUNT = re.compile(r"\b(?:n|no|number)\b\W{0,4}[(\[,/]\W?(?:%|percent)", re.IGNORECASE)
_SAYS_SIZE = re.compile(r"\b(?:N|n|[Tt]otal)\W*$")
_LONGEST_CAPTION = 160
_LONGEST_SNIPPET = 900


@dataclass(frozen=True, eq=False)
class Figure:
    """A number in a snippet, with the words that go with it."""

    value: str
    kind: Kind
    terms: Mapping[str, float]
    out_of: str = ""
    """The size of its group, if that is given with it or in its heading."""
    percent: str = ""
    """The percentage that follows it in brackets."""

    def fits_size(self, size: str) -> bool:
        """Whether it is a count out of so many."""
        if self.out_of or not (self.percent and self.value.isdigit() and int(size)):
            return self.out_of == size
        error = abs(int(self.value) * 100 / int(size) - float(self.percent))
        return error <= 0.51 / 10.0 ** len(self.percent.partition(".")[2]) and self.value != "0"


@dataclass(frozen=True, eq=False)
class Snippet:
    """A sentence or a table's row."""

    quote: str
    """The document's own words."""
    text: str
    """What the model is shown. A row has each cell under its column's name."""
    label: str
    """What it is about: a row's name, or the whole sentence."""
    figures: tuple[Figure, ...]
    context: str
    """A row's caption, or the sentence before."""
    page: int
    start: int
    table: int = 0
    name: str = ""
    """A row's own name, without the subheading that its `label` has."""

    def is_in_table_of(self, other: "Snippet") -> bool:
        return bool(self.table) and (self.page, self.table) == (other.page, other.table)


@lru_cache(maxsize=4)
def list_snippets(document: Document) -> list[Snippet]:
    references = [p.text for p in split_passages(document) if p.is_references]
    snippets = []
    for number, page in enumerate(document.pages):
        rows = list(_list_rows(passage := read_passage(page.text), number))
        captions = {row.context for row in rows if row.context}
        sentences = _list_sentences(passage, number)
        snippets += [*rows, *(s for s in sentences if not any(c in s.text for c in captions))]
    references = [text.replace("\n", " ") for text in references]
    return [each for each in snippets if not any(each.quote in text for text in references)]


def write_snippets(snippets: Sequence[Snippet], *, labels_only: bool = False) -> str:
    """A line for each, in the document's order, with a table's caption above its rows."""
    lines = []
    ordered = sorted(snippets, key=lambda each: (each.page, each.start))
    for caption, group in groupby(ordered, key=lambda each: each.context * bool(each.table)):
        lines += [f"[Table: {caption}]"] * bool(caption)
        lines += [f"- {each.label if labels_only else each.text}" for each in group]
    return "\n".join(lines)


def _list_sentences(passage: Passage, page: int) -> Iterator[Snippet]:
    before, text = "", passage.text.replace("\n", " ")  # A PDF's lines end anywhere.
    for sentence in passage.sentences:
        shown = _tidy(sentence.text)
        if " | " in shown:
            continue
        is_enrolment = bool(_ENROLMENT.search(shown))
        figures = []
        for mention in (each for each in sentence.figures if not _is_pointer(text, each)):
            figure = _read_figure(text, mention)
            is_place = _BEFORE_PLACES.search(text[max(0, mention.start - 8) : mention.start])
            is_size = is_enrolment and _is_bare(figure) and not is_place
            figures.append(replace(figure, kind="enrolled") if is_size else figure)
        figures += [Figure("0", "whole", {})] * (sentence.terms & {DENIAL, EFFECT} == {DENIAL})
        figures += [Figure("1", "whole", {})] * bool(_ONE.search(shown))
        if figures:
            quote = sentence.text.replace("\n", " ").strip()
            yield Snippet(quote, shown, shown, tuple(figures), before, page, sentence.start)
        before = shown


def _is_bare(figure: Figure) -> bool:
    return figure.kind in ("count", "whole") and not (figure.out_of or figure.percent)


def _is_pointer(text: str, mention: Mention) -> bool:
    """Whether it numbers a reference, a table or a figure, or counts the groups themselves."""
    before = text[max(0, mention.start - 12) : mention.start]
    return bool(_BEFORE_POINTER.search(before) or _AFTER_POINTER.match(text, mention.start))


def _read_figure(text: str, mention: Mention) -> Figure:
    token, at = mention.token, mention.start
    value = "-" * (text[at : at + 1] in ("-", "−")) + token.key
    out_of, percent = _OUT_OF.match(text, at), _PERCENT.match(text, at)
    kind: Kind = "percent" if token.concept == "%" else "spread" if token.is_minor else "other"
    is_size = _BEFORE_SIZE.search(text[max(0, at - 16) : at])
    # A count from 1500 to 2100 looks like a year.
    is_count = token.concept == "year" and (mention.in_table or is_size or out_of or percent)
    if value.isdigit() and (not token.concept or is_count):
        if is_size:
            kind = "size"
        elif not token.is_minor:
            kind = "count" if out_of or percent or _PEOPLE.match(text, at) else "whole"
    denominator = out_of[1].replace(",", "") if out_of else ""
    return Figure(value, kind, mention.terms, denominator, percent[1] if percent else "")


def _list_rows(passage: Passage, page: int) -> Iterator[Snippet]:
    text, captions = passage.text, {}
    size_columns = _find_size_columns(text)
    mentions = [each for each in passage.figures if each.in_table]
    for start, group in groupby(mentions, lambda each: text.rfind("\n", 0, each.start) + 1):
        by_cell: dict[Cell, list[Mention]] = defaultdict(list)
        for mention in group:
            if cell := find_cell(text, mention.start):
                by_cell[cell].append(mention)
        cells = [cell for cell in by_cell if not cell.is_label] or list(by_cell)
        if (table := cells[0].table) not in captions:
            captions[table] = _find_caption(text[max(0, start - 20_000) : start])
        said = {cell: text[cell.start : cell.end].strip() for cell in cells}
        names = [_tidy(each) for each in cells[0].rows if each not in (*said.values(), "N/A")]
        label = ", ".join(names)
        named = "; ".join(": ".join(filter(None, [cell.column, said[cell]])) for cell in cells)
        shown = _tidy(" — ".join(filter(None, [label, named])))[:_LONGEST_SNIPPET]
        figures = tuple(_read_row(text, by_cell, size_columns))
        quote = text[start : start + 4000].partition("\n")[0].strip()
        yield Snippet(
            quote,
            shown,
            label or shown,
            figures,
            captions[table],
            page,
            start,
            table,
            "".join(names[-1:]),
        )


def _read_row(
    text: str, by_cell: Mapping[Cell, Sequence[Mention]], size_columns: set[tuple[int, str]]
) -> Iterator[Figure]:
    """A row's figures. Its headings say whether a bare one is a size or a percentage."""
    size = ""
    for cell, mentions in by_cell.items():
        figures = [_read_figure(text, mention) for mention in mentions]
        if cell.is_label:
            yield from (figure for figure in figures if figure.kind == "size")
            continue
        headings = [_tidy(each) for each in (cell.column, *cell.rows)]
        row, first = find_terms(headings[-1]), figures[0]
        is_percent = any(_SAYS_PERCENT.search(h) and not _SAYS_COUNT.search(h) for h in headings)
        counts_all = row & {PEOPLE, ENROLLED} and len(row - {PEOPLE, ENROLLED, WHOLE, DENIAL}) < 2
        if (
            len(figures) == 2
            and first.out_of
            and "/" in headings[-1]
            and not re.search(r"(?i)\bn ?/", headings[-1])
        ):  # "Male/female"
            figures = [
                replace(f, out_of="", kind="whole") if f.kind == "size" or f.out_of else f
                for f in figures
            ]
            first = figures[0]
        elif len(figures) > 1:
            figures[1:] = [replace(f, kind="spread") if _is_bare(f) else f for f in figures[1:]]
        elif (cell.table, cell.column) in size_columns and _is_bare(first):
            first, size = replace(first, kind="size"), first.value
        elif counts_all and _is_bare(first):
            first = replace(first, kind="size")
        elif is_percent and first.kind in ("whole", "count", "other"):
            first = replace(first, kind="percent")
        elif size and first.kind == "other" and 0 < Decimal(first.value) < 1:
            first = replace(first, kind="percent", value=f"{Decimal(first.value).scaleb(2):f}")
        above = [n.replace(",", "") for n in _N_EQUALS.findall(" ".join(headings[::-1]))]
        first = replace(first, out_of=first.out_of or size or "".join(above[-1:]))
        for figure in (first, *figures[1:]):
            yield _name_control(figure, cell.column or text[cell.start : cell.end])


def _name_control(figure: Figure, column: str) -> Figure:
    """A column such as "No intervention" is the control's, and not the intervention's."""
    if DENIAL not in (named := find_terms(re.sub(r"(?i)\bno\b\W*(?:of\b|$|\()", "", column))):
        return figure
    terms = {t: w for t, w in figure.terms.items() if t not in named - {DENIAL} and t != TREATED}
    return replace(figure, terms=terms | {CONTROL: 1.0})


def _find_size_columns(text: str) -> set[tuple[int, str]]:
    """The columns of group sizes. An "N" beside a "%" is a count, unless it repeats."""
    values: dict[tuple[int, str], list[str]] = defaultdict(list)
    for cell in parse_cells(text):
        if cell.column and not cell.is_label:
            values[cell.table, cell.column].append(text[cell.start : cell.end].strip())
    found = set()
    for key, following in zip(values, [*list(values)[1:], (0, "")], strict=False):
        if named := _SAYS_SIZE.search(_tidy(key[1])):
            repeats = len(Counter(values[key])) * 2 <= len(values[key]) > 3
            if repeats or (named[0][0] == "N" and "%" not in following[1]):
                found.add(key)
    return found


def _find_caption(before: str) -> str:
    """The last paragraph before the table that this text ends in."""
    lines = before.split("\n")
    while lines and (not lines[-1].strip() or " | " in lines[-1]):
        lines.pop()
    blocks = map(_tidy, reversed("\n".join(lines[-12:]).split("\n\n")))
    caption = next((block for block in blocks if re.search(r"\w\w", block)), "")
    caption = re.split(r"(?<=[.。])\s(?=Table \w|表 ?\d)|\bcaption\b", caption)[-1]
    return caption[:_LONGEST_CAPTION].strip()


def _tidy(text: str) -> str:
    return " ".join(_MARKUP.sub(lambda found: found[1] or "", text).split())
