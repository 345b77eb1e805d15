"""Checking a cell: finding its quotation in the document, and its value in the quotation."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from research_assistant.documents import Document, Page
from research_assistant.evidence.claims import has_quotation, split_quotation
from research_assistant.evidence.dates import find_dates
from research_assistant.evidence.lookup import has_content
from research_assistant.evidence.numbers import (
    find_matches,
    find_typeset_numerals,
    has_unit,
    read_amount,
)
from research_assistant.library.terms import find_key_words, stem_word

_ACROSS_PAGES = 1500


def find_quotation(quote: str, document: Document) -> Page | None:
    """The page on which the quotation starts, if the document has it word for word."""
    if not (re.search(r"[^\W\d_]", quote) and (words := split_quotation(quote))):
        return None
    for page in document.pages:
        if has_quotation(page.text, words):
            return page
    for page, following in pairwise(document.pages):
        if has_quotation(f"{page.text[-_ACROSS_PAGES:]}\n{following.text[:_ACROSS_PAGES]}", words):
            return page
    return None


def is_supported_by(quote: str, value: Any, schema: dict[str, Any]) -> bool:
    """Whether a quotation contains the value, which is plain JSON.

    A yes, a no or a choice is a judgement, so the quotation need not name it. It fails only if
    the quotation names another of the choices, and not this one.
    """
    # Text in brackets is no evidence, because `find_quotation` does not look for it.
    quote = re.sub(r"\[[^\[\]]{1,40}\]", " ", quote)
    parts = schema.get("anyOf", [schema])
    if choices := [str(choice) for part in parts for choice in part.get("enum", ())]:
        named = [choice for choice in choices if _has_words(quote, choice, 1)]
        is_verdict = bool({"yes", "no", "include", "exclude"} & set(map(str.lower, choices)))
        return is_verdict or not named or str(value) in named
    if isinstance(value, list):
        return all(is_supported_by(quote, item, schema.get("items") or {}) for item in value)
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        return all(is_supported_by(quote, item, fields.get(key, {})) for key, item in value.items())
    if value is None or isinstance(value, bool):
        return True
    text = str(value)
    if dates := find_dates(text):
        return all(has_content(quote, date) for _, _, date in dates)
    return all(_match_numbers(text, quote)) and (text != value or _has_words(quote, text, 0.5))


def _match_numbers(text: str, quote: str) -> Iterator[bool]:
    for numeral in find_typeset_numerals(text):
        amount = read_amount(numeral, text)[0]
        if numeral.precision == 1 and not numeral.percent:  # A whole number must match exactly.
            amount = amount._replace(low=amount.value, high=amount.value)
        yield numeral.in_name or any(
            has_unit(amount, c, quote) for c in find_matches(amount, quote)
        )


def _has_words(quote: str, text: str, share: float) -> bool:
    def find_stems(words: str) -> set[str]:
        # Chinese is taken by character, as the same words are cut differently in a sentence.
        spaced = re.sub(r"[\u3400-\u9fff]", r" \g<0> ", words)
        return {stem_word(word) for word in find_key_words(spaced) if not word[:1].isdigit()}

    wanted = find_stems(text)
    if not wanted:
        return share < 1 or has_quotation(quote, split_quotation(text))
    return len(wanted & find_stems(quote)) >= share * len(wanted)
