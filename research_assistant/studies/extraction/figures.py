"""Asking a small model for one number at a time, from a few snippets. Code finds the quotation.

Such a model cannot copy a quotation faithfully, and mixes up the figures of a long passage.
"""

import json
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder

from research_assistant.agents.turn import TurnInput
from research_assistant.documents import Document
from research_assistant.evidence.words import find_terms
from research_assistant.models.grammar import literal, one_of
from research_assistant.prompts.loading import LAST_FIXED, read_prompt
from research_assistant.studies.extraction.cells import check_cell
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.labels import Label
from research_assistant.studies.extraction.matching import Match, Matcher, Question
from research_assistant.studies.extraction.snippets import Snippet, write_snippets

_MOST_BYTES = 800
_LEAST_SCORE = 0.45
"""A figure is offered if its score is at least this share of the best one's."""
_NOT_GIVEN = "not given"
_UNSURE = "the words around the figure do not show that it is this column's"


@dataclass(frozen=True)
class _Choice:
    """The figure that the model chose for a column, and all that it might have been."""

    column: Column
    question: Question
    chosen: Match | None
    matches: Sequence[Match]
    count: "_Choice | None" = None
    """For a group's size, the count that the document gives out of it."""


def is_number(column: Column) -> bool:
    return bool(_get_kinds(column) & {"integer", "number"}) and "enum" not in column.output.schema


def ask_for_figures(
    document: Document,
    columns: Sequence[Column],
    labels: Sequence[Label],
    ask: Callable[[TurnInput], str],
) -> dict[str, dict[str, Any]]:
    """The cells of the row that has these labels.

    A column of the whole paper that no snippet answers, such as its year, is left out.
    """
    about = "".join(f"; {label.column}: {label.text}" for label in labels)
    texts = [_write_question(column) + about for column in columns]
    whole = (_get_kinds(column) == {"integer"} for column in columns)
    names = (column.name.replace("_", " ") for column in columns)
    matcher = Matcher(document, list(zip(names, texts, whole, strict=True)))
    choices: list[_Choice] = []
    asked = zip(columns, texts, matcher.questions, strict=True)
    # A group's size comes last, as it depends on where its count was found.
    for column, text, question in sorted(asked, key=lambda each: each[2].is_size):
        # Figures that are compared stand together, and a group's size stands with its count.
        counts = [each for each in choices if each.chosen and not each.question.is_size]
        counts.sort(key=lambda each: -len(each.question.terms & question.terms))
        beside = [each.chosen.snippet for each in counts if each.chosen]
        matches = matcher.match(question, beside)
        if question.is_size and counts and (size := _find_size(counts[0], question, matches)):
            choices.append(_Choice(column, question, size, matches, counts[0]))
            continue
        shown = matcher.choose(question, beside, _MOST_BYTES)
        alike = [c.chosen for c in counts if c.chosen and c.question.subjects == question.subjects]
        if alike and not question.is_size and _has_pair(alike[0], matches):
            shown = [alike[0].snippet]
        choices.append(_Choice(column, question, _ask(text, column, matches, shown, ask), matches))
    return {
        c.column.name: _make_cell(c, choices, matcher, document, labels)
        for c in choices
        if c.question.names
        or (
            c.chosen and (c.question.is_size or matcher.measure_subject(c.question, c.chosen) > 0.3)
        )
    }


def _has_pair(first: Match, matches: Sequence[Match]) -> bool:
    """Whether the snippet that gave one arm's figure has another that may be this arm's."""
    own = (each for each in matches if each.snippet is first.snippet and each.lead >= 0)
    return any(
        each.figure is not first.figure and each.score > matches[0].score / 2 for each in own
    )


def _find_size(count: _Choice, question: Question, matches: Sequence[Match]) -> Match | None:
    """The size that this count is given out of, or that its percentage bears out."""
    chosen = count.chosen
    if not (chosen and chosen.figure and not chosen.is_share):
        return None
    if not any(name in count.question.names for name in question.names) and question.names:
        return None
    fitting = [
        each
        for each in matches
        if each.lead >= 0 and chosen.snippet.fits_size(chosen.figure, each.value)
    ]
    return fitting[0] if fitting else None


def _ask(
    question: str,
    column: Column,
    matches: Sequence[Match],
    shown: Sequence[Snippet],
    ask: Callable[[TurnInput], str],
) -> Match | None:
    options: dict[str, Match] = {}
    seen = [match for match in matches if match.snippet in shown]
    seen = [match for match in seen if match.lead > -1] or seen
    if any(not match.is_share and match.score > seen[0].score * 0.8 for match in seen):
        seen = [match for match in seen if not match.is_share]
    for match in seen:
        is_likely = match.score >= seen[0].score * _LEAST_SCORE
        if is_likely and (match.is_share or column.output.accepts(match.value)):
            options.setdefault(match.value + "%" * match.is_share, match)
    if not options:
        return None
    # The question comes last, so that the server reads the snippets once for several.
    request = f"{write_snippets(shown)}\n\nQuestion: {question}"
    form = one_of(map(literal, [*options, _NOT_GIVEN]))
    return options.get(ask(TurnInput(request, form=form, prompt=_make_prompt())).strip())


def _make_cell(
    choice: _Choice,
    choices: Sequence[_Choice],
    matcher: Matcher,
    document: Document,
    labels: Sequence[Label],
) -> dict[str, Any]:
    """A cell is supported only if the words around its figure point to it, as the model did."""
    if not (chosen := choice.chosen):
        return {"value": None}
    value, doubt = chosen.value, ""
    if chosen.is_share:
        sizes = [each for each in choices if each.question.is_size]
        size = max(sizes, key=lambda each: len(each.question.terms & choice.question.terms)).chosen
        if not size:
            return {"value": None}
        value = str(round(float(value) * int(size.value) / 100))
        doubt = f"worked out as {chosen.value}% of {size.value}"
    decisive = choice.count or choice
    assert decisive.chosen
    if not (doubt or matcher.is_clear(decisive.question, decisive.chosen, decisive.matches)):
        doubt = _UNSURE
    page, quote = document.pages[chosen.snippet.page], chosen.snippet.quote.strip()
    cell = {"value": json.loads(value), "quote": quote}
    checked = check_cell(cell, choice.column, document, labels)
    cell |= {"found": True, "page": page.number, "ocr": page.ocr}
    if checked["supported"] is False and checked["found"] and chosen.figure and not chosen.is_share:
        return cell | {"supported": False, "reason": checked["reason"]}
    return cell | {"supported": None if doubt else True, "reason": doubt}


def _write_question(column: Column) -> str:
    """Its description, after its name if the description is too short to stand alone."""
    name, description = column.name.replace("_", " "), column.description.rstrip(".")
    is_short = len(find_terms(description)) < 3 and not find_terms(name) <= find_terms(description)
    return f"{name}: {description}" if is_short else description


def _get_kinds(column: Column) -> set[str]:
    schema = column.output.schema
    return {str(part.get("type")) for part in schema.get("anyOf", [schema])} - {"null"}


@cache
def _make_prompt() -> ChatPromptTemplate:
    job = tomllib.loads(read_prompt("figure", "toml"))
    messages: list[BaseMessage] = [SystemMessage(job["system"].strip())]
    for example in job["examples"]:
        messages += [HumanMessage(example["user"].strip()), AIMessage(example["reply"])]
    messages[-1].additional_kwargs[LAST_FIXED] = True
    work = MessagesPlaceholder("agent_scratchpad", optional=True)
    return ChatPromptTemplate([*messages, ("human", "{input}"), work])
