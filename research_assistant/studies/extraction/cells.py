"""Checking a cell: finding its quotation in the document, and its value in the quotation."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Any

from research_assistant.documents import Document, Page
from research_assistant.evidence.dates import find_dates
from research_assistant.evidence.lookup import has_content
from research_assistant.evidence.mentions import Passage, Reading, join_terms, read_passage
from research_assistant.evidence.numbers import (
    Amount,
    find_matches,
    find_typeset_numerals,
    has_unit,
    read_amount,
)
from research_assistant.evidence.polarity import check_gaps, check_polarity
from research_assistant.evidence.quotations import has_quotation, locate_quotation, split_quotation
from research_assistant.evidence.sense import check_named_figure
from research_assistant.evidence.statistical_notation import is_derived
from research_assistant.evidence.subjects import Doubt, choose_gravest, choose_mildest
from research_assistant.evidence.vocabulary import DENIAL, PEOPLE
from research_assistant.evidence.words import find_terms
from research_assistant.store.typed_values import as_json
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.labels import Label

_ACROSS_PAGES = 1500
_AROUND = 2500
"""How much of a long page, on each side of a quotation, is read with it."""
_YES, _NO = ("true", "yes", "include", "是"), ("false", "no", "exclude", "否")
_ABSENT = Doubt("not_found", "the quotation does not have the value")
_MOST_OPERANDS = 12
_DERIVED = Doubt("derived", "derived from the quotation's figures")
_UNRELATED = Doubt("not_checked", "the quotation may not bear on the column")


def check_cell(
    reply: dict[str, Any], column: Column, document: Document, labels: Sequence[Label] = ()
) -> dict[str, Any]:
    """A cell. Its page and whether it is supported come from the document, not from the model."""
    value, quote = as_json(reply["value"]), (reply["quote"] or "").strip()
    if value is None:
        return {"value": None}
    cell = {"value": value, "quote": quote or None, "found": False, "page": None, "ocr": False}
    if not (places := list(_find_places(quote, document))):
        return cell | {"supported": False}
    others = tuple(label for label in labels if label.column != column.name)
    doubts = [replace(place, labels=others).check(value, column) for place in places]
    doubt = choose_mildest(doubts)
    page = places[doubts.index(doubt)].page
    cell |= {"found": True, "page": page.number, "ocr": page.ocr}
    if not doubt:
        return cell | {"supported": True}
    supported = None if doubt.verdict == "not_checked" else doubt == _DERIVED
    return cell | {"supported": supported, "reason": doubt.reason}


def _find_places(quote: str, document: Document) -> Iterator["_Place"]:
    """The first places where the document has the quotation word for word."""
    if not (re.search(r"[^\W\d_]", quote) and (words := split_quotation(quote))):
        return
    texts = [(page, page.text) for page in document.pages if has_quotation(page.text, words)]
    texts = texts or [
        (page, f"{page.text[-_ACROSS_PAGES:]}\n{following.text[:_ACROSS_PAGES]}")
        for page, following in pairwise(document.pages)
    ]
    found = ((page, text, spans) for page, text in texts for spans in locate_quotation(text, words))
    for (page, text, spans), _ in zip(found, range(5), strict=False):
        # From a blank line, so that a table keeps its heading.
        start = max(0, text.rfind("\n\n", 0, max(0, spans[0][0] - _AROUND)), spans[0][0] - 20_000)
        passage = read_passage(text[start : spans[-1][1] + _AROUND])
        yield _Place(page, passage, [(first - start, last - start) for first, last in spans])


@dataclass(frozen=True)
class _Place:
    """A quotation where the document has it, with the text around it."""

    page: Page
    passage: Passage
    spans: list[tuple[int, int]]
    labels: tuple[Label, ...] = ()
    """Those of the row that the value is for."""

    @property
    def quote(self) -> str:
        return " … ".join(self.passage.text[start:end] for start, end in self.spans)

    @property
    def sentences(self) -> list[Reading]:
        found = (self.passage.find_sentences(start, end - 1) for start, end in self.spans)
        return list(dict.fromkeys(sentence for each in found for sentence in each))

    def check(self, value: Any, column: Column) -> Doubt | None:
        """What is in doubt about this quotation as evidence for the value, which is plain JSON."""
        if not find_terms(self.quote):
            return _ABSENT
        names = re.sub(r"_|(?<=[a-z])(?=[A-Z][a-z])", " ", column.name), column.description
        gaps = check_gaps(self.passage.text, self.spans)
        return choose_gravest(gaps, self._check_value(value, column.output.schema, names))

    def _check_value(
        self, value: Any, schema: dict[str, Any], names: tuple[str, ...]
    ) -> Doubt | None:
        if isinstance(value, list):
            return choose_gravest(
                *(self._check_value(v, schema.get("items") or {}, names) for v in value)
            )
        if isinstance(value, dict):
            fields = schema.get("properties", {})
            parts = (self._check_value(v, fields.get(k, {}), (*names, k)) for k, v in value.items())
            return choose_gravest(*parts)
        text, parts = str(value), schema.get("anyOf", [schema])
        if value is None:
            return None
        if text.casefold() in (*_YES, *_NO):
            return self._check_yes_or_no(text.casefold() in _YES, names)
        if choices := [str(choice) for part in parts for choice in part.get("enum", ())]:
            if named := [choice for choice in choices if self._has_words(choice, 1)]:
                return self._check_words(text) if text in named else _ABSENT
            return Doubt("not_checked", "the quotation names none of the choices")
        if dates := find_dates(text):
            return None if all(has_content(self.quote, date) for _, _, date in dates) else _ABSENT
        figures = choose_gravest(*(self._check_figure(a, names) for a in _read_amounts(text)))
        if not isinstance(value, str):
            return self._check_derived(text, names) if figures == _ABSENT else figures
        words = self._check_words(text) if self._has_words(text, 0.5) else _ABSENT
        # A text's own words say what its figures are about.
        return choose_gravest(
            words, figures if figures and figures.verdict != "not_checked" else None
        )

    def _check_figure(self, amount: Amount, names: tuple[str, ...]) -> Doubt | None:
        text = self.passage.text
        places = [
            found.start
            for found in find_matches(amount, text)
            if any(start - 1 <= found.start < end for start, end in self.spans)
            if has_unit(amount, found, text)
        ]
        if not places:
            is_none = not amount.value and DENIAL in find_terms(self.quote)
            return Doubt("not_checked", "the quotation may say none") if is_none else _ABSENT
        if not self.labels:
            return check_named_figure("; ".join(names), self.passage, places)
        return choose_mildest([self._check_in_row(at, names) for at in places[:_MOST_OPERANDS]])

    def _check_in_row(self, at: int, names: tuple[str, ...]) -> Doubt | None:
        named = [label.text for label in self.labels if label.is_named(self.passage, at)]
        return choose_gravest(
            *(label.check(self.passage, at) for label in self.labels),
            check_named_figure("; ".join([*names, *named]), self.passage, [at]),
        )

    def _check_derived(self, value: str, names: tuple[str, ...]) -> Doubt:
        """Check a value that was worked out, by the quoted figures that it was worked out from."""
        figures = list(_read_amounts(self.quote))[:_MOST_OPERANDS]
        amount, doubts = next(_read_amounts(value)), []
        for pair in combinations(figures, 2):
            if is_derived(amount, pair, self.quote):
                # The whole that a percentage is of need not be named.
                named = [each for each in pair if each.percent] or pair
                doubt = choose_gravest(*(self._check_figure(each, names) for each in named))
                doubts.append(_UNRELATED if doubt else _DERIVED)
        return choose_mildest(doubts) or _ABSENT

    def _check_words(self, text: str) -> Doubt | None:
        return check_polarity(self.passage.read_beside(text), self.sentences)

    def _check_yes_or_no(self, is_yes: bool, names: tuple[str, ...]) -> Doubt | None:
        """A yes needs the column's words in the quotation, and a no needs them denied there."""
        known = join_terms(self.sentences)
        shares = {name: _measure_share(find_terms(name) - {PEOPLE}, known) for name in names}
        name = max(names, key=shares.__getitem__)
        if shares[name] < 0.6:
            return _UNRELATED
        denial = check_polarity(self.passage.read_beside(name), self.sentences)
        if is_yes:
            return denial
        return None if denial else Doubt("not_checked", "the quotation may say that it is so")

    def _has_words(self, text: str, share: float) -> bool:
        # Chinese is taken by character, as the same words are cut differently in a sentence.
        wanted, known = (
            set(find_terms(re.sub(r"[\u3400-\u9fff]", r" \g<0> ", each)))
            for each in (text, self.quote)
        )
        if not (wanted := {term for term in wanted if not term[:1].isdigit()}):
            return share < 1 or has_quotation(self.quote, split_quotation(text))
        return _measure_share(wanted, known) >= share


def _measure_share(wanted: Set[str], known: Set[str]) -> float:
    return len(wanted & known) / len(wanted) if wanted else 0.0


def _read_amounts(text: str) -> Iterator[Amount]:
    for numeral in find_typeset_numerals(text):
        amount = read_amount(numeral, text)[0]
        if numeral.precision == 1 and not numeral.percent:  # A whole number must match exactly.
            amount = amount._replace(low=amount.value, high=amount.value)
        if not numeral.in_name:
            yield amount
