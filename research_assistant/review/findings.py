"""Asking a model whether a record meets one criterion, and reading its reply."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from research_assistant.agents.reading.lenient import Unreadable, read_value
from research_assistant.evidence.quotations import locate_quotation, split_quotation
from research_assistant.library.sentences import split_sentences
from research_assistant.models.grammar import literal, one_of
from research_assistant.prompts.loading import LAST_FIXED, read_prompt

Verdict = Literal["met", "not met", "unclear"]

_WORDS: dict[Verdict, str] = {
    "unclear": "unclear|unsure|unknown|uncertain|maybe|not stated|not reported|不清楚|不确定",
    "not met": "not met|unmet|no|false|否|不符合",
    "met": "met|yes|true|是|符合",
}
_VERDICT_NAMES = ("verdict", "met", "answer", "decision", "value")
_QUOTE_NAMES = ("quote", "quotation", "evidence")
_NUMBER = re.compile(r"\W*(?:sentences?\W*)?(\d{1,4})\b(?!\.\d)", re.IGNORECASE)
_QUOTED = re.compile(r'["“「](.+)["”」]', re.DOTALL)


def list_sentences(title: str, abstract: str) -> list[str]:
    """The title, and then each sentence of the abstract."""
    parts = [title, *(sentence.text for sentence in split_sentences(abstract))]
    return [part.strip() for part in parts if part.strip()]


def list_examples() -> list[BaseMessage]:
    messages: list[BaseMessage] = []
    for example in tomllib.loads(read_prompt("suggest_examples", "toml"))["examples"]:
        messages += [HumanMessage(example["user"].strip()), AIMessage(example["reply"])]
    messages[-1].additional_kwargs[LAST_FIXED] = True
    return messages


def write_question(sentences: Sequence[str], criterion: str) -> str:
    """The criterion comes last, so that a server reads a record once for all its criteria."""
    lines = (f"[{number}] {' '.join(text.split())}" for number, text in enumerate(sentences, 1))
    return "\n".join([*lines, "", f"Criterion: {criterion}"])


def write_form(sentences: Sequence[str]) -> str:
    """A grammar's expression for the reply."""
    numbers = one_of(literal(str(number)) for number in range(1, len(sentences) + 1))
    return f'(("yes " | "no ") {numbers} | "unclear")'


def read_reply(reply: str, sentences: Sequence[str]) -> tuple[Verdict, str] | None:
    """The verdict and its quotation, or None if the reply has no verdict.

    The quotation is the record's own text. A verdict whose quotation is not there is "unclear".
    """
    fields = _read_fields(reply)
    said = _get_first(fields, _VERDICT_NAMES) if fields else reply
    for verdict, words in _WORDS.items():
        # "No mention of age" is silence, and not a "no".
        alone = "" if verdict == "unclear" else r"(?! (?!sentence)[^\W\d])"
        pattern = rf"\W*(?:(?:verdict|answer)\W+)?(?:{words})\b{alone}"
        if found := re.match(pattern, said.replace("_", " "), re.IGNORECASE):
            rest = _get_first(fields, ["sentence"]) or said[found.end() :]
            quoted = _get_first(fields, _QUOTE_NAMES) or "".join(_QUOTED.findall(rest))
            quote = _find_words(quoted or rest, sentences, may_be_number=not quoted)
            return (verdict, quote) if quote and verdict != "unclear" else ("unclear", "")
    return None


def _read_fields(reply: str) -> dict[str, Any]:
    with suppress(Unreadable):
        if (start := reply.find("{")) >= 0:
            return {name.lower(): value for name, value in read_value(reply, start)[0].items()}
    return {}


def _get_first(fields: dict[str, Any], names: Sequence[str]) -> str:
    return next((str(fields[name]) for name in names if fields.get(name) not in (None, "")), "")


def _find_words(said: str, sentences: Sequence[str], may_be_number: bool) -> str:
    """The words that a model quoted, as the record has them, or the sentence that it numbered."""
    text, number = " ".join(sentences), may_be_number and _NUMBER.match(said)
    places = locate_quotation(text, split_quotation(said))
    if places and (not number or any(map(str.isalpha, said[number.end() :]))):
        return text[places[0][0][0] : places[0][-1][1]]
    return sentences[int(number[1]) - 1] if number and 0 < int(number[1]) <= len(sentences) else ""
